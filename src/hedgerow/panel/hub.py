"""Hubverse model output: several output types in one long table, and a model-output table back."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.cells import blank_missing
from hedgerow.files.loaded import listed
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns, Picker
from hedgerow.panel.hub_files import OUTPUT_COLUMNS
from hedgerow.panel.hub_outcomes import Targets, settle
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.long import Gathered, check_wanted, gather
from hedgerow.panel.panel import DEFAULT_LOSSES, Kind
from hedgerow.panel.table import Table
from hedgerow.panel.times import Timekeeper

_TYPES: dict[str, tuple[str, Kind]] = {
    "quantile": ("quantile", "quantile"),
    "mean": ("point", "point"),
    "median": ("median", "point"),
    "pmf": ("classes", "classes"),
}


@dataclass(frozen=True)
class _Piece:
    """One output type: its part, and the task ids of each of the part's rows."""

    output_type: str
    gathered: Gathered
    tasks: pl.DataFrame


def is_model_output(table: Table) -> bool:
    """Whether a table is hubverse model output with the models' names in it."""
    return {*OUTPUT_COLUMNS, "model_id"} <= set(table.frame.columns)


def understand_hub(
    table: Table, targets: Targets, columns: Columns, keeper: Timekeeper, *, resuming: bool
) -> Intake:
    """Read model output: one part for each output type that can be combined."""
    if not (targets.series or targets.oracle or resuming):
        raise InputError(
            f"{table.name} has no outcomes beside it: add target-data/time-series.csv or "
            "target-data/oracle-output.csv, or pass outcomes= (--outcomes)"
        )
    picker = _roles(table, columns)
    check_wanted(table, "model_id", columns.named("experts"))
    table, notes = _usable_rows(table, picker)
    keys, clock = _keys(table, picker, keeper, targets.step)
    types = table.frame["output_type"]
    pieces: dict[str, _Piece] = {}
    parts = {}
    for output_type, (name, kind) in _TYPES.items():
        rows = (types == output_type).arg_true()
        if rows.is_empty():
            continue
        piece = _piece(table.subset(rows), keys[rows], output_type, kind, picker, columns.named("experts"))
        part = replace(piece.gathered.part, loss=DEFAULT_LOSSES[name])
        parts[name] = settle(part, piece.tasks, output_type, targets, picker, columns, keeper)
        pieces[name] = piece
        if not resuming and not parts[name].keys["y"].count():
            notes.append(f"No outcome matches the {output_type} forecasts, so nothing is learned for them.")
    picker.roles["experts"] = sorted({expert for part in parts.values() for expert in part.experts})
    return Intake(parts, clock, picker.roles, notes, _finisher(pieces, picker, clock, table), table.native)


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
    picker.give("ignored" if "series" in picker.roles else "series", sorted(picker.free()))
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
    timed = picker.having("time", "origin")
    keys = pl.DataFrame(keeper.read(table, timed))
    if "origin" in timed:
        values.required(table, timed["origin"], keys["origin"], "origin")
    if "series" in picker.roles:
        ids = [values.labels(table, name).cast(pl.String).fill_null("NA") for name in picker.roles["series"]]
        keys = keys.with_columns(values.joined_ids(ids))
    if (by := picker.one("by")) is not None:
        keys = keys.with_columns(group=values.required(table, by, values.labels(table, by), "group"))
    if "time" in timed:
        clock = keeper.clock(keys, step)
    else:
        if step is None and not keeper.knows_unit and keys["origin"].n_unique() == 1:
            raise InputError(
                f"{table.name} has one round and no target dates: "
                "say what a horizon counts with unit= (--unit)"
            )
        clock = keeper.clock(keys.rename({"origin": "time"}), step)
    if len(timed) == 1 and (name := picker.one("horizon")) is not None:
        steps = values.horizons(table, name)
        missing, known = ("origin", "time") if "time" in timed else ("time", "origin")
        keys = keys.with_columns(
            clock.shift(keys[known], steps if missing == "time" else -steps).alias(missing)
        )
    return keys.with_columns(y=pl.lit(None, pl.Float64)), clock


def _piece(
    table: Table, keys: pl.DataFrame, output_type: str, kind: Kind, picker: Picker, wanted: list[str]
) -> _Piece:
    if kind == "quantile":
        keys = keys.with_columns(level=values.quantile_levels(table, "output_type_id"))
    elif kind == "classes":
        names = values.class_names(table, "output_type_id")
        keys = keys.with_columns(level=values.required(table, "output_type_id", names, "class"))
    gathered = gather(table, keys, kind, "model_id", "value", wanted)
    unused = {"model_id", *OUTPUT_COLUMNS, *picker.roles.get("ignored", [])}
    tasks = pl.DataFrame([c.gather(gathered.rows) for c in table.frame if c.name not in unused])
    return _Piece(output_type, gathered, tasks)


def _finisher(
    pieces: dict[str, _Piece], picker: Picker, clock: Clock, table: Table
) -> Callable[[Answers], Any]:
    """Build model output: the task ids with their proper types, then the three output columns."""

    def rows(piece: _Piece, answer: pl.Series) -> pl.DataFrame:
        keys = piece.gathered.part.keys
        dates = [
            _dates(clock, keys[role]).alias(picker.roles[role][0])
            for role in ("origin", "time")
            if role in picker.roles
        ]
        level = keys["level"] if "level" in keys.columns else pl.lit(None, pl.Float64)
        return piece.tasks.with_columns(
            *dates,
            *(
                pl.col(n).cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
                for n in picker.roles.get("horizon", [])
            ),
            output_type=pl.lit(piece.output_type),
            output_type_id=level,
            value=answer,
        ).drop_nulls("value")

    def finish(answers: Answers) -> Any:
        frames = [
            rows(p, pl.Series(answers[name]["combined"], nan_to_null=True)) for name, p in pieces.items()
        ]
        return table.native(pl.concat(frames, how="vertical_relaxed"))

    return finish


def _dates(clock: Clock, ticks: pl.Series) -> pl.Series:
    times = clock.times(ticks)
    return times.dt.date() if clock.kind == "instants" and (times == times.dt.truncate("1d")).all() else times
