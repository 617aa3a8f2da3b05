"""The layers that propose a forecast, in order: the guard, three candidates, their blend, and a correction.

A series learns only from its *own* forecast: the blend by its own record, uncorrected. That owes nothing to
the second pooling pass, so the state comes out the same there and in the final pass.
"""

import math

from hedgerow.default.arithmetic import LARGEST_TERM, clip, inverse, pack, unpack, worth
from hedgerow.default.blend import Blend, Contest
from hedgerow.default.candidates import Mixture, panel_weights, weighted_middle
from hedgerow.default.correction import TARGET, Memory, Regression, Terms, lean, predict
from hedgerow.default.guard import Departures, Guard, follow
from hedgerow.default.lesson import Lesson
from hedgerow.default.net import NetRound
from hedgerow.default.pool import CANDIDATES_PASS, EXPERTS_PASS, PoolAdvice, PoolContext
from hedgerow.default.scale import Crowd, Scale, middle_pair
from hedgerow.default.skill import Place, Profile, Skill
from hedgerow.lanes import Record, Vector, copy, largest, maximum, minimum, smallest, sqrt, total, where
from hedgerow.rules.weigher import average, exponentiate

_KNOWN = 0.5  # the part of the panel's regrets that a series' own are taken to repeat
_OWN_SAY, _PANEL_SAY = 0.3, 2.0  # in a panel's blend
_SKEW_CAUTION = 50.0  # a mean that rests on rare outcomes takes this many times longer to learn
_CREDIBILITY, _CREDIBILITY_SIZE = 0.5, 0.5  # of a lone series' correction before it is tried, and how firmly
_DISSENT_SIZE = 15.0  # how much a series' own correction must have gained to replace the panel's
_FEATURE_REACH = 8.0  # typical errors


class StackRound(NetRound):
    """The last three are packed, in units of `unit`. Forecasts are counted from the median."""

    median: float
    unit: float
    candidates: float  # the panel's weights, the weighted middle and the mixture
    features: float  # the correction's first three
    own: float  # the own forecast, the own correction, and the last feature


class StackContext(PoolContext):
    """`prepare` sets the first group. The rest is for one row."""

    is_advised: int
    panel_rate: float  # log-weight for each unit of average regret
    own_rate: float
    panel_profile: Profile
    own_profile: Profile
    panel_departures: Departures
    own_blend: Blend
    blend: Blend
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
    middle: Vector  # two candidates' weights
    mixture: Vector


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
        context.contest.clear()
        context.contest.merge(self.contest, weight, weight)
        context.own_blend.decide(context.contest, tuning)
        copy(context.blend, context.own_blend)
        if self.corrects:
            caution = 1.0 + _SKEW_CAUTION * self.scale.skew() if context.judge.fits_mean else 1.0
            penalty = tuning.penalty * caution / weight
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
        own = _OWN_SAY * weight if advice.weight > 0.0 else weight
        context.contest.clear()
        context.contest.merge(self.contest, own, own)
        context.contest.merge(
            advice.contest, _PANEL_SAY * advice.weight, advice.weight / advice.independent()
        )
        context.blend.decide(context.contest, context.tuning)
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
        own = self.propose(round, context, weights)
        correction = self.correction(round, context, own)
        if context.stage:
            return round.median
        weights[:] = blend.panel * weights + blend.middle * context.middle + blend.mixture * context.mixture
        if has_loner:
            follow(weights, crowd, context.credit, context.trusted)
        return self.corrected(round, context, average(round.x, weights, total(weights)), correction)

    def propose(self, round: StackRound, context: StackContext, weights: Vector) -> float:
        """Find the candidates, with the panel's weights in `weights`. Returns the own deviation."""
        crowd, trust, odds, scores = context.crowd, context.trust, context.odds, context.middle
        trust[:] = context.trusted * context.standing
        context.own_profile.at(scores, context.place)
        scores *= context.own_rate
        if context.is_advised:
            context.panel_profile.at(odds, context.place)
            scores += (context.panel_rate - _KNOWN * context.own_rate) * odds
            odds *= context.panel_rate
            exponentiate(odds, trust > 0.0)
        else:
            odds[:] = trust > 0.0
        panel = panel_weights(weights, odds, trust, crowd)
        middle = weighted_middle(scores, trust, crowd, context.tuning.middle_width)
        mixture = self.mixture.weigh(context.mixture, odds, trust, crowd)
        per_unit = inverse(round.unit)
        round.candidates = pack(panel * per_unit, middle * per_unit, mixture * per_unit)
        return context.own_blend.of_forecasts(panel, middle, mixture)

    def correction(self, round: StackRound, context: StackContext, own: float) -> float:
        per_unit = inverse(round.unit)
        if not self.corrects:
            round.features, round.own = 0.0, pack(own * per_unit, 0.0, 0.0)
            return 0.0
        crowd, presence = context.crowd, self.scale.presence(context.crowd)
        unrest, nearness = self.scale.unrest(crowd), per_unit / sqrt(float(max(context.horizon(), 1)))
        last, recent, gap = self.memory.features(
            round.median + own, crowd.level, presence * round.unit, unrest
        )
        features = last * nearness, recent * nearness, gap * nearness, presence * lean(context.place.side)
        round.features = pack(features[0], features[1], features[2])
        round.own = pack(own * per_unit, predict(context.own_coefficients, features), features[3])
        return round.unit * predict(context.coefficients, features)

    def corrected(self, round: StackRound, context: StackContext, base: float, correction: float) -> float:
        low, high = self.guard.limits(context.judge)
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
        error, tails, is_news = abs(y - crowd.median), self.scale.tails(crowd), False
        lesson.unit, lesson.share = self.scale.unit(crowd), self.scale.share(context.delay)
        if crowd.farthest > crowd.limit and self.scale.errors > 0.0:
            is_news = self.guard.review(crowd, round, y, context.credit, context.work)
            if context.stage == EXPERTS_PASS:
                context.sums[context.step].departures.add(context.credit, context.work)
        self.guard.learn(crowd, round, y, self.scale, lesson.share, tuning)
        doubts = self.guard.doubts(context.judge)
        limit = max(tuning.tolerance * lesson.unit * tails, self.guard.least_doubted(crowd, self.scale))
        if doubts and error > limit > 0.0 and not is_news:
            context.doubt(-1)
        self.scale.learn(crowd, error, context.delay, tuning.scale_forget)
        if inverse(lesson.unit) == 0.0:
            return False
        lesson.reach = tuning.outcome_reach * lesson.unit * tails if doubts else math.inf
        lesson.forecast_reach = tuning.forecast_reach * lesson.unit
        lesson.draw(crowd, y, context.judge)
        return True

    def learn_candidates(self, round: StackRound, context: StackContext) -> None:
        lesson, judge, tuning = context.lesson, context.judge, context.tuning
        panel, middle, mixture = unpack(round.candidates)
        mixture = lesson.near(mixture * round.unit)
        lesson.linear_regrets(context.work, mixture, round.awake, judge)
        self.mixture.learn(context.work, tuning.slow_forget * lesson.share)
        loss = lesson.loss(lesson.near(unpack(round.own)[0] * round.unit), judge)
        panel = lesson.regret(loss, lesson.near(panel * round.unit), judge)
        middle = lesson.regret(loss, lesson.near(middle * round.unit), judge)
        mixture = lesson.regret(loss, mixture, judge)
        self.contest.fade(tuning.blend_forget * lesson.share)
        self.contest.add(panel, middle, mixture)
        if context.stage == CANDIDATES_PASS:
            context.sums[context.step].contest.add(panel, middle, mixture)

    def learn_correction(self, round: StackRound, context: StackContext) -> None:
        """A Newton step on the loss, from the own correction, with the curvature to expect at this level."""
        lesson, terms, side = context.lesson, context.terms, context.place.side
        own, tried, terms[3] = unpack(round.own)
        terms[0], terms[1], terms[2] = unpack(round.features)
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
            row = error, context.crowd.level, forecast + error
            self.memory.learn(time, context.horizon(), side, row, context.tuning.error_forget)
