"""Reads a table with its schema. Nothing is guessed here, so some rows read as they do within the whole."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from hedgerow.panel import keys as keying
from hedgerow.panel import nixtla
from hedgerow.panel.completion import completed
from hedgerow.panel.events import with_events
from hedgerow.panel.intake import Answers, Finish, Intake
from hedgerow.panel.issuing import STEP, with_issue_times
from hedgerow.panel.long import gather
from hedgerow.panel.outcomes import Outcomes, attach, distinct_outcomes, read_outcomes
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema
from hedgerow.panel.table import NativeTable, Table, as_columns
from hedgerow.panel.times import Timekeeper
from hedgerow.panel.wide import wide_panel

_SHOWN = (
    "series",
    "origin",
    "horizon",
    "time",
    "quantile",
    "category",
    "by",
    "outcome",
    "scale",
    "weight",
    "context",
)


class Parsed(NamedTuple):
    """The keys of a table's rows, and what its second table holds."""

    keys: pl.DataFrame
    outcomes: Outcomes | None


def read_with(schema: Schema, table: Table, outcomes: Table | None, parsed: Parsed | None = None) -> Intake:
    """Read any rows of a wide or long table. `parsed` saves parsing again what guessing has."""
    keys, known = parsed or parse(schema, table, outcomes)
    if schema.layout == "outcomes":
        panels, finish = _only_outcomes(schema, table, keys)
    else:
        keys = with_issue_times(keys, table, schema.table.roles, schema.clock, schema.issued or STEP)
        keys = with_events(keys, table, schema.table.roles, schema.events) if schema.events else keys
        y = keying.read_outcome(table, schema.table, keys)
        keys = keys.with_columns(y, *keying.read_facts(table, schema.table.roles))
        panels, finish = (_long if schema.layout == "long" else _wide)(schema, table, keys)
    if schema.kind == "classes":
        keying.check_one_class(panels["classes"].keys, partial(_row_of, panels["classes"]))
    if known is not None:
        panels = {name: attach(panel, known) for name, panel in panels.items()}
        if schema.layout == "long":
            finish = partial(
                _showing, finish, panels[schema.kind].keys["y"].alias(schema.roles["outcome"][0])
            )
    panels = {name: completed(panel, schema.clock, schema.shortest) for name, panel in panels.items()}
    return Intake(schema, panels, finish, table.native)


def parse(schema: Schema, table: Table, outcomes: Table | None) -> Parsed:
    """The keys of any rows, and the outcomes in any rows of the second table."""
    keeper, roles, apart = Timekeeper(schema.clock, None, None), schema.table.roles, schema.outcomes
    keys = keying.with_origins(keying.read_keys(table, roles, keeper), table, roles, schema.clock)
    if outcomes is None or apart is None:
        return Parsed(keys, None)
    return Parsed(keys, read_outcomes(outcomes, apart, keying.read_keys(outcomes, apart.roles, keeper)))


def _row_of(panel: Panel, row: int) -> str:
    return panel.place(row, None)


def _wide(schema: Schema, table: Table, keys: pl.DataFrame) -> tuple[dict[str, Panel], Finish]:
    roles, panels = schema.table.roles, dict[str, Panel]()
    if schema.kind == "quantile":
        keys = keying.share_outcome(keys, keying.event_key(keys), table.place)
    if "experts" in roles:
        panels[schema.kind] = wide_panel(schema, table, keys)
    if "intervals" not in roles:
        return panels, partial(_extended, table, schema.kind)
    panels["quantile"] = nixtla.interval_panel(schema, table, keys)
    return panels, partial(nixtla.with_intervals, table, roles["intervals"])


def _extended(table: Table, name: str, answers: Answers) -> NativeTable:
    return table.extended(as_columns(answers[name]))


def _long(schema: Schema, table: Table, keys: pl.DataFrame) -> tuple[dict[str, Panel], Finish]:
    roles, kind = schema.table.roles, schema.kind
    panel, rows = gather(table, roles, keys, kind, schema.clock)
    shown = {name for role in _SHOWN for name in roles.get(role, [])}
    finish: Finish = partial(_reduced, table, rows, [n for n in table.frame.columns if n in shown], kind)
    if kind != "classes" and "outcome" in roles:
        y = panel.keys["y"]
        if y.null_count() < keys["y"].gather(rows).fill_nan(None).null_count():
            finish = partial(_showing, finish, y.alias(roles["outcome"][0]))
    return {kind: panel}, finish


def _reduced(table: Table, rows: pl.Series, kept: list[str], name: str, answers: Answers) -> NativeTable:
    return table.reduced(rows, kept, as_columns(answers[name]))


def _showing(finish: Finish, y: pl.Series, answers: Answers) -> NativeTable:
    """Make a long table's result show outcomes that came from other rows, or from a second table."""
    return finish({name: {y.name: y.to_numpy(), **found} for name, found in answers.items()})


def _only_outcomes(schema: Schema, table: Table, keys: pl.DataFrame) -> tuple[dict[str, Panel], Finish]:
    """No row is forecast, so the panel has no keys, and every row is among its outcomes."""
    if schema.kind == "classes" and "level" not in keys.columns:
        happened = keying.happened_classes(table, schema.roles["outcome"][0], [])
        keys = keys.with_columns(level=happened, y=pl.when(happened.is_not_null()).then(1.0))
    else:
        keys = keys.with_columns(keying.read_outcome(table, schema.table, keys))
    frame = keys.drop("level") if schema.kind == "quantile" else keys
    known = distinct_outcomes(frame.with_row_index("row"), table.place).frame.drop("row")
    panel = wide_panel(schema, table, keys.drop("as_of", strict=False).clear())
    return {schema.kind: replace(panel, outcomes=known)}, partial(_uncombined, table)


def _uncombined(table: Table, answers: Answers) -> NativeTable:
    return table.extended({"combined": pl.repeat(None, table.frame.height, dtype=pl.Float64, eager=True)})
