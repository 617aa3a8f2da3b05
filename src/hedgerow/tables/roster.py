"""Gives each expert a lane, and lays a part's forecasts out in those lanes."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.cells import Cells
from hedgerow.errors import InputError
from hedgerow.intake import Part
from hedgerow.tables.timing import among

_SPARSE = 50  # empty cells for each forecast, from which each series gets lanes for its own experts only
_FEW = 256


@dataclass(frozen=True)
class Roster:
    """The experts, in the order in which they were first met.

    Attributes:
        names: Lane k holds expert k, unless there are
        lanes: for each series or group and each of its `expert`s, a `lane`.
    """

    names: list[str]
    lanes: pl.DataFrame | None = None

    @property
    def width(self) -> int:
        return max(len(self.names), 1) if self.lanes is None else int(self.lanes["lane"].max()) + 1  # type: ignore[arg-type]

    def of_streams(self, streams: pl.DataFrame) -> NDArray[np.int64] | None:
        """The expert in each lane of each stream, −1 for none; None if lanes are experts."""
        if self.lanes is None:
            return None
        found = streams.with_row_index("stream").join(self.lanes, self.lanes.columns[0])
        table = np.full((len(streams), self.width), -1)
        table[found["stream"].to_numpy(), found["lane"].to_numpy()] = found["expert"].to_numpy()
        return table

    def prior(self, weights: dict[str, float], streams: pl.DataFrame) -> NDArray[np.float64] | None:
        if not weights:
            return None
        prior, table = np.array([weights.get(name, 1.0) for name in self.names]), self.of_streams(streams)
        return prior if table is None else prior[table]


@dataclass(frozen=True)
class Seated:
    """A part's forecasts in a roster's lanes. For a long part, `entries` has each cell's `row` and `expert`."""

    roster: Roster
    cells: Cells
    entries: pl.DataFrame | None


def seat(part: Part, keys: pl.DataFrame, key: list[str], earlier: Roster | None) -> Seated:
    """Seat the part's experts beside those of an earlier roster. `key` names a stream's columns in `keys`."""
    names = list(dict.fromkeys([*(earlier.names if earlier else []), *part.experts]))
    lanes = earlier.lanes if earlier else None
    if part.long is None and lanes is None:
        columns = dict(
            zip(part.experts, part.wide.get_columns() if part.wide is not None else [], strict=True)
        )
        absent = np.full(len(keys) * (len(columns) < max(len(names), 1)), np.nan)
        arrays = [columns[name].to_numpy() if name in columns else absent for name in names]
        return Seated(Roster(names), Cells.of_columns(arrays or [absent]), None)
    number = {name: k for k, name in enumerate(names)}
    numbers = pl.Series([number[name] for name in part.experts], dtype=pl.Int64)
    entries = as_long(part).filter(pl.col("value").is_not_nan()).sort("row", maintain_order=True)
    entries = entries.with_columns(expert=numbers.gather(entries["expert"]))
    unit = [name for name in among(keys, "series", "group") if name in key]
    is_sparse = len(names) > _FEW and len(keys) * len(names) > _SPARSE * len(entries)
    seats = entries["expert"]
    if lanes is not None or (unit and is_sparse and earlier is None):
        pairs = keys.select(unit)[entries["row"]].with_columns(entries["expert"])
        everyone = pairs if lanes is None else pl.concat([lanes.drop("lane"), pairs])
        lanes = everyone.unique(maintain_order=True).with_columns(lane=pl.int_range(pl.len()).over(unit))
        seats = pairs.join(lanes, [*unit, "expert"], "left", maintain_order="left")["lane"]
    roster = Roster(names, lanes)
    starts = np.concatenate([[0], np.cumsum(np.bincount(entries["row"].to_numpy(), minlength=len(keys)))])
    cells = Cells.of_entries(starts, seats.to_numpy(), entries["value"].to_numpy(), roster.width)
    return Seated(roster, cells, entries.select("row", "expert"))


def as_long(part: Part) -> pl.DataFrame:
    """The part's `row`, `expert` and `value`, whichever way it came."""
    if part.long is not None:
        return part.long
    values = (
        pl.concat([pl.Series(dtype=pl.Float64), *(c.cast(pl.Float64) for c in part.wide)])
        if part.wide is not None
        else pl.Series(dtype=pl.Float64)
    )
    cell, rows = pl.int_range(len(values), eager=True), max(len(part.keys), 1)
    return pl.DataFrame({"row": cell % rows, "expert": cell // rows, "value": values}).drop_nulls()


def check_prior(prior: dict[str, float], experts: set[str]) -> None:
    for name in sorted(prior.keys() - experts)[:1]:
        raise InputError(f"the prior names {name!r}, which is not one of the table's experts")
