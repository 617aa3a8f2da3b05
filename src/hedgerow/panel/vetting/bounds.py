"""Columns whose names make them quantiles or the ends of intervals: q10, p90, yhat_lower, Hi 95."""

import re

from hedgerow.panel.vetting.words import words

_LEVEL = re.compile(r"(.*[\W_])?(q|p|quantile|percentile|pctl)[ _-]?(\d+(?:\.\d+)?)|()()(\d+(?:\.\d+)?)%")
_TAILS = {0.5, 1, 2.5, 97.5, 99, 99.5, *range(5, 100, 5)}
_PLAIN_ENDS = {"lower": "upper", "lwr": "upr", "lb": "ub", "lcl": "ucl"}
_ENDS = _PLAIN_ENDS | {"lo": "hi", "low": "high", "min": "max"}
_ENDS |= {high: low for low, high in _ENDS.items()}
_INTERVAL = {"ci", "pi", "conf", "bound", "interval", "limit", "band", "80", "90", "95", "99"}
_ANY_END = re.compile("|".join(_ENDS), re.IGNORECASE)


def among(names: list[str]) -> list[str]:
    """The quantiles and bounds among these columns. A median is a forecast."""
    found = {*_quantiles(names), *_ends(names)}
    return [name for name in names if name in found]


def _quantiles(names: list[str]) -> list[str]:
    """Models may be numbered alike (p1, p2, q3), so a whole family must lie at usual levels."""
    families: dict[tuple[str, str], dict[str, float]] = {}
    for name in names:
        if match := _LEVEL.fullmatch(name.strip().casefold()):
            family = families.setdefault((match[1] or "", match[2] or "q"), {})
            family[name] = _percent(match[3] or match[6])
    found = []
    for (_, letter), levels in families.items():
        highest = max(levels.values())
        if set(levels.values()) <= _TAILS and (highest >= 50 if letter == "p" else highest >= 10):
            found += [name for name, level in levels.items() if level != 50]
    return found


def _percent(digits: str) -> float:
    """10, 0.1 and 0.100 are all 10%; 025 is 2.5% and 975 is 97.5%."""
    number = float(digits)
    if digits.startswith("0."):
        return round(100 * number, 6)
    return number / 10 if len(digits) == 3 and digits.isdigit() else number


def _ends(names: list[str]) -> list[str]:
    """`low` and `high` alone may be scenarios, so they need an interval's word, or a model to bound."""
    ends = {name: words(name) for name in names if _ANY_END.search(name)}
    known, found = set(map(words, names)) if ends else set(), []
    for name, own in ends.items():
        if any(word in _ENDS for word in own):
            rest = tuple(word for word in own if word not in _ENDS)
            is_paired = tuple(_ENDS.get(word, word) for word in own) in known
            is_plain = any(word in _PLAIN_ENDS or _ENDS.get(word) in _PLAIN_ENDS for word in own)
            is_marked = not _INTERVAL.isdisjoint(rest)
            if (is_plain and (is_paired or is_marked or not rest)) or (
                is_paired and (is_marked or rest in known or own in (("min",), ("max",)))
            ):
                found.append(name)
    return found
