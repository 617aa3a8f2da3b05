import itertools

import numpy as np
import pytest

import hedgerow as hr
from hedgerow.losses import as_loss

LOSSES = ["square", "absolute", "pinball(0.8)", "percentage", "huber(0.5)", lambda y, f: (f - y) ** 4]


def data(rounds=30, experts=3, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.normal(2, 3, rounds)
    return y[:, None] + rng.normal(0.3, 1, (rounds, experts)) * np.arange(1, experts + 1), y


def least_on_finer_grids(cost, start):
    """The minimum of a convex function of two numbers."""
    steps = np.array(list(itertools.product(np.linspace(-1, 1, 21), repeat=2)))
    for reach in 0.5 ** np.arange(22):
        points = start + reach * steps
        start = points[cost(points).argmin()]
    return cost(start[None])[0]


@pytest.mark.parametrize("loss", [*LOSSES, "log", "brier"])
@pytest.mark.parametrize("seed", [0, 1])
def test_convex_mixture(loss, seed):
    x, y = data(seed=seed)
    x, y = (1 / (1 + np.exp(-x)), (y > 0) * 1.0) if loss in ("log", "brier") else (x, y)

    def cost(points):
        a, b = points.clip(0, 1).T
        return (
            as_loss(loss).of_arrays(y, np.column_stack([a, (1 - a) * b, (1 - a) * (1 - b)]) @ x.T).sum(axis=1)
        )

    found = hr.oracle(x, y, "convex", loss)
    assert 0.999 < found.loss / least_on_finer_grids(cost, np.full(2, 0.5)) < 1 + 1e-7
    assert found.weights.min() >= 0
    assert found.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(found.predictions, x @ found.weights)


@pytest.mark.parametrize("loss", LOSSES)
def test_linear_combination(loss):
    x, y = data(experts=2)
    least = least_on_finer_grids(lambda w: as_loss(loss).of_arrays(y, w @ x.T).sum(axis=1), np.zeros(2))
    assert 0.999 < hr.oracle(x, y, "linear", loss).loss / least < 1 + 1e-7


@pytest.mark.parametrize("typo", [0, 1e12, 1e100])
@pytest.mark.parametrize("switches", [0, 1, 2, 50])
def test_switching_sequence(switches, typo):
    x, y = data(7)
    x[[0, 2, 3], [2, 1, 0]] += typo
    paths = np.array(list(itertools.product(range(3), repeat=7)))
    allowed = paths[(np.diff(paths) != 0).sum(axis=1) <= switches]
    found = hr.oracle(x, y, "switching", switches=switches)
    assert found.loss == pytest.approx(((x[np.arange(7), allowed] - y) ** 2).sum(axis=1).min())
    assert np.count_nonzero(np.diff(found.weights.argmax(axis=1))) <= switches


def test_absent_forecasts_stand_as_the_mean_and_absent_outcomes_are_left_out():
    found = hr.oracle([[1, 3, None], [1, 5, 2], [None] * 3, [0, 0, 99]], [2, 2, 2, None], "expert")
    assert (found.loss, found.weights.tolist()) == (0, [0, 0, 1])
    np.testing.assert_equal(found.predictions, [2, 2, np.nan, 99])


@pytest.mark.parametrize("loss", LOSSES[:4])
@pytest.mark.parametrize("kind", ["expert", "convex", "linear", "switching"])
def test_units_and_degenerate_experts(kind, loss):
    x, y = data()
    wanted = hr.oracle(x, y, kind, loss)
    for unit in (1e-9, 1e9):
        np.testing.assert_allclose(
            hr.oracle(unit * x, unit * y, kind, loss).weights, wanted.weights, atol=1e-6
        )
    assert hr.oracle(np.hstack([x, x]), y, kind, loss).loss == pytest.approx(wanted.loss)
    assert hr.oracle(np.column_stack([x, y]), y, kind, loss).loss == pytest.approx(0, abs=1e-7)
    assert hr.oracle(np.ones((4, 2)), np.ones(4), kind, loss).loss == pytest.approx(0, abs=1e-7)


@pytest.mark.parametrize("loss", LOSSES[:5])
@pytest.mark.parametrize("kind", ["convex", "linear"])
def test_an_expert_in_the_wrong_unit_does_no_harm(kind, loss):
    x, y = data()
    spoilt = np.column_stack([x, 1e9 * (5 + x[:, 0] ** 2)])
    assert hr.oracle(spoilt, y, kind, loss).loss <= hr.oracle(x, y, kind, loss).loss * (1 + 1e-5)


@pytest.mark.parametrize("loss", ["square", "absolute", "huber(0.5)"])
def test_a_high_level_does_not_matter_to_a_mixture(loss):
    x, y = data()
    assert hr.oracle(x + 1e8, y + 1e8, loss=loss).loss == pytest.approx(
        hr.oracle(x, y, loss=loss).loss, rel=1e-5
    )


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"kind": "best"}, "unknown oracle"),
        ({"outcomes": [1.0]}, "needs forecasts"),
        ({"outcomes": [None, None]}, "needs a round"),
        ({"forecasts": [[1, 2], [np.inf, 2]]}, "forecasts, row 1, column 0: inf"),
        ({"outcomes": [1, 0], "loss": "percentage"}, "outcomes, row 1: 0"),
        ({"loss": "log"}, "forecasts, row 0, column 1: 2 is not a probability"),
        ({"kind": "switching", "switches": -1}, "switches must"),
    ],
)
def test_bad_input(given, message):
    with pytest.raises(hr.InputError, match=message):
        hr.oracle(**{"forecasts": [[1, 2], [1, 2]], "outcomes": [1, 1]} | given)
