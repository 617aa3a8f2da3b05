"""What a table's times mean, and arithmetic on them in calendar units."""

import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal

import polars as pl

from hedgerow.arrays import Ints
from hedgerow.errors import InputError
from hedgerow.panel import calendars
from hedgerow.panel.calendars import BUSINESS_DAY, HALF_MONTH, HALVES

ClockKind = Literal["rows", "integers", "instants"]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROSECONDS = {
    "week": 7 * DAY,
    "day": DAY,
    "hour": HOUR,
    "minute": MINUTE,
    "second": SECOND,
    "millisecond": 1000,
    "microsecond": 1,
}
MONTHS = {"year": 12, "quarter": 3, "month": 1}
OFFSETS = "offsets"  # stands for the zone of text such as 12:00+02:00, which names none

_UNEVEN = (BUSINESS_DAY, HALF_MONTH)
_BASES = {"rows": ["row"], "integers": ["step"], "instants": [*MONTHS, *MICROSECONDS, *_UNEVEN]}
_SHORT = {"y": "year", "q": "quarter", "mo": "month", "w": "week", "d": "day", "h": "hour"}
_SHORT |= {"min": "minute", "s": "second", "daily": "day", "annual": "year"}
_SHORT |= {"b": BUSINESS_DAY, "weekday": BUSINESS_DAY, "half month": HALF_MONTH}


@dataclass(frozen=True)
class Clock:
    """Times are Int64 ticks: row numbers, the table's own integers, or microseconds since 1970.

    Attributes:
        kind: Which of the three.
        base: The calendar unit, such as "month"; "row" or "step" where there is no calendar.
        count: How many of them make one unit of horizon, such as 15 for quarter-hourly data.
        zone: None if ticks are wall-clock times. Otherwise they are UTC, and this is the data's zone.
        offset: With a zone, the ticks to add to reach the data's own midnight, give or take a clock change.
        dayfirst: How dates such as 01/02/2024 were read, if there were any.
        periods: Whether labels such as 2024:03 count 4 or 12 periods a year, if there were any.
        holidays: The weekdays that business days skip, in days since 1970.
        halves: The days of the month on which half-months are dated.
        seen: Empty once the unit is settled. Until then the unit is a guess, which a later table may
            change, and these are the few pairs of time and origin so far.
    """

    kind: ClockKind
    base: str
    count: int = 1
    zone: str | None = None
    offset: int = 0
    dayfirst: bool | None = None
    periods: int | None = None
    holidays: tuple[int, ...] = ()
    halves: tuple[int, ...] = HALVES[0]
    seen: tuple[tuple[int, int | None], ...] = ()

    @property
    def unit(self) -> str:
        """The horizon's unit in words: "month", or "15 minutes"."""
        return self.base if self.count == 1 else f"{self.count} {self.base}s"

    @property
    def counts_rows(self) -> bool:
        """Whether the table has no time column."""
        return self.kind == "rows"

    def horizon(self, origin: pl.Series, time: pl.Series) -> pl.Series:
        """Whole units from each origin to its time. Part of a unit counts as one."""
        if self.base in MONTHS:
            gap, size = self._month(time) - self._month(origin), MONTHS[self.base] * self.count
        elif self.base in _UNEVEN:
            last, first = (
                self._number(self.days(ticks) - early) for ticks, early in ((time, 1), (origin, 0))
            )
            gap, size = (time - origin) * 0 + pl.Series(last + 1 - first), self.count
        else:
            gap, size = time - origin, self._size
            if self._feels_clock_changes:
                gap = gap - ((gap % DAY == HOUR) & (gap != HOUR)).cast(pl.Int64) * HOUR
        return (gap if size == 1 else (gap + (size - 1)) // size).alias("horizon")

    def shift(self, ticks: pl.Series, units: int | pl.Series) -> pl.Series:
        """Move ticks by whole units, keeping the time of day, and keeping a month's end at the end."""
        steps = units.cast(pl.Int64) if isinstance(units, pl.Series) else units
        moved = self._advance(ticks + self.offset, steps) - self.offset
        if self._feels_clock_changes and self.zone not in ("UTC", OFFSETS):
            wall = self.times(ticks).dt.replace_time_zone(None).to_physical()
            local = self._advance(wall, steps).cast(pl.Datetime("us"))
            exact = local.dt.replace_time_zone(self.zone, ambiguous="earliest", non_existent="null")
            moved = exact.to_physical().fill_null(moved)
        return moved.alias(ticks.name)

    def times(self, ticks: pl.Series) -> pl.Series:
        """Ticks as integers or datetimes, for display."""
        if self.kind != "instants":
            return ticks
        return ticks.cast(pl.Datetime("us", "UTC" if self.zone == OFFSETS else self.zone))

    def days(self, ticks: pl.Series) -> Ints:
        """The data's own dates, in days since 1970. An empty cell gives any."""
        return ((ticks.fill_null(0) + (self.offset + HOUR if self.zone else 0)) // DAY).to_numpy()

    def to_json(self) -> dict[str, Any]:
        """Plain values that `json.dumps` accepts."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Clock":
        """The inverse of `to_json`. Raises ValueError or TypeError on anything that it did not write."""
        lists = {name: tuple(map(int, saved[name])) for name in ("holidays", "halves") if name in saved}
        seen = tuple((int(time), origin and int(origin)) for time, origin in saved.get("seen", ()))
        fields: dict[str, Any] = {**saved, **lists, "seen": seen}
        clock = cls(**fields)
        if (
            clock.base not in _BASES.get(clock.kind, ())
            or not (isinstance(clock.count, int) and 0 < clock._size < 2**62)
            or not (isinstance(clock.offset, int) and abs(clock.offset) <= DAY)
            or not (isinstance(clock.zone, str | None) and isinstance(clock.dayfirst, bool | None))
            or (clock.zone is not None and clock.kind != "instants")
            or clock.periods not in (None, 4, 12)
            or clock.halves not in HALVES
        ):
            raise ValueError(f"not a clock: {saved}")
        clock.times(pl.Series([0]))  # rejects an unknown zone
        return clock

    @property
    def _size(self) -> int:
        return MICROSECONDS.get(self.base, 1) * self.count

    @property
    def _feels_clock_changes(self) -> bool:
        return self.zone is not None and (self.base in MONTHS or self.base in ("day", "week", *_UNEVEN))

    def _month(self, ticks: pl.Series) -> pl.Series:
        local = (ticks if self.zone is None else ticks + (self.offset + HOUR)).cast(pl.Datetime("us"))
        return local.dt.year().cast(pl.Int64) * 12 + local.dt.month()

    def _number(self, days: Ints) -> Ints:
        if self.base == BUSINESS_DAY:
            return calendars.business_number(days, self.holidays)
        return calendars.half_number(days, self.halves)

    def _day(self, numbers: Ints) -> Ints:
        if self.base == BUSINESS_DAY:
            return calendars.business_day(numbers, self.holidays)
        return calendars.half_day(numbers, self.halves)

    def _advance(self, wall: pl.Series, steps: int | pl.Series) -> pl.Series:
        slack = HOUR if self.zone in ("UTC", OFFSETS) else 0
        if self.base in _UNEVEN:
            days = (wall.fill_null(0).to_numpy() + slack) // DAY
            units = steps.to_numpy() if isinstance(steps, pl.Series) else steps
            return wall + pl.Series(self._day(self._number(days) + units * self.count) - days) * DAY
        if self.base not in MONTHS:
            return wall + steps * self._size
        start = pl.lit(wall + slack).cast(pl.Datetime("us"))
        end = start.dt.offset_by(pl.format("{}mo", pl.lit(steps * (MONTHS[self.base] * self.count))))
        moved = pl.when(start == start.dt.month_end()).then(end.dt.month_end()).otherwise(end)
        return pl.select(moved).to_series().to_physical() - slack


def parse_unit(unit: str | int, kind: ClockKind) -> tuple[str, int]:
    """The base and count of a unit as a user writes it: "month", "15 minutes", "6h", or 10 for integers."""
    match = re.fullmatch(r"([1-9]\d{0,5})?\s*([a-z]*(?:[ -][a-z]+)?)", str(unit).strip().lower())
    if match and match[0]:
        word = match[2] or _BASES[kind][0] * (kind != "instants")
        stem = word.removesuffix("s").removesuffix("ly")
        base = _SHORT.get(word) or _SHORT.get(stem, stem)
        if base in _BASES[kind]:
            return base, int(match[1] or 1)
    choices = {
        "rows": "the table has no time column, so it can only be a number of rows",
        "integers": "the table's times are integers, so it can only be a number of steps",
        "instants": "use year, quarter, month, half-month, week, day, business day, hour, minute or second, "
        "as in '15 minutes'",
    }
    raise InputError(f"cannot use the unit {unit!r}: {choices[kind]}")
