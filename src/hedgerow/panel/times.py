"""Turns a table's time columns into ticks of one clock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from hedgerow.arrays import Ints
from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.panel.clock import OFFSETS, Clock, ClockKind, parse_unit
from hedgerow.panel.columns import fold
from hedgerow.panel.dates import numbers_as_dates, parse_dates, parse_iso, periods_a_year
from hedgerow.panel.table import Table, first_true
from hedgerow.panel.units import with_halves, with_offset, with_unit

_KINDS = {"rows": "no time column", "integers": "integer times", "instants": "dates"}
_TICK_LIMIT = 2**61  # differences of ticks must not overflow
_YEARS_1_TO_9999 = (-62_135_596_800_000_000, 253_402_300_799_999_999)


@dataclass(frozen=True)
class _Times:
    """A column read on its own. `wall` differs from `ticks` only for text with offsets."""

    kind: ClockKind
    ticks: pl.Series
    zone: str | None = None
    wall: pl.Series | None = None


class Timekeeper:
    """Reads the time columns of one job, forecasts first, against one clock."""

    def __init__(self, saved: Clock | None, unit: str | int | None, dayfirst: bool | None) -> None:
        self._saved = saved
        self._clock = saved
        self._unit = unit
        self.dayfirst = saved.dayfirst if dayfirst is None and saved else dayfirst
        self.periods = saved.periods if saved else None

    def read(self, table: Table, names: Mapping[str, str]) -> dict[str, pl.Series]:
        """Ticks for each role in `names`. Without a time column, times are row numbers."""
        if not names:
            self._agree("rows", f"{table.name} has no time column")
            return {"time": table.row_numbers().alias("time")}
        columns = self._numbers_to_dates({name: self._typed(table, name) for name in names.values()})
        texts = {name: column for name, column in columns.items() if column.dtype == pl.String}
        read = self._read_texts(table, texts)
        read |= {name: _read_typed(table, c) for name, c in columns.items() if name not in texts}
        known = {name: read[name] for name in columns if read[name].ticks.null_count() < table.frame.height}
        zones = [times.zone for times in known.values()]
        for name, times in known.items():
            has = f"column {name!r} of {table.name} has {_KINDS[times.kind]}"
            self._agree(times.kind, has, zones[0] if all(zones) else None)
        return {
            role: (self._in_zone(table, name, read[name]) if name in known else read[name].ticks).alias(role)
            for role, name in names.items()
        }

    @property
    def knows_unit(self) -> bool:
        """Whether the unit is given or saved, and so needs no inference."""
        return self._unit is not None or self._saved is not None

    def clock(self, keys: pl.DataFrame, sampled: Ints, declared: str | None = None) -> Clock:
        """The saved clock, or one whose unit is the user's, the `declared` one, or the `sampled` rows'."""
        assert self._clock is not None
        clock, is_open = self.spelled(self._clock), self._saved is None or bool(self._saved.seen)
        unit = declared if self._unit is None and is_open and clock.kind == "instants" else self._unit
        if unit is not None:
            base, count = parse_unit(unit, clock.kind)
            clock = replace(clock, base=base, count=count, seen=())
        if self._saved is None:
            clock = with_offset(clock, keys["time"])
        if is_open and unit is None:
            clock = with_unit(clock, keys, sampled)
        if self._saved is not None and not is_open and clock.unit != self._saved.unit:
            raise InputError(
                f"the saved state's unit is {self._saved.unit}, not {clock.unit}: "
                "leave out unit= (--unit), or start a new state"
            )
        return with_halves(clock, keys) if is_open else clock

    def spelled(self, clock: Clock) -> Clock:
        """The clock, with what the columns read so far have shown of how dates are written."""
        return replace(clock, dayfirst=self.dayfirst, periods=self.periods)

    def _agree(self, kind: ClockKind, has: str, zone: str | None = None) -> None:
        if self._clock is None:
            self._clock = Clock(kind, {"rows": "row", "integers": "step", "instants": "day"}[kind], zone=zone)
        elif self._clock.kind != kind:
            other = "the saved state" if self._saved else "the forecasts' time column"
            if self._clock.counts_rows and not self._saved:
                other = "the table of forecasts"
            raise InputError(f"{has}, but {other} has {_KINDS[self._clock.kind]}")

    def _typed(self, table: Table, name: str) -> pl.Series:
        """The column as numbers, a temporal type, or text that has yet to be parsed."""
        column = table.column(name)
        if column.dtype in (pl.Categorical, pl.Enum, pl.Null):
            column = column.cast(pl.String)
        if column.dtype == pl.String:
            if (dates := parse_iso(column)) is not None:
                return dates
            column = blank_missing(column)
            numbers = column.cast(pl.Int64, strict=False)
            if 2 * numbers.count() < column.count():
                return column
            table.refuse(
                name, numbers.is_null() & column.is_not_null(), "is not a whole number like the rest"
            )
            column = numbers
        if column.dtype in (pl.Date, pl.Datetime):
            return column
        if not column.dtype.is_numeric():
            raise InputError(f"column {name!r} of {table.name} holds {column.dtype}, not dates or integers")
        return column.fill_nan(None) if column.dtype.is_float() else column

    def _numbers_to_dates(self, columns: dict[str, pl.Series]) -> dict[str, pl.Series]:
        """Read numbers such as 20240131 as dates, in all the columns or in none."""
        counted = self._unit is not None and re.fullmatch(r"\d*\s*(steps?)?", str(self._unit))
        if counted or (self._clock is not None and self._clock.kind != "instants"):
            return columns
        numeric = {name: c for name, c in columns.items() if c.dtype.is_numeric() and c.count()}
        expected = self._clock is not None or any(
            not column.dtype.is_numeric() or re.search(r"^ds$|date|timestamp", fold(name))
            for name, column in columns.items()
        )
        dates = {}
        for name, column in numeric.items():
            if (found := numbers_as_dates(column, expected=expected)) is None:
                return columns
            dates[name] = found
        return columns | dates

    def _read_texts(self, table: Table, texts: Mapping[str, pl.Series]) -> dict[str, _Times]:
        """Parse each distinct text once. All columns help to tell the day from the month."""
        if not texts:
            return {}
        distinct = pl.concat(texts.values()).drop_nulls().unique(maintain_order=True)
        self.periods = self.periods or periods_a_year(distinct)
        parsed = parse_dates(distinct, self.periods)

        def refuse(bad: pl.Series, problem: str) -> None:
            if bad.any():
                for name, column in texts.items():
                    table.refuse(name, column == distinct[first_true(bad)], problem)

        day, month, offset = parsed["dayfirst"], parsed["monthfirst"], parsed["offset"]
        refuse(day.is_null() & month.is_null(), "is not a date: write it like 2024-01-31 or 2024-01-31 18:00")
        if self.dayfirst is None and not day.equals(month):
            dotted = distinct.str.contains(r"^\d\d?\.\s?\d\d?\.").all()
            if not (year := parsed["yearfirst"]).has_nulls():
                spans = [_span(reading) for reading in (day, month) if not reading.has_nulls()]
                refuse(
                    year.is_not_null() & (_span(year) < min(spans, default=0)),
                    "could have the year first or last: write four digits, or if it is last "
                    "pass dayfirst=True or False (--dayfirst or --monthfirst)",
                )
            if not (day.has_nulls() or month.has_nulls() or dotted):
                refuse(
                    day != month,
                    "could have the day or the month first: "
                    "pass dayfirst=True or False (--dayfirst or --monthfirst)",
                )
            self.dayfirst = day.null_count() <= month.null_count()
        wall = day if self.dayfirst else month
        order = "day" if self.dayfirst else "month"
        refuse(wall.is_null(), f"is not a date with the {order} first (dayfirst=, --dayfirst, --monthfirst)")
        read = {}
        for name, column in texts.items():
            rows = column.cast(pl.Enum(distinct)).to_physical()
            local, shift = wall.gather(rows), offset.gather(rows)
            if shift.null_count() == len(shift):
                read[name] = _Times("instants", local)
                continue
            table.refuse(name, shift.is_null() & local.is_not_null(), "has no UTC offset, unlike other rows")
            read[name] = _Times("instants", local - shift, OFFSETS if (shift != 0).any() else "UTC", local)
        return read

    def _in_zone(self, table: Table, name: str, times: _Times) -> pl.Series:
        """Beside times without a zone, wall clocks are compared; with zones throughout, instants are."""
        assert self._clock is not None
        zone = self._clock.zone
        if (zone is None) == (times.zone is None):
            return times.ticks
        if zone is None:
            if times.wall is not None:
                return times.wall
            return times.ticks.cast(pl.Datetime("us", times.zone)).dt.replace_time_zone(None).to_physical()
        if zone == OFFSETS:
            raise InputError(
                f"column {name!r} of {table.name} has no UTC offsets, but the times that it must match do"
            )
        local = times.ticks.cast(pl.Datetime("us"))
        ticks = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null").to_physical()
        lost = ticks.is_null() & local.is_not_null()
        table.refuse(name, lost, f"falls in a clock change in {zone}: give its UTC offset")
        return ticks


def _extent(column: pl.Series) -> tuple[int, int]:
    low, high = column.min(), column.max()
    return (low, high) if isinstance(low, int) and isinstance(high, int) else (0, 0)


def _span(column: pl.Series) -> int:
    low, high = _extent(column)
    return high - low


def _read_typed(table: Table, column: pl.Series) -> _Times:
    if column.dtype.is_numeric():
        whole = column.cast(pl.Int64, strict=False)
        if column.dtype != pl.Int64:
            table.refuse(column.name, whole.ne_missing(column), "is neither a date nor a whole number")
        if max(map(abs, _extent(whole))) > _TICK_LIMIT:
            table.refuse(column.name, ~whole.is_between(-_TICK_LIMIT, _TICK_LIMIT), "is too large for a time")
        return _Times("integers", whole)
    zone = column.dtype.time_zone if isinstance(column.dtype, pl.Datetime) else None
    ticks = column.cast(pl.Datetime("us", zone), strict=False).to_physical()
    low, high = _extent(ticks)
    if low < _YEARS_1_TO_9999[0] or high > _YEARS_1_TO_9999[1] or ticks.null_count() > column.null_count():
        row = first_true(~ticks.is_between(*_YEARS_1_TO_9999).fill_null(column.is_null()))
        raise InputError(f"{table.cell(row, column.name)}: the date is outside the years 1 to 9999")
    return _Times("instants", ticks, zone)
