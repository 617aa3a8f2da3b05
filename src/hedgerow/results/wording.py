"""Numbers and names as a reader wants them."""

from collections.abc import Sequence

_SHOWN = 8
SAME = 0.005  # scores this close, in proportion, are called level


def labelled(sections: dict[str, list[str]]) -> str:
    """Each section's lines, with its label beside the first. Empty lines are left out."""
    width = max(map(len, sections)) + 2
    return "\n".join(
        f"{'' if i else label:<{width}}{line}"
        for label, lines in sections.items()
        for i, line in enumerate(filter(None, lines))
    )


def spelled(value: object) -> str:
    """A key or a setting as users would write it."""
    return printable(f"{value:.6g}" if isinstance(value, float) else str(value)).removesuffix(" 00:00:00")


def weights_line(weights: dict[str, float]) -> str:
    return listing([f"{name} {weight:.2f}" for name, weight in weights.items()])


def printable(text: str) -> str:
    """Users' text, with nothing in it that a terminal would act on."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def listing(items: Sequence[str]) -> str:
    more = f" and {len(items) - _SHOWN:,} more" * (len(items) > _SHOWN)
    return ", ".join(map(printable, items[:_SHOWN])) + more


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + "s" * (number != 1 and not noun.endswith("s"))


def figure(value: float | None) -> str:
    if value is None:
        return "none"
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"


def change(ours: float, theirs: float, rival: str) -> str:
    """How one score stands to another, in words."""
    if abs(ours - theirs) <= SAME * abs(theirs):
        return f"level with {rival}"
    share = f"{abs(ours / theirs - 1):.1%} " if theirs else ""
    return f"{share}{'below' if ours < theirs else 'above'} {rival}"
