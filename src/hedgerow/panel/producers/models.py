"""Finds the keys of one table, and the columns of each model in it."""

from dataclasses import dataclass, replace

import polars as pl

from hedgerow.errors import InputError
from hedgerow.files.loaded import listed
from hedgerow.panel import nixtla
from hedgerow.panel.columns import DEFAULT_NAMES, ROW_FACTS, Columns, Picker, Roles, fold, option
from hedgerow.panel.nixtla import Bound
from hedgerow.panel.producers.shape import Shape
from hedgerow.panel.roles import choose_experts, dated_columns, holds_numbers, is_row_index
from hedgerow.panel.table import Table

KEYS = ("series", "origin", "time", "quantile", "category")
FACTS = ("by", *ROW_FACTS)
_POINTS = (*DEFAULT_NAMES["forecast"], "yhat", "mean")


@dataclass(frozen=True)
class Model:
    """The columns of one model. `name` is None if the table's own name, or a column of names, stands."""

    name: str | None
    point: str | None
    bounds: list[Bound]


def with_time(table: Table, named: list[str]) -> Table:
    """The table, with its index of integers as the time if nothing else is."""
    picker = Picker(table)
    if any(map(picker.matches, named)) or picker.candidates("time") or dated_columns(picker):
        return table
    if (index := table.integer_index()) is not None:
        return replace(table, frame=table.frame.with_columns(time=index))
    first = table.frame.columns[:1]
    if first and is_row_index(table.frame[first[0]]) and table.frame[first[0]].dtype.is_integer():
        return replace(table, frame=table.frame.rename({first[0]: "time"}))
    return table


def find_keys(shape: Shape, columns: Columns) -> Picker:
    """Give out every role but the forecasts. A name that the user gave may be for other tables only."""
    timed = columns.named("time") + shape.roles.get("time", [])
    picker = Picker(with_time(shape.table, timed))
    picker.give("ignored", [name for one in columns.named("ignore") for name in picker.fitting(one)])
    for role in (*KEYS, "expert", "forecast"):
        if all(map(picker.matches, columns.named(role))):
            picker.give(role, [picker.resolve(role, name) for name in columns.named(role)])
    for role, names in (shape.roles | {"fold": shape.roles.get("fold", ["fold"])}).items():
        if role not in picker.roles:
            picker.give(role, [name for name in names if name in picker.free()])
    for role in ("series", "origin", "time", "quantile"):
        picker.choose(role, picker.candidates(role))
    picker.choose("series", [name for name in picker.matches("item_id") if name in picker.free()])
    picker.choose("expert", [n for n in picker.candidates("expert") if not holds_numbers(_column(picker, n))])
    picker.choose("time", dated_columns(picker))
    if "time" not in picker.roles:
        raise picker.missing("time")
    if picker.one("time") in (levels := picker.table.index_names()) and "series" not in picker.roles:
        picker.give("series", [n for n in levels if n in picker.free() and n not in dated_columns(picker)])
    for role in FACTS:
        picker.share(role, [name for one in columns.named(role) for name in picker.matches(one)])
    picker.share("carried", [n for n in picker.free() if fold(n) in ("horizon", *DEFAULT_NAMES["category"])])
    picker.share("intervals", [bound.column for bound in shape.bounds if bound.column in picker.free()])
    return picker


def find_models(picker: Picker, shape: Shape, columns: Columns) -> list[Model]:
    """Give out the outcome and the forecasts. A table's only numbers are forecasts, whatever their name."""
    named = [name for one in columns.named("outcome") for name in picker.matches(one)]
    outcomes = [name for name in named or picker.candidates("outcome") if name in picker.free()]
    outcomes = [name for name in outcomes if holds_numbers(_column(picker, name))] or outcomes
    bounds = [b for b in shape.bounds if b.column not in picker.roles.get("ignored", [])]
    if "forecast" in picker.roles or bounds:
        picker.choose("outcome", [] if shape.outcomes else outcomes)
        own = nixtla.find_bounds(picker.free())
        bounds += [bound for bound in own if bound.model == picker.one("forecast")]
        return [Model(None, picker.one("forecast"), bounds)]
    choose_experts(picker, Columns({}))
    numbers = picker.roles.pop("experts", [])
    if rest := [name for name in numbers if name not in outcomes]:
        picker.share("outcome", outcomes[:1])
    models = _by_model({"experts": rest or numbers})
    if len(usual := [model for model in models if fold(model.name or "") in _POINTS]) == 1:
        models = usual
    if len(models) == 1:
        return [replace(models[0], name=None)]
    if models and {"unique_id", "ds"} <= set(picker.table.frame.columns) and "expert" not in picker.roles:
        return models
    found = f"several columns of numbers, {listed(m.name for m in models)}" if models else "no forecasts"
    raise InputError(f"{picker.table.name} has {found}: name its model's column with {option('forecast')}")


def _by_model(roles: Roles) -> list[Model]:
    nixtla.claim_intervals(roles, Columns({}))
    bounds = nixtla.find_bounds(roles.get("intervals", []))
    points = dict(zip(nixtla.expert_names(roles, []), roles.get("experts", []), strict=True))
    names = dict.fromkeys([*points, *(bound.model for bound in bounds)])
    return [Model(name, points.get(name), [b for b in bounds if b.model == name]) for name in names]


def _column(picker: Picker, name: str) -> pl.Series:
    return picker.table.frame.get_column(name)
