import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import aslinearoperator

from hedgerow import InputError, LowRank, certify_spectrum


@pytest.mark.parametrize("sketch", [False, True])
@pytest.mark.parametrize("two_sided", [False, True])
def test_signs_chosen_against_the_policy_balance_a_sum(rng, hermitian, two_sided, sketch):
    chosen = []

    def adversary(policy):
        gain = hermitian(rng, 6, complex)
        dense = policy.toarray() if sketch else policy
        chosen.append(-gain if np.vdot(dense, gain).real > 0 else gain)
        return chosen[-1]

    proof = certify_spectrum(adversary, 6, 100, two_sided=two_sided, sketch=sketch, dtype=complex)
    values = np.linalg.eigvalsh(np.mean(chosen, axis=0))
    assert proof.value == pytest.approx(np.abs(values).max() if two_sided else values[-1], abs=1e-5)
    assert proof.value <= proof.bound < (1 if sketch else 0.5)
    assert proof.proven != sketch
    assert ("in expectation" in str(proof)) == sketch


@pytest.mark.parametrize(
    "form", [np.array, sparse.csr_array, aslinearoperator, lambda g: LowRank([0, 1], -1)]
)
def test_trap_the_one_sided_bound_is_not_on_the_norm(form):
    gain = form(np.diag([0, -1]))
    assert certify_spectrum(lambda _: gain, 2, 100).bound < 0.1
    assert 1 <= certify_spectrum(lambda _: gain, 2, 100, two_sided=True).bound < 1.3


def test_an_error_names_its_round():
    gains = iter([np.eye(2), np.eye(3)])
    with pytest.raises(InputError, match=r"round 2: the gain has shape \(3, 3\)"):
        certify_spectrum(lambda _: next(gains), 2, 5)
