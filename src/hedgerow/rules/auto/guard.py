"""Tells typing errors from news, and eases newcomers in."""

from typing import Any

from hedgerow.lanes import Record, Vector, anyof, compiled, maximum, minimum, total, where
from hedgerow.rules.auto.memory import Clues
from hedgerow.rules.baselines import median, middle
from hedgerow.rules.forecaster import Round
from hedgerow.rules.weigher import average, faded

FORECAST_TOLERANCE = 8.0  # typical distances from the median, beyond which a forecast is doubted
OUTCOME_TOLERANCE = 4.0  # typical errors, at which an outcome is clipped for learning
REPORTED = 3.0  # times that tolerance, beyond which the clipping is reported
SETTLING = 3  # rounds before the typical error is believed
APPRENTICESHIP = 8.0  # rounds over which a newcomer's awake level rises to 1
VOLATILITY_FORGET = 0.1


class GuardedRound(Round):
    median: float
    mean: float  # with newcomers eased in
    spread: float  # the mean distance of the experts from their median
    scale: float  # a typical error, as known at the time
    doubted: Vector
    trust: Vector  # the awake levels that the stack uses
    clues: Clues


class Guard(Record):
    rounds: float
    errors: float  # a fading sum of the median's absolute errors,
    weight: float  # and of 1
    has_negative: int
    distances: Vector  # a fading sum of each expert's distances from the median,
    weights: Vector  # and of 1
    experience: Vector

    def scale(self) -> float:
        return self.errors / self.weight if self.weight > 0.0 else 0.0

    def inspect(
        self, round: GuardedRound, context: Any, median_weights: Vector, mean_weights: Vector
    ) -> None:
        """Put doubted experts to sleep, and fill in the round's summary of the others."""
        x, awake = round.x, round.awake
        round.scale = self.scale()
        round.doubted[:] = 0.0
        round.median = median(x, awake, median_weights)
        usual = maximum(self.distances / (self.weights + 1e-300), round.scale)
        far = (awake > 0.0) & (abs(x - round.median) > FORECAST_TOLERANCE * usual)
        if anyof(far) and total(awake > 0.0) >= 3.0 and context.judge.high > 1.0:
            context.work[:] = abs(x - round.median)
            floor = middle(context.work, awake)[1]
            if self.rounds < SETTLING or round.scale == 0.0:
                floor = max(floor, 0.5 * abs(round.median))
            round.doubted[:] = far & (context.work > FORECAST_TOLERANCE * floor) & (floor + round.scale > 0.0)
            awake[:] = where(round.doubted, 0.0, awake)
            round.median = median(x, awake, median_weights)
            for k in range(self.width if context.row >= 0 else 0):
                if round.doubted[k]:
                    context.doubt(k)
        round.spread = total(where(awake > 0.0, abs(x - round.median), 0.0)) / total(awake > 0.0)
        veteran = min(self.rounds, APPRENTICESHIP) + 1.0
        round.trust[:] = awake * minimum((self.experience + 1.0) / veteran, 1.0)
        mean_weights[:] = round.trust
        round.mean = average(x, mean_weights, total(round.trust))

    def learn(self, round: GuardedRound, y: float, context: Any) -> float:
        """Update the typical sizes. Returns the outcome, clipped if it is far from every forecast."""
        distance, seen = abs(round.x - round.median), round.awake > 0.0
        vindicated = (round.doubted > 0.0) & (abs(round.x - y) < abs(round.median - y))
        clipped = clip_outcome(round, y, context)
        if context.judge.high > 1.0 and abs(y - round.median) > REPORTED * abs(clipped - round.median):
            if clipped != y and not anyof(vindicated):
                context.doubt(-1)
        keep = where(seen, 1.0 - VOLATILITY_FORGET, 1.0)
        self.weights[:] = where(vindicated, 1.0, keep * self.weights + seen)
        kept = where(self.distances > 1e-290, keep * self.distances, 0.0) + where(seen, distance, 0.0)
        self.distances[:] = where(vindicated, distance, kept)
        self.experience += seen
        self.errors = faded(self.errors, VOLATILITY_FORGET) + abs(clipped - round.median)
        self.weight = faded(self.weight, VOLATILITY_FORGET) + 1.0
        self.rounds += 1.0
        self.has_negative |= y < 0.0
        return clipped


@compiled
def clip_outcome(round: GuardedRound, y: float, context: Any) -> float:
    reach = context.knobs[0] * max(round.scale, round.spread)
    if round.issued_after < SETTLING or reach == 0.0:
        reach = max(reach, abs(round.median))
    if reach == 0.0 or context.judge.high <= 1.0:  # a probability's outcome is always far from it
        return y
    return min(max(y, round.median - reach), round.median + reach)
