"""Adds up the pieces' scores, certificates and current weights."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.method import Method
from hedgerow.engine.tally import Tally
from hedgerow.panel import Clock, Panel
from hedgerow.tables.timing import among
from hedgerow.tables.view import View


@dataclass(frozen=True)
class Findings:
    """Of one piece's `View`, what does not grow with the length of its series.

    Attributes:
        forecasts: The number of forecasts that were scored; one may take several rows.
        streams: Each series and horizon.
        first_doubt: The first row of `View.discounted`, whose `row` orders it within the whole table.
    """

    totals: NDArray[np.float64]
    forecasts: float
    covered: dict[float, tuple[int, int]]
    tally: Tally
    streams: pl.DataFrame
    current_weights: pl.DataFrame
    discounted_count: int
    first_doubt: pl.DataFrame
    has_outcomes: bool

    @classmethod
    def of(cls, view: View, numbers: NDArray[np.int64]) -> "Findings":
        doubt = view.discounted.head(1)
        return cls(
            view.totals,
            view.totals[0, 0] / (view.rows_per_forecast or 1.0),
            {level: view.covered(level) for level in view.levels},
            replace(view.tally, weights=view.tally.weights[:, :0]),
            view.rows.select(among(view.rows, "series", "horizon")).unique(),
            view.current_weights,
            view.discounted_count,
            doubt.with_columns(row=numbers[doubt["row"].to_numpy() % len(numbers)]),
            view.rows["y"].count() > 0,
        )


class WholeView(View):
    """The view of a whole table, as far as its scores, certificate and summary need. It has no rounds."""

    def __init__(self, found: Sequence[Findings], part: Panel, method: Method, clock: Clock) -> None:
        self._found, self.clock, self.kind, self.method, self.counts = found, clock, part.kind, method, {}
        self.experts, self.tally = part.experts, Tally.joined([one.tally for one in found])
        self.levels, self.discounted_count = (
            list(found[0].covered),
            sum(one.discounted_count for one in found),
        )

    @cached_property
    def totals(self) -> NDArray[np.float64]:
        return np.asarray(np.sum([one.totals for one in self._found], axis=0))

    @property
    def rows_per_forecast(self) -> float:
        return float(self.totals[0, 0] / max(sum(one.forecasts for one in self._found), 1))

    def covered(self, level: float) -> tuple[int, int]:
        hits, tries = zip(*(one.covered[level] for one in self._found), strict=True)
        return sum(hits), sum(tries)

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row for each series and horizon, with the columns of the keys."""
        keys = self.discounted.drop("row", "expert", "value").clear()
        return pl.concat([keys, *(one.streams for one in self._found)], how="diagonal_relaxed")

    @cached_property
    def current_weights(self) -> pl.DataFrame:
        weights = pl.concat([one.current_weights for one in self._found], how="vertical_relaxed")
        return weights.sort(weights.drop("expert", "weight").columns, maintain_order=True)

    @cached_property
    def discounted(self) -> pl.DataFrame:
        """The first of each piece."""
        return pl.concat([one.first_doubt for one in self._found], how="vertical_relaxed").sort("row")
