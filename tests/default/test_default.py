"""What the default rule promises beyond the contract that all rules keep."""

import numpy as np
import pytest

import hedgerow as hr


def noisy(seed, rounds=600, experts=5, level=100.0):
    """Experts of uneven skill at a signal, and outcomes with noise that none of them can foresee."""
    rng = np.random.default_rng(seed)
    signal = level + 5 * np.sin(np.arange(rounds) / 9)
    x = signal[:, None] + rng.normal(size=(rounds, experts)) * np.linspace(0.7, 1.5, experts)
    return x, signal + 0.5 * rng.normal(size=rounds)


def auto(x, y, rule="auto", **options):
    return hr.replay(x, y, rule=rule, **options)


def rmse(f, y):
    return np.sqrt(np.mean((f - y) ** 2))


@pytest.mark.parametrize("experts", [3, 4, 12])
@pytest.mark.parametrize("row", [0, 1, 5, 300])
@pytest.mark.parametrize("level", [10.0, 100.0])
def test_a_mistyped_forecast_barely_moves_it(experts, row, level):
    x, y = noisy(1, experts=experts, level=level)
    clean = auto(x, y)
    x[row, 0] *= 10
    run = auto(x, y)
    assert abs(run.predictions[row] - y[row]) < 3
    assert run.discounted.tolist() == [[row, 0]]
    assert run.weights[row, 0] == 0
    assert rmse(run.predictions, y) < 1.05 * rmse(clean.predictions, y)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("row", [0, 2, 10, 300])
def test_it_recovers_quickly_from_a_mistyped_outcome(seed, row):
    x, y = noisy(seed)
    typed = y.copy()
    typed[row] *= 10
    clean, run = auto(x, y), auto(x, typed)
    assert run.discounted.tolist() == [[row, -1]]
    for after, allowed in ((slice(row + 1, row + 51), 1.2), (slice(row + 51, None), 1.08)):
        assert rmse(run.predictions[after], y[after]) < allowed * rmse(clean.predictions[after], y[after])


def test_it_follows_a_jump_on_which_the_experts_agree():
    x, y = noisy(2)
    x[300:] *= 10
    y[300:] *= 10
    run = auto(x, y)
    assert np.abs(run.predictions - y)[300:].max() < 35
    assert not (run.discounted[:, 1] >= 0).any()


def test_it_follows_a_lasting_jump_that_the_experts_miss():
    x, y = noisy(3)
    y[300:] += 50
    assert rmse(auto(x, y).predictions[400:], y[400:]) < 10


def test_a_lone_expert_who_is_right_is_believed_from_then_on():
    x, y = noisy(4)
    x[300:, 2] += 60
    y[300:] += 60
    run = auto(x, y)
    assert run.discounted.tolist() == [[300, 2]]
    assert rmse(run.predictions[350:], y[350:]) < 5


@pytest.mark.parametrize("bias", [3.0, 10.0, 100.0])
def test_a_biased_newcomer_must_earn_its_weight(bias):
    x, y = noisy(5)
    x[:300, 0], x[300:, 0] = np.nan, x[300:, 0] + bias
    run, without = auto(x, y), auto(x[:, 1:], y)
    assert run.weights[300:310, 0].max() < 0.05
    assert rmse(run.predictions[300:], y[300:]) < 1.05 * rmse(without.predictions[300:], y[300:])


def test_a_good_newcomer_does_earn_it():
    x, y = noisy(6)
    x[:, 0] = np.where(np.arange(600) < 300, np.nan, y + 0.01)
    assert auto(x, y).weights[350:, 0].min() > 0.6


@pytest.mark.parametrize(
    ("good", "bad", "bias"), [(0.1, 1, 0), (0.1, 5, 0), (0.5, 2, 0), (0.3, 0.3, 3), (0.01, 1, 0)]
)
@pytest.mark.parametrize("experts", [2, 5])
def test_it_recovers_within_200_rounds_of_a_late_change_of_leader(good, bad, bias, experts):
    rng, change = np.random.default_rng(7), 50_000
    y = 100 + 10 * rng.normal(size=change + 400)
    leader = (np.arange(len(y)) >= change)[:, None] == np.arange(experts)
    x = y[:, None] + np.where(leader, good, bad) * rng.normal(size=leader.shape) + np.where(leader, 0, bias)
    run, after = auto(x, y), slice(change + 200, None)
    assert run.weights[after, 1].mean() > 0.7
    assert rmse(run.predictions[after], y[after]) < 1.25 * good + 0.03 * bad


@pytest.mark.parametrize("loss", ["square", "absolute", hr.Pinball(0.9), "percentage", "huber"])
def test_weights_and_correction_add_up_to_the_forecast_and_remove_a_shared_bias(loss):
    x, y = noisy(8)
    x += 3
    x[np.random.default_rng(0).random(x.shape) < 0.1] = np.nan
    run = auto(x, y, loss=loss, delay=2)
    np.testing.assert_allclose(
        np.nansum(run.weights * x, axis=1) + run.corrections, run.predictions, rtol=1e-12
    )
    np.testing.assert_allclose(run.weights.sum(axis=1), 1, rtol=1e-12)
    assert run.weights.min() >= 0
    assert run.corrections[300:].mean() < -1


def test_options_keep_it_inside_the_experts_range():
    x, y = noisy(9)
    x += 5
    assert (auto(x, y).predictions < x.min(axis=1)).any()
    assert (auto(x, y, hr.Auto(inside=True)).predictions >= x.min(axis=1) - 1e-12).all()
    assert not auto(x, y, hr.Auto(correct=False)).corrections.any()


def test_a_series_that_was_never_negative_is_not_corrected_below_zero():
    rng = np.random.default_rng(10)
    x, y = rng.uniform(0.5, 1.5, (800, 3)), np.zeros(800)
    assert auto(x, y, loss="absolute").predictions.min() == 0
    assert auto(x, y - 1e-3, loss="absolute").predictions.min() < -0.01


@pytest.mark.parametrize("loss", ["square", "brier", "log"])
def test_probabilities_stay_between_0_and_1(loss):
    rng = np.random.default_rng(11)
    x = np.where(rng.random((900, 1)) < 0.9, 0.5, 0.99) + rng.uniform(-0.01, 0.01, (900, 4))
    run = auto(x, (rng.random(900) < 0.95).astype(float), loss=loss)
    assert 0 <= run.predictions.min() < run.predictions.max() <= 1
    assert run.corrections[500:].mean() > 0.1
    assert not run.discounted.size


def test_rare_events_are_not_typing_errors():
    rng = np.random.default_rng(12)
    chance = rng.beta(0.2, 20, 2000)
    assert not auto(
        chance[:, None] * rng.uniform(0.5, 2, (2000, 4)), 1.0 * (rng.random(2000) < chance)
    ).discounted.size


def test_it_costs_little_where_the_mean_cannot_be_beaten():
    rng = np.random.default_rng(13)
    x, y = rng.normal(size=(40, 300, 6)) * 0.6 + 50, rng.normal(size=(40, 300)) + 50
    assert rmse(auto(x, y).predictions, y) < 1.012 * rmse(x.mean(axis=2), y)
