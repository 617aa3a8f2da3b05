import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, sparse, special
from scipy.sparse.linalg import aslinearoperator

from hedgerow import InputError, LowRank, MatrixLearner, StateError

TUNINGS = [{}, {"rate": 0.3}, {"horizon": 30}, {"span": 2.0}, {"rate": 0.3, "local_norm": False}]


def slow_policy(total, rate):
    power = linalg.expm(rate * total)
    return power / np.trace(power)


@pytest.mark.parametrize("kind", [float, complex])
def test_matches_the_formulas(rng, hermitian, kind):
    learner, total, earned, local = MatrixLearner(5, rate=0.4), np.zeros((5, 5)), 0, 0
    for _ in range(20):
        gain, policy = hermitian(rng, 5, kind), slow_policy(total, 0.4)
        np.testing.assert_allclose(learner.policy, policy, atol=1e-12)
        assert learner.update(gain) == pytest.approx(np.trace(policy @ gain).real)
        total, earned = total + gain, earned + np.trace(policy @ gain).real
        local += 0.4 * np.trace(policy @ linalg.sqrtm(gain @ gain)).real
    certificate = learner.certificate()
    assert certificate.regret == pytest.approx(np.linalg.eigvalsh(total)[-1] - earned)
    assert certificate.local_norm == pytest.approx(local + math.log(5) / 0.4)


@pytest.mark.parametrize("horizon", [None, 40])
def test_diagonal_losses_reproduce_hedge(rng, horizon):
    losses, learner = rng.random((40, 6)), MatrixLearner(6, horizon=horizon, span=1.0)
    for t, loss in enumerate(losses):
        rate = math.sqrt(8 * math.log(6) / 40) if horizon else 2 * math.sqrt(math.log(6) / (t + 1))
        np.testing.assert_allclose(learner.policy, np.diag(special.softmax(-rate * losses[:t].sum(0))))
        learner.update(losses=np.diag(loss))


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.integers(1, 5), st.sampled_from(TUNINGS), st.sampled_from([float, complex]))
def test_bounds_hold_against_an_adaptive_adversary(hermitian, seed, n, tuning, kind):
    rng, learner = np.random.default_rng(seed), MatrixLearner(n, **tuning)
    for _ in range(30):
        neglected = np.linalg.eigh(learner.policy)[1][:, 0]
        gain = np.outer(neglected, neglected.conj()) + rng.random() * hermitian(rng, n, kind)
        learner.update(gain * 10 ** rng.uniform(-2, 0.5))
    certificate = learner.certificate()
    assert certificate.regret <= certificate.bound + 1e-9
    assert certificate.local_norm is None or certificate.regret <= certificate.local_norm + 1e-9
    assert np.trace(learner.policy) == pytest.approx(1)
    assert np.linalg.eigvalsh(learner.policy)[0] > -1e-12


def test_anytime_bound_is_within_the_textbook_one(rng, hermitian):
    learner = MatrixLearner(4, span=2.0)
    for _ in range(200):
        learner.update(hermitian(rng, 4))
    assert learner.certificate().bound <= 2 * math.sqrt(200 * math.log(4))


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_default_rate_ignores_the_unit(rng, hermitian, unit):
    plain, scaled = MatrixLearner(4), MatrixLearner(4)
    for _ in range(10):
        plain.update(gain := hermitian(rng, 4))
        scaled.update((gain + 100 * np.eye(4)) * unit)
    np.testing.assert_allclose(scaled.policy, plain.policy, atol=1e-10)
    assert scaled.certificate().bound / unit == pytest.approx(plain.certificate().bound)


def test_a_direction_returns_after_a_huge_deficit():
    learner = MatrixLearner(2, rate=1.0)
    learner.update(np.diag([1e9, 0]))
    np.testing.assert_array_equal(learner.policy, np.diag([1, 0]))
    learner.update(np.diag([0, 1e9]))
    np.testing.assert_allclose(learner.policy, np.eye(2) / 2)


def test_trap_the_policy_does_not_see_its_own_round(rng, hermitian):
    learner = MatrixLearner(4, rate=0.5)
    earned = [learner.update(hermitian(rng, 4) * rng.choice([-1, 1])) for _ in range(400)]
    assert abs(np.mean(earned)) < 3 * np.std(earned) / 20
    assert learner.certificate().regret > 0


def test_trap_the_policy_is_not_a_product_of_exponentials():
    first, second = np.array([[1.0, 0], [0, -1]]), np.array([[0, 1.0], [1, 0]])
    learner = MatrixLearner(2, rate=1.0)
    learner.update(first)
    learner.update(second)
    product = linalg.expm(first) @ linalg.expm(second)
    np.testing.assert_allclose(learner.policy, slow_policy(first + second, 1))
    assert np.abs(learner.policy - product / np.trace(product)).max() > 0.1


def test_trap_complex_gains_need_the_conjugate():
    gain, learner = np.array([[0, -1j], [1j, 0]]), MatrixLearner(2, rate=50.0)
    learner.update(gain)
    assert np.sum(learner.policy * gain).real == pytest.approx(-1)
    assert learner.update(gain) == pytest.approx(1)


def test_trap_the_local_norm_bound_needs_its_condition():
    learner = MatrixLearner(2, rate=0.5)
    for gain in [[-1, 0]] * 20 + [[100, 0]]:
        learner.update(np.diag(gain))
    certificate = learner.certificate()
    assert certificate.local_norm is None
    assert "round 21" in certificate.reason
    assert 80 < certificate.regret <= certificate.bound


@pytest.mark.parametrize(
    "form",
    [
        lambda g: g,
        LowRank.toarray,
        lambda g: sparse.coo_array(g.toarray()),
        lambda g: aslinearoperator(g.toarray()),
    ],
)
def test_every_form_of_gain(rng, form):
    gain, learner = LowRank(rng.standard_normal((4, 2)), [1, -2]), MatrixLearner(4, rate=0.2)
    learner.update(form(gain))
    np.testing.assert_allclose(learner.policy, slow_policy(gain.toarray(), 0.2))


@pytest.mark.parametrize(
    ("gain", "message"),
    [
        ([[0, np.nan], [np.nan, 0]], r"nan at index \(0, 1\)"),
        ([[0, 1], [2, 0]], r"entry \(0, 1\) is 1 and entry \(1, 0\) is 2"),
        ([[0, 1j], [1j, 0]], "not symmetric or Hermitian"),
        (np.eye(3), r"shape \(3, 3\)"),
        ([["a", "b"], ["c", "d"]], "must hold numbers"),
        (np.diag([1.7e308, -1.7e308]), "overflow"),
        (None, "exactly one"),
    ],
)
def test_bad_gains_leave_the_learner_unchanged(gain, message):
    learner = MatrixLearner(2)
    learner.update([[1, 0.5], [0.5, 0]])
    policy, certificate = learner.policy.copy(), learner.certificate()
    with pytest.raises(InputError, match=message):
        learner.update(gain)
    np.testing.assert_array_equal(learner.policy, policy)
    assert learner.certificate() == certificate


@pytest.mark.parametrize(
    "bad", [{"n": 0}, {"n": 10**6}, {"rate": -1}, {"rate": 1, "horizon": 5}, {"horizon": 2.5}]
)
def test_bad_settings(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        MatrixLearner(**{"n": 2, **bad})


@pytest.mark.parametrize("before", [0, 5])
@pytest.mark.parametrize("tuning", TUNINGS)
def test_a_loaded_learner_continues_exactly(rng, hermitian, tmp_path, tuning, before):
    learner = MatrixLearner(3, **tuning)
    for _ in range(before):
        learner.update(hermitian(rng, 3, complex))
    learner.save(tmp_path / "state")
    loaded = MatrixLearner.load(tmp_path / "state")
    for _ in range(5):
        assert learner.update(gain := hermitian(rng, 3)) == loaded.update(gain)
    assert loaded.certificate() == learner.certificate()


def test_a_damaged_state_is_refused(tmp_path):
    MatrixLearner(3).save(path := tmp_path / "state")
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(StateError, match="damaged"):
        MatrixLearner.load(path)
