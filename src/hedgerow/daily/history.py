"""How the issued forecasts have done, time by time."""

import polars as pl

from hedgerow.daily.journal import stacked
from hedgerow.method import intervals
from hedgerow.results.evaluation import Evaluation

KEPT = 1000  # times


def by_time(evaluation: Evaluation) -> pl.DataFrame:
    """For each `time`, sums over its scored `rows`: of the `loss` and the `error` (forecast less outcome),
    the same for the plain mean, the outcomes' `size`, and each interval's hits and tries."""
    y, sums = pl.col("y"), {}
    for level in evaluation.levels:
        inside = y.is_between(*(pl.col(intervals.column(side, level)) for side in ("lo", "hi")))
        sums |= {f"hits-{level:g}": inside.sum(), f"tries-{level:g}": inside.count()}
    rows = evaluation.rows.with_columns(evaluation.combination.keys["time"]).drop_nulls("loss")
    return rows.group_by("time").agg(
        pl.sum("loss", "mean_loss"),
        rows=pl.len().cast(pl.Int64),
        error=(pl.col("combined") - y).sum(),
        mean_error=(pl.col("mean") - y).sum(),
        size=y.abs().sum(),
        **{name: total.cast(pl.Int64) for name, total in sums.items()},
    )


def added(*histories: pl.DataFrame | None) -> pl.DataFrame | None:
    given = [history for history in histories if history is not None]
    return stacked(given).group_by("time").sum().sort("time").tail(KEPT) if given else None
