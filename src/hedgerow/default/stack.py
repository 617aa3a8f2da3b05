"""The layers that propose a forecast: each series' own regrets, added to those of the whole panel."""

from hedgerow.default.net import NetContext, NetRound
from hedgerow.lanes import Record, Vector, maximum, minimum, sqrt, total
from hedgerow.losses.judge import TINY
from hedgerow.rules.forecaster import Advice, Context, Sums, exact
from hedgerow.rules.weigher import average, exponentiate


class StackRound(NetRound):
    pass


class StackContext(NetContext):
    scores: Vector


class PoolSums(Sums):
    series: float
    count: float
    regret: Vector


class PoolAdvice(Advice):
    series: float
    count: float
    regret: Vector

    def fold(self, past: "PoolAdvice", sums: PoolSums, context: Context) -> None:  # type: ignore[override]
        self.series, self.count = past.series + sums.series, past.count + sums.count
        self.regret[:] = past.regret + sums.regret


class Stack(Record):
    count: float
    prior: Vector
    regret: Vector

    def admit(self, prior: Vector) -> None:
        self.prior[:] = prior

    def prepare(self, context: StackContext) -> None:
        context.scores[:] = self.regret / sqrt(self.count + 1.0)
        if context.advice and not context.stage:
            advice = context.advice[context.step]
            if advice.series > 1.0 or self.count == 0.0:
                context.scores += advice.regret / sqrt(advice.count + 1.0)

    def issue(self, round: StackRound, context: StackContext, weights: Vector) -> float:
        context.trusted[:] = round.awake
        weights[:] = context.scores
        exponentiate(weights, round.awake > 0.0)
        weights *= round.awake * self.prior
        return average(round.x, weights, total(weights))

    def learn(self, round: StackRound, context: StackContext) -> None:
        regret, mean = context.work, total(round.awake * round.x) / total(round.awake)
        context.plain_regrets(regret, context.outcome, mean, round.x, round.awake)
        regret[:] = minimum(maximum(regret / (total(abs(regret)) + TINY), -1.0), 1.0)
        if context.stage == 1:
            sums = context.sums[context.step]
            sums.series += self.count == 0.0
            sums.count += 1.0
            sums.regret += exact(regret)
        self.count += 1.0
        self.regret += regret
