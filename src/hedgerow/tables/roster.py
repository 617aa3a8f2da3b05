"""Gives each expert a lane, and lays a part's forecasts out in those lanes."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.cells import Cells
from hedgerow.errors import InputError
from hedgerow.panel import Panel
from hedgerow.panel.columns import fold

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
        if self.lanes is None:
            return max(len(self.names), 1)
        return int(self.lanes["lane"].to_numpy().max()) + 1

    def in_lanes(self, streams: pl.DataFrame, exists: NDArray[np.bool_]) -> "Roster":
        """The same seating as `lanes`, given who `exists` in each stream. The empty lanes become free."""
        stream, lane = np.nonzero(exists)
        stream, lane = np.append(stream, 0), np.append(lane, self.width - 1)  # the width must not shrink
        lanes = streams.select(unit_of(streams.columns))[stream].with_columns(expert=lane, lane=lane)
        return Roster(self.names, lanes.unique(maintain_order=True))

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
    """A part's forecasts in a roster's lanes. If long, `entries` has each cell's `row` and `expert`."""

    roster: Roster
    cells: Cells
    entries: pl.DataFrame | None


def respelled(part: Panel, earlier: Roster) -> Panel:
    """A wide part in which a new column is the absent expert whose name differs only by case or spaces."""
    if part.wide is None:
        return part
    known, given = set(earlier.names), set(part.experts)
    absent = {fold(name): name for name in earlier.names if name not in given}
    return replace(part, experts=[n if n in known else absent.pop(fold(n), n) for n in part.experts])


def unit_of(key: list[str]) -> list[str]:
    """The column of a stream's key whose values may each have lanes of their own, if there is one."""
    return [name for name in key if name in ("series", "group")]


def needs_lanes(part: Panel, key: list[str], earlier: Roster | None) -> bool:
    """Whether a lane for each expert would leave nearly all cells empty."""
    experts = len({*part.experts, *(earlier.names if earlier else [])})
    if part.long is None or not unit_of(key):
        return False
    return is_sparse(experts, len(part.keys), len(part.long))


def is_sparse(experts: int, rows: int, forecasts: int) -> bool:
    return experts > _FEW and 0 < _SPARSE * forecasts < rows * experts


def seat(
    part: Panel, keys: pl.DataFrame, key: list[str], earlier: Roster | None, in_lanes: bool | None = None
) -> Seated:
    """Seat the part's experts beside those of an earlier roster. `key` names a stream's columns in `keys`.

    `in_lanes` is what the whole table needs, if the part is only a piece of it.
    """
    in_lanes = needs_lanes(part, key, earlier) if in_lanes is None else in_lanes
    names = list(dict.fromkeys([*(earlier.names if earlier else []), *part.experts]))
    lanes = earlier.lanes if earlier else None
    if part.long is None and lanes is None:
        return Seated(Roster(names), _wide_cells(part, names), None)
    number = {name: k for k, name in enumerate(names)}
    numbers = pl.Series([number[name] for name in part.experts], dtype=pl.Int64)
    entries = as_long(part).filter(pl.col("value").is_not_nan()).sort("row", maintain_order=True)
    entries = entries.with_columns(expert=numbers.gather(entries["expert"]))
    seats = entries["expert"]
    if len(entries) and (lanes is not None or in_lanes):
        pairs = keys.select(unit_of(key))[entries["row"]].with_columns(entries["expert"])
        lanes = _with_newcomers(lanes, pairs)
        seats = pairs.join(lanes, pairs.columns, "left", maintain_order="left")["lane"]
    roster = Roster(names, lanes)
    starts = np.concatenate([[0], np.cumsum(np.bincount(entries["row"].to_numpy(), minlength=len(keys)))])
    cells = Cells.of_entries(starts, seats.to_numpy(), entries["value"].to_numpy(), roster.width)
    return Seated(roster, cells, entries.select("row", "expert"))


def _wide_cells(part: Panel, names: list[str]) -> Cells:
    given = dict(zip(part.experts, [] if part.wide is None else part.wide.get_columns(), strict=True))
    absent = np.full(len(part.keys) if len(given) < max(len(names), 1) else 0, np.nan)
    return Cells.of_columns(
        [given[name].to_numpy() if name in given else absent for name in names] or [absent]
    )


def _with_newcomers(lanes: pl.DataFrame | None, pairs: pl.DataFrame) -> pl.DataFrame:
    """Give each new pair of a series and an expert the first lane that is free in that series."""
    unit = pairs.columns[0]
    new = pairs.unique(maintain_order=True)
    turn = pl.int_range(pl.len()).over(unit)
    if lanes is None:
        return new.with_columns(lane=turn)
    new = new.join(lanes, pairs.columns, "anti", maintain_order="left").with_columns(turn=turn)
    wanted = pl.concat([lanes.select(unit), new.select(unit)]).with_columns(lane=turn)
    free = wanted.join(lanes, [unit, "lane"], "anti", maintain_order="left").with_columns(turn=turn)
    return pl.concat([lanes, new.join(free, [unit, "turn"], maintain_order="left").drop("turn")])


def as_long(part: Panel) -> pl.DataFrame:
    """The part's `row`, `expert` and `value`, whichever way it came."""
    if part.long is not None:
        return part.long
    columns = [] if part.wide is None else part.wide.cast(pl.Float64).get_columns()
    values = pl.concat([pl.Series(dtype=pl.Float64), *columns])
    cell, rows = pl.int_range(len(values), eager=True), max(len(part.keys), 1)
    return pl.DataFrame({"row": cell % rows, "expert": cell // rows, "value": values}).drop_nulls()


def check_prior(prior: dict[str, float], experts: set[str]) -> None:
    for name in sorted(prior.keys() - experts)[:1]:
        raise InputError(f"the prior names {name!r}, which is not one of the table's experts")
