"""Quantile columns named after their model, such as ARIMA-lo-90, beside a wide table's point forecasts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.errors import InputError
from hedgerow.files.loaded import quoted
from hedgerow.panel import values
from hedgerow.panel.columns import Columns, Roles
from hedgerow.panel.intake import Answers
from hedgerow.panel.keys import panel_of
from hedgerow.panel.panel import Panel
from hedgerow.panel.schema import Schema, respelled
from hedgerow.panel.table import NativeTable, Table, as_columns

_BOUND = re.compile(
    r"(?P<model>.+)(?P<suffix>-(?P<side>lo|hi)-(?P<width>\d+(?:\.\d+)?)"  # statsforecast and mlforecast
    r"|[-_]ql(?P<share>0\.\d+)|-median"  # neuralforecast
    r"|-q-(?P<percent>\d\d?)"  # TimeGPT
    r"|_q(?P<thousandths>0\.\d{3}))",  # darts
    re.IGNORECASE,
)
_PARAMETER = re.compile(  # of neuralforecast's distributions and mixtures
    r"(.+)-(?:loc|scale|df|logits|total_count|log_mu|(?:lambda|mu|std|weight|total_count|probs)-\d+)"
)
_MEDIAN = "-median"


@dataclass(frozen=True)
class Bound:
    """A column such as ARIMA-lo-90: a model's quantile, and the column in which its combination goes.

    Attributes:
        encloses: Whether it is an interval's end, and so must not cross the point forecast.
    """

    column: str
    model: str
    level: float
    output: str
    encloses: bool = False


def end_level(width: float, *, upper: bool) -> float:
    """The quantile level at one end of a central interval that covers `width` percent."""
    return round(0.5 + (width if upper else -width) / 200, 7)


def find_bounds(names: list[str]) -> list[Bound]:
    """The quantile columns among `names`. M-median is one only beside others of M."""
    bounds = []
    for name in names:
        if (match := _BOUND.fullmatch(name.strip())) and 0 < (level := _level(match)) < 1:
            output = f"combined{match['suffix'].lower()}"
            bounds.append(Bound(name, match["model"], level, output, bool(match["side"])))
    spread = {bound.model for bound in bounds if not bound.output.endswith(_MEDIAN)}
    return [bound for bound in bounds if bound.model in spread]


def _level(match: re.Match[str]) -> float:
    if match["side"]:
        width = float(match["width"])
        return end_level(width, upper=match["side"].lower() == "hi") if width else 0.0
    if match["percent"]:
        return int(match["percent"]) / 100
    return float(match["share"] or match["thousandths"] or 0.5)


def find_parameters(names: list[str]) -> list[str]:
    """Columns such as NHITS-scale beside NHITS, which describe a distribution and forecast nothing."""
    matches = [match for name in names if (match := _PARAMETER.fullmatch(name))]
    present = set(names) if matches else set()
    return [match[0] for match in matches if match[1] in present or match[1] + _MEDIAN in present]


def claim_intervals(roles: Roles, columns: Columns) -> None:
    """Give the role "intervals" to the quantile columns among the experts, or beside the named ones.

    M-median is also the point forecast of a model that has no column M.
    """
    experts, named = roles["experts"], bool(columns.named("experts"))
    chosen, left_out = set(experts), set(columns.named("ignore"))
    bounds = find_bounds(experts + roles.get("ignored", []))
    unwanted = [] if named else find_parameters(experts)
    unwanted += [b.column for b in bounds if b.model == "combined" and b.column in chosen and not named]
    bounds = [
        bound
        for bound in bounds
        if bound.column not in unwanted
        and bound.column not in left_out
        and (
            bound.column in chosen or (named and not chosen.isdisjoint((bound.model, bound.model + _MEDIAN)))
        )
    ]
    if not (bounds or unwanted):
        return
    taken = {bound.column for bound in bounds}
    points = {b.column for b in bounds if b.output.endswith(_MEDIAN) and b.model not in chosen}
    claimed = {
        "intervals": [bound.column for bound in bounds],
        "experts": [name for name in experts if name in points or not (name in taken or name in unwanted)],
        "ignored": [name for name in roles.get("ignored", []) if name not in taken] + unwanted,
    }
    for role, names in claimed.items():
        roles.pop(role, None)
        if names:
            roles[role] = names


def expert_names(roles: Roles, known: list[str]) -> list[str]:
    """The expert in each column of point forecasts: M for M-median, unless it is `known` as M-median."""
    medians = {b.column: b.model for b in find_bounds(roles.get("intervals", [])) if b.column not in known}
    return respelled([medians.get(name, name).strip() for name in roles.get("experts", [])], known)


def models(intervals: list[str]) -> list[str]:
    """The models whose interval columns these are."""
    return list(dict.fromkeys(bound.model for bound in find_bounds(intervals)))


def interval_panel(schema: Schema, table: Table, keys: pl.DataFrame) -> Panel:
    """Interval columns as quantile forecasts: all rows at the lowest level, then all at the next."""
    bounds, spelled = find_bounds(schema.roles["intervals"]), models(schema.roles["intervals"])
    levels = sorted({bound.level for bound in bounds})
    sources: dict[tuple[str, float], str] = {}
    for bound in sorted(bounds, key=lambda bound: bound.output.endswith(_MEDIAN)):
        other = sources.setdefault((bound.model, bound.level), bound.column)
        if other != bound.column and not bound.output.endswith(_MEDIAN):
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
    return table.extended(as_columns(columns | quantile_columns(bounds, rows, columns)))


def quantile_columns(
    bounds: list[Bound], by_level: Mapping[float, Floats], point: Mapping[str, Floats]
) -> dict[str, Floats]:
    """The combined quantiles under each of the user's spellings, but for those that `point` already has."""
    centre, columns = point.get("combined"), {}
    for bound in sorted(bounds, key=lambda bound: bound.level):
        if bound.level in by_level and bound.output.removesuffix(".0") not in point:
            edge = by_level[bound.level]
            if centre is not None and bound.encloses:
                edge = np.where(edge > centre if bound.level < 0.5 else edge < centre, centre, edge)
            columns[bound.output] = edge
    return columns
