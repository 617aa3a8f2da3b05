"""Infers the unit in which a table's horizons are counted."""

from dataclasses import replace

import numpy as np
import polars as pl

from hedgerow.arrays import Ints
from hedgerow.panel import calendars
from hedgerow.panel.calendars import BUSINESS_DAY, HALF_MONTH
from hedgerow.panel.clock import DAY, HOUR, MICROSECONDS, MINUTE, MONTHS, Clock

SAMPLE = 20_000  # a common divisor of this many steps is that of them all, short of a conspiracy
_REMEMBERED = 64  # pairs of time and origin, while they do not show the unit
MEAN_MONTH = 30.436875 * DAY


def with_offset(clock: Clock, time: pl.Series) -> Clock:
    """Record how far the data's own midnight is from UTC's."""
    earliest = time.min() if clock.zone else None
    if not isinstance(earliest, int):
        return clock
    return replace(clock, offset=13 * HOUR - (earliest + 13 * HOUR) % DAY)


def with_unit(clock: Clock, keys: pl.DataFrame, sampled: Ints) -> Clock:
    """The clock whose unit is the step between times, or the only horizon if that is finer.

    What the clock has `seen` counts too. It keeps that until the times have shown their step.
    """
    if clock.counts_rows or (clock.kind == "integers" and "origin" in keys.columns):
        return replace(clock, seen=())
    few = keys[sampled]
    if clock.seen:
        seen = pl.DataFrame(clock.seen, {"time": pl.Int64, "origin": pl.Int64}, orient="row")
        seen = seen if seen["origin"].count() else seen.drop("origin")
        few, keys = (pl.concat([frame, seen], how="diagonal") for frame in (few, keys))
    clock = _with_even_unit(clock, few)
    if clock.base in ("day", "week") and (uneven := _uneven_unit(clock, few, keys)):
        clock = with_halves(replace(clock, base=uneven), few)
    if _is_shown(clock, few):
        return replace(clock, seen=())
    pairs = few.select("time", origin="origin" if "origin" in few.columns else None)
    return replace(clock, seen=tuple(pairs.unique().sort("time", "origin").head(_REMEMBERED).rows()))


def with_holidays(clock: Clock, keys: pl.DataFrame) -> Clock:
    """A clock of business days, with the holidays that these forecasts skip."""
    if clock.base != BUSINESS_DAY:
        return clock
    return replace(clock, holidays=calendars.holidays_among(_days(clock, keys), clock.holidays))


def with_halves(clock: Clock, keys: pl.DataFrame) -> Clock:
    """A clock of half-months, with the days of the month on which these times fall."""
    if clock.base != HALF_MONTH:
        return clock
    return replace(clock, halves=calendars.halves_of(_days(clock, keys.select("time"))) or clock.halves)


def _days(clock: Clock, keys: pl.DataFrame) -> Ints:
    """The dates of all times and origins, sorted and distinct."""
    ticks = pl.concat([keys[name].unique() for name in ("time", "origin") if name in keys.columns])
    return np.unique(clock.days(ticks.drop_nulls()))


def _uneven_unit(clock: Clock, few: pl.DataFrame, keys: pl.DataFrame) -> str | None:
    """The calendar that times a whole number of days apart follow. Every row is asked only if a few agree."""
    days = _days(clock, few)
    if len(days) > 2 and (np.diff(days) % 7).any() and calendars.halves_of(_days(clock, few.select("time"))):
        return HALF_MONTH
    if (
        clock.base == "day"
        and calendars.skips_weekends(days)
        and calendars.skips_weekends(_days(clock, keys))
    ):
        return BUSINESS_DAY
    return None


def _is_shown(clock: Clock, keys: pl.DataFrame) -> bool:
    """One time shows no step. Nor do two that may be half-months, or weekdays that reach no weekend."""
    if keys["time"].n_unique() < 2:
        return False
    if clock.base not in ("day", "week"):
        return True
    days = _days(clock, keys)
    within_week = days[-1] - days[0] + calendars.weekday(days)[0] < 5
    return not (within_week or (len(days) == 2 and calendars.halves_of(days)))


def _with_even_unit(clock: Clock, keys: pl.DataFrame) -> Clock:
    time = keys["time"].to_numpy() + clock.offset
    starts, ends = _steps(time, keys.get_column("series", default=None))
    if clock.kind == "integers":
        return replace(clock, count=max(int(np.gcd.reduce(ends - starts)), 1))
    slack = HOUR if clock.zone else 0
    units = [_unit(starts, ends, slack)] if len(starts) else []
    if "origin" in keys.columns:
        pairs = keys.select("origin", "time").drop_nulls().to_numpy() + clock.offset
        units += _unit_of_lead(pairs[pairs[:, 0] != pairs[:, 1]], slack, alone=not units)
    base, count = min(units or [_alignment(time)], key=_length)
    return replace(clock, base=base, count=count)


def sampled_rows(height: int) -> Ints:
    """The rows of a table of this height from which its unit is inferred."""
    if height <= 2 * SAMPLE:
        return np.arange(height)
    return np.concatenate([np.arange(SAMPLE), np.random.default_rng(0).integers(height, size=SAMPLE)])


def _steps(time: Ints, series: pl.Series | None) -> tuple[Ints, Ints]:
    """Neighbouring times, within a series if any series has two."""
    if series is not None:
        ids = series.hash().to_numpy()
        order = np.lexsort((time, ids))
        ids, time = ids[order], time[order]
        step = (ids[1:] == ids[:-1]) & (time[1:] != time[:-1])
        if step.any():
            return time[:-1][step], time[1:][step]
    distinct = np.unique(time)
    return distinct[:-1], distinct[1:]


def _unit_of_lead(pairs: Ints, slack: int, *, alone: bool) -> list[tuple[str, int]]:
    """What origins add. They matter if there is one horizon, and are not just when a job happened to run."""
    if not len(pairs):
        return []
    origin, time = pairs[:, 0], pairs[:, 1]
    gaps = time - origin
    base, count = _unit(origin, time, slack)
    if not alone and base not in MONTHS and np.ptp(gaps) > slack:
        return []
    if base in MONTHS or base in ("week", "day"):
        return [(base, count)]
    daily = not ((time + slack) % DAY > 2 * slack).any() and np.abs(gaps).min() > 3 * HOUR
    if daily:
        return [("day", 1)]
    if (gaps % (5 * MINUTE)).any() and np.abs(gaps).min() > 5 * MINUTE:
        return [_alignment(time)] if alone else []
    return [(base, count if base == "minute" and 60 % count == 0 else 1)] if alone else [(base, count)]


def _unit(starts: Ints, ends: Ints, slack: int) -> tuple[str, int]:
    """The longest unit of which every step is a whole number."""
    gaps = np.abs(ends - starts)
    days = (gaps + DAY // 2) // DAY
    if days.min() > 0 and np.isin(np.abs(gaps - days * DAY), (0, slack)).all():
        months = np.rint(gaps / MEAN_MONTH).astype(np.int64)
        weekly = not (days % 7).any()
        if months.min() > 0 and _monthly(starts + slack, ends + slack, weekly=weekly):
            common = int(np.gcd.reduce(months))
            return next(name for name, size in MONTHS.items() if common % size == 0), 1
        return ("week" if weekly else "day"), 1
    common = int(np.gcd.reduce(gaps))
    base = next(name for name, size in MICROSECONDS.items() if common % size == 0)
    return base, common // MICROSECONDS[base]


def _monthly(starts: Ints, ends: Ints, *, weekly: bool) -> bool:
    """Whether steps keep their place in the month: exactly, or as first or last working days do."""
    dates = np.stack([starts, ends]).astype("datetime64[us]").astype("datetime64[D]")
    months = dates.astype("datetime64[M]")
    since = (dates - months).astype(np.int64)
    until = (months + 1 - dates).astype(np.int64) - 1
    if ((since[0] == since[1]) | ((until == 0).any(axis=0) & (np.ptp(since, axis=0) <= 3))).all():
        return True
    working = np.is_busday(dates).all() and (since.max() <= 3 or until.max() <= 3)
    return not weekly and bool(working or (len(np.unique(dates)) > 3 and np.ptp(since) <= 6))


def _alignment(time: Ints) -> tuple[str, int]:
    """With no step to go by: the longest unit, up to a day, on whose boundaries the times lie."""
    return next(name for name, size in MICROSECONDS.items() if size <= DAY and not (time % size).any()), 1


def _length(unit: tuple[str, int]) -> float:
    base, count = unit
    return count * (MONTHS[base] * MEAN_MONTH if base in MONTHS else MICROSECONDS[base])
