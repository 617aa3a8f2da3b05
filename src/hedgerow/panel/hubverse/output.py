"""Reads hubverse model output: several output types in one long table, each of which becomes a panel."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import values
from hedgerow.panel.columns import Picker, having
from hedgerow.panel.completion import completed
from hedgerow.panel.hubverse import naming
from hedgerow.panel.hubverse.compact import OUTPUT_COLUMNS, ModelOutput
from hedgerow.panel.hubverse.config import Config
from hedgerow.panel.hubverse.folder import Hub
from hedgerow.panel.hubverse.gathering import TYPES, Gatherer
from hedgerow.panel.hubverse.settling import AMOUNTS, settle, unlearned
from hedgerow.panel.hubverse.targets import TargetReader, Targets
from hedgerow.panel.hubverse.tasks import FILE_ROUND, Horizons, blanked, task_keys, task_roles
from hedgerow.panel.hubverse.writing import model_output
from hedgerow.panel.intake import Intake
from hedgerow.panel.options import Options
from hedgerow.panel.schema import Header, Schema, carried_shortest, shortest_horizon
from hedgerow.panel.table import Table


def is_model_output(table: Table) -> bool:
    """Whether a table is hubverse model output with the models' names in it."""
    return {*OUTPUT_COLUMNS, "model_id"} <= set(table.frame.columns)


def read_hub(hub: Hub, outcomes: Table | None, options: Options, *, resuming: bool) -> Intake:
    """A hub's folder. The files of models that are left out are never opened."""
    targets = hub.targets(options.files).replaced_by(outcomes)
    _check_outcomes(str(hub.folder), targets, resuming=resuming)
    output = hub.model_output(naming.chosen_models(hub.models, options.columns), options.files)
    return _intake(output, hub.models, targets, hub.config, options, hub.submitted, resuming=resuming)


def read_model_output(table: Table, targets: Targets, options: Options, *, resuming: bool) -> Intake:
    """One table of model output, with the models' names in it."""
    _check_outcomes(table.name, targets, resuming=resuming)
    output = ModelOutput.of(table)
    models = sorted(output.cells["model_id"].unique().cast(pl.String))
    return _intake(output, models, targets, Config(), options, None, resuming=resuming)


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
    submitted: str | None,
    *,
    resuming: bool,
) -> Intake:
    """One panel for each output type. A hub is always read whole."""
    if output.cells.is_empty():
        raise InputError(f"{output.tasks.name} has no rows")
    keeper, horizons = options.keeper(), Horizons(config, is_overridden=options.unit is not None)
    naming.check_names(options.columns, models, output.tasks, targets.tables)
    columns, cells = naming.without_models(options.columns, models), output.cells.with_row_index("at")
    picker = task_roles(output.tasks, naming.for_forecasts(columns, output.tasks, targets.tables), config)
    if len(chosen := naming.chosen_models(models, options.columns)) < len(models):
        cells = cells.filter(pl.col("model_id").is_in(chosen))
    tasks, cells, notes = _usable(output.tasks, cells, picker, submitted)
    keys, clock = task_keys(tasks, picker, keeper, horizons)
    shortest = shortest_horizon(keys, clock, carried_shortest(options.earlier, clock))
    reader = TargetReader(picker, _amounts(tasks), columns, config, keeper, clock, horizons)
    sources, unused = reader.read(targets)
    gatherer, parts, panels = Gatherer(tasks, keys, output.place, picker.roles, clock, config), {}, {}
    for output_type, (name, _) in TYPES.items():
        own = cells.filter((tasks.frame["output_type"] == output_type).gather(cells["task"]))
        if own.is_empty():
            continue
        panel, parts[name] = gatherer.gathered(output_type, own)
        panel, rows = completed(panel, clock, shortest), parts[name].rows()
        panels[name] = settle(panel, rows, output_type, sources, picker.roles)
        notes += [] if resuming else unlearned(panels[name].keys, rows, output_type)
    roles = dict(picker.roles)
    for source in reversed(sources):
        roles |= {role: [name] for role, name in having(source.roles, "outcome", "as_of").items()}
    roles["experts"] = sorted({name for panel in panels.values() for name in panel.experts})
    experts = list(dict.fromkeys([*options.columns.familiar, *roles["experts"]]))
    kind, native = next(iter(panels.values())).kind, replace(tasks, frame=pl.DataFrame()).native
    schema = Schema(
        clock, options.named, experts, shortest, "hubverse", kind, Header(roles), None, notes + unused
    )
    return Intake(schema, panels, partial(model_output, native, roles, clock, parts), native)


def _usable(
    tasks: Table, cells: pl.DataFrame, picker: Picker, submitted: str | None
) -> tuple[Table, pl.DataFrame, list[str]]:
    """The tasks of known types that have a time or are `submitted`, their cells, and notes on the rest."""
    types = values.required(tasks, "output_type", values.labels(tasks, "output_type"), "output type")
    types = types.cast(pl.String).str.to_lowercase()
    timing = [name for role in ("time", "horizon") for name in picker.roles.get(role, [])]
    cleaned = [blanked(tasks.frame[name]) for name in timing]
    tasks = replace(tasks, frame=tasks.frame.with_columns(types, *cleaned))
    counts = pl.Series(np.bincount(cells["task"].to_numpy(), minlength=len(types)))
    known, timed, notes = types.is_in(list(TYPES)), cleaned[0].is_not_null(), []
    if submitted is not None and "origin" in picker.roles:
        timed |= tasks.frame[FILE_ROUND] == submitted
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
