"""Hubverse model output: several output types in one long table, and a model-output table back."""

from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.files.loaded import listed
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns, Picker, Roles, having
from hedgerow.panel.completion import completed
from hedgerow.panel.hubverse.folder import OUTPUT_COLUMNS
from hedgerow.panel.hubverse.targets import Targets, settle
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.keys import read_facts
from hedgerow.panel.long import choose_named_experts, gather
from hedgerow.panel.options import Options
from hedgerow.panel.panel import DEFAULT_LOSSES, Kind, Panel
from hedgerow.panel.roles import choose_facts
from hedgerow.panel.schema import Header, Schema, shortest_horizon
from hedgerow.panel.table import NativeTable, Table
from hedgerow.panel.times import Timekeeper

_TYPES: dict[str, tuple[str, Kind]] = {
    "quantile": ("quantile", "quantile"),
    "mean": ("point", "point"),
    "median": ("median", "point"),
    "pmf": ("classes", "classes"),
}


@dataclass(frozen=True)
class _OutputType:
    """One output type: its panel as it was read, and the task ids of each of the panel's rows."""

    name: str
    panel: Panel
    tasks: pl.DataFrame


def is_model_output(table: Table) -> bool:
    """Whether a table is hubverse model output with the models' names in it."""
    return {*OUTPUT_COLUMNS, "model_id"} <= set(table.frame.columns)


def read_model_output(table: Table, targets: Targets, options: Options, *, resuming: bool) -> Intake:
    """One panel for each output type that can be combined. A hub is always read whole."""
    if not (targets.series or targets.oracle or resuming):
        raise InputError(
            f"{table.name} has no outcomes beside it: add target-data/time-series.csv or "
            "target-data/oracle-output.csv, or pass outcomes= (--outcomes)"
        )
    columns, keeper, wanted = options.columns, options.keeper(), options.columns.named("experts")
    picker = _roles(table, columns)
    if wanted:
        choose_named_experts(table, values.distinct_names(table, "model_id"), wanted)
    table, notes = _usable_rows(table, picker)
    keys, clock = _keys(table, picker, keeper, targets.step)
    shortest = shortest_horizon(keys, clock, options.earlier.shortest if options.earlier else None)
    types, panels = {}, {}
    for output_type, (name, kind) in _TYPES.items():
        rows = (table.frame["output_type"] == output_type).arg_true()
        if rows.is_empty():
            continue
        own = table.subset(rows)
        found = set(wanted) or values.distinct_names(own, "model_id")
        roles = picker.roles | {"experts": choose_named_experts(own, found, wanted)}
        types[name] = one = _OutputType(output_type, *_gathered(own, roles, keys[rows], kind, clock))
        panel = settle(one.panel, one.tasks, output_type, targets, picker, columns, keeper)
        if not resuming and not panel.keys["y"].count():
            notes.append(f"No outcome matches the {output_type} forecasts, so nothing is learned for them.")
        panels[name] = completed(replace(panel, loss=DEFAULT_LOSSES[name]), clock, shortest)
    roles = picker.roles | {"experts": sorted({name for panel in panels.values() for name in panel.experts})}
    experts, kind = (
        list(dict.fromkeys([*columns.familiar, *roles["experts"]])),
        next(iter(panels.values())).kind,
    )
    schema = Schema(clock, options.named, experts, shortest, "hubverse", kind, Header(roles), None, notes)
    return Intake(schema, panels, partial(_model_output, table, roles, types), table.native)


def _roles(table: Table, columns: Columns) -> Picker:
    """Every task id that does not tell the time tells series apart."""
    picker = Picker(table)
    for role, name in (("expert", "model_id"), ("forecast", "value")):
        picker.give(role, [name])
    picker.give("output", OUTPUT_COLUMNS[:2])
    for role in ("time", "origin", "series"):
        picker.give(role, [picker.resolve(role, name) for name in columns.named(role)])
    picker.give("ignored", [found for name in columns.named("ignore") for found in picker.matches(name)])
    picker.choose("time", picker.candidates("time"))
    picker.choose("origin", picker.candidates("origin") or picker.matches("forecast_date"))
    picker.give("horizon", picker.matches("horizon"))
    if "time" not in picker.roles and not ("origin" in picker.roles and "horizon" in picker.roles):
        raise picker.missing("time", ", nor origins and horizons")
    amounts = {picker.resolve(role, name) for role in ("scale", "weight") for name in columns.named(role)}
    picker.give("ignored" if "series" in picker.roles else "series", sorted(set(picker.free()) - amounts))
    choose_facts(picker, columns)
    for name in columns.named("by"):
        picker.roles["by"] = [picker.resolve("by", name)]
    return picker


def _usable_rows(table: Table, picker: Picker) -> tuple[Table, list[str]]:
    """The rows of known types that are forecasts for a time, and notes on the rest."""
    types = values.required(table, "output_type", values.labels(table, "output_type"), "output type")
    types = types.cast(pl.String).str.to_lowercase()
    timing = [name for role in ("time", "horizon") for name in picker.roles.get(role, [])]
    cleaned = [_blanked(table.frame[name]) for name in timing]
    table = replace(table, frame=table.frame.with_columns(types, *cleaned))
    known, timed = types.is_in(list(_TYPES)), cleaned[0].is_not_null()
    notes = []
    if not known.all():
        notes.append(f"Skipped output types: {', '.join(types.filter(~known).unique().sort())}.")
    if untimed := (known & ~timed).sum():
        notes.append(
            f"Skipped {untimed:,} rows that have no {timing[0]}, such as forecasts of a season's peak."
        )
    if not (known & timed).any():
        raise InputError(f"{table.name} has no dated forecasts of type {listed(_TYPES)}. {' '.join(notes)}")
    return (table.subset((known & timed).arg_true()) if notes else table), notes


def _blanked(column: pl.Series) -> pl.Series:
    if column.dtype != pl.String:
        return column.fill_nan(None) if column.dtype.is_float() else column
    distinct = column.unique().drop_nulls()
    missing = distinct.filter(blank_missing(distinct).is_null())
    return column.set(column.is_in(missing.implode()).fill_null(False), None) if len(missing) else column


def _keys(table: Table, picker: Picker, keeper: Timekeeper, step: str | None) -> tuple[pl.DataFrame, Clock]:
    timed = having(picker.roles, "time", "origin")
    keys = pl.DataFrame(keeper.read(table, timed))
    if "origin" in timed:
        values.required(table, timed["origin"], keys["origin"], "origin")
    if "series" in picker.roles:
        ids = [values.labels(table, name).cast(pl.String).fill_null("NA") for name in picker.roles["series"]]
        keys = keys.with_columns(values.joined_ids(ids))
    if (by := picker.one("by")) is not None:
        keys = keys.with_columns(group=values.required(table, by, values.labels(table, by), "group"))
    if "time" in timed:
        clock = keeper.clock(keys, table.sampled(), step)
    else:
        if step is None and not keeper.knows_unit and keys["origin"].n_unique() == 1:
            raise InputError(
                f"{table.name} has one round and no target dates: "
                "say what a horizon counts with unit= (--unit)"
            )
        clock = keeper.clock(keys.rename({"origin": "time"}), table.sampled(), step)
    if len(timed) == 1 and (name := picker.one("horizon")) is not None:
        steps = values.horizons(table, name)
        missing, known = ("origin", "time") if "time" in timed else ("time", "origin")
        keys = keys.with_columns(
            clock.shift(keys[known], steps if missing == "time" else -steps).alias(missing)
        )
    return keys.with_columns(*read_facts(table, picker.roles), y=pl.lit(None, pl.Float64)), clock


def _gathered(
    table: Table, roles: Roles, keys: pl.DataFrame, kind: Kind, clock: Clock
) -> tuple[Panel, pl.DataFrame]:
    if kind == "quantile":
        keys = keys.with_columns(level=values.quantile_levels(table, "output_type_id"))
    elif kind == "classes":
        names = values.class_names(table, "output_type_id")
        keys = keys.with_columns(level=values.required(table, "output_type_id", names, "class"))
    panel, rows = gather(table, roles, keys, kind, clock)
    ids = {name for role in ("series", "origin", "time", "horizon") for name in roles.get(role, [])}
    return panel, pl.DataFrame([column.gather(rows) for column in table.frame if column.name in ids])


def _model_output(table: Table, roles: Roles, types: dict[str, _OutputType], answers: Answers) -> NativeTable:
    """The task ids with their proper types, then the three output columns."""
    frames = []
    for name, one in types.items():
        keys, timed = one.panel.keys, having(roles, "origin", "time")
        frame = one.tasks.with_columns(
            *(_dates(one.panel.clock, keys[role]).alias(column) for role, column in timed.items()),
            *(
                pl.col(n).cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
                for n in roles.get("horizon", [])
            ),
            output_type=pl.lit(one.name),
            output_type_id=keys["level"] if "level" in keys.columns else pl.lit(None, pl.Float64),
            value=pl.Series(answers[name]["combined"], nan_to_null=True),
        )
        frames.append(frame.drop_nulls("value"))
    return table.native(pl.concat(frames, how="vertical_relaxed"))


def _dates(clock: Clock, ticks: pl.Series) -> pl.Series:
    times = clock.times(ticks)
    return times.dt.date() if clock.kind == "instants" and (times == times.dt.truncate("1d")).all() else times
