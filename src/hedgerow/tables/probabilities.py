"""Keeps probabilistic forecasts coherent: quantiles in order, and class probabilities adding up to 1."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.errors import InputError
from hedgerow.panel import Panel
from hedgerow.tables.roster import as_long
from hedgerow.tables.timing import forecast_key


def _forecast_ids(keys: pl.DataFrame) -> pl.Series:
    """A number that the rows of one forecast share."""
    key = forecast_key(keys)
    return keys.with_row_index("_row").select(pl.col("_row").first().over(key)).to_series()


def completed(part: Panel) -> Panel:
    """Give each expert a whole distribution in each round that it takes part in.

    Classes that it leaves out share what is left of 1, and the total is then scaled to 1.
    """
    given = as_long(part).filter(pl.col("value").is_not_nan()).with_columns(pl.col("row").cast(pl.Int64))
    for row, expert, value in (
        given.filter(~pl.col("value").is_between(0, 1)).select("row", "expert", "value").head(1).rows()
    ):
        raise InputError(f"{part.place(row, expert)}: {value:g} is not a probability from 0 to 1")
    rows = pl.DataFrame({"id": _forecast_ids(part.keys)}).with_columns(row=pl.int_range(pl.len()))
    wanted = given.join(rows, "row").select("id", "expert").unique().join(rows, "id")
    full = wanted.join(given, ["row", "expert"], "left").sort("row", "expert")
    value, own = pl.col("value").cast(pl.Float64), ["id", "expert"]
    full = full.with_columns(value.fill_null(((1 - value.sum()).clip(0) / value.null_count()).over(own)))
    return replace(part, wide=None, long=full.select("row", "expert", value / value.sum().over(own)))


def coherent(kind: str, keys: pl.DataFrame, combined: NDArray[Any]) -> NDArray[np.float64]:
    """Sort each forecast's quantiles, which can only lower their total pinball loss; or scale its classes."""
    if kind == "point":
        return combined
    rows = np.flatnonzero(~np.isnan(combined))
    ids, values, result = _forecast_ids(keys).to_numpy()[rows], combined[rows], combined.copy()
    if kind == "classes":
        totals = np.bincount(ids, values)[ids]
        result[rows] = np.divide(values, totals, out=1 / np.bincount(ids)[ids], where=totals > 0)
    else:
        frame = pl.DataFrame({"id": ids, "level": keys["level"].gather(rows), "value": values})
        by_level, by_value = frame.select(a=pl.arg_sort_by("id", "level"), b=pl.arg_sort_by("id", "value"))
        result[rows[by_level.to_numpy()]] = values[by_value.to_numpy()]
    return result
