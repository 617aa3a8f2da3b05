"""Columns that are made from the outcome, and so could not have been known in advance."""

import re
from collections.abc import Container
from itertools import combinations

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.files.loaded import quoted
from hedgerow.panel.vetting.sample import FEWEST_ROWS, Sample, correlation
from hedgerow.panel.vetting.words import is_called_a_forecast, words

_TRUTH = {"actual", "actuals", "observed", "observation", "outcome", "truth", "realized", "realised"}
_VERSIONS = {"revised", "revision", "rescaled", "scaled", "normalized", "normalised", "norm", "log", "raw"}
_VERSIONS |= {"true", "copy", "orig", "original", "latest", "first", "final", "release", "value", "ground"}
_PLACEHOLDER = re.compile(r"\s*[A-Za-z]?[_ ]?\d*\s*")
_EXACT = 1e-6
_GAPS = {
    True: 8,
    False: 20,
}  # how many times closer than every model, by whether it is named after the outcome
_FEW_COLUMNS = 30


def by_name(names: list[str], outcome: str) -> dict[str, str]:
    """Columns such as actual_revised; but not sales_final, which may be the final forecast."""
    found, called = {}, set(words(outcome))
    for name in names:
        own = set(words(name))
        is_version = called and called < own and "final" not in own
        if (own & _TRUTH or is_version) and own <= _TRUTH | _VERSIONS | called:
            found[name] = "is named like the outcome"
    return found


def by_value(sample: Sample, new: Container[str], outcome: str) -> dict[str, str]:
    """Columns that follow the outcome, perhaps rescaled, far more closely than any model does."""
    misses = {name: _unexplained(x, y) for name, x, y in sample.pairs()}
    suspects = {
        name: bool(set(words(name)) & {*_TRUTH, *words(outcome)})
        for name, x, y in sample.pairs()
        if name in new and misses[name] < 0.05 and _could_be_copy(name, x, y)
    }
    ranked = sorted(misses, key=misses.__getitem__)
    for count in range(len(ranked) - 1, 0, -1):
        closest, last, rival = ranked[:count], misses[ranked[count - 1]], misses[ranked[count]]
        if not suspects.keys() >= set(closest) or rival <= _EXACT:
            continue
        is_named = all(suspects[name] for name in closest)
        has_rivals = rival < 0.7 and (is_named or len(ranked) - count > 1)
        if last <= _EXACT or (has_rivals and last * _GAPS[is_named] < rival):
            return dict.fromkeys(closest, "follows the outcome too closely to have been known in advance")
    return {}


def notes(sample: Sample) -> list[str]:
    """A sentence for each column that is named as a model, and so runs, but nearly always is the outcome."""
    return [
        f"{quoted(name)} equals the outcome in {(x == y).sum():,} of its first {len(y):,} scored rows. "
        "If it was not known in advance, ignore it."
        for name, x, y in sample.pairs()
        if len(np.unique(y)) >= FEWEST_ROWS and np.mean((x == y)[1:][np.diff(y) != 0]) > 0.9
    ]


def errors(sample: Sample, new: Container[str]) -> dict[str, str]:
    """Columns that are the size of an earlier column's errors."""
    found, y = {}, sample.y
    varied = [name for name, x, _ in sample.pairs() if len(np.unique(np.abs(x))) >= FEWEST_ROWS]
    for model, name in combinations(varied[:_FEW_COLUMNS], 2):
        x = np.abs(sample.columns[name])
        gap = np.abs(x - np.abs(y - sample.columns[model]))
        rows = ~np.isnan(gap)
        fits = name in new and rows.sum() >= FEWEST_ROWS and gap[rows].sum() < 0.01 * x[rows].sum()
        if fits and abs(correlation(sample.columns[name][rows], sample.columns[model][rows])) < 0.9:
            found[name] = f"is the error of {model!r}"
    return found


def _unexplained(x: Floats, y: Floats) -> float:
    """The share of the outcome's standard deviation that a line in `x` leaves."""
    return float(np.sqrt(max(1 - correlation(x, y) ** 2, 0)))


def _could_be_copy(name: str, x: Floats, y: Floats) -> bool:
    """Not if the outcome is too plain to tell, nor if the column misses it by a steady bias."""
    if is_called_a_forecast(name) or _PLACEHOLDER.fullmatch(name):
        return False
    if (y != np.median(y)).sum() < FEWEST_ROWS or np.ptp(np.diff(y)) <= _EXACT * np.ptp(y):
        return False
    return not 5 * np.std(x - y) < min(abs(np.mean(x - y)), 0.02 * np.std(y))
