"""Forecasts the error of the weighted average, by ridge regression on four features.

Every feature is relative to the present level, and is 0 where all the experts say 0. A fitted correction is
used only as far as earlier fits have helped on outcomes that they had not seen.
"""

from typing import Annotated

from hedgerow.default.arithmetic import clip
from hedgerow.lanes import Count, Record, Vector, Width, compiled, sqrt, total
from hedgerow.losses.judge import TINY
from hedgerow.rules.forecaster import exact
from hedgerow.rules.weigher import faded

FEATURES = TARGET = 4
Terms = Annotated[Vector, Width(FEATURES + 1)]  # one for each feature, and a last for the target
_ERROR_SIZE = 1.7  # of the two errors beside the other features: a larger feature is shrunk less
_ERROR_REACH, _GAP_REACH = 4.0, 2.0  # in typical errors
_BIAS_SIZE, _WIDENING_SIZE = 0.25, 2.0


class Memory(Record):
    """A series' recent errors. Of the rows that share a time, those with the shortest horizon count."""

    time: int
    horizon: int
    weight: float  # sums over the rows of the latest time: of 1,
    error: float
    level: float
    outcome: float
    errors: float  # and fading sums of the means of earlier times
    levels: float

    def learn(
        self, time: int, horizon: int, side: float, row: tuple[float, float, float], forget: float
    ) -> None:
        """`row` is an error, a level and an outcome. Central quantiles count most."""
        if time != self.time and self.weight > 0.0:
            self.errors = faded(self.errors + self.error / self.weight, forget)
            self.levels = faded(self.levels + self.level / self.weight, forget)
        if time != self.time or horizon != self.horizon:
            self.weight, self.error, self.level, self.outcome = 0.0, 0.0, 0.0, 0.0
        self.time, self.horizon, weight = time, horizon, 1.0 - side * side
        self.weight += weight
        self.error += weight * row[0]
        self.level += weight * row[1]
        self.outcome += weight * row[2]

    def features(
        self, forecast: float, level: float, size: float, unrest: float
    ) -> tuple[float, float, float]:
        """The last error and the recent ones, at this `level`, and the gap to the last outcome.

        `size` is a typical error at this level. Past errors say less while the experts disagree unusually.
        """
        if self.level == 0.0:
            return 0.0, 0.0, 0.0
        last = self.error / self.level
        recent = (self.errors * self.weight + self.error) / (self.levels * self.weight + self.level)
        reach, calm = _ERROR_REACH * size, _ERROR_SIZE / sqrt(max(unrest, 1.0))
        gap = clip(self.outcome / self.weight - forecast, _GAP_REACH * size)
        return calm * clip(last * level, reach), calm * clip(recent * level, reach), gap


@compiled
def lean(side: float) -> float:
    """The last feature, in typical errors: a steady bias, and a widening of the quantiles."""
    return _BIAS_SIZE + _WIDENING_SIZE * side


@compiled
def predict(coefficients: Vector, features: tuple[float, float, float, float]) -> float:
    first = coefficients[0] * features[0] + coefficients[1] * features[1]
    return float(first + coefficients[2] * features[2] + coefficients[3] * features[3])


class Regression(Record):
    """The normal equations, and how the corrections that they gave have fared."""

    gain: float  # the sum of each correction times the error that followed
    squares: float  # and of its square
    equations: Annotated[Vector, Width(FEATURES + 1), Count(FEATURES)]

    def add(self, terms: Vector, weight: float) -> None:
        for j in range(FEATURES):
            equation = self.equations[j]
            equation += exact((weight * terms[j]) * terms)

    def fade(self, forget: float) -> None:
        self.gain, self.squares = faded(self.gain, forget), faded(self.squares, forget)
        for j in range(FEATURES):
            self.equations[j][:] = faded(self.equations[j], forget)

    def merge(self, other: "Regression", coefficients: Vector) -> None:
        """Add `other`, and try on its rows the `coefficients` that were fitted without them."""
        for j in range(FEATURES):
            equation = other.equations[j]
            self.gain += coefficients[j] * equation[TARGET]
            self.squares += coefficients[j] * total(coefficients * equation)
            self.equations[j][:] = self.equations[j] + equation

    def solve(self, coefficients: Vector, penalty: float, work: "Regression") -> None:
        """By Gauss–Jordan elimination. The entry for the target stays 0."""
        for j in range(FEATURES):
            work.equations[j][:] = self.equations[j]
        for j in range(FEATURES):
            pivot = work.equations[j]
            pivot *= 1.0 / (pivot[j] + penalty)
            for i in range(FEATURES):
                if i != j:
                    other = work.equations[i]
                    other -= other[j] * pivot
        for j in range(FEATURES):
            coefficients[j] = work.equations[j][TARGET]

    def credibility(self, prior: float, prior_size: float) -> float:
        """The multiple of past corrections that would have been best, drawn toward `prior`; from 0 to 1."""
        return min(max((self.gain + prior * prior_size) / (self.squares + prior_size + TINY), 0.0), 1.0)
