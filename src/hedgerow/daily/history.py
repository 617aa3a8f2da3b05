"""How the issued forecasts have done, time by time."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from hedgerow.daily.journal import stacked
from hedgerow.losses import Loss
from hedgerow.method import intervals
from hedgerow.panel import Clock
from hedgerow.panel.clock import DAY
from hedgerow.results.evaluation import Evaluation

KEPT = 1000  # times
RECENT = 28  # periods
_FEWEST_PERIODS = 40
_SUMS = pl.Schema(
    dict.fromkeys(("time", "rows"), pl.Int64)
    | dict.fromkeys(
        ("mass", "central", "loss", "mean_loss", "error", "mean_error", "miss", "size"), pl.Float64
    )
)


def by_time(evaluation: Evaluation) -> pl.DataFrame:
    """For each `time`, its scored `rows`, each interval's hits and tries, and these weighted sums.

    Over all rows: the forecasts' `mass`, the `loss`, and the absolute error (`miss`) and outcome (`size`).
    Over point forecasts and medians: their mass (`central`) and the `error`, which is forecast less outcome.
    The plain mean has a loss and an error too.
    """
    y, kind, weights = pl.col("y"), evaluation.kind, evaluation.stakes.weights
    sums: dict[str, pl.Expr] = {}
    for level in evaluation.levels:
        inside = y.is_between(intervals.column("lo", level), intervals.column("hi", level))
        sums |= {f"hits-{level:g}": inside.sum(), f"tries-{level:g}": inside.count()}
    rows = evaluation.rows.with_columns(
        evaluation.combination.keys["time"], mass=1.0 if weights is None else pl.Series(weights)
    )
    if kind == "classes":  # those that did not happen may be learned apart, so the rest cannot be scaled to 1
        rows = rows.with_columns(mean_loss=evaluation.losses(evaluation.plain_mean))
    mass, error = pl.col("mass"), pl.col("combined") - y
    central = mass * (pl.col("quantile") == 0.5 if kind == "quantile" else float(kind == "point"))
    terms = {
        "mass": mass * y if kind == "classes" else mass,
        "central": central,
        "error": central * error,
        "mean_error": central * (pl.col("mean") - y),
        "miss": mass * error.abs(),
        "size": mass * y.abs(),
    }
    return (
        rows.drop_nulls("loss")
        .with_columns(**terms)
        .group_by("time")
        .agg(
            pl.sum("loss", "mean_loss", *terms),
            rows=pl.len().cast(pl.Int64),
            **{name: total.cast(pl.Int64) for name, total in sums.items()},
        )
    )


def added(*histories: pl.DataFrame | None) -> pl.DataFrame | None:
    given = [history for history in histories if history is not None]
    return stacked(given).group_by("time").sum().sort("time").tail(KEPT) if given else None


@dataclass(frozen=True)
class History:
    """The `sums` of `by_time`, in order. `metric` is what the scores are called."""

    sums: pl.DataFrame
    clock: Clock
    loss: Loss
    metric: str

    @classmethod
    def of(cls, parts: list[pl.DataFrame], clock: Clock, loss: Loss, metric: str) -> "History":
        sums = added(_SUMS.to_frame(), *parts)
        assert sums is not None
        return cls(sums.filter(pl.col("mass") > 0), clock, loss, metric)

    @property
    def levels(self) -> list[str]:
        """Those of the intervals, as they are written in column names."""
        names = (name for name in self.sums.columns if name.startswith("hits-"))
        return sorted((name.removeprefix("hits-") for name in names), key=float)

    def periods(self) -> pl.DataFrame:
        """The sums, with times less than a day apart pooled into days, or as near as leaves enough periods.

        The hours of one day are forecast together and go wrong together, so they are one piece of evidence.
        """
        times = self.sums["time"]
        if self.clock.kind != "instants" or len(times) < 2:
            return self.sums
        spacing = times.diff().drop_nulls().sort()[(len(times) - 1) // 2]
        each = max(min(DAY // spacing, len(times) // _FEWEST_PERIODS), 1)
        period = (pl.int_range(pl.len()).reverse() // each).alias("period")
        pooled = self.sums.group_by(period).agg(pl.max("time"), pl.exclude("time").sum())
        return pooled.drop("period").sort("time")

    def averages(self, sums: pl.DataFrame) -> pl.DataFrame:
        """Each row of some sums, in the columns of `Inspection.history`."""
        mass, has_bias = pl.col("mass"), (self.sums["central"] > 0).any() or self.sums.is_empty()
        errors = {"bias": "error", "mean_bias": "mean_error"} if has_bias else {}
        return sums.select(
            self.clock.times(sums["time"]),
            "rows",
            score=self.loss.score(pl.col("loss") / mass),
            mean_score=self.loss.score(pl.col("mean_loss") / mass),
            **{name: pl.col(error) / pl.col("central") for name, error in errors.items()},
            **{f"coverage-{n}": (pl.col(f"hits-{n}") / pl.col(f"tries-{n}")) for n in self.levels},
        ).fill_nan(None)

    def over(self, periods: pl.DataFrame) -> dict[str, Any]:
        """`averages` of some periods as one, with the number of `times`, and `since` for `time`."""
        before = self.sums.filter(pl.col("time") <= periods["time"][-1]).reverse()
        times = before.filter(pl.col("rows").cum_sum() <= periods["rows"].sum())["time"]
        total = periods.sum().with_columns(time=times[-1])
        return {"times": len(times), **self.averages(total).rename({"time": "since"}).row(0, named=True)}
