"""Versions that are found in print and are wrong. Each test shows the wrong one failing."""

import math

import numpy as np
import pytest

import hedgerow as hr


def regret(weights, losses):
    return (weights * losses).sum() - losses.sum(axis=0).min()


def on_increments(losses, rates):
    """w ← w · exp(−η_t loss)."""
    steps = rates[:, None] * losses
    w = np.exp(steps - steps.cumsum(axis=0))
    return w / w.sum(axis=1, keepdims=True)


def test_raw_weights_overflow():
    gains = np.tile([1.0, 0.999], (1500, 1))
    with np.errstate(over="ignore"):
        assert np.isinf(np.exp(0.5 * gains).prod(axis=0)).all()
    final = hr.play(gains=gains, rule=hr.Hedge(0.5)).final_weights
    assert final[0] == pytest.approx(1 / (1 + math.exp(-0.5 * 1.5)))


def test_an_expert_returns_after_its_weight_has_underflowed():
    losses = np.repeat([[1.0, 0.0], [0.0, 1.0]], [2000, 2100], axis=0)
    assert np.exp(-0.5 * losses[:2000, 0].sum()) == 0
    assert hr.play(losses, hr.Hedge(0.5)).final_weights[0] > 0.999


def test_the_local_norm_bound_needs_its_condition():
    gains = np.array([[-1.0, 0.0]] * 20 + [[100.0, 0.0]])
    run = hr.play(gains=gains, rule=hr.Hedge(0.5))
    local = 0.5 * (abs(gains).max(axis=1) * (run.weights * abs(gains)).sum(axis=1)).sum()
    assert run.predictions.sum() + local + math.log(2) / 0.5 == pytest.approx(0.79, abs=0.01)
    assert run.certificate.local_norm is None
    assert 80 < run.certificate.regret <= run.certificate.bound
    assert hr.play(gains=gains[:20], rule=hr.Hedge(0.5)).certificate.local_norm is not None


def test_a_decaying_rate_goes_on_the_cumulative_loss():
    losses = np.repeat([[1.0, 0.0], [0.0, 1.0]], [3000, 6000], axis=0)
    run = hr.play(losses, hr.Hedge(lambda t: t**-0.5))
    assert regret(on_increments(losses, np.arange(1, 9001) ** -0.5), losses) > 0.99 * 3000
    assert regret(run.weights, losses) < run.certificate.bound < 100


def test_a_rate_of_one_over_t_squared_freezes_the_weights_and_the_certificate_says_so():
    losses = np.tile([1.0, 0.0], (2000, 1))
    frozen, tuned = (hr.play(losses, rule).certificate for rule in (hr.Hedge(lambda t: t**-2), hr.Hedge()))
    assert 0.45 * 2000 < frozen.regret <= frozen.bound
    assert tuned.regret <= tuned.bound < 40


def test_following_the_leader_has_linear_regret():
    losses = np.vstack([[0.5, 0.0], np.tile([[0.0, 1.0], [1.0, 0.0]], (500, 1))])
    assert hr.play(losses, "ftl").certificate.regret > 499
    assert hr.play(losses, "adahedge").certificate.regret < 30


def test_the_bound_is_finite_while_no_range_has_been_seen():
    certificate = hr.play([[2.0, 2.0], [0.0, 3.0]], hr.Hedge()).certificate
    assert certificate.regret == 1.5 <= certificate.bound == pytest.approx(1.5)


def test_mlprod_has_no_constant_that_depends_on_the_unit():
    r = np.array([0.5, -0.5, 0.1, -0.1] * 30)

    def with_one_for_b(r):
        return np.minimum(1 / (2 * abs(r).max()), np.sqrt(math.log(2) / (1 + r @ r))) * abs(r).max()

    assert with_one_for_b(1e-3 * r) < 0.1 * with_one_for_b(r)
    small, large = (hr.play(unit * np.column_stack([r, -r]), "mlprod").weights for unit in (1e-3, 1.0))
    np.testing.assert_allclose(small, large)


def test_boa_leaves_an_untried_expert_its_prior_whoever_sleeps():
    losses = [[0.0, 1.0, 0.5, np.nan]] * 5 + [[np.nan, 1.0, 0.5, 0.0]]
    assert hr.play(losses, "boa").weights[-1, [0, 3]] == pytest.approx([0, 1 / 3])


@pytest.mark.parametrize("rule", [hr.BOA, hr.MLEWA, hr.MLPoly, hr.MLProd])
def test_forgetting_does_not_hand_everything_to_a_poor_expert_who_slept(rule):
    rng = np.random.default_rng(0)
    y = rng.normal(size=702)
    x = y[:, None] + rng.normal(size=(702, 3)) * [1, 1, 5]
    x[100:700, 2] = np.nan
    assert hr.replay(x, y, rule(forget=0.05)).weights[700:, 2].max() < 0.6
