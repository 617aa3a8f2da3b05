"""Nixtla's interval columns, such as ARIMA-lo-90, which stand beside the point forecasts of a wide table."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import quoted
from hedgerow.panel import values
from hedgerow.panel.columns import Columns, Roles
from hedgerow.panel.intake import Answers
from hedgerow.panel.keys import panel_of
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema, respelled
from hedgerow.panel.table import NativeTable, Table, as_columns

_BOUND = re.compile(r"(.+)-(lo|hi)-(\d+(?:\.\d+)?)|(.+)_ql(0\.\d+)", re.IGNORECASE)


@dataclass(frozen=True)
class Bound:
    """A column such as ARIMA-lo-90: a model's quantile, and the column in which its combination goes."""

    column: str
    model: str
    level: float
    output: str


def find_bounds(names: list[str]) -> list[Bound]:
    """The interval columns among `names`."""
    bounds = []
    for name in names:
        match = _BOUND.fullmatch(name.strip())
        if match and match[4] and float(match[5]) > 0:
            bounds.append(Bound(name, match[4], float(match[5]), f"combined_ql{float(match[5]):g}"))
        elif match and match[1] and 0 < float(match[3]) < 100:
            side, width = match[2].lower(), float(match[3])
            level = round(0.5 + (width if side == "hi" else -width) / 200, 7)
            bounds.append(Bound(name, match[1], level, f"combined-{side}-{width:g}"))
    return bounds


def claim_intervals(roles: Roles, columns: Columns) -> None:
    """Give the role "intervals" to the interval columns among the experts, or beside the named ones."""
    bounds = find_bounds(roles["experts"])
    if columns.named("experts"):
        bounds += [
            bound for bound in find_bounds(roles.get("ignored", [])) if bound.model in roles["experts"]
        ]
        bounds = [bound for bound in bounds if bound.column not in columns.named("ignore")]
    if bounds:
        roles["intervals"] = [bound.column for bound in bounds]
        taken = set(roles["intervals"])
        for role in ("experts", "ignored"):
            if rest := [name for name in roles.pop(role, []) if name not in taken]:
                roles[role] = rest


def models(intervals: list[str]) -> list[str]:
    """The models whose interval columns these are."""
    return list(dict.fromkeys(bound.model for bound in find_bounds(intervals)))


def interval_panel(schema: Schema, table: Table, keys: pl.DataFrame) -> Panel:
    """Interval columns as quantile forecasts: all rows at the lowest level, then all at the next."""
    bounds, spelled = find_bounds(schema.roles["intervals"]), models(schema.roles["intervals"])
    levels = sorted({bound.level for bound in bounds})
    sources: dict[tuple[str, float], str] = {}
    for bound in bounds:
        if (other := sources.setdefault((bound.model, bound.level), bound.column)) != bound.column:
            raise InputError(f"columns {quoted(other)} and {quoted(bound.column)} hold the same quantile")
    absent = pl.repeat(None, keys.height, dtype=pl.Float64, eager=True)
    names = [[sources.get((model, level)) for level in levels] for model in spelled]
    experts = respelled(spelled, schema.experts)
    stacked = {
        expert: pl.concat([values.forecasts(table, n).cast(pl.Float64) if n else absent for n in own])
        for expert, own in zip(experts, names, strict=True)
    }
    repeated = pl.concat([keys.with_columns(level=pl.lit(level)) for level in levels])
    place = partial(_place, table.bare(), keys.height, names)
    return panel_of("quantile", repeated, experts, place, schema.clock, wide=pl.DataFrame(stacked))


def _place(table: Table, height: int, names: list[list[str | None]], at: int, expert: int | None) -> str:
    level, row = divmod(at, height)
    name = None if expert is None else names[expert][level]
    return table.cell(row, name) if name else table.place(row)


def with_intervals(table: Table, intervals: list[str], answers: Answers) -> NativeTable:
    """The table with the point answers, and the intervals that they lack, widened to hold `combined`."""
    columns, bounds = dict(answers.get("point", {})), find_bounds(intervals)
    if "quantile" not in answers:
        return table.extended(as_columns(columns))
    levels = sorted({bound.level for bound in bounds})
    rows = dict(zip(levels, answers["quantile"]["combined"].reshape(len(levels), -1), strict=True))
    centre = columns.get("combined")
    for bound in sorted(bounds, key=lambda bound: bound.level):
        if bound.output not in columns:
            edge = rows[bound.level]
            if centre is not None and bound.output.startswith("combined-"):
                edge = np.where(edge > centre if bound.level < 0.5 else edge < centre, centre, edge)
            columns[bound.output] = edge
    return table.extended(as_columns(columns))
