"""The no-look-ahead rule: each row's horizon, and the latest outcome that its forecast may use."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hedgerow.arrays import Ints
from hedgerow.engine.tape import NEVER
from hedgerow.panel import Clock, Panel
from hedgerow.panel.panel import issue_column, present


def timed(panel: Panel, lag: int, by: str) -> pl.DataFrame:
    """The panel's keys, with `horizon` and `cutoff`."""
    keys, clock = panel.keys, panel.clock
    if "origin" not in keys.columns:
        return keys.with_columns(horizon=pl.lit(1, pl.Int64), cutoff=_lagged(keys["time"], clock, lag) - 1)
    origin = keys["origin"]
    keys = keys.with_columns(horizon=clock.horizon(origin, keys["time"]), cutoff=_lagged(origin, clock, lag))
    if (keys["time"] > keys["cutoff"]).all():
        return keys
    forecast = keys.with_columns(time=pl.when(pl.Series(panel.has_forecast)).then("time"))
    units = [[]] if by == "all" else [[name] for name in present(keys, "series", "group")] or [[]]
    limits = [_first_unknown(forecast, unit) - 1 for unit in units]
    return keys.with_columns(cutoff=pl.min_horizontal("cutoff", *map(pl.lit, limits)))


def _lagged(moments: pl.Series, clock: Clock, lag: int) -> pl.Series:
    return clock.shift(moments, -lag) if lag else moments


def _first_unknown(keys: pl.DataFrame, unit: list[str]) -> pl.Series:
    """For each row, the earliest time that is still being forecast, from its origin or from a later one."""
    on = [*unit, "origin"]
    earliest = pl.col("time").fill_null(NEVER).cum_min(reverse=True)
    firsts = keys.group_by(on).agg(pl.col("time").min()).sort("origin")
    firsts = firsts.with_columns(earliest.over(unit) if unit else earliest)
    return keys.select(on).join(firsts, on, "left", maintain_order="left")["time"]


def shared_cutoffs(keys: pl.DataFrame, clock: Clock, lag: int) -> pl.DataFrame:
    """In order, each `moment` of issue, and the latest time (`cutoff`) whose outcome all its rows may use."""
    firsts = keys.group_by(moment=issue_column(keys)).agg(pl.col("time").min()).sort("moment")
    lagged = _lagged(firsts["moment"], clock, lag) - ("origin" not in keys.columns)
    return firsts.select("moment", cutoff=pl.min_horizontal(pl.lit(lagged), pl.col("time") - 1))


@dataclass(frozen=True)
class Steps:
    """The distinct moments at which a panel's forecasts were issued, in order.

    Attributes:
        cutoffs: For each, the latest time whose outcome every series may use. Series that learn from each
            other go by this, so a nowcast in one holds back all.
    """

    moments: Ints
    cutoffs: Ints

    @classmethod
    def of(cls, shared: pl.DataFrame) -> "Steps":
        """From `shared_cutoffs`. No step may use more than a later one."""
        return cls(shared["moment"].to_numpy(), shared["cutoff"].cum_min(reverse=True).to_numpy())

    def __len__(self) -> int:
        return len(self.moments)

    def at(self, moments: ArrayLike) -> Ints:
        """The first step at or after each moment."""
        return np.searchsorted(self.moments, moments)

    def due(self, times: Ints, released: Ints | None) -> Ints:
        """The first step that may use each outcome."""
        steps = np.searchsorted(self.cutoffs, times)
        return steps if released is None else np.maximum(steps, self.at(released))
