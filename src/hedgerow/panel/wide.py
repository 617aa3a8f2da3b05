"""Wide tables: one column per expert, and perhaps Nixtla's interval columns beside them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.files.loaded import quoted
from hedgerow.panel import values
from hedgerow.panel.intake import Answers
from hedgerow.panel.panel import DEFAULT_LOSSES, Kind, Panel
from hedgerow.panel.table import Table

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


def wide_part(table: Table, keys: pl.DataFrame, kind: Kind, names: list[str]) -> Panel:
    """The part whose experts are these columns."""
    columns = [values.forecasts(table, name) for name in names]
    if kind == "classes":
        for name, column in zip(names, columns, strict=True):
            values.check_probabilities(table, name, column)
    experts = [name.strip() for name in names]
    wide = pl.DataFrame(
        [c if c.name == name else c.alias(name) for name, c in zip(experts, columns, strict=True)]
    )

    def place(row: int, expert: int | None) -> str:
        return table.place(row) if expert is None else table.cell(row, names[expert])

    return Panel(kind, DEFAULT_LOSSES[kind], keys, experts, wide, None, None, place)


def interval_part(table: Table, keys: pl.DataFrame, bounds: list[Bound]) -> Panel:
    """Interval columns as quantile forecasts: all rows at the lowest level, then all at the next."""
    levels = sorted({bound.level for bound in bounds})
    models = list(dict.fromkeys(bound.model for bound in bounds))
    sources: dict[tuple[str, float], str] = {}
    for bound in bounds:
        if (other := sources.setdefault((bound.model, bound.level), bound.column)) != bound.column:
            raise InputError(f"columns {quoted(other)} and {quoted(bound.column)} hold the same quantile")
    absent = pl.repeat(None, keys.height, dtype=pl.Float64, eager=True)

    def stacked(model: str) -> pl.Series:
        names = [sources.get((model, level)) for level in levels]
        return pl.concat([values.forecasts(table, n).cast(pl.Float64) if n else absent for n in names])

    def place(at: int, expert: int | None) -> str:
        level, row = divmod(at, keys.height)
        name = None if expert is None else sources.get((models[expert], levels[level]))
        return table.cell(row, name) if name else table.place(row)

    repeated = pl.concat([keys.with_columns(level=pl.lit(level)) for level in levels])
    wide = pl.DataFrame({model: stacked(model) for model in models})
    return Panel("quantile", DEFAULT_LOSSES["quantile"], repeated, models, wide, None, None, place)


def with_intervals(answers: Answers, bounds: list[Bound]) -> Mapping[str, NDArray[np.float64]]:
    """The point part's answers, and the intervals that they lack, widened if need be to hold `combined`."""
    columns = dict(answers.get("point", {}))
    if "quantile" not in answers:
        return columns
    levels = sorted({bound.level for bound in bounds})
    rows = dict(zip(levels, answers["quantile"]["combined"].reshape(len(levels), -1), strict=True))
    centre = columns.get("combined")
    for bound in sorted(bounds, key=lambda bound: bound.level):
        if bound.output not in columns:
            edge = rows[bound.level]
            if centre is not None and bound.output.startswith("combined-"):
                edge = np.where(edge > centre if bound.level < 0.5 else edge < centre, centre, edge)
            columns[bound.output] = edge
    return columns
