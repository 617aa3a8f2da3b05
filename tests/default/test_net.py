"""The net's theorem holds whatever the layers beneath it propose."""

import math
from dataclasses import dataclass

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.default.net import LIMIT, BayesNet, Net, NetContext, NetRound
from hedgerow.lanes import Vector, total
from hedgerow.rules.forecaster import Forecaster
from hedgerow.rules.rule import Rule

EXPERTS, ROUNDS = 3, 1500


class Dictated(Forecaster):
    """The last column is no expert but the proposal. With `doubts`, the first is discounted below 0."""

    tailored_from = float("inf")
    round_type, context_type = NetRound, NetContext

    doubts: int
    net: Net

    def admit(self, prior: Vector) -> None:
        self.net.admit(prior)

    def issue(self, round: NetRound, context: NetContext, weights: Vector) -> float:
        proposal = round.x[self.width - 1]
        round.awake[self.width - 1] = 0.0
        context.trusted[:] = round.awake
        if self.doubts and round.x[0] < 0.0:
            context.trusted[0] = 0.0
            context.doubt(0)
        weights[:] = round.awake / total(round.awake)
        forecast = self.net.cover(proposal, round, context, weights)
        round.moved = forecast - proposal
        return forecast

    def learn(self, round: NetRound, context: NetContext) -> None:
        self.net.learn(round, context)


@dataclass(frozen=True)
class Puppet(Rule, listed=False):
    doubts: bool = False
    plays_games = convex_weights = False

    def forecaster(self, loss):
        return Dictated.of(net=BayesNet) if loss.mixable_rate else Dictated

    def start(self, forecaster, loss):
        forecaster.doubts = self.doubts
        forecaster.net.start(loss.mixable_rate)

    def prove(self, streams, loss, linearised):
        return streams.forecaster.net.prove(streams.late == 0)


PROPOSALS = {
    "far off": lambda t, x, rng: 50.0,
    "the worst expert": lambda t, x, rng: np.nanmax(x),
    "good, then bad": lambda t, x, rng: 0.0 if t < ROUNDS / 2 else 5.0,
    "in bursts": lambda t, x, rng: 20.0 * (t % 100 < 10),
    "heavy-tailed": lambda t, x, rng: rng.standard_cauchy() ** 3,
    "ever worse": lambda t, x, rng: 1.02**t,
}


def play(propose, loss, delay=0, doubts=False, is_hostile=False):
    """A hostile outcome is chosen once the forecast is known. Returns the certificate and the losses."""
    rng, combiner, outcomes, rows = np.random.default_rng(0), hr.Combiner(Puppet(doubts), loss), [], []
    for t in range(ROUNDS + delay):
        if t < ROUNDS:
            x = rng.normal([0, 1, 2], [0.3, 1, 1])
            x[rng.integers(EXPERTS) if t and rng.random() < 0.3 else []] = np.nan
            proposal = propose(t, x, rng)
            forecast = combiner.predict([*x, proposal], key=t)
            ends = np.nanmin(x), np.nanmax(x)
            outcomes.append(max(ends, key=lambda y: abs(y - forecast)) if is_hostile else rng.normal(0, 0.3))
            rows.append([forecast, proposal, *x, np.nanmean(x)])
        if t >= delay:
            combiner.update(outcomes[t - delay], key=t - delay)
    return combiner.certificate(), combiner.loss.of_arrays(np.c_[outcomes], np.array(rows))


def covered(found, losses):
    """The regret against each rival, and its bound, once they are checked."""
    regrets = np.nansum(losses[:, :1] - losses[:, 2:], axis=0)
    bounds = np.array([*(found.bounds[str(k)] for k in range(EXPERTS)), found.mean_bound])
    assert [*(found.regrets[str(k)] for k in range(EXPERTS)), found.mean_regret] == pytest.approx(regrets)
    assert (regrets <= bounds * (1 + 1e-9)).all()
    return regrets, bounds


@pytest.mark.parametrize("name", PROPOSALS)
@pytest.mark.parametrize("loss", ["square", "pinball(0.9)"])
@pytest.mark.parametrize("is_hostile", [False, True])
def test_the_slack_is_no_more_than_the_proof_allows(name, loss, is_hostile):
    found, losses = play(PROPOSALS[name], loss, is_hostile=is_hostile)
    _, bounds = covered(found, losses)
    assert sum(found.costs.values()) <= 1e-6 * bounds.max()
    squares = np.nan_to_num(np.maximum(*((losses[:, [at]] - losses[:, 2:]) ** 2 for at in (0, 1))))
    first = squares[(squares > 0).argmax(axis=0), np.arange(EXPERTS + 1)]
    slack = (EXPERTS + 1) / math.log(EXPERTS + 2) * np.log(squares.sum(axis=0) / first).sum()
    assert (bounds <= np.sqrt(squares.sum(axis=0)) * (LIMIT + math.sqrt(slack))).all()


@pytest.mark.parametrize("name", PROPOSALS)
@pytest.mark.parametrize(("delay", "doubts"), [(20, False), (0, True), (20, True)])
def test_the_measured_costs_cover_delay_and_doubt(name, delay, doubts):
    found, losses = play(PROPOSALS[name], "square", delay, doubts)
    _, bounds = covered(found, losses)
    assert delay or found.delay_cost <= 1e-6 * bounds.max()
    assert doubts or found.discount_cost == 0


def test_discounting_the_best_expert_is_charged():
    found, _ = play(PROPOSALS["the worst expert"], "square", doubts=True)
    assert found.discount_cost > 0


def test_a_bad_proposal_is_mostly_overruled_and_a_good_one_left_alone():
    _, losses = play(PROPOSALS["far off"], "absolute")
    assert losses[:, 0].sum() < 0.1 * losses[:, 1].sum()
    _, losses = play(lambda t, x, rng: 0.0, "absolute")
    assert (losses[:, 0] == losses[:, 1]).all()


@pytest.mark.parametrize("loss", [hr.Log(), hr.Brier()])
@pytest.mark.parametrize("proposal", [0.0, 0.5, 1.0])
def test_for_probabilities_the_bound_does_not_grow(loss, proposal):
    rng, combiner, rows = np.random.default_rng(0), hr.Combiner(Puppet(), loss), []
    for _ in range(ROUNDS):
        x = rng.beta([0.1, 1, 5], [0.1, 3, 1])
        forecast = combiner.predict([*x, proposal])
        combiner.update(y := float(forecast < 0.5))
        rows.append(loss.of_arrays(y, np.array([forecast, proposal, *x, x.mean()])))
    _, bounds = covered(combiner.certificate(), np.array(rows))
    assert bounds == pytest.approx(math.log(50 * (EXPERTS + 2)) / loss.mixable_rate)
