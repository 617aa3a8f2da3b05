"""The whole default: the guard, the stack, and a last rule whose bound is the certificate."""

import math
from typing import Annotated, Any

from hedgerow.lanes import Extra, Vector, head, largest, maximum, minimum, smallest, sqrt, total, where
from hedgerow.losses.judge import TINY
from hedgerow.rules.auto.guard import Guard
from hedgerow.rules.auto.memory import Clues, Memory
from hedgerow.rules.auto.stack import MEAN, Stack, StackContext, StackRound
from hedgerow.rules.exponential import Exponential
from hedgerow.rules.forecaster import Forecaster
from hedgerow.rules.weigher import average, faded

STACK_ODDS = 49.0  # the stack's prior, against that of the mean and all the experts together


class Cautious(Exponential):
    """Hedge at a temperature of half the root of the summed squared ranges, or at a fixed one."""

    is_fixed: int
    squares: float

    def retune(self, span: float) -> None:
        self.squares += span * span
        if not self.is_fixed:
            self.temperature = 0.5 * sqrt(self.squares)


class TopRound(StackRound):
    plain_mean: float
    recent_loss: float
    mean_clues: Clues


class Top(Forecaster):
    """In the last rule, the two lanes after the experts' are the plain mean and the stack.

    What the pool is told comes from the guard and from the mean's errors, which the pool cannot affect.
    """

    tailored = False
    round_type = TopRound
    context_type = StackContext

    stays_inside: int
    losses: float  # a fading sum of the experts' average loss
    guard: Guard
    memory: Memory
    stack: Stack
    last: Annotated[Cautious, Extra(2)]

    def admit(self, prior: Vector) -> None:
        self.stack.admit(prior)
        wide, experts = self.last.q, total(prior)
        head(wide, self.width)[:] = prior
        wide[self.width] = max(experts / total(prior > 0.0), self.last.prior[self.width])
        wide[self.width + 1] = STACK_ODDS * (experts + wide[self.width])
        self.last.admit(wide)

    def limits(self, round: TopRound, context: Any) -> tuple[float, float]:
        """How far a correction may go: not below 0, nor above a probability's 1, unless outcomes have."""
        highest = largest(where(round.awake > 0.0, round.x, -math.inf))
        if self.stays_inside:
            return smallest(where(round.awake > 0.0, round.x, math.inf)), highest
        high = context.judge.high if self.guard.is_varied else max(self.guard.peak, highest)
        return context.judge.low if self.guard.has_negative else 0.0, high

    def widen(self, round: TopRound, context: Any) -> None:
        x, awake = context.wide_x, context.wide_awake
        head(x, self.width)[:] = round.x
        head(awake, self.width)[:] = round.awake
        x[self.width], x[self.width + 1] = round.plain_mean, round.stacked
        awake[self.width], awake[self.width + 1] = 1.0, 1.0

    def issue(self, round: TopRound, context: Any, weights: Vector) -> float:
        self.guard.inspect(round, context, context.shares[MEAN])
        round.recent_loss = self.losses / (self.guard.weight + TINY)
        mean = round.mean
        self.memory.clues(round.mean_clues, mean, mean, mean, round.scale, context.tuning.reach)
        if context.scouting:
            return mean
        self.stack.blend(round, context, weights)
        low, high = self.limits(round, context)
        round.stacked = self.stack.correct(round, context, low, high)
        context.work[:] = round.awake
        round.plain_mean = average(round.x, context.work, total(round.awake))
        self.widen(round, context)
        shares = context.wide_work
        forecast: float = self.last.mix(context.wide_x, context.wide_awake, shares)
        on_mean, on_stack = shares[self.width], shares[self.width + 1]
        weights[:] = on_stack * weights + on_mean * context.work + head(shares, self.width)
        round.correction = on_stack * (round.stacked - round.base)
        return min(max(forecast, context.judge.low), context.judge.high)

    def learn(self, round: TopRound, context: Any) -> None:
        y, regret = self.guard.learn(round, context), context.regret
        loss = context.plain_regrets(regret, y, round.mean, round.x, round.awake)
        loss = abs(loss - total(regret) / total(round.awake))
        self.losses = faded(self.losses, context.tuning.scale_forget) + loss
        self.memory.learn(y, round.mean)
        unit = 0.5 * (round.recent_loss + loss) if round.issued_after else loss
        if unit > 1e-290:
            regret /= unit
            if not context.scouting:
                self.stack.learn(round, context, y, regret, unit)
            elif context.tag > 0:
                self.report(round, context, y)
        if not context.scouting:
            self.widen(round, context)
            wide = context.wide_work
            context.plain_regrets(wide, context.outcome, round.forecast, context.wide_x, context.wide_awake)
            self.last.update(wide)

    def report(self, round: TopRound, context: Any, y: float) -> None:
        """Add this round to its bucket."""
        reach = context.tuning.reach
        residual = context.judge.residual(y, round.mean, round.scale) if round.scale > 0.0 else 0.0
        regret = minimum(maximum(context.regret, -reach * reach), reach * reach)
        bucket = context.buckets[context.tag]
        bucket.add(regret, round.awake, round.mean_clues, context.tuning.clip(residual), context.delay)
