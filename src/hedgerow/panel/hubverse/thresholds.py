"""The output type cdf, as a point forecast for each threshold: the chance of an outcome at or below it.

Square loss, summed over thresholds, is the ranked probability score.
"""

import polars as pl

from hedgerow.panel.hubverse.config import Config


def series_of(series: pl.Series | None, thresholds: pl.Series) -> pl.Series:
    """A series for each threshold of each series."""
    return ("<= " + thresholds if series is None else series + " / <= " + thresholds).alias("series")


def ranks(thresholds: pl.Series, config: Config) -> pl.Series:
    """Numbers in order of size. Other thresholds, such as weeks, in the hub's order, or else as text."""
    declared = [id_ for task in config.tasks if "cdf" in task.types for id_ in task.types["cdf"].ids.values]
    order = {id_: at for at, id_ in enumerate(dict.fromkeys(declared))}
    places = thresholds.replace_strict(order, default=None, return_dtype=pl.Float64) if order else None
    numbers, text = thresholds.cast(pl.Float64, strict=False), thresholds.rank("dense").cast(pl.Float64)
    return numbers.fill_null(text if places is None else places.fill_null(text + len(order)))


def monotone(forecasts: pl.Series, ranks: pl.Series, chances: pl.Series) -> pl.Series:
    """Each forecast's chances, within 0 and 1 and sorted. Neither step can raise their total square loss."""
    frame = pl.DataFrame({"forecast": forecasts, "rank": ranks, "value": chances.clip(0, 1)})
    by_rank, by_value = (frame.select(pl.arg_sort_by("forecast", n)).to_series() for n in ("rank", "value"))
    return frame["value"].gather(by_value).gather(by_rank.arg_sort())
