"""The regret bound as a tool: the caller plays the adversary and gets a bound on a spectrum."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator

from hedgerow import checks
from hedgerow.certificate import Certificate
from hedgerow.errors import InputError
from hedgerow.matrix.density import Scalars
from hedgerow.matrix.gains import Gain, LowRank, Square, shaped
from hedgerow.matrix.learner import MatrixLearner
from hedgerow.matrix.sketch import SketchedLearner


@dataclass(frozen=True)
class SpectralBound:
    """What a game shows about the average of its gains.

    Attributes:
        bound: An upper limit on the top eigenvalue, or on the spectral norm of a two-sided game.
        value: That eigenvalue or norm, computed directly.
        earned: The average of tr(PG). The rest of `bound` is the regret bound per round.
        proven: True for the exact learner. A sketch's bound holds in expectation only.
        certificate: The learner's own certificate, in totals.
    """

    bound: float
    value: float
    earned: float
    proven: bool
    certificate: Certificate

    def __str__(self) -> str:
        kind = "proven" if self.proven else "in expectation"
        return f"at most {self.bound:.6g} ({kind}) after {self.certificate.rounds:,} rounds"


def certify_spectrum(
    adversary: Callable[[Any], Gain],
    n: int,
    rounds: int,
    *,
    two_sided: bool = False,
    rate: float | None = None,
    span: float | None = None,
    sketch: bool = False,
    seed: int | None = 0,
    dtype: DTypeLike = float,
) -> SpectralBound:
    """Bound the spectrum of the average of the gains that `adversary` chooses.

    If the adversary keeps tr(PG) at most c on average, the top eigenvalue of its average gain is at
    most c + O(span · √(ln n/rounds)).

    Args:
        adversary: Takes the round's n × n policy P and returns a Hermitian gain G.
        n: The dimension.
        rounds: How many times to call the adversary.
        two_sided: Bound the spectral norm, by playing on diag(G, −G). The adversary then receives
            the difference of the policy's two blocks, and its aim is still a small tr(PG).
        rate, span: As for `MatrixLearner`. The default rate is tuned to `rounds`.
        sketch: Use `SketchedLearner`, and pass P as a `LowRank`. Each gain is scored against a second,
            independent draw, since an adversary can always dodge the one that it has seen.
        seed, dtype: For the sketch.
    """
    size = checks.whole("n", n, 1) * (2 if two_sided else 1)
    rounds = checks.whole("rounds", rounds, 1)
    horizon = rounds if rate is None else None
    learner = (
        SketchedLearner(size, rate, horizon, span=span, seed=seed, dtype=dtype)
        if sketch
        else MatrixLearner(size, rate, horizon, span=span)
    )
    for t in range(1, rounds + 1):
        gain = adversary(_folded(learner.policy, n) if two_sided else learner.policy)
        if isinstance(learner, SketchedLearner):
            learner.redraw()
        try:
            gain = shaped(gain, n, "the gain")
            learner.update(_doubled(gain, n) if two_sided else gain)
        except InputError as error:
            raise InputError(f"round {t}: {error}") from None
    certificate = learner.certificate()
    if certificate.bound is None:
        raise InputError(certificate.reason)
    slack = min(b for b in (certificate.bound, certificate.local_norm) if b is not None)
    earned = learner.earned / rounds
    return SpectralBound(
        earned + slack / rounds, earned + certificate.regret / rounds, earned, not sketch, certificate
    )


def _folded(policy: Scalars | LowRank, n: int) -> Scalars | LowRank:
    """The n × n matrix whose inner product with G is the policy's with diag(G, −G)."""
    if isinstance(policy, LowRank):
        return LowRank(policy.factors.reshape(2, n).T, [1, -1])
    return policy[:n, :n] - policy[n:, n:]


def _doubled(gain: Square, n: int) -> Gain:
    """diag(G, −G), in the form that G has."""
    if isinstance(gain, LowRank):
        return LowRank(linalg.block_diag(gain.factors, gain.factors), np.r_[gain.weights, -gain.weights])
    if isinstance(gain, LinearOperator):
        return LinearOperator(
            shape=(2 * n, 2 * n),
            matvec=lambda v: np.concatenate([gain @ v[:n], -(gain @ v[n:])]),
            dtype=gain.dtype,
        )
    if gain.dtype.kind in "biu":
        gain = gain.astype(np.float64)
    if isinstance(gain, np.ndarray):
        return linalg.block_diag(gain, -gain)
    return sparse.block_diag([gain, -gain])
