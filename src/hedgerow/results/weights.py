"""Who was trusted and who was doubted, as tables."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.errors import InputError
from hedgerow.method import Combination
from hedgerow.method.experts import ExpertIndex
from hedgerow.panel import Clock
from hedgerow.panel.panel import present


def presentable(frame: pl.DataFrame, clock: Clock, kind: str) -> pl.DataFrame:
    """Keys as users know them: times as dates, and the level named for what it is."""
    frame = frame.with_columns(clock.times(frame[name]) for name in present(frame, "origin", "time"))
    return frame.rename({"level": "class" if kind == "classes" else "quantile"}, strict=False)


def shown_keys(combination: Combination) -> pl.DataFrame:
    keys = combination.keys.select(present(combination.keys, "series", "origin", "time", "level"))
    return presentable(keys, combination.clock, combination.kind)


def long_weights(sets: pl.DataFrame, experts: ExpertIndex, weights: Floats) -> pl.DataFrame:
    """Each set's key, with the `expert` and `weight` of every column whose weight is not 0."""
    rows, columns = np.nonzero(weights)
    keys = sets.drop("stream", strict=False)[rows]
    return keys.with_columns(experts.at(sets, rows, columns), weight=weights[rows, columns])


def average_weights(sets: pl.DataFrame, experts: ExpertIndex, weights: Floats) -> dict[str, float]:
    """Each expert's weight, averaged over the sets that have any; largest first, and without zeros."""
    if experts.columns is None:
        sums = dict(zip(experts.names, np.einsum("ij->j", weights).tolist(), strict=False))
    else:
        sums = dict(long_weights(sets, experts, weights).group_by("expert").agg(pl.sum("weight")).rows())
    return largest_first(sums, int(np.count_nonzero(weights.any(axis=1))))


def largest_first(sums: Mapping[str, float], count: float) -> dict[str, float]:
    return {name: total / count for name, total in sorted(sums.items(), key=lambda s: (-s[1], s[0])) if total}


def row_weights(combination: Combination) -> pl.DataFrame:
    """See `Result.weights`."""
    table, weights, forecasts = shown_keys(combination), combination.weights, combination.forecasts
    if weights is None:
        raise InputError("the weights were not kept: combine again with keep_weights=True")
    if combination.corrections is not None:
        table = table.with_columns(correction=combination.corrections)
    if forecasts.columns is not None:
        rows = forecasts.rows_of_entries()
        experts = combination.experts.at(combination.keys, rows, forecasts.columns)
        return table[rows].with_columns(experts, weight=weights)
    names = combination.experts.names
    table = table.rename({name: f"{name}_" for name in table.columns if name in names})
    return table.hstack(pl.from_numpy(weights[:, : len(names)], names, orient="row"))


def discounted(combination: Combination) -> pl.DataFrame:
    """See `Result.discounted`."""
    rows, columns = combination.doubts.T
    distinct, which = np.unique(rows, return_inverse=True)
    forecasts = combination.forecasts.dense(distinct)[which, columns]
    values = np.where(columns < 0, combination.keys["y"].gather(rows).to_numpy(), forecasts)
    experts = combination.experts.at(combination.keys, rows, columns)
    keys: pl.DataFrame = shown_keys(combination)[rows]
    return keys.with_columns(pl.Series("row", rows), experts, value=values)
