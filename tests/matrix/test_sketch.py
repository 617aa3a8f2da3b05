import math
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from hedgerow import InputError, LowRank, SketchedLearner
from hedgerow.matrix.krylov import exponential_direction

SPECTRA = {
    "even": lambda rng, n: rng.uniform(-1, 1, n),
    "spike": lambda rng, n: np.append(rng.uniform(-1, 0, n - 1), 1),
    "skewed": lambda rng, n: -(rng.random(n) ** 4),
    "two values": lambda rng, n: rng.choice([-1.0, 1.0], n),
}


@pytest.mark.parametrize("tol", [1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("rate", [0.01, 3, 30, 3_000])
@pytest.mark.parametrize("spectrum", SPECTRA)
def test_lanczos_meets_its_tolerance(rng, spectrum, rate, tol):
    values, start = SPECTRA[spectrum](rng, 3_000), rng.standard_normal(3_000)
    exact = np.exp(rate * (values - values.max())) * start
    found, _ = exponential_direction(lambda v: values * v, start, rate, tol)
    assert np.linalg.norm(found - exact / np.linalg.norm(exact)) <= 3 * tol


@pytest.mark.parametrize("kind", [float, complex])
def test_every_form_plays_the_same(rng, kind):
    forms = [
        lambda g: g,
        LowRank.toarray,
        lambda g: sparse.csr_array(g.toarray()),
        lambda g: aslinearoperator(g.toarray()),
    ]
    learners = [SketchedLearner(12, rate=0.1, tol=1e-10, dtype=kind) for _ in range(5)]
    total, earned = 0, 0
    for t in range(20):
        factors = rng.standard_normal((12, 2)) + (1j * rng.standard_normal((12, 2)) if kind is complex else 0)
        gain, played = LowRank(factors, [1, -1]), learners[0].direction
        score = np.vdot(played, gain.toarray() @ played).real
        for learner, form in zip(learners, [*forms, forms[t % 4]], strict=True):
            assert learner.update(losses=form(-gain)) == pytest.approx(-score, abs=1e-6)
        total, earned = total + gain.toarray(), earned + score
    for learner in learners:
        assert learner.certificate().regret == pytest.approx(np.linalg.eigvalsh(total)[-1] - earned, abs=1e-5)


def test_the_seed_fixes_the_play():
    first, same, other = (SketchedLearner(9, seed=seed).direction for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, same)
    assert not np.allclose(first, other)


def test_trap_the_exact_bound_does_not_carry_over():
    learner = SketchedLearner(2, rate=0.01)
    for _ in range(2_000):
        learner.update(np.diag([1.0, 0]))
    certificate = learner.certificate()
    assert math.log(2) / 0.01 + 0.01 * 2_000 < certificate.regret < certificate.bound
    assert "in expectation" in certificate.reason


def test_trap_each_round_draws_a_new_vector():
    """With a reused draw, a gain at right angles to the last direction would never be earned."""
    learner, last = SketchedLearner(2, horizon=400), np.array([1.0, 0])
    for _ in range(400):
        gain, last = LowRank([-last[1], last[0]]), learner.direction
        learner.update(gain)
    assert learner.certificate().regret < learner.certificate().bound < 100


def test_a_hundred_thousand_dimensions_take_a_few_hundred_vectors(rng):
    n = 100_000
    entries = sparse.random_array((n, n), density=1 / n, rng=rng)
    spike = LowRank(np.full(n, n**-0.5), 50)
    tracemalloc.start()
    learner = SketchedLearner(n, rate=0.5)
    for gain in (entries + entries.T, spike, aslinearoperator(sparse.eye_array(n))):
        learner.update(gain)
    direction, peak = learner.direction, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert abs(direction @ spike.factors[:, 0]) > 0.9
    assert peak < 100 * 8 * n


@pytest.mark.parametrize(
    ("gain", "message"),
    [
        (sparse.csr_array([[0, np.inf], [np.inf, 0]]), r"inf at index \(0, 1\)"),
        (sparse.csr_array([[0, 1], [0, 0]]), "not symmetric"),
        (aslinearoperator(np.array([[0.0, 1], [0, 0]])), "not symmetric"),
        (aslinearoperator(np.full((2, 2), np.nan)), "nan"),
        (LowRank([1, 2, 3]), r"shape \(3, 3\)"),
    ],
)
def test_bad_gains_leave_the_learner_unchanged(gain, message):
    learner, twin = SketchedLearner(2), SketchedLearner(2)
    with pytest.raises(InputError, match=message):
        learner.update(gain)
    assert [learner.update(np.diag([1, 0])) for _ in range(3)] == [
        twin.update(np.diag([1, 0])) for _ in range(3)
    ]


def test_no_bound_when_complex_gains_come_unannounced():
    learner = SketchedLearner(2)
    learner.update(np.diag([1, 0]))
    learner.update([[0, 1j], [-1j, 0]])
    assert learner.certificate().bound is None
