"""A table in partitions, and the means to read some of its rows as a part of the whole."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import dask
import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.files.loaded import Reading
from hedgerow.integrations.dask.exchange import Rows, shared
from hedgerow.panel.table import Table, open_table


@dataclass(frozen=True)
class Source:
    """Tasks that each give a pandas or Polars frame, and a `blank` table of that kind with no rows.

    If they are `files`, reading them again is cheaper than keeping them.
    """

    partitions: list[Any]
    blank: Table
    files: bool = False

    @classmethod
    def of(cls, table: Any, reading: Reading, name: str) -> "Source":
        """From a Dask frame, or as one partition from anything else that `combine` takes."""
        if isinstance(table, Source):
            return table
        if dask.is_dask_collection(table):
            return cls(table.to_delayed(), open_table(table._meta, reading, name))
        whole = open_table(table, reading, name)
        return cls([shared(whole.frame)], Table(whole.frame.clear(), whole.name, whole.place))


def as_table(frame: Any) -> Table:
    return open_table(frame, Reading())


@dataclass(frozen=True)
class Answer:
    """The arguments of `Table.reduced`; or, without `rows`, of `Table.extended`."""

    columns: Mapping[str, pl.Series]
    rows: pl.Series | None
    kept: list[str]

    def beside(self, frame: Any) -> Any:
        table = as_table(frame)
        if self.rows is None:
            return table.extended(self.columns)
        return table.reduced(self.rows, self.kept, self.columns)

    def numbers(self, of_input: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each row of output, the number of the row that it comes from."""
        return of_input if self.rows is None else of_input[self.rows.to_numpy()]


@dataclass(frozen=True)
class Portion(Table):
    """Some rows of a larger table. Its output is an `Answer`, which is far smaller than the rows."""

    levels: list[str]
    standing_for_whole: Table | None = None

    @property
    def specimen(self) -> Table:
        return self.standing_for_whole or self

    def index_names(self) -> list[str]:
        return self.levels

    def extended(self, columns: Mapping[str, pl.Series]) -> Answer:
        return Answer(columns, None, [])

    def reduced(self, rows: pl.Series, kept: list[str], columns: Mapping[str, pl.Series]) -> Answer:
        return Answer(columns, rows, kept)

    def of(self, rows: Rows | None) -> "Portion":
        """With this as the specimen, whose `place` takes numbers in the whole table: any of its rows."""
        rows = rows or Rows.starting(self.frame.clear(), 0)
        frame, numbers, types = as_table(rows.frame).frame, rows.numbers, self.frame.schema
        frame = frame.cast({name: types[name] for name, own in frame.schema.items() if own != types[name]})
        place: Callable[[int], str] = self.place
        return Portion(frame, self.name, lambda row: place(int(numbers[row])), self.levels, self)
