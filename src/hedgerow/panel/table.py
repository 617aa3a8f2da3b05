"""The border: any user's table as Polars, and the way back to its own kind."""

import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from hedgerow.arrays import Floats, Ints
from hedgerow.errors import InputError
from hedgerow.files.loaded import Loaded, Place, Reading, among_rows, check_size, frame_of, inert, quoted
from hedgerow.panel.units import sampled_rows

NativeTable: TypeAlias = Any  # a table of the kind that the user gave: pandas, Polars, Arrow and so on
HEAD_ROWS = 2000  # what columns hold is judged by this many rows


def first_true(mask: pl.Series) -> int:
    """The position of the first true value, of which there must be one."""
    return int(mask.arg_true()[0])


def as_columns(answers: Mapping[str, Floats]) -> dict[str, pl.Series]:
    """Answers as Polars columns, with null for NaN."""
    return {name: pl.Series(name, array, nan_to_null=True) for name, array in answers.items()}


@dataclass(frozen=True)
class Table:
    """A Polars table that knows where its rows came from. Subclasses return other kinds.

    Attributes:
        frame: The columns, sharing the input's memory where they can.
        name: What to call the table in messages.
        place: Words for where a row stands.
    """

    frame: pl.DataFrame
    name: str
    place: Place

    def bare(self) -> "Table":
        """Its name and places, without its rows."""
        return Table(pl.DataFrame(), self.name, self.place)

    def row_numbers(self) -> pl.Series:
        """Each row's number in the whole table, of which this may be only some rows."""
        return pl.int_range(self.frame.height, dtype=pl.Int64, eager=True)

    def sampled(self) -> Ints:
        """The rows from which the unit of horizons is inferred."""
        return sampled_rows(self.frame.height)

    def index_names(self) -> list[str]:
        """The columns that come from a pandas index."""
        return []

    def integer_index(self) -> pl.Series | None:
        """A pandas index of integers that has no name, and so is not among the columns."""
        return None

    def cell(self, row: int, column: str) -> str:
        """Words for where a cell stands."""
        return f"{self.place(row)}, column {quoted(column)}"

    def refuse(self, column: str, bad: pl.Series, problem: str) -> None:
        """Raise for the first cell that `bad` marks, if any, quoting it before `problem`."""
        if bad.any():
            row = first_true(bad)
            value = self.column(column).slice(row, 1)
            shown = value.cast(pl.String).item() if value.dtype.is_temporal() else value.to_list()[0]
            said = "an empty cell" if shown is None else quoted(shown)
            raise InputError(f"{self.cell(row, column)}: {said} {problem}")

    def subset(self, rows: pl.Series) -> "Table":
        """Some rows, for reading only: `extended` and `reduced` do not apply to them."""
        return replace(self, frame=self.frame[rows], place=partial(among_rows, self.place, rows))

    def column(self, name: str) -> pl.Series:
        """A column that is safe to compute with, whatever its name."""
        return inert(self.frame.get_column(name))

    def first(self, rows: int) -> "Table":
        """The table, cut off after this many rows."""
        return replace(self, frame=self.frame.head(rows))

    def native(self, frame: pl.DataFrame) -> NativeTable:
        """A Polars table as the input's kind."""
        return frame

    def extended(self, columns: Mapping[str, pl.Series]) -> NativeTable:
        """The input with these columns, which replace any of the same name."""
        return self.native(self.frame.with_columns(**columns))

    def reduced(self, rows: pl.Series, kept: list[str], columns: Mapping[str, pl.Series]) -> NativeTable:
        """Some rows and columns of the input, with these columns added."""
        return self.native(self.frame.select(pl.selectors.by_name(kept))[rows].with_columns(**columns))


class _LazyTable(Table):
    def native(self, frame: pl.DataFrame) -> NativeTable:
        return frame.lazy()


@dataclass(frozen=True)
class _OtherTable(Table):
    """An Arrow table, or whatever else Narwhals knows."""

    original: NativeTable

    def first(self, rows: int) -> Table:
        import narwhals as nw

        original = nw.from_native(self.original, eager_only=True).head(rows).to_native()
        return replace(self, frame=self.frame.head(rows), original=original)

    def native(self, frame: pl.DataFrame) -> NativeTable:
        import narwhals as nw

        return nw.from_arrow(frame.to_arrow(), backend=nw.get_native_namespace(self.original)).to_native()

    def extended(self, columns: Mapping[str, pl.Series]) -> NativeTable:
        import narwhals as nw

        added = nw.from_native(self.native(pl.DataFrame(dict(columns))), eager_only=True)
        base = nw.from_native(self.original, eager_only=True)
        return base.with_columns(**{name: added[name] for name in columns}).to_native()

    def reduced(self, rows: pl.Series, kept: list[str], columns: Mapping[str, pl.Series]) -> NativeTable:
        import narwhals as nw

        base = nw.from_native(self.original, eager_only=True).select(kept)[rows.to_numpy()]
        return replace(self, original=base.to_native()).extended(columns)


def open_table(source: object, reading: Reading, name: str = "the table") -> Table:
    """Take a data frame or a file's path."""
    place = partial(_position, name)
    pandas = sys.modules.get("pandas")
    if isinstance(source, str | os.PathLike):
        from hedgerow.files.reading import load

        source = load(source, reading)
    if isinstance(source, Table):
        table = source
    elif isinstance(source, Loaded):
        table = Table(source.frame, source.name, source.place)
    elif isinstance(source, pl.DataFrame):
        table = Table(source, name, place)
    elif isinstance(source, pl.LazyFrame):
        table = _LazyTable(source.collect(), name, place)
    elif pandas and isinstance(source, pandas.DataFrame | pandas.Series):
        from hedgerow.panel.pandas_table import from_pandas

        table = from_pandas(source, name, place)
    else:
        table = _from_narwhals(source, name, place)
    check_size(table.frame.height, table.frame.width, table.name)
    return table


def _position(name: str, row: int) -> str:
    return f"row {row} of {name} (counting from 0)"


def _from_narwhals(source: Any, name: str, place: Place) -> Table:
    import narwhals as nw

    try:
        wrapped = nw.from_native(source, eager_only=True)
    except TypeError:
        kind = type(source).__name__
        raise InputError(f"{name} must be a pandas, Polars or Arrow table or a path, not {kind}") from None
    except nw.exceptions.DuplicateError:
        raise InputError(f"{name} has two columns of the same name") from None
    arrow = wrapped.to_arrow()
    columns = [pl.Series(label, column) for label, column in zip(wrapped.columns, arrow.columns, strict=True)]
    return _OtherTable(frame_of(columns, name), name, place, source)
