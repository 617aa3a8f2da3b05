"""The state of a regret-driven rule. A rule writes two methods: `score` and `learn`."""

import math
from typing import Any

from hedgerow.lanes import Record, Vector, anyof, compiled, exp, largest, log, smallest, total, where


@compiled
def faded(sums: Any, forget: float) -> Any:
    """`sums` after one round of forgetting. What has all but vanished becomes 0: subnormals are slow."""
    return where(abs(sums) > 1e-290, (1.0 - forget) * sums, 0.0)


@compiled
def exponentiate(exponents: Vector, among: Any) -> None:
    """Replace `exponents` by their exponentials, on a scale that cannot overflow; 0 for those not `among`."""
    exponents[:] = where(among, exponents, -math.inf)
    if anyof(exponents > 30.0) or not anyof(exponents > -30.0):  # seldom, so nothing waits for the largest
        exponents -= largest(exponents)
    exponents[:] = exp(exponents)


@compiled
def average(x: Vector, weights: Vector, mass: float) -> float:
    """Scale `weights`, which add up to `mass`, to add up to 1, and return the weighted mean of `x`.

    A mean within rounding of an expert's forecast becomes that forecast. Rules that divide by past
    regrets would otherwise blow the rounding error up into a preference.
    """
    if anyof(weights == mass):
        sole = total(where(weights == mass, x, 0.0))
        weights[:] = where(weights == mass, 1.0, weights * (1.0 / mass))
        return sole
    mean = total(weights * x) / mass
    weights *= 1.0 / mass
    if not anyof((weights > 0.0) & ((abs(x - mean) <= 1e-9 * abs(x)) | (x == 0.0))):
        return mean
    same = (weights > 0.0) & (abs(x - mean) <= 1e-14 * total(weights * abs(x)))
    return largest(where(same, x, -math.inf)) if anyof(same) else mean


class Weigher(Record):
    """Turns past regrets into weights. It never sees time, tables, losses or missing values."""

    forget: float
    count: float  # of the experts that exist so far
    log_count: float
    mass: float  # of their prior
    prior: Vector  # 0 for an expert who does not exist yet
    work: Vector  # scratch

    def score(self, awake: Vector, scores: Vector) -> None:
        """Write a finite score, at least 0, for each expert. If all awake score 0, the prior is used."""
        raise NotImplementedError

    def learn(self, regret: Vector) -> None:
        """Take in one round's regrets. They are 0 for experts who slept."""
        raise NotImplementedError

    def fall_back(self, awake: Vector, scores: Vector) -> None:
        """The scores to use when all who are trusted sleep."""
        scores[:] = self.prior

    def fade(self) -> None:
        """Forget a little, before each `learn`. Only called if `forget` is above 0."""

    def welcome(self, added: Vector) -> None:
        """Called when experts have joined, with the prior mass that each lane gained."""

    def admit(self, prior: Any) -> None:
        self.work[:] = prior - self.prior
        self.prior[:] = prior
        self.count, self.mass = total(self.prior > 0.0), total(self.prior)
        self.log_count = log(max(self.count, 2.0))
        self.welcome(self.work)

    def extremes(self, regret: Vector) -> tuple[float, float]:
        """The least and the greatest regret of the experts that exist."""
        if self.count == self.width:
            return smallest(regret), largest(regret)
        exists = self.prior > 0.0
        return smallest(where(exists, regret, math.inf)), largest(where(exists, regret, -math.inf))

    def span_of(self, regret: Vector) -> float:
        low, high = self.extremes(regret)
        return high - low

    def update(self, regret: Vector) -> None:
        if self.forget > 0.0:
            self.fade()
        self.learn(regret)

    def mix(self, x: Vector, awake: Vector, weights: Vector) -> float:
        """Write the weights, and return the forecast. At least one expert must be awake."""
        self.score(awake, weights)
        weights *= awake
        mass = total(weights)
        if not mass > 1e-200:
            self.fall_back(awake, weights)
            weights *= awake
            mass = total(weights)
        return average(x, weights, mass)
