"""Candidates, a rule over them, and a hedged correction."""

from typing import Annotated, Any

from hedgerow.lanes import Count, Extra, Integers, Outside, Record, Vector, Width, sqrt, total
from hedgerow.rules.auto.guard import GuardedRound
from hedgerow.rules.auto.memory import CLUES, Clues, Memory
from hedgerow.rules.auto.pool import Bucket
from hedgerow.rules.exponential import Exponential
from hedgerow.rules.forecaster import Context
from hedgerow.rules.mlewa import MultiRate
from hedgerow.rules.mlpoly import Polynomial
from hedgerow.rules.regression import Regression
from hedgerow.rules.weigher import average, exponentiate

MEAN, MEDIAN, POOL, STEADY, RECENT, NIMBLE, LEADER = range(7)
CANDIDATES = 7
Candidates = Annotated[Vector, Width(CANDIDATES)]
Pair = Annotated[Vector, Width(2)]


class StackRound(GuardedRound):
    base: float
    stacked: float
    pooled_shift: float
    proposals: Candidates
    offered: Candidates
    own_clues: Clues
    choices: Pair  # without and with the correction


class StackContext(Context):
    scouting: int  # whether this pass only fills the buckets
    buckets: Annotated[Bucket, Outside]
    final_tags: Integers  # each stream's latest bucket
    shares: Annotated[Vector, Count(CANDIDATES)]  # each candidate's weights
    blend: Candidates
    pair: Pair
    both: Pair
    knobs: Annotated[Vector, Width(32)]
    wide_x: Annotated[Vector, Extra(2)]
    wide_awake: Annotated[Vector, Extra(2)]
    wide_work: Annotated[Vector, Extra(2)]


class Stack(Record):
    corrects: int
    shuns_median: int  # whose weights would differ from one class to the next
    steady: MultiRate
    recent: MultiRate
    nimble: Polynomial
    leader: Exponential
    blender: Annotated[MultiRate, Width(CANDIDATES)]
    memory: Memory
    regression: Annotated[Regression, Width(CLUES)]
    hedger: Annotated[MultiRate, Width(2)]

    def admit(self, prior: Vector) -> None:
        self.steady.admit(prior)
        self.recent.admit(prior)
        self.nimble.admit(prior)
        self.leader.admit(prior)

    def propose(self, round: StackRound, context: StackContext) -> None:
        x, trust, shares, proposals = round.x, round.trust, context.shares, round.proposals
        round.offered[:] = 1.0
        proposals[MEAN], proposals[MEDIAN], proposals[POOL] = round.mean, round.median, round.mean
        proposals[STEADY] = self.steady.mix(x, trust, shares[STEADY])
        proposals[RECENT] = self.recent.mix(x, trust, shares[RECENT])
        proposals[NIMBLE] = self.nimble.mix(x, trust, shares[NIMBLE])
        proposals[LEADER] = self.leader.mix(x, trust, shares[LEADER])
        shares[POOL][:] = 0.0
        round.offered[POOL], round.offered[MEDIAN] = 0.0, 1.0 - self.shuns_median

    def consult(self, round: StackRound, context: StackContext, bucket: Bucket) -> None:
        weights = context.shares[POOL]
        bucket.exponents(weights, context.knobs)
        exponentiate(weights, round.trust > 0.0)
        weights *= round.trust * self.steady.prior
        round.proposals[POOL] = average(round.x, weights, total(weights))
        round.offered[POOL] = 1.0

    def issue(self, round: StackRound, context: Any, weights: Vector, low: float, high: float) -> float:
        """Write the weights behind `round.base`, and return it with its correction, between two limits."""
        self.propose(round, context)
        tag = (
            context.tag
            if context.tag >= 0 or not context.final_tags
            else context.final_tags[-1 - context.tag]
        )
        is_pooled = bool(context.buckets) and tag > 0 and context.buckets[tag].is_folded > 0.0
        if is_pooled:
            self.consult(round, context, context.buckets[tag])
        base = self.blender.mix(round.proposals, round.offered, context.blend)
        weights[:] = 0.0
        for candidate in range(CANDIDATES):
            weights += context.blend[candidate] * context.shares[candidate]
        round.base = base
        if not self.corrects:
            return base
        clues = round.own_clues
        self.memory.clues(clues, base, round.proposals[POOL], round.mean, round.scale, context.knobs[6])
        round.pooled_shift = total(context.buckets[tag].coefficients * clues) if is_pooled else 0.0
        shift = round.scale * (round.pooled_shift + self.regression.predict(clues))
        round.choices[:] = base
        round.choices[1] = min(max(base + shift, low), high)
        return self.hedger.mix(round.choices, context.both, context.pair)

    def learn(self, round: StackRound, context: Any, y: float, losses: Vector, typical: float) -> None:
        """`y` is the outcome as the guard let it through, `losses` are the experts' regrets for it."""
        x, trust, proposals, work = round.x, round.trust, round.proposals, context.work
        self.leader.temperature = context.knobs[7] * (1.0 + context.delay)
        self.leader.update(losses)
        unit = round.trust * (1.0 / sqrt(typical))
        context.regrets(work, y, proposals[STEADY], x, unit)
        self.steady.update(work)
        context.regrets(work, y, proposals[RECENT], x, unit)
        self.recent.update(work)
        context.regrets(work, y, proposals[NIMBLE], x, unit)
        self.nimble.update(work)
        context.regrets(context.blend, y, round.base, proposals, round.offered * (1.0 / sqrt(typical)))
        self.blender.update(context.blend)
        if not self.corrects:
            return
        context.regrets(context.pair, y, round.stacked, round.choices, 1.0 / sqrt(typical))
        self.hedger.update(context.pair)
        if round.scale > 0.0:
            shift = round.scale * (round.pooled_shift + self.regression.predict(round.own_clues))
            residual = min(
                max(context.judge.residual(y, round.base + shift, round.scale), -context.knobs[8]),
                context.knobs[8],
            )
            self.regression.learn(
                round.own_clues, residual, context.knobs[9] * (1.0 + context.delay), context.knobs[10]
            )
        self.memory.learn(y, round.base)
