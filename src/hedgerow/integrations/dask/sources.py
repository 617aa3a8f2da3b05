"""A table in partitions, and the means to read some of its rows as a part of the whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import dask
import numpy as np
import polars as pl
from dask.delayed import Delayed

from hedgerow.arrays import Ints
from hedgerow.files.loaded import Reading, among_rows
from hedgerow.integrations.dask.exchange import Batch, shared
from hedgerow.panel.table import NativeTable, Table, open_table
from hedgerow.panel.units import sampled_rows


@dataclass(frozen=True)
class Source:
    """Tasks that each give a pandas or Polars frame, and a `blank` table of that kind with no rows.

    If they are `files`, reading them again is cheaper than keeping them.
    """

    partitions: list[Delayed]
    blank: Table
    files: bool = False

    @classmethod
    def of(cls, table: NativeTable, reading: Reading, name: str) -> "Source":
        """From a Dask frame, or as one partition from anything else that `combine` takes."""
        if isinstance(table, Source):
            return table
        if dask.is_dask_collection(table):
            return cls(table.to_delayed(), open_table(table._meta, reading, name))
        whole = open_table(table, reading, name)
        return cls([shared(whole.frame)], Table(whole.frame.clear(), whole.name, whole.place))


def as_table(frame: NativeTable) -> Table:
    return open_table(frame, Reading())


@dataclass(frozen=True)
class Answer:
    """The arguments of `Table.reduced`; or, without `rows`, of `Table.extended`."""

    columns: Mapping[str, pl.Series]
    rows: pl.Series | None
    kept: list[str]

    def beside(self, frame: NativeTable) -> NativeTable:
        table = as_table(frame)
        if self.rows is None:
            return table.extended(self.columns)
        return table.reduced(self.rows, self.kept, self.columns)

    def cleared(self) -> "Answer":
        columns = {name: column.clear() for name, column in self.columns.items()}
        return Answer(columns, None if self.rows is None else self.rows.clear(), self.kept)


@dataclass(frozen=True)
class Excerpt(Table):
    """The rows with these `numbers`, of a table of this `height`. Its output is a small `Answer`."""

    levels: list[str]
    height: int
    numbers: Ints = field(default_factory=lambda: np.empty(0, np.int64))

    def row_numbers(self) -> pl.Series:
        return pl.Series(self.numbers)

    def sampled(self) -> Ints:
        return np.searchsorted(self.numbers, sampled_rows(self.height))

    def index_names(self) -> list[str]:
        return self.levels

    def extended(self, columns: Mapping[str, pl.Series]) -> Answer:
        return Answer(columns, None, [])

    def reduced(self, rows: pl.Series, kept: list[str], columns: Mapping[str, pl.Series]) -> Answer:
        return Answer(columns, rows, kept)

    def of(self, batch: Batch | None) -> "Excerpt":
        """From the table without its rows, whose `place` takes numbers in the whole: any of them."""
        batch = batch or Batch.starting(self.frame, 0)
        frame, types = as_table(batch.frame).frame, self.frame.schema
        frame = frame.cast({name: types[name] for name, own in frame.schema.items() if own != types[name]})
        place = partial(among_rows, self.place, pl.Series(batch.numbers))
        return replace(self, frame=frame, place=place, numbers=batch.numbers)
