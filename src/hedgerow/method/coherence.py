"""Keeps probabilistic forecasts coherent: quantiles in order, and class probabilities adding up to 1."""

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.panel.panel import forecast_key


def coherent(kind: str, keys: pl.DataFrame, combined: Floats) -> Floats:
    """Sort each forecast's quantiles, which can only lower their total pinball loss; or scale its classes."""
    if kind == "point":
        return combined
    rows, first = np.flatnonzero(~np.isnan(combined)), pl.col("row").first().over(forecast_key(keys))
    ids = keys.with_row_index("row").select(first).to_series().to_numpy()[rows]
    values, result = combined[rows], combined.copy()
    if kind == "classes":
        totals = np.bincount(ids, values)[ids]
        result[rows] = np.divide(values, totals, out=1 / np.bincount(ids)[ids], where=totals > 0)
    else:
        frame = pl.DataFrame({"id": ids, "level": keys["level"].gather(rows), "value": values})
        by_level, by_value = frame.select(a=pl.arg_sort_by("id", "level"), b=pl.arg_sort_by("id", "value"))
        result[rows[by_level.to_numpy()]] = values[by_value.to_numpy()]
    return result
