"""Brings a wide or long table, and any table of outcomes, to the one form."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import keys as keying
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns, Picker, option
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.long import check_wanted, gather
from hedgerow.panel.outcomes import attach, distinct_outcomes, outcome_roles, read_outcomes
from hedgerow.panel.panel import Kind, Panel, present
from hedgerow.panel.roles import (
    assign_roles,
    choose_experts,
    notes_on_ignored,
    without_absent,
    without_forecast_roles,
)
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper
from hedgerow.panel.wide import find_bounds, interval_part, wide_part, with_intervals

_TYPED_ROWS = 50_000  # slips of typing are looked for in this many rows, as more are not typed by hand
Layout = tuple[dict[str, Panel], Callable[[Answers], Any]]


def understand(
    table: Table, outcomes: Table | None, columns: Columns, keeper: Timekeeper, *, resuming: bool
) -> Intake:
    """Read a table of forecasts. When `resuming` from a state, it may lack outcomes or forecasts."""
    columns = without_absent(columns, [table] if outcomes is None else [table, outcomes])
    if resuming and outcomes is None:
        columns = without_forecast_roles(table, columns)
    picker = assign_roles(table.specimen, columns, outcomes_apart=outcomes is not None)
    if "outcome" not in picker.roles and outcomes is None and not resuming:
        raise picker.missing("outcome")
    is_long = "expert" in picker.roles
    if not is_long:
        choose_experts(picker, columns)
    has_forecasts = is_long or "experts" in picker.roles
    if not has_forecasts and not (resuming and "outcome" in picker.roles):
        raise InputError(
            f"{table.name} has no forecasts: it needs a column of numbers for each expert, or the columns "
            f"'expert' and 'forecast'; its columns are {listed(table.frame.columns)}"
        )
    picker.table = table
    keys = keying.read_keys(picker, keeper)
    clock = keeper.clock(keys)
    keys, notes = _origins_from_horizons(picker, keys, clock)
    notes += notes_on_ignored(picker)
    if not has_forecasts:
        parts, finish = _only_outcomes(picker, keys)
    else:
        if "as_of" in keys.columns:
            raise InputError(
                f"{table.name} has both forecasts and {listed(picker.roles['as_of'])}: put revised outcomes "
                f"in a second table, or name the column with {option('origin')} or {option('ignore')}"
            )
        keys = keys.with_columns(keying.read_outcome(picker, keys))
        parts, finish = _long(picker, keys, columns) if is_long else _wide(picker, keys, columns)
    main = next(iter(parts.values()))
    if is_long and main.long is not None and main.long.height < keys.height:
        named = values.labels(table, picker.roles["expert"][0]).cast(pl.String)
        if "combined" not in main.experts and (named == "combined").any():
            notes.append("Forecasts by 'combined' are taken for earlier output, and are not used.")
    notes += _lookalikes("experts", pl.Series(main.experts if is_long else [], dtype=pl.String))
    series = [main.keys["series"]] if "series" in keys.columns else []
    if main.kind == "classes":
        keying.check_one_class(main.keys, lambda row: main.place(row, None))
    if outcomes is not None:
        if not has_forecasts:
            raise InputError(f"{table.name} has only outcomes, so it cannot take a second table of them")
        found = outcome_roles(outcomes.specimen, columns, picker)
        found.table = outcomes
        known = read_outcomes(found, keeper, keys["level"].unique() if main.kind == "classes" else None)
        parts = {name: attach(part, known, resuming=resuming) for name, part in parts.items()}
        if series and "series" in known.frame.columns:
            series.append(known.frame["series"])
        picker.roles |= {role: found.roles[role] for role in ("outcome", "as_of") if role in found.roles}
        y = next(iter(parts.values())).keys["y"]
        if not resuming and y.null_count() == len(y):
            notes.append(f"No time in {outcomes.name} matches a forecast's, so nothing is learned.")
        if is_long:
            finish = _showing(finish, picker.roles["outcome"][0], y)
    if typed := [ids.head(_TYPED_ROWS).unique() for ids in series if ids.dtype == pl.String]:
        notes += _lookalikes("series", pl.concat(typed))
    return Intake(parts, clock, picker.roles, notes, finish, table.native)


def as_columns(answers: Mapping[str, NDArray[np.float64]]) -> dict[str, pl.Series]:
    """Answers as Polars columns, with null for NaN."""
    return {name: pl.Series(name, array, nan_to_null=True) for name, array in answers.items()}


def _lookalikes(role: str, names: pl.Series) -> list[str]:
    """A note if two names may be one, typed twice. They stay apart, since codes can differ by case alone."""
    if names.dtype != pl.String:
        return []
    names = names.head(_TYPED_ROWS).unique().sort()
    folded = names.str.normalize("NFKC").str.to_lowercase().str.strip_chars(" .")
    if not (alike := folded.is_duplicated()).any():
        return []
    spellings = names.filter(folded == folded.filter(alike)[0])
    return [f"The {role} {listed(spellings)} are kept apart. If they are one, spell them alike."]


def _kind(picker: Picker) -> Kind:
    return "quantile" if "quantile" in picker.roles else "classes" if "category" in picker.roles else "point"


def _wide(picker: Picker, keys: pl.DataFrame, columns: Columns) -> Layout:
    table, kind, names = picker.table, _kind(picker), picker.roles["experts"]
    if kind == "quantile":
        keys = keying.share_outcome(keys, present(keys, "series", "origin", "time"), table.place)
    bounds = find_bounds(names) if kind == "point" else []
    if kind == "point" and columns.named("experts"):
        bounds += [bound for bound in find_bounds(picker.roles.get("ignored", [])) if bound.model in names]
        bounds = [bound for bound in bounds if bound.column not in columns.named("ignore")]
    if not bounds:
        parts = {str(kind): wide_part(table, keys, kind, names)}
        return parts, lambda answers: table.extended(as_columns(answers[kind]))
    picker.roles["intervals"] = [bound.column for bound in bounds]
    taken = set(picker.roles["intervals"])
    for role in ("experts", "ignored"):
        if rest := [name for name in picker.roles.pop(role, []) if name not in taken]:
            picker.roles[role] = rest
    parts = {}
    if "experts" in picker.roles:
        parts["point"] = wide_part(table, keys, kind, picker.roles["experts"])
    parts["quantile"] = interval_part(table, keys, bounds)
    return parts, lambda answers: table.extended(as_columns(with_intervals(answers, bounds)))


def _long(picker: Picker, keys: pl.DataFrame, columns: Columns) -> Layout:
    table, kind, roles = picker.table, _kind(picker), picker.roles
    check_wanted(table.specimen, roles["expert"][0], columns.named("experts"))
    gathered = gather(table, keys, kind, roles["expert"][0], roles["forecast"][0], columns.named("experts"))
    shown = ("series", "origin", "horizon", "time", "quantile", "category", "by", "outcome")
    keyed = {name for role in shown for name in roles.get(role, [])}
    kept = [name for name in table.frame.columns if name in keyed]
    outcome = {}
    if kind != "classes" and (name := picker.one("outcome")) is not None:
        y = gathered.part.keys["y"]
        if y.null_count() < keys["y"].gather(gathered.rows).fill_nan(None).null_count():
            outcome[name] = y
    roles["experts"] = gathered.part.experts

    def finish(answers: Answers) -> Any:
        return table.reduced(gathered.rows, kept, outcome | as_columns(answers[kind]))

    return {kind: gathered.part}, finish


def _showing(finish: Callable[[Answers], Any], name: str, y: pl.Series) -> Callable[[Answers], Any]:
    """Make a long table's result show the outcomes that came from a second table."""
    return lambda answers: finish({part: {name: y.to_numpy(), **found} for part, found in answers.items()})


def _only_outcomes(picker: Picker, keys: pl.DataFrame) -> Layout:
    """No row is forecast, so the part has no keys, and every row is among its outcomes."""
    table, kind, name = picker.table, _kind(picker), picker.roles["outcome"][0]
    if "time" not in picker.roles:
        raise picker.missing("time", ", which outcomes need to find their forecasts")
    if kind == "point" and values.holds_words(table, name):
        kind, happened = "classes", keying.happened_classes(table, name, pl.Series(dtype=pl.String))
        keys = keys.with_columns(level=happened, y=pl.when(happened.is_not_null()).then(1.0))
    else:
        keys = keys.with_columns(keying.read_outcome(picker, keys))
    frame = keys.drop("level") if kind == "quantile" else keys
    known = distinct_outcomes(frame.with_row_index("row"), table.place).frame.drop("row")
    part = replace(wide_part(table, keys.drop("as_of", strict=False).clear(), kind, []), outcomes=known)
    empty = pl.repeat(None, keys.height, dtype=pl.Float64, eager=True)
    return {kind: part}, lambda answers: table.extended({"combined": empty})


def _origins_from_horizons(
    picker: Picker, keys: pl.DataFrame, clock: Clock
) -> tuple[pl.DataFrame, list[str]]:
    """A column of horizons says when forecasts were issued; overlooking it would look ahead."""
    found = [name for name in picker.matches("horizon") if name in picker.free()]
    if not found or "origin" in keys.columns or clock.counts_rows:
        return keys, []
    name = found[0]
    picker.give("horizon", [name])
    origin = clock.shift(keys["time"], -values.horizons(picker.table, name))
    return keys.with_columns(origin=origin), [f"Origins are time minus {name!r}, in units of {clock.unit}."]
