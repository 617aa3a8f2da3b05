"""What is typical of a series, and how one row's forecasts compare with that."""

import math

from hedgerow.lanes import Record, Vector, compiled, largest, maximum, minimum, smallest, sqrt, total, where
from hedgerow.losses.judge import TINY
from hedgerow.rules.baselines import middle
from hedgerow.rules.forecaster import Round
from hedgerow.rules.weigher import faded

_FEW = 32  # experts, up to which counting ranks is quicker than bisection
_GROWTH = 3.0  # typical errors: the most that one error counts for in the typical one
_HEAVY_TAILS = 40.0  # how much further outcomes may lie where the noise is as large as the level
_NEAR_ZERO = 4.0  # times a row's level: the most that its error is proportional to
_CAUTION = 50.0  # a mean that rests on rare outcomes takes this many times longer to learn
_MOST_UNREST = 1e6


@compiled
def middle_pair(x: Vector, awake: Vector, ranks: Vector) -> tuple[float, float]:
    """The two middle values of the awake experts. `ranks` is scratch."""
    if len(x) > _FEW:
        return middle(x, awake)
    ranks[:] = 0.0
    for k in range(len(x)):
        ranks += (x[k] if awake[k] > 0.0 else math.inf) <= x
    present = awake > 0.0
    half = 0.5 * total(present)
    low = smallest(where(present & (ranks >= half), x, math.inf))
    return low, smallest(where(present & (ranks > half), x, math.inf))


class Crowd(Record):
    """One row's forecasts, summed up so that a few stray ones do not matter."""

    median: float
    count: float
    spread: float  # the mean distance from the median
    level: float  # the mean size: 0 only if every forecast is 0
    usual: float  # the typical error; or the median distance, if someone is far and that is larger
    limit: float  # the distance beyond which an expert stands alone
    farthest: float
    deviation: Vector  # from the median; 0 where asleep
    distance: Vector
    work: Vector

    def describe(self, round: Round, median: float, typical: float, alone: float) -> None:
        present = round.awake > 0.0
        self.deviation[:] = where(present, round.x - median, 0.0)
        self.distance[:] = abs(self.deviation)
        self.median, self.count, self.farthest = median, total(present), largest(self.distance)
        self.usual = typical
        if self.farthest > alone * typical:
            self.usual = max(typical, middle_pair(self.distance, round.awake, self.work)[1])
        reach = alone * self.usual if self.usual > 0.0 else math.inf
        self.limit = reach if self.count > 2.0 else 2.0 * alone * typical  # two are always equally far
        near = minimum(maximum(self.deviation, -reach), reach)
        self.spread = total(abs(near)) / self.count
        self.level = total(where(present, abs(median + near), 0.0)) / self.count


class Scale(Record):
    """Fading sums over a series' rows. No single round can raise them much."""

    has_zero: int  # among the outcomes
    has_negative: int
    rounds: float  # this one does not fade
    rows: float
    delays: float
    errors: float  # absolute, of the median
    spreads: float
    levels: float
    surprise: float  # grows while errors stay too large to be believed

    def typical(self) -> float:
        """The typical error; 0 until there has been one."""
        return self.errors / (self.rows + TINY)

    def delay(self) -> float:
        return self.delays / (self.rows + TINY)

    def unrest(self, crowd: Crowd) -> float:
        """The row's spread, over the usual one."""
        return min(crowd.spread * self.rows / self.spreads, _MOST_UNREST) if self.spreads > 0.0 else 1.0

    def unit(self, crowd: Crowd) -> float:
        """The error to expect of a row. It is known before the outcome, so weighing by it biases nothing."""
        if self.errors == 0.0:
            return crowd.spread
        return 0.5 * max(self.typical() * (1.0 + self.unrest(crowd)), crowd.spread)

    def level(self, crowd: Crowd) -> float:
        """What a row's error is proportional to: its level, where outcomes have all been positive.

        Elsewhere it is the usual level, until the row's level and spread both fall below theirs.
        """
        if self.levels == 0.0 or not (self.has_zero or self.has_negative):
            return crowd.level
        usual = self.levels / self.rows
        return min(max(crowd.level, min(usual * self.unrest(crowd), _NEAR_ZERO * crowd.level)), usual)

    def presence(self, level: float) -> float:
        """A level over the usual one, up to 1."""
        return min(level * self.rows / self.levels, 1.0) if self.levels > 0.0 else 0.0

    def skew(self) -> float:
        """From 0 where errors are small beside the level, to 1 where they match it, as in rare sales."""
        return self._skew(self.errors, self.levels)

    def boldness(self) -> float:
        """From 1 down toward 0, as a run of errors on one side says less and less about their mean."""
        skew = self.skew()
        return float(1.0 / sqrt(1.0 + _CAUTION * skew * skew))

    def tails(self, crowd: Crowd) -> float:
        """How many times further than elsewhere a true value of this series may lie."""
        skew = self.skew() if self.levels > 0.0 else self._skew(crowd.spread, crowd.level)
        return 1.0 + _HEAVY_TAILS * skew

    def _skew(self, error: float, level: float) -> float:
        """It is the floor at 0 that makes such outcomes skewed."""
        noise = error / level if error < level else 1.0
        return 0.0 if self.has_negative else (noise * noise) * (noise * noise)

    def share(self, delay: int) -> float:
        """The part of a round that the row now being learned makes up."""
        return (self.rows + 1.0) / (self.rows + 1.0 + self.delays + delay)

    def learn(self, crowd: Crowd, error: float, delay: int, forget: float) -> None:
        share = self.share(delay)
        self.rounds += share
        if error == 0.0 and crowd.spread == 0.0:  # a night or a closed day says nothing about the others
            return
        typical = self.typical() if self.errors > 0.0 else crowd.spread
        leeway = 1.0 + _GROWTH / (1.0 + self.rounds - share) + self.surprise
        most = _GROWTH * typical * leeway if typical > 0.0 else error
        level, forget = crowd.level, forget * share
        if error > most:
            level = min(level, _GROWTH * leeway * self.levels / self.rows) if self.levels > 0.0 else level
            self.surprise += share * (self.surprise + 1.0)
        else:
            self.surprise = faded(self.surprise, share)
        self.rows, self.delays = faded(self.rows, forget) + 1.0, faded(self.delays, forget) + delay
        self.errors = faded(self.errors, forget) + min(error, most)
        self.spreads = faded(self.spreads, forget) + min(crowd.spread, most)
        self.levels = faded(self.levels, forget) + level
