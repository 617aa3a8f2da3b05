"""What every reader is given and gives back, and the limits that they share."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import polars as pl

from hedgerow.errors import InputError

POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
MAX_ROWS = 2_000_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 20_000_000_000
MAX_TEXT_BYTES = 8 << 30

Place = Callable[[int], str]  # words for where a row stands; it must pickle, so it is never a closure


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
    place: Place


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


def check_density(rows: int, columns: int, characters: int, name: str) -> None:
    """Refuse a text whose table would be so much larger than itself that it could fill memory."""
    check_size(rows, columns, name)
    if rows * columns > max(100 * characters, 10_000_000):
        raise InputError(
            f"{name} has {rows:,} rows and {columns:,} columns, nearly all empty: use a long table"
        )


@contextmanager
def refusing_damage(name: str, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Report on one line whatever a parser raises about a file."""
    expected: tuple[type[BaseException], ...] = (*POLARS_ERRORS, OSError, ValueError, *errors)
    try:
        yield
    except InputError:
        raise
    except expected as error:
        cause = str(error).strip().partition("\n")[0][:150]
        raise InputError(f"{name} is damaged or is not {kind} ({quoted(cause, 150)[1:-1]})") from None


def frame_of(columns: list[pl.Series], name: str) -> pl.DataFrame:
    """A table of these columns. Of those with one name, which must agree, it keeps the first."""
    kept: dict[str, pl.Series] = {}
    for column in columns:
        if (first := kept.setdefault(column.name, column)) is not column and not first.equals(column):
            raise InputError(f"{name} has two columns called {quoted(column.name)} that differ: rename one")
    return pl.DataFrame(list(kept.values()) if all(kept) else kept)


def inert(column: pl.Series) -> pl.Series:
    """The column, renamed if Polars would take its name for a pattern, as it does `*` and `^a.*$`."""
    name = column.name
    return column.alias(f" {name}") if name == "*" or (name[:1], name[-1:]) == ("^", "$") else column


def quoted(value: object, length: int = 60) -> str:
    """A user's value, short and on one line."""
    text = repr(value)
    return text if len(text) <= length else f"{text[: length - 4]}...{text[-1]}"


def listed(values: Iterable[object]) -> str:
    """The first few of a user's names."""
    names = list(values)
    shown = ", ".join(map(quoted, names[:12])) or "none"
    return shown if len(names) <= 12 else f"{shown} and {len(names) - 12:,} more"


def stacked(pieces: list[Loaded], name: str) -> Loaded:
    """Several files as one table, whose rows still know their file."""
    starts = [0, *accumulate(piece.frame.height for piece in pieces)]
    check_size(starts[-1], len({column for piece in pieces for column in piece.frame.columns}), name)
    place = partial(among_files, [piece.place for piece in pieces], starts)
    with refusing_damage(name, "one table"):
        return Loaded(pl.concat([piece.frame for piece in pieces], how="diagonal_relaxed"), name, place)


def counted(first: int, name: str, row: int) -> str:
    """The place of a row in a file whose first row has the number `first`."""
    return f"row {first + row} of {name}"


def among_rows(place: Place, rows: pl.Series, row: int) -> str:
    """The place of a row in a selection of `rows`."""
    return place(rows[row])


def among_files(places: list[Place], starts: list[int], row: int) -> str:
    """The place of a row in several files, one after another."""
    at = bisect_right(starts, row) - 1
    return places[at](row - starts[at])
