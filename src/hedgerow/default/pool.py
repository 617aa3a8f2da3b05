"""What the series of a panel teach one another, in two passes.

The first adds up the experts' regrets and their records when alone. The second, in which every series has
the weights that those give, adds up the candidates' regrets and the correction's equations.
"""

from hedgerow.default.arithmetic import worth
from hedgerow.default.blend import Contest
from hedgerow.default.guard import Departures
from hedgerow.default.net import NetContext
from hedgerow.default.regression import Regression, Terms
from hedgerow.default.skill import Skill
from hedgerow.default.tuning import Tuning
from hedgerow.lanes import copy, exp, sqrt
from hedgerow.rules.forecaster import Advice, Sums

EXPERTS_PASS, CANDIDATES_PASS = 1, 2
_MOST_INDEPENDENT = 16.0  # series: however many a panel has, they share their shocks
_PANEL_RATE = 1.5  # the panel's skill rate over a series'
_TRIAL = 2.0  # how much the panel's correction must have gained on later outcomes, to be half used


class PoolContext(NetContext):
    tuning: Tuning
    elimination: Regression  # scratch


class PoolSums(Sums):
    series: float  # that are heard from for the first time
    skill: Skill
    departures: Departures
    contest: Contest
    regression: Regression


class PoolAdvice(Advice):
    """Fading sums over all steps so far, and what follows from them."""

    series: float
    elapsed: float  # the rounds that this step brought the average series
    weight: float  # turns a sum over the panel's rows into one over independent rounds
    credibility: float
    coefficients: Terms
    skill: Skill
    departures: Departures
    contest: Contest
    regression: Regression

    def independent(self) -> float:
        """Series are related, so n of them count as √n."""
        return min(float(sqrt(self.series)), _MOST_INDEPENDENT)

    def sharpness(self, tuning: Tuning) -> float:
        """Log-weight for each unit of average regret. It is capped, since the best expert is no mixture."""
        evidence = _PANEL_RATE * tuning.skill_rate * self.weight * self.skill.rows
        return evidence * tuning.panel_sharpness / (evidence + tuning.panel_sharpness)

    def fold(self, past: "PoolAdvice", sums: PoolSums, context: PoolContext) -> None:  # type: ignore[override]
        if context.stage == EXPERTS_PASS:
            self.fold_experts(past, sums, context.tuning)
        else:
            self.fold_candidates(past, sums, context)

    def fold_experts(self, past: "PoolAdvice", sums: PoolSums, tuning: Tuning) -> None:
        self.series, self.elapsed, self.weight = past.series + sums.series, 0.0, past.weight
        if sums.skill.rows > 0.0:
            self.series = max(self.series, 1.0)
            delay = (past.skill.delays + sums.skill.delays) / (past.skill.rows + sums.skill.rows)
            self.elapsed = sums.skill.rows / (self.series * (1.0 + delay))
            self.weight = worth(delay) * self.independent() / self.series
        forget = 1.0 - exp(-tuning.panel_forget * self.elapsed)
        copy(self.skill, past.skill)
        self.skill.fade(forget)
        self.skill.merge(sums.skill)
        self.departures.fold(past.departures, sums.departures, forget)

    def fold_candidates(self, past: "PoolAdvice", sums: PoolSums, context: PoolContext) -> None:
        forget = 1.0 - exp(-context.tuning.blend_forget * self.elapsed)
        copy(self.contest, past.contest)
        self.contest.fade(forget)
        self.contest.merge(sums.contest, 1.0, 1.0)
        copy(self.regression, past.regression)
        self.regression.fade(forget)
        self.regression.merge(sums.regression, past.coefficients)
        if self.weight > 0.0:
            self.regression.solve(
                self.coefficients, context.tuning.penalty / self.weight, context.elimination
            )
            self.credibility = self.regression.credibility(0.0, _TRIAL / self.weight)
