"""A series' weights: its record of each expert, the candidates that follow, and their blend."""

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.default.arithmetic import inverse, pack, unpack
from hedgerow.default.blend import LEADER, MIDDLE, MIXTURE, PANEL, Contest
from hedgerow.default.candidates import Mixture, leader_weights, panel_weights, weighted_middle
from hedgerow.default.context import StackContext, StackRound
from hedgerow.default.pool import CANDIDATES_PASS, PoolAdvice
from hedgerow.default.skill import Skill
from hedgerow.default.tuning import TUNING
from hedgerow.lanes import Record, Vector, maximum, minimum
from hedgerow.rules.weigher import exponentiate

_KNOWN = 0.5  # the part of the panel's regrets that a series' own are taken to repeat
_LEADER_RATE = 20.0  # over the skill rate
_OWN_SAY, _PANEL_SAY = 0.3, 2.0  # in a panel's blend
_USUAL_REGRET = 0.25  # the size of one round's, for records that start from weights
_LEAST_WEIGHT = 1e-3  # of the largest, likewise


class Weighing(Record):
    skill: Skill
    mixture: Mixture
    contest: Contest

    def prepare(self, context: StackContext, weight: float) -> None:
        """`weight` turns the series' sums into sums over independent rounds."""
        context.own_rate = context.tuning.skill_rate * weight * self.skill.rows
        context.own_profile.fit(self.skill, context.tuning.tilt)
        context.contest.weigh(self.contest, weight)
        context.contest.blend(context.own_blend, context.tuning.priors)
        context.blend[:] = context.own_blend

    def take_advice(self, advice: PoolAdvice, context: StackContext, weight: float) -> None:
        context.panel_rate = advice.sharpness(context.tuning)
        context.panel_profile.fit(advice.skill, context.tuning.tilt)
        if context.stage != CANDIDATES_PASS:
            contest = context.contest
            contest.weigh(self.contest, _OWN_SAY * weight)
            contest.merge(advice.contest, _PANEL_SAY * advice.weight, advice.weight / advice.independent())
            contest.blend(context.blend, context.tuning.priors)

    def propose(self, round: StackRound, context: StackContext, weights: Vector) -> tuple[float, float]:
        """Write the blend's `weights`. Returns how far the leader and the own forecast are from the median."""
        crowd, trust, odds, scores = context.crowd, context.trust, context.odds, context.middle
        trust[:] = context.trusted * context.standing
        context.own_profile.at(scores, context.place)
        scores *= context.own_rate
        context.leader[:] = _LEADER_RATE * scores
        if context.is_advised:
            context.panel_profile.at(odds, context.place)
            scores += (context.panel_rate - _KNOWN * context.own_rate) * odds
            odds *= context.panel_rate
            context.leader += odds
            exponentiate(odds, trust > 0.0)
        else:
            odds[:] = trust > 0.0
        panel = panel_weights(weights, odds, trust, crowd)
        middle = weighted_middle(scores, trust, crowd, context.tuning.middle_width)
        mixture = self.mixture.weigh(context.mixture, odds, trust, crowd)
        leader = leader_weights(context.leader, trust, crowd)
        per_unit, own, blend = inverse(round.unit), context.own_blend, context.blend
        round.candidates = pack(panel * per_unit, middle * per_unit, mixture * per_unit)
        weights[:] = blend[PANEL] * weights + blend[MIDDLE] * context.middle
        weights += blend[MIXTURE] * context.mixture + blend[LEADER] * context.leader
        return leader, own[PANEL] * panel + own[MIDDLE] * middle + own[MIXTURE] * mixture + own[
            LEADER
        ] * leader

    def learn(self, round: StackRound, context: StackContext) -> None:
        """`context.work` holds the regrets against the experts."""
        lesson, judge, tuning = context.lesson, context.judge, context.tuning
        self.skill.fade(tuning.skill_forget * lesson.share)
        self.skill.add(context.work, context.place, context.delay)
        forecasts, regret, reach = context.candidates, context.losses, lesson.forecast_reach
        forecasts[PANEL], forecasts[MIDDLE], forecasts[MIXTURE] = unpack(round.candidates)
        forecasts[LEADER], own, _ = unpack(round.own)
        forecasts[:] = lesson.median + minimum(maximum(round.unit * forecasts, -reach), reach)
        lesson.linear_regrets(context.work, forecasts[MIXTURE], round.awake, judge)
        self.mixture.learn(context.work, tuning.slow_forget * lesson.share)
        lesson.losses(regret, forecasts, tuning.priors, judge)
        lesson.to_regrets(regret, lesson.loss(lesson.near(own * round.unit), judge))
        self.contest.fade(tuning.blend_forget * lesson.share)
        self.contest.add(regret)
        if context.stage == CANDIDATES_PASS:
            context.sums[context.step].contest.add(regret)

    def resume(self, weights: Floats, rounds: Floats) -> None:
        """For an array of records: see `Auto.resume`. `weights` are over the prior, and 0 for the absent.

        The mixture gets regrets in proportion to them, and a lead over the other candidates.
        """
        top = np.maximum(weights.max(axis=-1, keepdims=True), 1e-300)
        count = np.maximum((weights > 0).sum(axis=-1, keepdims=True), 1)
        remembered = np.minimum(rounds, 1 / TUNING["slow_forget"])[..., None]
        self.mixture.squares[...] = _USUAL_REGRET**2 * remembered * (weights > 0)
        shares = weights / np.maximum(weights.sum(axis=-1, keepdims=True), 1e-300)
        self.mixture.regret[...] = _USUAL_REGRET * np.sqrt(remembered) * count * shares
        self.mixture.regret[...] -= (weights > 0) * np.minimum(remembered / count, 1.0) / count
        self.contest.regret[..., MIXTURE] = 0.1 * np.minimum(rounds, 1 / TUNING["blend_forget"])
        self.skill.rows = np.minimum(rounds, 1 / TUNING["skill_forget"])  # type: ignore[assignment]
        scores = np.log(np.maximum(weights / top, _LEAST_WEIGHT)) * (weights > 0)
        scores -= (weights > 0) * scores.sum(axis=-1, keepdims=True) / count
        self.skill.regret[...] = (
            scores * np.minimum(remembered * TUNING["skill_forget"], 1) / TUNING["skill_rate"]
        )
