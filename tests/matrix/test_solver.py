import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from hedgerow import InputError, e_optimal_design, minimize_top_eigenvalue


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 2**32),
    st.integers(1, 7),
    st.integers(1, 12),
    st.sampled_from([float, complex]),
    st.sampled_from([1e-100, 1, 1e100]),
)
def test_both_limits_can_be_checked_by_hand(hermitian, seed, n, count, kind, unit):
    rng = np.random.default_rng(seed)
    matrices = np.array([hermitian(rng, n, kind) for _ in range(count)])
    best = minimize_top_eigenvalue(matrices * unit, tol=1e-3)
    assert best.converged
    assert best.weights.min() >= 0
    assert (best.weights.sum(), np.trace(best.witness)) == pytest.approx((1, 1))
    assert best.upper / unit == pytest.approx(np.linalg.eigvalsh(np.tensordot(best.weights, matrices, 1))[-1])
    assert best.lower / unit == pytest.approx(min(np.trace(best.witness @ m).real for m in matrices))
    assert best.upper - best.lower <= 1e-3 * abs(best.upper) + 1e-6 * unit


def test_diagonal_matrices_give_the_linear_programs_value(rng):
    payoffs = rng.random((8, 15))
    rows = np.hstack([payoffs, -np.ones((8, 1))])
    value = optimize.linprog([0] * 15 + [1], rows, np.zeros(8), [[1] * 15 + [0]], [1]).fun
    best = minimize_top_eigenvalue(map(np.diag, payoffs.T), tol=1e-4)
    assert best.lower <= value <= best.upper <= best.lower * (1 + 1e-4)


def test_an_optimum_of_zero_closes(rng, hermitian):
    matrix = hermitian(rng, 4)
    best = minimize_top_eigenvalue([matrix, -3 * matrix])
    assert best.converged
    np.testing.assert_allclose(best.weights, [0.75, 0.25], atol=1e-3)


def test_quadratic_regression_has_the_known_design():
    points = np.linspace(-1, 1, 21)
    design = e_optimal_design(np.vander(points, 3), tol=1e-4)
    assert design.lower <= 0.2 <= design.upper
    np.testing.assert_allclose(design.weights[[0, 10, 20]], [0.2, 0.6, 0.2], atol=0.01)


@pytest.mark.parametrize("spread", [0, 3])
def test_a_design_reaches_its_lower_limit(rng, spread):
    rows = rng.standard_t(3, (400, 12)) * np.logspace(0, spread, 12)
    design = e_optimal_design(rows)
    assert design.lower == pytest.approx(np.linalg.eigvalsh(rows.T * design.weights @ rows)[0])
    assert design.upper == pytest.approx(np.einsum("ij,jk,ik->i", rows, design.witness, rows).max())
    assert design.upper <= 1.01 * design.lower


def test_rows_that_do_not_span_score_zero(rng):
    design = e_optimal_design(rng.standard_normal((3, 5)))
    assert (design.lower, design.upper) == pytest.approx((0, 0))


def test_running_out_of_steps_is_reported(rng):
    design = e_optimal_design(rng.standard_normal((200, 10)), tol=1e-6, max_steps=5)
    assert not design.converged
    assert 0 < design.lower < design.upper


@pytest.mark.parametrize(
    ("solve", "data", "message"),
    [
        (minimize_top_eigenvalue, [], "empty"),
        (minimize_top_eigenvalue, [np.eye(2), np.eye(3)], "matrix 1 has shape"),
        (minimize_top_eigenvalue, np.eye(2), "sequence of square matrices"),
        (e_optimal_design, [[1, np.nan]], r"nan at index \(0, 1\)"),
        (e_optimal_design, [1, 2], "one row per candidate"),
    ],
)
def test_bad_input(solve, data, message):
    with pytest.raises(InputError, match=message):
        solve(data)
