"""Every check of the contract rejects something: a broken rule, or a broken way of running a sound one."""

import runpy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.lanes import Vector, anyof, exp, is_interpreting, largest, total, where
from hedgerow.rules.forecaster import Forecaster
from hedgerow.rules.rule import Proof
from hedgerow.testing import CHECKS, Trial, agreement, check_rule

FIRST_LANE, UNIT, UNSAVED, UNGUARDED, OVERFLOW, WAKES, NO_NEWCOMER, COUNTS_ISSUES, SHUNS_PRIOR, BOASTS = (
    range(10)
)


class Flawed(Forecaster):
    flaw: int
    rounds: float
    spoilt: int
    prior: Vector
    losses: Vector

    def admit(self, prior):
        self.prior[:] = where((prior > 0.0) & (self.flaw == SHUNS_PRIOR), 1.0 / prior, prior)
        self.spoilt = self.flaw == NO_NEWCOMER and self.rounds > 0.0

    def issue(self, round, context, weights):
        scale = 0.0 if self.flaw == UNGUARDED else 1.0 if self.flaw == UNIT else largest(self.losses) + 1e-200
        weights[:] = self.prior / (self.losses + scale + (self.rounds == 0.0))
        if self.flaw == FIRST_LANE:
            weights[0] = 2.0 * weights[0]
        if self.flaw == UNSAVED:
            context.work[:] = context.work + self.losses
            weights *= 1.0 + abs(context.work)
        if self.flaw == OVERFLOW:
            weights *= exp(-0.5 * self.rounds)
        if self.flaw == COUNTS_ISSUES:
            self.losses += weights * scale * scale
        if self.flaw != WAKES:
            weights *= round.awake
        if self.spoilt and anyof(self.losses == 0.0):
            weights *= 0.0
        weights /= total(weights)
        return total(weights * round.x)

    def learn(self, round, context):
        self.losses += round.awake * abs(round.x - context.outcome)
        self.rounds += 1.0


@dataclass(frozen=True)
class Broken(hr.Rule, listed=False):
    flaw: int = -1
    plays_games = False

    def forecaster(self, loss):
        return Flawed

    def start(self, forecaster, loss):
        forecaster.flaw = self.flaw

    def prove(self, streams, loss, linearised):
        return Proof(np.ones(streams.regret.shape), "wishful") if self.flaw == BOASTS else self.unproven


class Leaky(Trial):
    def replay(self, x, y, **options):
        return super().replay(x, y, **options | {"delay": 0})


class BlindToStrides(Trial):
    def replay(self, x, y, **options):
        return super().replay(x.ravel("K").reshape(x.shape), y, **options)


class TwoFaced(Trial):
    def replay(self, x, y, **options):
        return super().replay(x, y + is_interpreting(), **options)


class Forgiving(Trial):
    def replay(self, x, y, **options):
        return super().replay(np.where(np.isinf(x), np.nan, x), y, **options)


CULPRITS = {
    "reference": Trial(Broken(), lambda x, y: np.nanmean(x, axis=1)),
    "interpreted": TwoFaced(Broken()),
    "no_look_ahead": Leaky(Broken()),
    "streaming": Trial(Broken(COUNTS_ISSUES)),
    "chunks": Trial(Broken(UNSAVED)),
    "threads": Trial(Broken(UNSAVED)),
    "permuted_experts": Trial(Broken(FIRST_LANE)),
    "change_of_scale": Trial(Broken(UNIT)),
    "memory_layouts": BlindToStrides(Broken()),
    "priors": Trial(Broken(SHUNS_PRIOR)),
    "missing_forecasts": Trial(Broken(WAKES)),
    "missing_rounds": Trial(Broken(COUNTS_ISSUES)),
    "bad_values": Forgiving(Broken()),
    "degenerate_experts": Trial(Broken(UNGUARDED)),
    "newcomer": Trial(Broken(NO_NEWCOMER)),
    "long_run": Trial(Broken(OVERFLOW)),
    "certificate": Trial(Broken(BOASTS)),
}


def test_the_rule_is_sound_without_a_flaw():
    check_rule(Broken())


@pytest.mark.parametrize("check", [check for check in CHECKS if check is not agreement.game])
def test_check_rejects_its_culprit(check):
    with pytest.raises(AssertionError):
        check(CULPRITS[check.__name__])


def test_game_check_rejects_a_gain_taken_for_a_loss(monkeypatch):
    monkeypatch.setattr(agreement, "play", lambda losses, rule: hr.play(gains=losses, rule=rule))
    with pytest.raises(AssertionError, match="round 1"):
        agreement.game(Trial(hr.Hedge()))


def test_failures_are_listed_by_name():
    with pytest.raises(AssertionError, match=r"(?s)Broken.*chunks: resumed.*threads: .*change_of_scale: "):
        check_rule(replace(Broken(), flaw=UNSAVED))


def test_own_rule_example(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "own_rule.py"), run_name="__main__")
    assert "RegretMatching keeps the contract" in capsys.readouterr().out
