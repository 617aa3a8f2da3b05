"""The whole default: the guard, the stack, and a last rule whose bound is the certificate."""

import math
from typing import Annotated, Any

from hedgerow.lanes import Extra, Vector, head, largest, smallest, sqrt, total, where
from hedgerow.rules.auto.guard import Guard
from hedgerow.rules.auto.memory import Memory
from hedgerow.rules.auto.stack import MEAN, MEDIAN, Stack, StackContext, StackRound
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
    typical_loss: float


class Top(Forecaster):
    """In the last rule, the two lanes after the experts' are the plain mean and the stack."""

    round_type = TopRound
    context_type = StackContext

    stays_inside: int
    losses: float  # a fading sum of the experts' average loss
    guard: Guard
    memory: Memory  # of the mean's errors. Like the guard, it does not depend on the pool.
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
        lowest = smallest(where(round.awake > 0.0, round.x, math.inf))
        if self.stays_inside:
            return lowest, largest(where(round.awake > 0.0, round.x, -math.inf))
        return context.judge.low if self.guard.has_negative else min(0.0, lowest), context.judge.high

    def spread_out(self, round: TopRound, context: Any) -> None:
        x, awake = context.wide_x, context.wide_awake
        head(x, self.width)[:] = round.x
        head(awake, self.width)[:] = round.awake
        x[self.width], x[self.width + 1] = round.plain_mean, round.stacked
        awake[self.width], awake[self.width + 1] = 1.0, 1.0

    def issue(self, round: TopRound, context: Any, weights: Vector) -> float:
        self.guard.inspect(round, context, context.shares[MEDIAN], context.shares[MEAN])
        round.typical_loss = self.losses / self.guard.weight if self.guard.weight > 0.0 else 0.0
        if context.buckets:
            self.memory.clues(round.clues, round.mean, round.mean, round.mean, round.scale, context.knobs[6])
        if context.scouting:
            return round.mean
        low, high = self.limits(round, context)
        round.stacked = self.stack.issue(round, context, weights, low, high)
        context.work[:] = round.awake
        round.plain_mean = average(round.x, context.work, total(round.awake))
        self.spread_out(round, context)
        shares = context.wide_work
        forecast = self.last.mix(context.wide_x, context.wide_awake, shares)
        on_mean, on_stack = shares[self.width], shares[self.width + 1]
        weights[:] = on_stack * weights + on_mean * context.work + head(shares, self.width)
        round.correction = on_stack * (round.stacked - round.base)
        return min(max(forecast, context.judge.low), context.judge.high)

    def learn(self, round: TopRound, context: Any) -> None:
        y, regret = self.guard.learn(round, context.outcome, context), context.regret
        loss = context.plain_regrets(regret, y, round.mean, round.x, round.awake)
        loss = abs(loss - total(regret) / total(round.awake))
        self.losses = faded(self.losses, 0.1) + loss
        self.memory.learn(y, round.mean)
        typical = round.typical_loss + (loss - round.typical_loss) * max(
            context.knobs[11], 1.0 / (round.issued_after + 1.0)
        )
        if typical > 1e-290:
            regret /= typical
            if not context.scouting:
                self.stack.learn(round, context, y, regret, typical)
            elif context.tag > 0:
                residual = context.judge.residual(y, round.mean, round.scale) if round.scale > 0.0 else 0.0
                residual = min(max(residual, -context.knobs[8]), context.knobs[8])
                context.buckets[context.tag].add(
                    regret, round.awake, round.clues, residual, float(context.delay), context.knobs
                )
        if not context.scouting:
            self.spread_out(round, context)
            context.plain_regrets(
                context.wide_work, context.outcome, round.forecast, context.wide_x, context.wide_awake
            )
            self.last.update(context.wide_work)
