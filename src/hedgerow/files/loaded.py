"""What every reader is given and gives back, and the limits that they share."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError

MAX_ROWS = 2_000_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 20_000_000_000


class Reading(NamedTuple):
    """How to read a file. `is_id` picks, by name, the columns whose cells keep their spelling."""

    format: str | None = None
    sheet: str | int | None = None
    decimal: str | None = None
    encoding: str | None = None
    is_id: Callable[[str], bool] = lambda name: False


class Loaded(NamedTuple):
    """A file's table, its name, and words for where the user would find a row."""

    frame: pl.DataFrame
    name: str
    place: Callable[[int], str]


def check_size(rows: int, columns: int, name: str) -> None:
    """Refuse a table past the limits."""
    sizes = (
        (columns, MAX_COLUMNS, "columns"),
        (rows, MAX_ROWS, "rows"),
        (rows * columns, MAX_CELLS, "cells"),
    )
    for size, limit, what in sizes:
        if size > limit:
            raise InputError(f"{name} has {size:,} {what}, and the limit is {limit:,}")


def frame_of(columns: list[pl.Series], name: str) -> pl.DataFrame:
    """A table of these columns, unless two have the same name."""
    names = [column.name for column in columns]
    if len(set(names)) < len(names):
        raise InputError(f"{name} has two columns called {quoted(Counter(names).most_common(1)[0][0])}")
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def quoted(value: object) -> str:
    """A user's value, short and on one line."""
    text = repr(value)
    return text if len(text) <= 60 else f"{text[:56]}...{text[-1]}"


def listed(values: Iterable[object]) -> str:
    """The first few of a user's names."""
    names = list(values)
    shown = ", ".join(map(quoted, names[:12])) or "none"
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12:,} more"
