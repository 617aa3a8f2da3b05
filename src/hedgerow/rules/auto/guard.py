"""Tells typing errors from news, and eases newcomers in."""

from typing import Any

from hedgerow.lanes import Record, Vector, anyof, maximum, minimum, total, where
from hedgerow.losses.judge import TINY
from hedgerow.rules.baselines import middle
from hedgerow.rules.forecaster import Round
from hedgerow.rules.weigher import average, faded

_SETTLING = 3  # rounds before the typical error is believed


class GuardedRound(Round):
    median: float
    mean: float  # with newcomers eased in
    spread: float  # the mean distance of the experts from their median
    scale: float  # a typical error, as known at the time
    doubted: Vector
    trust: Vector  # the awake levels that the stack uses


class Guard(Record):
    rounds: float
    errors: float  # a fading sum of the median's absolute errors,
    weight: float  # and of 1
    peak: float  # the largest outcome so far
    has_zero: int
    has_negative: int
    is_varied: int  # whether outcomes have been anything but 0 and one positive value
    distances: Vector  # a fading sum of each expert's distances from the median,
    weights: Vector  # and of 1
    experience: Vector  # rounds taken part in; for a newcomer, only those in which it was close

    def is_binary(self, context: Any) -> bool:
        """Whether forecasts are probabilities, whose outcomes are always far from them."""
        return context.judge.high <= 1.0 or (self.has_zero != 0 and not self.is_varied)

    def inspect(self, round: GuardedRound, context: Any, mean_weights: Vector) -> None:
        """Put doubted experts to sleep, and fill in the round's summary of the others."""
        x, awake = round.x, round.awake
        round.scale = self.errors / (self.weight + TINY)
        round.doubted[:] = 0.0
        low, high = middle(x, awake)
        round.median = 0.5 * (low + high)
        usual = maximum(self.distances / (self.weights + TINY), round.scale)
        far = (awake > 0.0) & (abs(x - round.median) > context.tuning.forecast_tolerance * usual)
        if anyof(far) and total(awake > 0.0) >= 3.0 and not self.is_binary(context):
            round.doubted[:] = far
            self.doubt(round, context)
        round.spread = total(where(awake > 0.0, abs(x - round.median), 0.0)) / total(awake > 0.0)
        veteran = min(self.rounds, context.tuning.apprenticeship) + 1.0
        earned = minimum((self.experience + 1.0) / veteran, 1.0)
        round.trust[:] = awake * earned * earned
        mean_weights[:] = round.trust
        round.mean = average(x, mean_weights, total(round.trust))

    def doubt(self, round: GuardedRound, context: Any) -> None:
        """Of the forecasts that are far by past standards, doubt those that are far by today's as well."""
        distance = context.work
        distance[:] = abs(round.x - round.median)
        limit = context.tuning.forecast_tolerance * middle(distance, round.awake)[1]
        if self.rounds < _SETTLING or round.scale == 0.0:
            limit = max(limit, 4.0 * abs(round.median))
        round.doubted *= (distance > limit) & (limit + round.scale > 0.0)
        round.awake *= 1.0 - round.doubted
        for k in range(self.width if context.row >= 0 else 0):
            if round.doubted[k]:
                context.doubt(k)

    def learn(self, round: GuardedRound, context: Any) -> float:
        """Update the typical sizes. Returns the outcome, clipped if it is far from every forecast."""
        y, forget = context.outcome, context.tuning.scale_forget
        self.has_zero |= y == 0.0
        self.has_negative |= y < 0.0
        self.is_varied |= y < 0.0 or (y > 0.0 and self.peak > 0.0 and y != self.peak)
        self.peak = max(self.peak, y)
        distance, seen = abs(round.x - round.median), round.awake > 0.0
        vindicated = (round.doubted > 0.0) & (abs(round.x - y) < abs(round.median - y))
        believed = y if self.is_binary(context) or anyof(vindicated) else self.clip(round, context)
        keep = where(seen, 1.0 - forget, 1.0)
        kept = where(self.distances > 1e-290, keep * self.distances, 0.0) + where(seen, distance, 0.0)
        self.distances[:] = where(vindicated, distance, kept)
        self.weights[:] = where(vindicated, 1.0, keep * self.weights + seen)
        was_close = abs(round.x - y) <= 2.0 * max(round.scale, abs(round.median - y))
        self.experience += seen & (was_close | (round.trust == round.awake))
        self.errors = faded(self.errors, forget) + abs(believed - round.median)
        self.weight = faded(self.weight, forget) + 1.0
        self.rounds += 1.0
        return believed

    def clip(self, round: GuardedRound, context: Any) -> float:
        y, typical = context.outcome, max(round.scale, round.spread)
        floor = abs(round.median) if round.issued_after < _SETTLING or typical == 0.0 else 0.0
        reach = context.tuning.outcome_tolerance * typical or floor
        if reach == 0.0:
            return y  # type: ignore[no-any-return]
        if abs(y - round.median) > max(context.tuning.forecast_tolerance * typical, 4.0 * floor):
            context.doubt(-1)
        return min(max(y, round.median - reach), round.median + reach)
