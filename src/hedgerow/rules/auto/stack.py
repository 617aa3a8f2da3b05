"""Candidates, a rule over them, and a hedged correction."""

from typing import Annotated, Any

from hedgerow.lanes import (
    Count,
    Extra,
    Integers,
    Outside,
    Record,
    Vector,
    Width,
    head,
    maximum,
    minimum,
    sqrt,
    total,
)
from hedgerow.losses.judge import TINY
from hedgerow.rules.auto.guard import GuardedRound
from hedgerow.rules.auto.memory import CLUES, Clues, Memory
from hedgerow.rules.auto.pool import Bucket
from hedgerow.rules.auto.tuning import Tuning
from hedgerow.rules.exponential import Exponential
from hedgerow.rules.forecaster import Context
from hedgerow.rules.mlewa import MultiRate
from hedgerow.rules.mlpoly import Polynomial
from hedgerow.rules.regression import Regression
from hedgerow.rules.weigher import average, exponentiate

MEAN, POOL, SMOOTH, SPARSE, LEADER = range(5)
# The corrections: none; a share of each of three moving averages of errors; the pool's regression; and
# that plus the series' own. Simple ones win early, and the regressions once there is more to go on.
SHARES, CHOICE_PRIOR = (0.0, 0.5, 0.7, 1.0), (2.0, 1.0, 1.0, 1.0, 2.0, 2.0)
POOLED, FITTED = 4, 5
CANDIDATES, CHOICES = 5, 6
Candidates = Annotated[Vector, Width(CANDIDATES)]
Choices = Annotated[Vector, Width(CHOICES)]


class StackRound(GuardedRound):
    base: float
    stacked: float
    pooled_shift: float
    proposals: Candidates
    offered: Candidates
    clues: Clues
    choices: Choices


class StackContext(Context):
    scouting: int  # whether this pass only fills the buckets
    buckets: Annotated[Any, Outside(Bucket)]
    final_tags: Integers  # each stream's latest bucket
    tuning: Tuning
    shares: Annotated[Vector, Count(CANDIDATES)]  # each candidate's weights
    blend: Candidates
    hedge: Choices
    everyone: Choices  # ones
    wide_x: Annotated[Vector, Extra(2)]
    wide_awake: Annotated[Vector, Extra(2)]
    wide_work: Annotated[Vector, Extra(2)]

    def advice(self) -> int:
        """The folded bucket that the current row may read, or 0. A negative tag stands for a stream's end."""
        if not self.buckets:
            return 0
        tag: int = self.tag if self.tag >= 0 else self.final_tags[-1 - self.tag]
        return tag if self.buckets[tag].is_folded else 0


class Stack(Record):
    corrects: int
    rounds: float
    spreads: float  # the sum of the experts' spreads
    usual_loss: float
    credibility: float  # of the moving averages, from 0 toward 1
    shares: Choices
    smooth: MultiRate
    sparse: Polynomial
    leader: Exponential
    blender: Annotated[MultiRate, Width(CANDIDATES)]
    memory: Memory
    regression: Annotated[Regression, Width(CLUES)]
    hedger: Annotated[Exponential, Width(CHOICES)]

    def admit(self, prior: Vector) -> None:
        self.smooth.admit(prior)
        self.sparse.admit(prior)
        self.leader.admit(prior)

    def blend(self, round: StackRound, context: StackContext, weights: Vector) -> None:
        """Set `round.base`, a weighted average of the experts, and write its weights."""
        x, trust, shares, proposals = round.x, round.trust, context.shares, round.proposals
        proposals[:] = round.mean
        proposals[SMOOTH] = self.smooth.mix(x, trust, shares[SMOOTH])
        proposals[SPARSE] = self.sparse.mix(x, trust, shares[SPARSE])
        proposals[LEADER] = self.leader.mix(x, trust, shares[LEADER])
        advice, pooled = context.advice(), shares[POOL]
        round.offered[:] = 1.0
        round.offered[POOL] = advice > 0
        pooled[:] = 0.0
        if advice:
            context.buckets[advice].exponents(pooled, context.tuning)
            exponentiate(pooled, trust > 0.0)
            pooled *= trust * self.leader.prior
            proposals[POOL] = average(x, pooled, total(pooled))
        round.base = self.blender.mix(proposals, round.offered, context.blend)
        weights[:] = 0.0
        for candidate in range(CANDIDATES):
            weights += context.blend[candidate] * shares[candidate]

    def correct(self, round: StackRound, context: Any, low: float, high: float) -> float:
        """`round.base` with its correction, which does not carry it past `low` or `high`."""
        if not self.corrects:
            return round.base
        base, clues, choices, advice = round.base, round.clues, round.choices, context.advice()
        self.memory.clues(clues, base, round.proposals[POOL], round.mean, round.scale, context.tuning.reach)
        round.pooled_shift = total(context.buckets[advice].coefficients * clues) if advice else 0.0
        choices[:] = head(clues, CHOICES) * self.shares * self.credibility
        choices[POOLED] = round.pooled_shift
        choices[FITTED] = round.pooled_shift + self.regression.predict(clues)
        unrest = round.spread * self.rounds / (self.spreads + TINY)  # past errors say less in unusual times
        shifts = choices * (round.scale / sqrt(max(unrest, 1.0)))
        choices[:] = minimum(maximum(base + shifts, min(low, base)), max(high, base))
        return self.hedger.mix(choices, context.everyone, context.hedge)

    def learn(self, round: StackRound, context: Any, y: float, plain: Vector, unit: float) -> None:
        """`y` is the outcome as the guard let it through, `unit` a typical loss, and `plain` the experts'
        true regrets in that unit."""
        slowness, proposals, work = context.tuning.slowness(context.delay), round.proposals, context.work
        self.leader.temperature = slowness
        self.smooth.caution = slowness - 1.0
        self.blender.caution = slowness * context.tuning.blend_caution - 1.0
        plain -= round.awake * (total(plain) / total(round.awake))  # the absent count as average experts
        self.leader.update(plain)
        context.regrets(work, y, proposals[SMOOTH], round.x, round.trust * (1.0 / unit))
        self.smooth.update(work)
        context.regrets(work, y, proposals[SPARSE], round.x, round.trust * (1.0 / unit))
        self.sparse.update(work)
        context.regrets(context.blend, y, round.base, proposals, round.offered * (1.0 / unit))
        self.blender.update(context.blend)
        if self.corrects:
            self.learn_correction(round, context, y, unit, slowness)

    def learn_correction(
        self, round: StackRound, context: Any, y: float, unit: float, slowness: float
    ) -> None:
        tuning = context.tuning
        self.rounds += 1.0
        self.spreads += round.spread
        self.usual_loss += (unit - self.usual_loss) * max(tuning.quick_forget, 1.0 / self.rounds)
        context.plain_regrets(context.hedge, y, round.stacked, round.choices, context.everyone)
        context.hedge[:] = minimum(maximum(context.hedge / self.usual_loss, -1e6), 1e6)
        self.hedger.temperature = slowness
        self.credibility = self.rounds / (self.rounds + 0.25 * tuning.penalty * slowness)
        self.hedger.update(context.hedge)
        if round.scale > 0.0:
            shift = round.scale * (round.pooled_shift + self.regression.predict(round.clues))
            residual = tuning.clip(context.judge.residual(y, round.base + shift, round.scale))
            self.regression.learn(round.clues, residual, tuning.penalty * slowness, tuning.slow_forget)
        self.memory.learn(y, round.base)
