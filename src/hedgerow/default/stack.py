"""The layers that propose a forecast, in order: the guard, four candidates, their blend, and a correction.

A series learns only from its *own* forecast: the blend by its own record, uncorrected. That owes nothing to
the second pooling pass, so the state comes out the same there and in the final pass.
"""

import math

from hedgerow.default.arithmetic import LARGEST_TERM, clip, inverse, pack, unpack, worth
from hedgerow.default.blend import LEADER, MIDDLE, MIXTURE, PANEL, Candidates, Contest
from hedgerow.default.candidates import Mixture, leader_weights, panel_weights, weighted_middle
from hedgerow.default.correction import TARGET, Memory, Regression, Terms, lean, predict
from hedgerow.default.guard import Departures, Guard, follow
from hedgerow.default.lesson import Lesson
from hedgerow.default.net import NetRound
from hedgerow.default.pool import CANDIDATES_PASS, EXPERTS_PASS, PoolAdvice, PoolContext
from hedgerow.default.scale import Crowd, Scale, middle_pair
from hedgerow.default.skill import Place, Profile, Skill
from hedgerow.lanes import Record, Vector, largest, maximum, minimum, smallest, sqrt, total, where
from hedgerow.rules.weigher import average, exponentiate

_KNOWN = 0.5  # the part of the panel's regrets that a series' own are taken to repeat
_LEADER_RATE = 20.0  # over the skill rate
_OWN_SAY, _PANEL_SAY = 0.3, 2.0  # in a panel's blend
_CREDIBILITY, _CREDIBILITY_SIZE = 0.2, 0.3  # of a lone series' correction before it is tried, and how firmly
_DISSENT_SIZE = 15.0  # how much a series' own correction must have gained to replace the panel's
_FEATURE_REACH = 8.0  # typical errors


class StackRound(NetRound):
    """The last three are packed, in units of `unit`. Forecasts are counted from the median."""

    median: float
    unit: float
    candidates: float  # the panel's weights, the weighted middle and the mixture
    own: float  # the leader, the own forecast and the own correction
    features: float  # the correction's first three


class StackContext(PoolContext):
    """`prepare` sets the first group. The rest is for one row."""

    is_advised: int
    panel_rate: float  # log-weight for each unit of average regret
    own_rate: float
    panel_profile: Profile
    own_profile: Profile
    panel_departures: Departures
    own_blend: Candidates
    blend: Candidates
    own_coefficients: Terms
    coefficients: Terms
    standing: Vector  # with the prior

    contest: Contest
    crowd: Crowd
    place: Place
    lesson: Lesson
    terms: Terms
    trust: Vector
    credit: Vector
    odds: Vector
    middle: Vector  # three candidates' weights
    mixture: Vector
    leader: Vector
    candidates: Candidates  # their forecasts
    losses: Candidates


class Stack(Record):
    corrects: int
    stays_inside: int
    has_quantiles: int  # whether the loss's parameter is a quantile level
    is_counted: int  # among the panel's series
    prior: Vector
    scale: Scale
    guard: Guard
    skill: Skill
    mixture: Mixture
    contest: Contest
    memory: Memory
    regression: Regression

    def admit(self, prior: Vector) -> None:
        self.prior[:] = prior

    def prepare(self, context: StackContext) -> None:
        if context.stage == EXPERTS_PASS:
            return
        tuning, weight = context.tuning, worth(self.scale.delay())
        self.guard.standing(context.standing, self.scale, tuning)
        context.standing *= self.prior
        context.own_rate = tuning.skill_rate * weight * self.skill.rows
        context.own_profile.fit(self.skill, tuning.tilt)
        context.contest.weigh(self.contest, weight)
        context.contest.blend(context.own_blend, tuning.priors)
        context.blend[:] = context.own_blend
        if self.corrects:
            penalty = tuning.penalty / weight
            self.regression.solve(context.own_coefficients, penalty, context.elimination)
            credibility = self.regression.credibility(_CREDIBILITY, _CREDIBILITY_SIZE / weight)
            context.coefficients[:] = credibility * context.own_coefficients
        context.is_advised = bool(context.advice) and context.advice[context.step].series > self.is_counted
        if context.is_advised:
            self.take_advice(context.advice[context.step], context, weight)
        else:
            context.panel_departures.counts[:] = 0.0
            context.panel_departures.misses[:] = 0.0

    def take_advice(self, advice: PoolAdvice, context: StackContext, weight: float) -> None:
        """`weight` turns the series' own sums into sums over independent rounds."""
        context.panel_rate = advice.sharpness(context.tuning)
        context.panel_profile.fit(advice.skill, context.tuning.tilt)
        context.panel_departures.summarise(advice.departures)
        if context.stage == CANDIDATES_PASS:
            return
        context.contest.weigh(self.contest, _OWN_SAY * weight)
        context.contest.merge(
            advice.contest, _PANEL_SAY * advice.weight, advice.weight / advice.independent()
        )
        context.contest.blend(context.blend, context.tuning.priors)
        dissent = self.regression.credibility(0.0, _DISSENT_SIZE / weight)
        dissent *= dissent
        shared = (1.0 - dissent) * advice.credibility
        context.coefficients[:] = dissent * context.own_coefficients + shared * advice.coefficients

    def describe(self, round: StackRound, context: StackContext) -> None:
        context.crowd.describe(round, round.median, self.scale.typical(), context.tuning.alone)
        context.place.locate(context.horizon(), context.judge.parameter if self.has_quantiles else 0.5)

    def issue(self, round: StackRound, context: StackContext, weights: Vector) -> float:
        """The proposal. A pooling pass needs only the round's fields, and gets the median."""
        low, high = middle_pair(round.x, round.awake, context.work)
        round.median = 0.5 * (low + high)
        if context.stage == EXPERTS_PASS:
            return round.median
        self.describe(round, context)
        crowd, blend = context.crowd, context.blend
        context.trusted[:] = round.awake
        has_loner = crowd.farthest > crowd.limit or crowd.usual == 0.0
        if has_loner:
            self.guard.credit(context.credit, context.panel_departures)
            self.guard.discount(crowd, context.credit, self.scale, context, context.tuning.tolerance)
        round.unit = self.scale.unit(crowd)
        correction = self.correction(round, context, self.propose(round, context, weights))
        if context.stage:
            return round.median
        weights[:] = blend[PANEL] * weights + blend[MIDDLE] * context.middle
        weights += blend[MIXTURE] * context.mixture + blend[LEADER] * context.leader
        if has_loner:
            follow(weights, crowd, context.credit, context.trusted)
        return self.corrected(round, context, average(round.x, weights, total(weights)), correction)

    def propose(self, round: StackRound, context: StackContext, weights: Vector) -> tuple[float, float]:
        """Find the candidates, with the panel's weights in `weights`.

        Returns how far the leader and the own forecast lie from the median.
        """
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
        per_unit, blend = inverse(round.unit), context.own_blend
        round.candidates = pack(panel * per_unit, middle * per_unit, mixture * per_unit)
        own = (
            blend[PANEL] * panel + blend[MIDDLE] * middle + blend[MIXTURE] * mixture + blend[LEADER] * leader
        )
        return leader, own

    def correction(self, round: StackRound, context: StackContext, deviations: tuple[float, float]) -> float:
        """What to add to the weighted average. Completes the round, given what `propose` returned."""
        (leader, own), per_unit = deviations, inverse(round.unit)
        if not self.corrects:
            round.features, round.own = 0.0, pack(leader * per_unit, own * per_unit, 0.0)
            return 0.0
        crowd = context.crowd
        level = self.scale.level(crowd)
        presence, boldness = self.scale.presence(level), self.boldness(context)
        size, unrest = presence * round.unit, self.scale.unrest(crowd)
        last, recent, gap = self.memory.features(round.median + own, level, size, unrest)
        nearness = boldness * per_unit / sqrt(float(max(context.horizon(), 1)))
        features = last * nearness, recent * nearness, gap * nearness, boldness * presence * lean(context.place.side)
        round.features = pack(features[0], features[1], features[2])
        round.own = pack(leader * per_unit, own * per_unit, predict(context.own_coefficients, features))
        return round.unit * predict(context.coefficients, features)

    def boldness(self, context: StackContext) -> float:
        return self.scale.boldness() if context.judge.fits_mean else 1.0

    def corrected(self, round: StackRound, context: StackContext, base: float, correction: float) -> float:
        low, high = self.guard.limits(self.scale, context.judge)
        if self.stays_inside:
            low = max(low, smallest(where(context.trusted > 0.0, round.x, math.inf)))
            high = min(high, largest(where(context.trusted > 0.0, round.x, -math.inf)))
        forecast = min(max(base + correction, min(low, base)), max(high, base))
        round.correction = forecast - base
        return forecast

    def learn(self, round: StackRound, context: StackContext) -> None:
        self.describe(round, context)
        if not self.inspect(round, context):
            return
        regret, tuning, share = context.work, context.tuning, context.lesson.share
        is_new = bool(context.advice) and not self.is_counted
        self.is_counted |= is_new
        if context.stage == EXPERTS_PASS:
            context.sums[context.step].series += is_new
        context.lesson.regrets(regret, round.awake, context.judge)
        if context.stage == EXPERTS_PASS:
            context.sums[context.step].skill.add(regret, context.place, context.delay)
            return
        self.skill.fade(tuning.skill_forget * share)
        self.skill.add(regret, context.place, context.delay)
        self.learn_candidates(round, context)
        if self.corrects:
            self.learn_correction(round, context)

    def inspect(self, round: StackRound, context: StackContext) -> bool:
        """Teach the guard and the scale, and draw the row's lesson. Returns whether it has one."""
        y, crowd, lesson, tuning = context.outcome, context.crowd, context.lesson, context.tuning
        self.scale.has_zero |= y == 0.0
        self.scale.has_negative |= y < 0.0
        error, tails, is_news = abs(y - crowd.median), self.scale.tails(crowd), False
        lesson.unit, lesson.share = self.scale.unit(crowd), self.scale.share(context.delay)
        lesson.level = self.scale.level(crowd)
        lesson.presence = self.boldness(context) * self.scale.presence(lesson.level)
        if crowd.farthest > crowd.limit and self.scale.errors > 0.0:
            is_news = self.guard.review(crowd, round, y, context.credit, context.work)
            if context.stage == EXPERTS_PASS:
                context.sums[context.step].departures.add(context.credit, context.work)
        self.guard.learn(crowd, round, y, self.scale, lesson.share, tuning)
        doubts = self.guard.doubts(self.scale, context.judge)
        limit = max(tuning.tolerance * lesson.unit * tails, self.guard.least_doubted(crowd, self.scale, tuning.tolerance))
        if doubts and error > limit > 0.0 and not is_news:
            context.doubt(-1)
        self.scale.learn(crowd, error, context.delay, tuning.scale_forget)
        if inverse(lesson.unit) == 0.0:
            return False
        lesson.reach = tuning.outcome_reach * lesson.unit * tails
        lesson.forecast_reach = tuning.forecast_reach * lesson.unit
        lesson.draw(crowd, y, context.judge)
        return True

    def learn_candidates(self, round: StackRound, context: StackContext) -> None:
        lesson, judge, tuning = context.lesson, context.judge, context.tuning
        forecasts, regret = context.candidates, context.losses
        forecasts[PANEL], forecasts[MIDDLE], forecasts[MIXTURE] = unpack(round.candidates)
        forecasts[LEADER], own, _ = unpack(round.own)
        reach = lesson.forecast_reach
        forecasts[:] = lesson.median + minimum(maximum(round.unit * forecasts, -reach), reach)
        lesson.linear_regrets(context.work, forecasts[MIXTURE], round.awake, judge)
        self.mixture.learn(context.work, tuning.slow_forget * lesson.share)
        lesson.losses(regret, forecasts, tuning.priors, judge)
        lesson.to_regrets(regret, lesson.loss(lesson.near(own * round.unit), judge))
        self.contest.fade(tuning.blend_forget * lesson.share)
        self.contest.add(regret)
        if context.stage == CANDIDATES_PASS:
            context.sums[context.step].contest.add(regret)

    def learn_correction(self, round: StackRound, context: StackContext) -> None:
        """A Newton step on the loss, from the own correction, with the curvature to expect at this level."""
        lesson, terms, side = context.lesson, context.terms, context.place.side
        _, own, tried = unpack(round.own)
        terms[0], terms[1], terms[2] = unpack(round.features)
        terms[3] = lesson.presence * lean(side)
        forecast, rescale = round.median + own * round.unit, round.unit / lesson.unit
        terms[:] = minimum(maximum(terms * rescale, -_FEATURE_REACH), _FEATURE_REACH)
        error, tried = clip(context.outcome - forecast, lesson.reach), clip(tried * rescale, _FEATURE_REACH)
        residual = context.judge.residual(forecast + error, forecast + tried * lesson.unit, lesson.unit)
        curvature = sqrt(1.0 - context.place.tail)
        target = terms[TARGET] = tried + clip(residual / curvature, LARGEST_TERM)
        weight = lesson.credit * curvature
        self.regression.fade(context.tuning.slow_forget * lesson.share)
        self.regression.add(terms, weight)
        self.regression.gain += weight * tried * target
        self.regression.squares += weight * tried * tried
        if context.stage == CANDIDATES_PASS:
            context.sums[context.step].regression.add(terms, weight)
        if context.crowd.level > 0.0 and lesson.credit > 0.25:
            time = context.times[context.row] if context.times else self.memory.time + 1
            row = error, lesson.level, forecast + error
            self.memory.learn(time, context.horizon(), side, row, context.tuning.error_forget)
