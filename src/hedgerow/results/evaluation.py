"""A combination with its scores and its certificate."""

from functools import cached_property

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.certificate import Certificate
from hedgerow.engine.scorer import Scored, score
from hedgerow.engine.tally import Tally
from hedgerow.method import Combination, intervals
from hedgerow.method.coherence import coherent
from hedgerow.method.combination import MAIN
from hedgerow.panel.panel import forecast_key, present
from hedgerow.results import weights
from hedgerow.results.findings import Findings, Totals
from hedgerow.results.ledger import Ledger

_LOSSES = ["loss", "mean_loss", "median_loss"]


class Evaluation:
    """Polars tables about one kind of forecast. Each is computed when it is first asked for.

    Args:
        lifetime: What the certificate is about, if that is more than the combination's own rows.
    """

    def __init__(self, combination: Combination, lifetime: Ledger | None = None) -> None:
        self.combination, self._lifetime = combination, lifetime
        self.kind, self.clock, self.levels = combination.kind, combination.clock, combination.levels
        self.loss, self.experts = combination.recipe.loss, combination.experts.names

    @cached_property
    def _quantiles(self) -> Floats | None:
        return self.combination.keys["level"].to_numpy() if self.kind == "quantile" else None

    def _score(self, values: Floats) -> Scored:
        c = self.combination
        return score(self.loss, c.forecasts, c.outcomes, values, self._quantiles, c.set_of_row, len(c.sets))

    @cached_property
    def _scored(self) -> Scored:
        return self._score(self.combination.columns[MAIN])

    @cached_property
    def _by_row(self) -> Floats:
        """`Scored.by_row`. The baselines, too, must be in order or add up to 1."""
        if self.kind == "point":
            return self._scored.by_row
        table = self._scored.by_row.copy()
        for baseline, loss in zip(table.T[:2], table.T[3:], strict=True):
            baseline[:] = coherent(self.kind, self.combination.keys, baseline)
            loss[:] = np.where(np.isnan(loss), np.nan, self.losses(baseline))
        return table

    def losses(self, forecasts: Floats) -> Floats:
        """By row, the loss of any forecasts."""
        return np.asarray(self.loss.of_arrays(self.combination.outcomes, forecasts, self._quantiles))

    @cached_property
    def ledger(self) -> Ledger:
        """Of the combination's own rows."""
        combination, scored = self.combination, self._scored
        is_scored = ~np.isnan(scored.by_row[:, 2])
        groups = combination.set_of_row[is_scored]

        def summed(losses: Floats | None) -> Floats:
            return np.bincount(groups, None if losses is None else losses[is_scored], len(combination.sets))  # type: ignore[return-value]

        def regrets(of: Scored) -> Floats:
            return np.column_stack([of.regrets, summed(of.by_row[:, 2] - of.by_row[:, 3])])

        forecasts = len(groups)
        if self.kind == "classes":
            forecasts = combination.keys.filter(is_scored).n_unique(forecast_key(combination.keys))
        return Ledger(
            combination.sets,
            np.column_stack([scored.counts, summed(None)]),
            np.column_stack([scored.losses, summed(scored.by_row[:, 3])]),
            regrets(scored),
            None if combination.unsorted is None else regrets(self._score(combination.unsorted)),
            forecasts,
        )

    def _totals(self, ledger: Ledger) -> Totals:
        """Its mean is the plain one, and stands in for the median."""
        index = self.combination.experts
        sums = ledger.by_expert(index.of_streams(self.combination.streams), len(index.names))
        return Totals(np.vstack([sums[-1, [0, 2, 2]], sums[-1], sums[-1], sums[:-1]]), ledger.forecasts)

    @cached_property
    def totals(self) -> Totals:
        totals, losses = self._totals(self.ledger), np.nansum(self._by_row[:, 2:], axis=0)
        totals.sums[:3, 1], totals.sums[:3, 2] = losses, losses[0]
        return totals

    @cached_property
    def tally(self) -> Tally:
        """With the regrets of what was returned."""
        return (self._lifetime or self.ledger).audited(self.combination.tally, self.combination.is_revised)

    @cached_property
    def certificate(self) -> Certificate:
        return self.tally.certificate(
            self.experts, self.combination.experts.of_streams(self.combination.streams)
        )

    @cached_property
    def rows(self) -> pl.DataFrame:
        """For each row: its keys, `horizon`, `y`, the output columns, the experts' `mean` and `median`, and
        the `loss`, `mean_loss` and `median_loss`. Null stands for what is missing."""
        keys = self.combination.keys
        columns = self.combination.columns | dict(
            zip(["mean", "median", *_LOSSES], self._by_row.T, strict=True)
        )
        series = [pl.Series(name, values, nan_to_null=True) for name, values in columns.items()]
        more = keys.select(*present(keys, "group", "horizon"), pl.col("y").fill_nan(None))
        return weights.shown_keys(self.combination).with_columns(*more, *series)

    def as_score(self, average: pl.Expr) -> pl.Expr:
        """An average loss per row, as it is reported."""
        scored: pl.Expr = self.loss.score(average * self.totals.rows_per_forecast)
        return scored

    def _covered(self, level: float) -> tuple[int, int]:
        low, high = (self.combination.columns[intervals.column(side, level)] for side in ("lo", "hi"))
        y = self.combination.outcomes
        return int(((low <= y) & (y <= high)).sum()), int((~np.isnan(low + y + high)).sum())

    @cached_property
    def streams(self) -> pl.DataFrame:
        """The key of each stream, which has a bound of its own, and its `rounds`, `regret` and `bound`."""
        facts = self.tally.against_best() | {"rounds": self.tally.rounds}
        columns = [pl.Series(name, facts[name], nan_to_null=True) for name in ("rounds", "regret", "bound")]
        return pl.DataFrame([*weights.presentable(self.combination.streams, self.clock, self.kind), *columns])

    @cached_property
    def current_weights(self) -> pl.DataFrame:
        """See `Result.current_weights`."""
        combination = self.combination
        table = weights.long_weights(combination.sets, combination.experts, combination.current)
        return weights.presentable(table, self.clock, self.kind)

    @cached_property
    def findings(self) -> Findings:
        combination, keys = self.combination, self.combination.keys
        doubts = weights.discounted(combination).head(1).to_dicts() if len(combination.doubts) else [None]
        return Findings(
            combination.recipe,
            self.experts,
            "origin" in keys.columns,
            len(keys),
            keys["series"].n_unique() if "series" in keys.columns else 1,
            frozenset(keys["horizon"].unique()),
            self.totals,
            self._totals(self._lifetime or self.ledger),
            {level: self._covered(level) for level in self.levels},
            self.certificate,
            len(combination.sets),
            self.current_weights,
            combination.doubt_count,
            doubts[0],
        )
