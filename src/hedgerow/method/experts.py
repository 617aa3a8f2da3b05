"""Gives each expert a column, and lays a panel's forecasts out in those columns."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.arrays import Flags, Floats, Ints
from hedgerow.engine.forecasts import ForecastMatrix
from hedgerow.panel import Panel


@dataclass(frozen=True)
class ExpertIndex:
    """The experts, in the order in which they were first met.

    Attributes:
        width: The number of columns.
        names: Column k holds expert k, unless there are
        columns: for each series or group and each of its own `expert`s, a `column`.
    """

    names: list[str]
    width: int = 1
    columns: pl.DataFrame | None = None

    def is_sound(self) -> bool:
        """Whether one that was read from a file gives each expert a column of its own."""
        if (columns := self.columns) is None:
            return len(self.names) == self.width
        unit = columns.columns[0]
        return (
            columns.n_unique([unit, "expert"]) == columns.n_unique([unit, "column"]) == len(columns)
            and columns["column"].is_between(0, self.width - 1).all()
            and columns["expert"].is_between(0, len(self.names) - 1).all()
        )

    def made_sparse(self, streams: pl.DataFrame, exists: Flags) -> "ExpertIndex":
        """The same places as `columns`, given who `exists` in each stream. The empty places become free."""
        stream, column = np.nonzero(exists)
        columns = streams.select(streams.columns[0])[stream].with_columns(expert=column, column=column)
        return ExpertIndex(self.names, self.width, columns.unique(maintain_order=True))

    def of_streams(self, streams: pl.DataFrame) -> Ints | None:
        """The expert in each column of each stream, −1 for none; None if columns are experts."""
        if self.columns is None:
            return None
        found = streams.with_row_index("stream").join(self.columns, self.columns.columns[0])
        table = np.full((len(streams), self.width), -1)
        table[found["stream"].to_numpy(), found["column"].to_numpy()] = found["expert"].to_numpy()
        return table

    def at(self, keys: pl.DataFrame, rows: Ints, columns: Ints) -> pl.Series:
        """The name of the expert in each of these cells, whose rows are those of `keys`; null for −1."""
        cells = pl.DataFrame({"column": columns}, {"column": pl.Int64})
        if self.columns is None:
            numbers = cells["column"].replace(-1, None)
        else:
            cells = cells.with_columns(keys[self.columns.columns[0]].gather(rows))
            numbers = cells.join(self.columns, cells.columns, "left", maintain_order="left")["expert"]
        return pl.Series("expert", self.names, pl.String).gather(numbers)

    def prior(self, weights: dict[str, float], streams: pl.DataFrame) -> Floats | None:
        if not weights:
            return None
        prior, table = np.array([weights.get(name, 1.0) for name in self.names]), self.of_streams(streams)
        return prior if table is None else prior[table]

    def admitting(self, panel: Panel, units: pl.Series | None) -> tuple["ExpertIndex", ForecastMatrix]:
        """This index with the panel's experts, and their forecasts.

        `units` gives each row's series or group, if each is to have columns for its own experts only.
        """
        names = list(dict.fromkeys([*self.names, *panel.experts]))
        if panel.long is None and units is None:
            return ExpertIndex(names, max(len(names), 1)), _wide(panel, names)
        number = {name: k for k, name in enumerate(names)}
        entries = panel.entries().sort("row", maintain_order=True)
        places = pl.Series("expert", [number[name] for name in panel.experts], pl.Int64).gather(
            entries["expert"]
        )
        index = ExpertIndex(names, max(len(names), 1))
        if units is not None:
            pairs = pl.DataFrame([units.gather(entries["row"]), places])
            columns = _with_newcomers(self.columns, pairs)
            places = pairs.join(columns, pairs.columns, "left", maintain_order="left")["column"]
            index = ExpertIndex(names, max(self.width, int(places.to_numpy().max(initial=0)) + 1), columns)
        starts = np.append(0, np.cumsum(np.bincount(entries["row"].to_numpy(), minlength=len(panel))))
        return index, ForecastMatrix.of_entries(
            starts, places.to_numpy(), entries["value"].to_numpy(), index.width
        )


def _wide(panel: Panel, names: list[str]) -> ForecastMatrix:
    given = dict(zip(panel.experts, [] if panel.wide is None else panel.wide.get_columns(), strict=True))
    absent = np.full(len(panel) if len(given) < max(len(names), 1) else 0, np.nan)
    return ForecastMatrix.of_columns(
        [given[name].to_numpy() if name in given else absent for name in names] or [absent]
    )


def _with_newcomers(columns: pl.DataFrame | None, pairs: pl.DataFrame) -> pl.DataFrame:
    """Give each new pair of a series and an expert the first column that is free in that series."""
    unit = pairs.columns[0]
    new = pairs.unique(maintain_order=True)
    turn = pl.int_range(pl.len()).over(unit)
    if columns is None:
        return new.with_columns(column=turn)
    new = new.join(columns, pairs.columns, "anti", maintain_order="left").with_columns(turn=turn)
    wanted = pl.concat([columns.select(unit), new.select(unit)]).with_columns(column=turn)
    free = wanted.join(columns, [unit, "column"], "anti", maintain_order="left").with_columns(turn=turn)
    return pl.concat([columns, new.join(free, [unit, "turn"], maintain_order="left").drop("turn")])
