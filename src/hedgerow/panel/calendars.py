"""Calendars whose steps differ in length: business days and half-months. Days are counted from 1970."""

from collections.abc import Sequence

import numpy as np

from hedgerow.arrays import Ints

BUSINESS_DAY, HALF_MONTH = "business day", "half-month"
HALVES = ((1, 16), (1, 15), (15, 31))  # the days on which half-months are dated; 31 is any month's last
_HOLIDAY_SHARE = 0.1


def weekday(days: Ints) -> Ints:
    """0 for Monday, to 6 for Sunday."""
    return (days + 3) % 7


def business_number(days: Ints, holidays: Sequence[int]) -> Ints:
    """Counts business days. Any other day has the number of the business day before it."""
    weekdays = (days + 3) // 7 * 5 + np.minimum(weekday(days), 4)
    return weekdays - np.searchsorted(np.array(holidays, np.int64), days, "right")


def business_day(numbers: Ints, holidays: Sequence[int]) -> Ints:
    """The inverse of `business_number`."""
    weekdays = numbers + np.searchsorted(business_number(np.array(holidays, np.int64), holidays), numbers)
    days: Ints = weekdays // 5 * 7 + weekdays % 5 - 3
    return days


def skips_weekends(days: Ints) -> bool:
    """Whether these sorted, distinct days are all weekdays, and go from a Friday to the next Monday."""
    return bool((weekday(days) < 5).all() and ((np.diff(days) == 3) & (weekday(days[1:]) == 0)).any())


def holidays_among(days: Ints, known: Sequence[int]) -> tuple[int, ...]:
    """The `known` holidays, and later weekdays that these sorted days skip, if they skip only a few."""
    span = np.arange(days[0], days[-1] + 1)
    span = span[weekday(span) < 5]
    absent = np.setdiff1d(span, [*days, *known])
    if len(absent) > _HOLIDAY_SHARE * len(span) + bool(known):
        return tuple(known)
    return (*known, *absent[absent > max(known, default=days[0])].tolist())


def half_number(days: Ints, halves: Sequence[int]) -> Ints:
    """Counts half-months. A day between two has the number of the one before it."""
    first = 2 * days.astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)
    return first - 1 + (days >= half_day(first, halves)) + (days >= half_day(first + 1, halves))


def half_day(numbers: Ints, halves: Sequence[int]) -> Ints:
    """The inverse of `half_number`."""
    start, end = ((numbers // 2 + n).astype("datetime64[M]").astype("datetime64[D]") for n in (0, 1))
    days: Ints = np.minimum(start.astype(np.int64) + np.array(halves)[numbers % 2], end.astype(np.int64)) - 1
    return days


def halves_of(days: Ints) -> tuple[int, int] | None:
    """The two days of the month on which these days fall, if they fall on both and on no other."""
    for halves in HALVES:
        numbers = half_number(days, halves)
        if (half_day(numbers, halves) == days).all() and len(set(numbers % 2)) == 2:
            return halves
    return None
