"""Long tables: one row per expert and forecast. They stay sparse."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed, quoted
from hedgerow.panel import values
from hedgerow.panel.columns import option
from hedgerow.panel.keys import refuse_conflict, share_outcome
from hedgerow.panel.panel import DEFAULT_LOSSES, Kind, Panel, present
from hedgerow.panel.table import Table, first_true


@dataclass(frozen=True)
class Gathered:
    """A part, and for each row of its keys the first row of the table that has that key."""

    part: Panel
    rows: pl.Series


def gather(
    table: Table, keys: pl.DataFrame, kind: Kind, expert: str, forecast: str, wanted: list[str]
) -> Gathered:
    """Group a table's rows, whose `keys` include `y`, into one row per combined forecast."""
    names = values.required(table, expert, values.labels(table, expert), "expert").cast(pl.String)
    value = values.numbers(table, forecast).cast(pl.Float64)
    if kind == "classes":
        values.check_probabilities(table, forecast, value)
    elsewhere = set() if table.specimen is table else _names_in(table.specimen, expert)
    experts, who = _number_experts(names, wanted, elsewhere)

    groups = (
        keys.select(present(keys, "series", "origin", "time", "level"))
        .with_row_index("at")
        .group_by(pl.exclude("at"), maintain_order=True)
        .agg("at")["at"]
    )
    first = groups.list.first()
    owner = np.empty(keys.height, np.uint32)
    owner[groups.explode().to_numpy()] = np.repeat(np.arange(len(groups)), groups.list.len().to_numpy())
    row = pl.Series("row", owner)

    distinct = keys[first].with_columns(_outcomes(table, keys["y"], row, first))
    if "group" in keys.columns and (moved := distinct["group"].gather(row) != keys["group"]).any():
        raise InputError(
            f"{table.place(first_true(moved))}: experts disagree on the column of {option('by')}"
        )
    if kind == "quantile":
        event = present(keys, "series", "origin", "time")
        distinct = share_outcome(distinct, event, lambda at: table.place(first[at]))

    cells = pl.DataFrame({"row": row, "expert": who, "value": value})
    given = who.is_not_null() & value.is_not_nan().fill_null(False)
    long = cells if given.all() else cells.filter(given)
    _refuse_repeats(table, long, given, experts)

    def place(at: int, expert: int | None) -> str:
        if expert is not None and (found := given & (row == at) & (who == expert)).any():
            return table.cell(first_true(found), forecast)
        return table.place(first[at])

    return Gathered(Panel(kind, DEFAULT_LOSSES[kind], distinct, experts, None, long, None, place), first)


def check_wanted(table: Table, expert: str, wanted: list[str]) -> None:
    """Refuse a list of experts to keep that names one whom the table lacks."""
    if wanted:
        found = _names_in(table, expert)
        if unknown := [name for name in wanted if name not in found]:
            raise InputError(
                f"{table.name} has no expert {quoted(unknown[0])}; it has {listed(sorted(found))}"
            )


def _names_in(table: Table, expert: str) -> set[str]:
    return set(values.labels(table, expert).cast(pl.String).drop_nulls().unique().str.strip_chars())


def _number_experts(names: pl.Series, wanted: list[str], elsewhere: set[str]) -> tuple[list[str], pl.Series]:
    """The experts in order of name, and each row's index among them; null for one that is not wanted."""
    spelled = names.unique()
    tidy = spelled.str.strip_chars()
    found = set(tidy) | elsewhere
    experts = sorted(set(wanted) or found - {"combined"} or found)
    index = tidy.cast(pl.Enum(experts), strict=False).to_physical().cast(pl.UInt32)
    return experts, index.gather(names.cast(pl.Enum(spelled)).to_physical())


def _outcomes(table: Table, y: pl.Series, row: pl.Series, first: pl.Series) -> pl.Series:
    """Each group's outcome, from whichever of its rows has one."""
    y = y.fill_nan(None)
    source = first.to_numpy(writable=True)
    if y.has_nulls():
        known = y.is_not_null().arg_true().to_numpy()[::-1]
        source[row.to_numpy()[known]] = known
    refuse_conflict(y, pl.Series(source).gather(row), table.place)
    return y.gather(source)


def _refuse_repeats(table: Table, long: pl.DataFrame, given: pl.Series, experts: list[str]) -> None:
    pairs = long["row"].to_numpy().astype(np.int64) * len(experts) + long["expert"].to_numpy()
    ordered = np.sort(pairs)
    repeats = ordered[1:][ordered[1:] == ordered[:-1]]
    if len(repeats):
        one, other = given.arg_true().gather(np.flatnonzero(pairs == repeats[0])[:2])
        raise InputError(
            f"{quoted(experts[repeats[0] % len(experts)])} has two forecasts for the same series, origin and "
            f"time, in {table.place(one)} and {table.place(other)}: if a column tells them apart, name it "
            f"with {option('series')}, {option('origin')} or {option('quantile')}"
        )
