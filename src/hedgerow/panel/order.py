"""Without a time column rows are taken in their order, so a table that runs backwards would look ahead."""

import re

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import quoted
from hedgerow.panel.columns import Roles, fold, option
from hedgerow.panel.table import HEAD_ROWS, Table

_PERIOD = re.compile(r"t|period|step|round|year|yr|season|quarter|qtr|month|week|day")
_YEAR = r"(?:^|\D)((?:19|20)\d\d)(?:\D|$)"


def refuse_newest_first(table: Table, roles: Roles) -> None:
    """Refuse a table in which some unread count of periods only falls, and none only rises."""
    falling = []
    for name in roles.get("ignored", []):
        steps = _periods(table.column(name).head(HEAD_ROWS)).diff().drop_nulls()
        rises, falls = (steps > 0).any(), (steps < 0).any()
        if rises and not falls:
            return
        falling += [name] * (falls and not rises and len(steps) > 1)
    if falling:
        raise InputError(
            f"{table.name} has no time column, and column {quoted(falling[0])} shows that its newest rows "
            f"come first: sort it oldest first, or name a column of dates or counts with {option('time')}"
        )


def _periods(column: pl.Series) -> pl.Series:
    """The column's counts of periods, or the years in its labels; empty if it has neither."""
    is_named = _PERIOD.fullmatch(fold(column.name))
    if column.dtype == pl.String:
        for shape in (_YEAR, r"^\D*(\d+)\D*$")[: 1 + bool(is_named)]:
            if (found := column.str.extract(shape).cast(pl.Float64)).count() == column.count():
                return found
    return column.cast(pl.Float64) if is_named and column.dtype.is_numeric() else pl.Series(dtype=pl.Float64)
