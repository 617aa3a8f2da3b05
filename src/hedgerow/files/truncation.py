"""Tells a text table that was cut off in its last line from one that only lacks a last line break."""

import csv
import re
from contextlib import suppress

_LINES = 20
_SMALL = 50  # smaller numbers may well fall to a fifth
_CHARACTERS = 1 << 24
_WHOLE_PART = re.compile(r"\s*-?(\d+)([.,]\d+)?\s*")


def is_cut_short(text: str, separator: str, width: int) -> bool:
    """Whether the last line lacks fields, or digits of its last number, that the lines before it all have."""
    lines = [line for line in text[-_CHARACTERS:].rsplit("\n", _LINES)[1:] if line.strip()]
    with suppress(csv.Error, ValueError):
        *before, last = csv.reader(lines, delimiter=separator)
        before = [row for row in before if len(row) > 1]
        if before and all(len(row) >= width for row in before):
            return len(last) < width or _lacks_digits(before, last)
    return False


def _lacks_digits(before: list[list[str]], last: list[str]) -> bool:
    """A whole number that is under a fifth of all above it, in a row whose other numbers have not fallen."""
    if len(before) < 2 or len(last) < 2 or not last[-1].removeprefix("-").isdecimal():
        return False
    sizes = [[_size(row[at]) for row in (*before, last)] for at in (len(last) - 2, len(last) - 1)]
    (*beside, neighbour), (*above, own) = sizes
    return own > 0 and min(above) > max(5 * own, _SMALL) and 2 * neighbour >= min(beside)


def _size(cell: str) -> float:
    match = _WHOLE_PART.fullmatch(cell)
    return float(match[1]) if match else 0
