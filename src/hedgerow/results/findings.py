"""What a summary needs to know of a combination. The findings of different series add up."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.certificate import Certificate
from hedgerow.engine.recipe import Recipe


@dataclass(frozen=True)
class Totals:
    """Attributes:
    sums: For the combination, the mean, the median and each expert: its scored rows, its loss, and the
        combination's loss on those rows.
    forecasts: The forecasts that were scored. One over classes takes several rows, whose losses add up.
    """

    sums: Floats
    forecasts: float

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(self.sums + other.sums, self.forecasts + other.forecasts)

    @property
    def rows_per_forecast(self) -> float:
        return float(self.sums[0, 0] / self.forecasts) if self.forecasts else 1.0

    def table(self, recipe: Recipe, experts: list[str]) -> pl.DataFrame:
        """`Result.scores`, without the coverage."""
        rows, loss, ours = self.sums.T
        table = {
            "name": ["combined", "mean", "median", *experts],
            "kind": ["combination", "baseline", "baseline", *["expert"] * len(experts)],
            "rows": rows.astype(np.int64),
            "score": loss,
            "combined_score": ours.clip(min=0) if (loss >= 0).all() else ours,
        }
        averages = pl.col("score", "combined_score") / pl.col("rows") * self.rows_per_forecast
        return pl.DataFrame(table).with_columns(recipe.loss.score(averages).fill_nan(None))


@dataclass(frozen=True)
class Findings:
    """Attributes:
    totals: Of the rows that are scored now.
    certified: Of those that the certificate is about, which for a daily job is all so far. Its mean is the
        plain one, and it has no median.
    covered: For each interval's level, the outcomes inside, and how many could be.
    sets, weights: The number of sets of weights, and each one's current weights (see `long_weights`).
    first_doubt: The first row of `Result.discounted`, if there is one.
    """

    recipe: Recipe
    experts: list[str]
    has_origins: bool
    rows: int
    series: int
    horizons: frozenset[int]
    totals: Totals
    certified: Totals
    covered: dict[float, tuple[int, int]]
    certificate: Certificate
    sets: int
    weights: pl.DataFrame
    doubt_count: int
    first_doubt: dict[str, Any] | None

    @classmethod
    def merged(cls, pieces: Sequence["Findings"]) -> "Findings":
        """Of pieces with the same experts, whose doubts give their `row` in the whole table."""
        names = ("rows", "series", "totals", "certified", "certificate", "sets", "doubt_count")
        sums: dict[str, Any] = {
            name: reduce(add, (getattr(piece, name) for piece in pieces)) for name in names
        }
        weights = pl.concat([piece.weights for piece in pieces], how="vertical_relaxed")
        covered = {
            level: np.sum([piece.covered[level] for piece in pieces], 0) for level in pieces[0].covered
        }
        return replace(
            pieces[0],
            horizons=frozenset().union(*(piece.horizons for piece in pieces)),
            covered={level: (int(hits), int(tries)) for level, (hits, tries) in covered.items()},
            weights=weights.sort(weights.drop("expert", "weight").columns, maintain_order=True),
            first_doubt=min(
                (p.first_doubt for p in pieces if p.first_doubt), key=lambda d: d["row"], default=None
            ),
            **sums,
        )

    @property
    def scores(self) -> pl.DataFrame:
        """See `Result.scores`."""
        return self.totals.table(self.recipe, self.experts).with_columns(
            pl.when(kind="combination")
            .then(pl.lit(hits / tries if tries else None, pl.Float64))
            .alias(f"coverage-{level:g}")
            for level, (hits, tries) in self.covered.items()
        )
