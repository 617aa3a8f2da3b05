"""Hubverse model output: several output types in one long table, and a model-output table back."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import values
from hedgerow.panel.clock import Clock
from hedgerow.panel.columns import Columns, Finder, Picker, Roles, having, matching, option
from hedgerow.panel.completion import completed
from hedgerow.panel.hubverse.compact import OUTPUT_COLUMNS, ModelOutput
from hedgerow.panel.hubverse.config import Config, spelled_numbers
from hedgerow.panel.hubverse.folder import Hub
from hedgerow.panel.hubverse.gathering import TYPES, Gatherer, Part
from hedgerow.panel.hubverse.settling import AMOUNTS, settle
from hedgerow.panel.hubverse.targets import TargetReader, Targets
from hedgerow.panel.hubverse.tasks import FILE_ROUND, Horizons, blanked, task_keys, task_roles
from hedgerow.panel.intake import Answers, Intake
from hedgerow.panel.options import Options
from hedgerow.panel.schema import Header, Schema, shortest_horizon
from hedgerow.panel.table import NativeTable, Table


def is_model_output(table: Table) -> bool:
    """Whether a table is hubverse model output with the models' names in it."""
    return {*OUTPUT_COLUMNS, "model_id"} <= set(table.frame.columns)


def read_hub(hub: Hub, outcomes: Table | None, options: Options, *, resuming: bool) -> Intake:
    """A hub's folder. The files of models that are left out are never opened."""
    targets = hub.targets(options.files).replaced_by(outcomes)
    _check_outcomes(str(hub.folder), targets, resuming=resuming)
    output = hub.model_output(chosen_models(hub.models, options.columns), options.files)
    return _intake(output, hub.models, targets, hub.config, options, resuming=resuming)


def read_model_output(table: Table, targets: Targets, options: Options, *, resuming: bool) -> Intake:
    """One table of model output, with the models' names in it."""
    _check_outcomes(table.name, targets, resuming=resuming)
    output = ModelOutput.of(table)
    models = sorted(output.cells["model_id"].unique().cast(pl.String))
    return _intake(output, models, targets, Config(), options, resuming=resuming)


def chosen_models(models: Sequence[str], columns: Columns) -> list[str]:
    """Those that `experts` names, or else all but for earlier output; less those that `ignore` names."""
    chosen = set(matching(columns.named("experts"), models, "experts")) or set(models) - {"combined"}
    finder = Finder(models)
    ignored = {name for pattern in columns.named("ignore") for name in finder.fitting(pattern)}
    if not (kept := (chosen or set(models)) - ignored):
        raise InputError(f"{option('ignore')} leaves no model to combine")
    return sorted(kept)


def _check_outcomes(name: str, targets: Targets, *, resuming: bool) -> None:
    if not (targets.tables or resuming):
        raise InputError(
            f"{name} has no outcomes beside it: add target-data/time-series.csv or "
            "target-data/oracle-output.csv, or pass outcomes= (--outcomes)"
        )


def _intake(
    output: ModelOutput,
    models: list[str],
    targets: Targets,
    config: Config,
    options: Options,
    *,
    resuming: bool,
) -> Intake:
    """One panel for each output type. A hub is always read whole."""
    if output.cells.is_empty():
        raise InputError(f"{output.tasks.name} has no rows")
    keeper, horizons = options.keeper(), Horizons(config, is_overridden=options.unit is not None)
    picker = _roles(output.tasks, models, targets, config, options.columns)
    cells = output.cells.with_row_index("at")
    if len(chosen := chosen_models(models, options.columns)) < len(models):
        cells = cells.filter(pl.col("model_id").is_in(chosen))
    tasks, cells, notes = _usable(output.tasks, cells, picker)
    keys, clock = task_keys(tasks, picker, keeper, horizons)
    shortest = shortest_horizon(keys, clock, options.earlier.shortest if options.earlier else None)
    reader = TargetReader(picker, _amounts(tasks), options.columns, config, keeper, clock, horizons)
    sources, unused = reader.read(targets)
    gatherer, parts, panels = Gatherer(tasks, keys, output.place, picker.roles, clock, config), {}, {}
    for output_type, (name, _) in TYPES.items():
        own = cells.filter((tasks.frame["output_type"] == output_type).gather(cells["task"]))
        if own.is_empty():
            continue
        panel, parts[name] = gatherer.gathered(output_type, own)
        rows = Table(parts[name].rows(), tasks.name, partial(panel.place, expert=None))  # type: ignore[call-arg]
        panels[name] = settle(completed(panel, clock, shortest), rows, output_type, sources, picker.roles)
        if not resuming and not panels[name].keys["y"].count():
            notes.append(f"No outcome matches the {output_type} forecasts, so nothing is learned for them.")
    roles = dict(picker.roles)
    for source in reversed(sources):
        roles |= {role: [name] for role, name in having(source.roles, "outcome", "as_of").items()}
    roles["experts"] = sorted({name for panel in panels.values() for name in panel.experts})
    experts = list(dict.fromkeys([*options.columns.familiar, *roles["experts"]]))
    kind, native = next(iter(panels.values())).kind, replace(tasks, frame=pl.DataFrame()).native
    schema = Schema(
        clock, options.named, experts, shortest, "hubverse", kind, Header(roles), None, notes + unused
    )
    return Intake(schema, panels, partial(_model_output, native, roles, clock, parts), native)


def _roles(tasks: Table, models: list[str], targets: Targets, config: Config, columns: Columns) -> Picker:
    """A name that the user gives may be a column of the forecasts, of the outcomes, or of both."""
    own, others = (
        Finder(set(tasks.frame.columns) - {FILE_ROUND, "output_type"}),
        [*map(Picker, targets.tables)],
    )
    given = dict(columns.given)
    for role in ("time", "series"):
        given[role] = [
            n for n in columns.named(role) if own.matches(n) or not any(p.matches(n) for p in others)
        ]
    for role in {"outcome", "as_of"} - {*columns.optional}:
        for name in columns.named(role):
            if others and not any(picker.matches(name) for picker in others):
                others[0].resolve(role, name)
    if "ignore" not in columns.optional:
        names = [name for table in (tasks, *targets.tables) for name in table.frame.columns]
        matching(
            columns.named("ignore"), dict.fromkeys(n for n in [*models, *names] if n != FILE_ROUND), "ignore"
        )
    patterns = [pattern for pattern in columns.named("ignore") if not Finder(models).fitting(pattern)]
    ignored = [name for pattern in patterns for name in sorted(own.fitting(pattern))]
    return task_roles(tasks, replace(columns, given=given), config, ignored)


def _usable(tasks: Table, cells: pl.DataFrame, picker: Picker) -> tuple[Table, pl.DataFrame, list[str]]:
    """The tasks of known types that are forecasts for a time, their cells, and notes on the rest."""
    types = values.required(tasks, "output_type", values.labels(tasks, "output_type"), "output type")
    types = types.cast(pl.String).str.to_lowercase()
    timing = [name for role in ("time", "horizon") for name in picker.roles.get(role, [])]
    cleaned = [blanked(tasks.frame[name]) for name in timing]
    tasks = replace(tasks, frame=tasks.frame.with_columns(types, *cleaned))
    counts = pl.Series(np.bincount(cells["task"].to_numpy(), minlength=len(types)))
    known, timed, notes = types.is_in(list(TYPES)), cleaned[0].is_not_null(), []
    if len(unknown := types.filter(~known & (counts > 0))):
        notes.append(f"Skipped output types: {', '.join(unknown.unique().sort())}.")
    if untimed := counts.filter(known & ~timed).sum():
        notes.append(
            f"Skipped {untimed:,} rows that have no {timing[0]}, such as forecasts of a season's peak."
        )
    if not (usable := known & timed & (counts > 0)).any():
        raise InputError(f"{tasks.name} has no dated forecasts of type {listed(TYPES)}. {' '.join(notes)}")
    if usable.all():
        return tasks, cells, notes
    cells = cells.filter(usable.gather(cells["task"]))
    renumbered = (usable.cum_sum().gather(cells["task"]) - 1).alias("task")
    return tasks.subset(usable.arg_true()), cells.with_columns(renumbered), notes


def _amounts(tasks: Table) -> Table:
    """The tasks that plain observations are taken to be about, where they do not name their target."""
    types = tasks.frame["output_type"]
    found = (types.is_in(kinds) for kinds in (AMOUNTS[:3], AMOUNTS, ["cdf"], ["pmf"]))
    return tasks.subset(next(rows for rows in found if rows.any()).arg_true())


def _model_output(
    native: Callable[[pl.DataFrame], NativeTable],
    roles: Roles,
    clock: Clock,
    parts: dict[str, Part],
    answers: Answers,
) -> NativeTable:
    """The task ids with their proper types, then the three output columns."""
    frames = []
    for name, part in parts.items():
        tasks = part.tasks.with_columns(
            *(
                _dates(clock, part.keys[role]).alias(column)
                for role, column in having(roles, "origin", "time").items()
            ),
            *(
                pl.col(n).cast(pl.Float64, strict=False).cast(pl.Int32, strict=False)
                for n in roles.get("horizon", [])
            ),
        )
        rows = part.answered(answers[name]["combined"]).drop_nulls("value")
        ids, value = rows["output_type_id"], rows["value"]
        frames.append(
            tasks[rows["forecast"]].with_columns(pl.lit(part.output_type).alias("output_type"), ids, value)
        )
    if any(frame["output_type_id"].dtype == pl.String for frame in frames):
        frames = [
            f
            if f["output_type_id"].dtype == pl.String
            else f.with_columns(spelled_numbers(f["output_type_id"]))
            for f in frames
        ]
    table = pl.concat(frames, how="vertical_relaxed")
    return native(
        table.rename({FILE_ROUND: "round_id"}, strict=False)
        if "round_id" not in table.columns
        else table.drop(FILE_ROUND, strict=False)
    )


def _dates(clock: Clock, ticks: pl.Series) -> pl.Series:
    times = clock.times(ticks)
    return times.dt.date() if clock.kind == "instants" and (times == times.dt.truncate("1d")).all() else times
