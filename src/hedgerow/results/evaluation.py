"""One combined part, as users and plots see it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.certificate import Certificate
from hedgerow.engine.run import run
from hedgerow.engine.scorer import Scored, score
from hedgerow.engine.tally import Tally
from hedgerow.errors import InputError
from hedgerow.panel import Clock
from hedgerow.tables import intervals
from hedgerow.tables.plan import Combined
from hedgerow.tables.probabilities import coherent
from hedgerow.tables.roster import Roster
from hedgerow.tables.timing import among, forecast_key

_LOSSES = ["loss", "mean_loss", "median_loss"]


@dataclass(frozen=True)
class Trace:
    """One stream, round by round.

    Attributes:
        rounds: Its rows of `View.rows`, in order.
        experts: Those who ever took part, one for each column of the arrays.
        forecasts, weights, losses: (rounds, experts). NaN marks a missing forecast or outcome.
        history: The stream's `rounds`, `regret` and `bound` (see `Tally.fact`) at up to 128 moments.
    """

    rounds: pl.DataFrame
    experts: list[str]
    forecasts: NDArray[np.float64]
    weights: NDArray[np.float64]
    losses: NDArray[np.float64]
    history: Tally


def presentable(frame: pl.DataFrame, clock: Clock, kind: str) -> pl.DataFrame:
    """Keys as users know them: times as dates, and the level named for what it is."""
    frame = frame.with_columns(clock.times(frame[name]) for name in among(frame, "origin", "time"))
    return frame.rename({"level": "class" if kind == "classes" else "quantile"}, strict=False)


def long_weights(streams: pl.DataFrame, roster: Roster, weights: NDArray[np.float64]) -> pl.DataFrame:
    """Each stream's key, with the `expert` and `weight` of every lane whose weight is not 0."""
    stream, lane = np.nonzero(weights)
    table = roster.of_streams(streams)
    names = pl.Series(roster.names, dtype=pl.String).gather(lane if table is None else table[stream, lane])
    return streams[stream].with_columns(expert=names, weight=weights[stream, lane])


class View:
    """Polars tables about one part. Each is computed when it is first asked for."""

    def __init__(self, combined: Combined, answers: dict[str, NDArray[np.float64]], clock: Clock) -> None:
        self._combined, self._answers, self._plan, self.clock = combined, answers, combined.plan, clock
        self.kind, self.method, self.counts = self._plan.part.kind, combined.work.method, combined.counts
        self.experts, self.tally = self._plan.seated.roster.names, combined.played.tally
        self.levels: list[float] = self._plan.settings.levels if len(answers) > 1 else []
        self.discounted_count = combined.played.doubt_count

    @cached_property
    def certificate(self) -> Certificate:
        return self.tally.certificate(self.experts)

    @cached_property
    def newcomers(self) -> dict[str, list[str]]:
        """The names of each "expert" and "series" that joins a saved state today."""
        if not self.counts or (book := self._plan.book) is None:
            return {}
        joined, streams = {"expert": self.experts[len(book.roster.names) :]}, self._plan.layout.streams
        if "series" in streams.columns:
            new = streams.join(book.streams, "series", "anti")
            joined["series"] = new["series"].unique().sort().to_list()
        return joined

    @cached_property
    def _keys(self) -> pl.DataFrame:
        keys = self._plan.keys
        return presentable(
            keys.select(among(keys, "series", "origin", "time", "level")), self.clock, self.kind
        )

    @cached_property
    def outcomes(self) -> NDArray[np.float64]:
        """By row, the outcomes that are scored."""
        y = self._plan.keys["y"].to_numpy()
        return np.where(y == 1, y, np.nan) if self._plan.realised_only(self.method) else y

    @cached_property
    def _scored(self) -> Scored:
        keys, seated = self._plan.keys, self._plan.seated
        levels = keys["level"].to_numpy() if self.kind == "quantile" else None
        experts = None if seated.entries is None else seated.entries["expert"].to_numpy()
        values = self._answers["combined"]
        scored = score(
            self.method.loss, seated.cells, self.outcomes, values, levels, experts, len(self.experts)
        )
        if self.kind != "point":  # the baselines, too, must be in order or add up to 1
            baselines, losses = scored.by_row.T[:2], scored.by_row.T[3:]
            for baseline, loss in zip(baselines, losses, strict=True):
                baseline[:] = coherent(self.kind, keys, baseline)
                loss[:] = np.where(np.isnan(loss), np.nan, self.losses(baseline))
        return scored

    def losses(self, forecasts: NDArray[np.float64]) -> NDArray[np.float64]:
        """By row, the loss of any forecasts."""
        levels: Any = self._plan.keys["level"].to_numpy() if self.kind == "quantile" else None
        return np.asarray(self.method.loss.of_arrays(self.outcomes, forecasts, levels))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """For each row: its keys, `horizon`, `y`, the output columns, the experts' `mean` and `median`, and
        the `loss`, `mean_loss` and `median_loss`. Null stands for what is missing."""
        columns = self._answers | dict(zip(["mean", "median", *_LOSSES], self._scored.by_row.T, strict=True))
        series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        keys = self._plan.keys
        return self._keys.with_columns(
            *keys.select(among(keys, "group", "horizon")), keys["y"].fill_nan(None), *series
        )

    @property
    def rows_per_forecast(self) -> float:
        """Brier scores add up over the classes of a forecast."""
        if self.kind != "classes":
            return 1.0
        scored = self.rows.filter(pl.col("loss").is_not_null())
        return len(scored) / max(scored.n_unique(forecast_key(scored)), 1)

    def as_score(self, average: pl.Expr) -> pl.Expr:
        """An average loss per row, as it is reported."""
        scored: pl.Expr = self.method.loss.score(average * self.rows_per_forecast)
        return scored

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        """For each row of `scores`: its scored rows, its total loss, and the combination's on those rows."""
        losses = self._scored.by_row[:, 2:]
        is_scored = ~np.isnan(losses[:, 0])
        sums = np.einsum("ij->j", losses if is_scored.all() else losses[is_scored])
        own = np.column_stack([np.full(3, is_scored.sum()), sums, np.full(3, sums[0])])
        return np.concatenate([own, self._scored.by_expert])

    def covered(self, level: float) -> tuple[int, int]:
        """How many outcomes lie inside the intervals of a level, and how many could."""
        low, high = (pl.col(intervals.column(side, level)) for side in ("lo", "hi"))
        inside = pl.col("y").is_between(low, high)
        hits, tries = self.rows.select(hits=inside.sum(), tries=inside.count()).row(0)
        return hits, tries

    @cached_property
    def scores(self) -> pl.DataFrame:
        """See `Result.scores`."""
        rounds, loss, ours = self.totals.T
        totals = {
            "name": ["combined", "mean", "median", *self.experts],
            "kind": ["combination", "baseline", "baseline", *["expert"] * len(self.experts)],
            "rows": rounds.astype(np.int64),
            "score": loss,
            "combined_score": ours,
        }
        averages = self.as_score(pl.col("score", "combined_score") / pl.col("rows")).fill_nan(None)
        return pl.DataFrame(totals).with_columns(averages, *map(self._coverage, self.levels))

    def _coverage(self, level: float) -> pl.Expr:
        hits, tries = self.covered(level)
        covered = hits / tries if tries else None
        return pl.when(kind="combination").then(pl.lit(covered, pl.Float64)).alias(f"coverage-{level:g}")

    @cached_property
    def series_scores(self) -> pl.DataFrame:
        """By series and horizon: the scored `rows`, and the score of `combined`, `mean` and `median`."""
        key = among(self.rows, "series", "horizon")
        averages = [
            self.as_score(pl.col(loss).mean()).alias(name)
            for loss, name in zip(_LOSSES, ("combined", "mean", "median"), strict=True)
        ]
        return self.rows.group_by(key).agg(pl.col("loss").count().alias("rows"), *averages).sort(key)

    @cached_property
    def streams(self) -> pl.DataFrame:
        """The key of each stream (a set of weights), and its `rounds`, `regret` and `bound`."""
        facts = [
            pl.Series(name, self.tally.fact(name), nan_to_null=True) for name in ("rounds", "regret", "bound")
        ]
        return presentable(self._plan.layout.streams, self.clock, self.kind).with_columns(facts)

    @cached_property
    def current_weights(self) -> pl.DataFrame:
        """See `Result.current_weights`."""
        table = long_weights(self._plan.layout.streams, self._plan.seated.roster, self.tally.weights)
        return presentable(table, self.clock, self.kind)

    @cached_property
    def weights(self) -> pl.DataFrame:
        """See `Result.weights`."""
        combined = self._combined.with_weights()
        weights, corrections = combined.played.weights, combined.corrections
        if weights is None:
            raise InputError("the weights were not kept: combine again with keep_weights=True")
        table, entries = self._keys, self._plan.seated.entries
        if corrections is not None:
            table = table.with_columns(correction=corrections)
        if entries is not None:
            names = pl.Series(self.experts, dtype=pl.String).gather(entries["expert"])
            return table[entries["row"]].with_columns(expert=names, weight=weights)
        table = table.rename({name: f"{name}_" for name in table.columns if name in self.experts})
        return table.hstack(pl.from_numpy(weights[:, : len(self.experts)], self.experts, orient="row"))

    @cached_property
    def discounted(self) -> pl.DataFrame:
        """See `Result.discounted`."""
        rows, lanes = self._combined.played.doubts[self._combined.played.doubts[:, 0] >= 0].T
        names = [
            None if lane < 0 else self._plan.expert_at(row, lane)
            for row, lane in zip(rows.tolist(), lanes.tolist(), strict=True)
        ]
        distinct, which = np.unique(rows, return_inverse=True)
        forecasts = self._plan.seated.cells.dense(distinct)[which, lanes]
        values = np.where(lanes < 0, self._plan.keys["y"].gather(rows).to_numpy(), forecasts)
        keys: pl.DataFrame = self._keys[rows]
        return keys.with_columns(row=rows, expert=pl.Series(names, dtype=pl.String), value=values)

    def trace(self, stream: int) -> Trace:
        """The stream in this row of `streams`, played again to recover its history."""
        layout, seated, work = self._plan.layout, self._plan.seated, self._combined.work.only(stream)
        rows = layout.rows()[layout.offsets[stream] : layout.offsets[stream + 1]]
        rows = rows[rows >= 0]
        again = run(work, keep_weights=True, history=True)
        assert again.history is not None
        x, weights = seated.cells.dense(rows), seated.cells.dense(rows, again.weights)
        lanes = np.flatnonzero(~np.isnan(x).all(axis=0))
        names = [self.experts[k] for k in (lanes if work.roster is None else work.roster[0, lanes])]
        level = None if work.parameters is None else work.parameters[0]
        losses = self.method.loss.of_arrays(self.outcomes[rows, None], x[:, lanes], level)
        return Trace(
            self.rows[rows], names, x[:, lanes], np.nan_to_num(weights[:, lanes]), losses, again.history
        )
