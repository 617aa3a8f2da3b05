"""When forecasts were issued, for a table that has no origins: one by one, or a period's all at once."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.panel.clock import DAY, HOUR, MICROSECONDS, MONTHS, SECOND, Clock, parse_unit
from hedgerow.panel.columns import Roles, having
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper

STEP = "step"


def period_named(issued: str | int, clock: Clock) -> str:
    """A user's `issued` in its one spelling: "step", "day", "6 hours", "24 steps"."""
    if str(issued).strip().lower() == STEP:
        return STEP
    try:
        base, count = parse_unit(issued, clock.kind)
        if clock.kind != "instants" or base in MONTHS or base in MICROSECONDS:
            return replace(clock, base=base, count=count).unit
    except InputError:
        pass
    periods = "a period such as 'day', 'week' or '6 hours'" if clock.kind == "instants" else "a number"
    raise InputError(f"cannot use {issued!r} for issued= (--issued): give 'step', or {periods}")


def usual_period(time: pl.Series, clock: Clock, *, resuming: bool) -> str:
    """Several times a day over several days are issued daily. So is one whole day, if more will follow."""
    if clock.kind != "instants" or MICROSECONDS.get(clock.base, DAY) >= DAY:
        return STEP
    times = time.unique().sort().to_numpy()
    is_long = times[-1] - times[0] >= (12 * HOUR if resuming else DAY)
    return "day" if is_long and len(times) > 1.25 * len(np.unique((times + clock.offset) // DAY)) else STEP


def with_recurring_horizons(clock: Clock, time: pl.Series, issued: str) -> Clock:
    """Times of day on no grid would each have a horizon of their own, so the period is their unit."""
    if MICROSECONDS.get(clock.base, DAY) >= DAY or len(gaps := np.diff(time.unique().sort().to_numpy())) < 2:
        return clock
    if np.median(gaps) <= 2 * MICROSECONDS[clock.base] * clock.count:
        return clock
    base, count = parse_unit(issued, clock.kind)
    return replace(clock, base=base, count=count)


def with_issue_times(
    keys: pl.DataFrame, table: Table, roles: Roles, clock: Clock, issued: str
) -> pl.DataFrame:
    """The keys, each with an origin just before the period that holds its time."""
    if issued == STEP or "origin" in keys.columns:
        return keys
    (base, count), time = parse_unit(issued, clock.kind), keys["time"]
    if clock.kind != "instants":
        return keys.with_columns(origin=time // count * count - 1)
    wall = time
    if clock.zone is not None:
        wall = Timekeeper(replace(clock, zone=None), None, None).read(table, having(roles, "time"))["time"]
    every = f"{count * MONTHS[base]}mo" if base in MONTHS else f"{count * MICROSECONDS[base]}us"
    start = wall.cast(pl.Datetime("us")).dt.truncate(f"{count}w" if base == "week" else every).to_physical()
    if clock.zone is not None:  # a period with a clock change began under the offset of its first time
        rows = pl.DataFrame({"start": start, "time": time, "offset": wall - time})
        start -= rows.select(pl.col("offset").get(pl.col("time").arg_min()).over("start")).to_series()
    return keys.with_columns(origin=start - SECOND)


def note_on(issued: str) -> str:
    """What the summary says of forecasts that are taken as issued once a period."""
    return (
        f"There is no origin column, so forecasts are taken as issued once every {issued}, before it starts. "
        'If each outcome was known before the next forecast, pass issued="step" (--issued step).'
    )
