"""Wide tables: one column per expert."""

from functools import partial

import polars as pl

from hedgerow.panel import values
from hedgerow.panel.keys import panel_of
from hedgerow.panel.nixtla import expert_names
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema
from hedgerow.panel.table import Table


def wide_panel(schema: Schema, table: Table, keys: pl.DataFrame) -> Panel:
    """The panel of the experts' columns."""
    names = schema.table.roles.get("experts", [])
    columns = [values.forecasts(table, name) for name in names]
    if schema.kind == "classes":
        for name, column in zip(names, columns, strict=True):
            values.check_probabilities(table, name, column)
    experts = expert_names(schema.table.roles, schema.experts)
    wide = pl.DataFrame([c if c.name == n else c.alias(n) for n, c in zip(experts, columns, strict=True)])
    return panel_of(schema.kind, keys, experts, partial(_place, table.bare(), names), schema.clock, wide=wide)


def _place(table: Table, names: list[str], row: int, expert: int | None) -> str:
    return table.place(row) if expert is None else table.cell(row, names[expert])
