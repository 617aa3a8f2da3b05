import numpy as np
import pytest
from reference.losses import LOSSES

import hedgerow as hr
from hedgerow.losses import as_loss


def points(name):
    rng = np.random.default_rng(0)
    return rng.uniform(0.01, 0.99, (2, 50)) if name in ("log", "brier") else rng.normal(0, 2, (2, 50))


@pytest.mark.parametrize("name", LOSSES)
def test_values_and_slopes(name):
    loss, (y, f) = as_loss(name), points(name)
    np.testing.assert_allclose(loss.of_arrays(y, f), list(map(LOSSES[name][0], y, f)))
    numerical = (loss.of_arrays(y, f + 1e-6) - loss.of_arrays(y, f - 1e-6)) / 2e-6
    np.testing.assert_allclose(loss.slope(y, f, loss.parameter), numerical, rtol=1e-5)
    assert np.isnan(loss.of_arrays(np.array([np.nan, 0.5]), np.array([0.5, np.nan]))).all()
    assert as_loss(str(loss)) == loss


@pytest.mark.parametrize("name", ["log", "brier"])
def test_the_stated_rate_is_the_largest_that_is_exp_concave(name):
    loss, f = as_loss(name), np.linspace(0.001, 0.999, 500)
    bends = [
        np.diff(np.exp(-times * loss.mixable_rate * loss.of_arrays(1.0, f)), 2).max() for times in (1, 1.05)
    ]
    assert bends[0] < 1e-12 < bends[1]


def test_percentage_loss_picks_the_best_expert_when_outcomes_are_negative():
    y = np.linspace(-9, -5, 50)
    run = hr.replay(y[:, None] * [1.01, 1.5], y, "mlpoly", "percentage")
    assert run.final_weights[0] > 0.99


@pytest.mark.parametrize("rule", ["auto", "hedge", "mlpoly", "boa", "ridge"])
def test_certain_and_wrong_probabilities_stay_finite(rule):
    rng = np.random.default_rng(0)
    run = hr.replay(rng.integers(0, 2, (200, 3)), rng.integers(0, 2, 200), rule, "log")
    assert np.all((run.predictions >= 0) & (run.predictions <= 1))
    assert np.isfinite(run.certificate.regret)


def test_hedge_under_log_loss_is_bayes_rule():
    x, y = np.tile([0.2, 0.6], (4, 1)), [1, 1, 0, 1]
    likelihood = np.array([0.2**3 * 0.8, 0.6**3 * 0.4])
    np.testing.assert_allclose(hr.replay(x, y, "hedge", "log").final_weights, likelihood / likelihood.sum())
