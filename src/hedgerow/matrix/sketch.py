"""The rank-one sketch of matrix multiplicative weights (Carmon, Duchi, Sidford and Tian, 2019)."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from hedgerow import checks
from hedgerow.certificate import Certificate
from hedgerow.matrix.density import Scalars
from hedgerow.matrix.gains import Dense, Gain, LowRank
from hedgerow.matrix.krylov import exponential_direction, top_eigenvalue
from hedgerow.matrix.ledger import Ledger
from hedgerow.matrix.operators import GainSum, checked, gaussian

MAX_SKETCHED = 10_000_000
_PLAY, _CHECK, _CERTIFY = range(3)


class SketchedLearner:
    """Plays the direction of exp(ηS/2) z, for a new Gaussian z each round, and earns vᴴGv.

    Gains may be sparse matrices, `LowRank` objects, `LinearOperator`s or arrays, in any mix.
    Memory is the gains' entries plus about 200 vectors. An operator is kept by reference and
    applied in every later round, so it must not change.

    Args:
        n: The dimension, at most 10 million.
        rate, horizon, span: As for `MatrixLearner`, with the constants of the sketch's bound.
        tol: The error allowed in the unit vector played. It sets the number of Lanczos steps.
        seed: Fixes every draw. None takes fresh entropy.
        dtype: Say `complex` if complex gains will follow real ones. Otherwise it is inferred.

    Attributes:
        products: The number of products with S that the latest direction took.
    """

    def __init__(
        self,
        n: int,
        rate: float | None = None,
        horizon: int | None = None,
        *,
        span: float | None = None,
        tol: float = 1e-6,
        seed: int | None = 0,
        dtype: DTypeLike = float,
    ) -> None:
        self.n = checks.whole("n", n, 1, MAX_SKETCHED)
        self.tol = max(checks.number("tol", tol, 0, 1), 1e-12)
        self.products = 0
        self._complex = np.dtype(dtype).kind == "c"
        self._ledger = Ledger.opened(self._entropy(self._complex), 3 / 8, rate, horizon, span)
        self._seed = np.random.SeedSequence(seed).entropy
        self._draws = 0
        self._total = GainSum()
        self._changed_field = False
        self._direction: Scalars | None = None

    def _entropy(self, is_complex: bool) -> float:
        return math.log(4 * self.n * (2 if is_complex else 1))  # ℂⁿ plays as ℝ²ⁿ

    def _rng(self, purpose: int) -> np.random.Generator:
        """A stream for each draw and purpose, so that errors and certificates disturb no later play."""
        return np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(purpose, self._draws)))

    @property
    def rounds(self) -> int:
        """The number of updates so far."""
        return self._ledger.rounds

    @property
    def rate(self) -> float:
        """η for the coming round."""
        return self._ledger.rate

    @property
    def earned(self) -> float:
        """Σ v_tᴴ G_t v_t so far."""
        return self._ledger.earned

    @property
    def direction(self) -> Scalars:
        """The unit vector v for the coming round, read-only."""
        if self._direction is None:
            start = gaussian(self.n, self._complex, self._rng(_PLAY))
            self._direction, self.products = exponential_direction(
                self._total.__matmul__, start, self.rate / 2, self.tol
            )
            self._direction.flags.writeable = False
        return self._direction

    @property
    def policy(self) -> LowRank:
        """The density matrix v vᴴ for the coming round."""
        return LowRank(self.direction)

    def redraw(self) -> None:
        """Replace the coming round's direction with an independent one.

        The bound needs each gain to be chosen without sight of the direction that it is scored
        against. If a gain was chosen by looking at `direction`, call this before `update`.
        """
        self._draws += 1
        self._direction = None

    def update(self, gains: Gain | None = None, *, losses: Gain | None = None) -> float:
        """Learn one round's matrix, and return its inner product with the policy that was played.

        Raises:
            InputError: The matrix is not n × n, finite and Hermitian. The learner is unchanged.
        """
        name, given, sign = checks.one_of(gains, losses)
        gain, spread = checked(given, self.n, name, self._rng(_CHECK))
        gain = gain if sign < 0 else -gain
        is_complex = self._complex or gain.dtype.kind == "c"
        direction: Dense = self.direction.astype(np.complex128 if is_complex else np.float64)
        earned = float(np.vdot(direction, np.asarray(gain @ direction)).real)
        ledger = replace(self._ledger, entropy=self._entropy(is_complex)).after(earned, spread)
        self._total = self._total.plus(gain)
        self._changed_field |= is_complex != self._complex and self._ledger.widest > 0
        self._ledger, self._complex = ledger, is_complex
        self.redraw()
        return -sign * earned

    def certificate(self) -> Certificate:
        """This run's regret, and ln 4n/η_T + Σ min(s_t, 3η_t s_t²/8), which bounds its expectation."""
        start = gaussian(self.n, self._complex, self._rng(_CERTIFY))
        regret = top_eigenvalue(self._total.__matmul__, start, self.tol) - self.earned
        if self._changed_field:
            reason = "real directions were played before a complex gain came: pass dtype=complex"
            return Certificate(regret, None, reason, self.rounds)
        reason = "holds in expectation only, for gains chosen without sight of the round's direction"
        return Certificate(regret, self._ledger.bound, reason, self.rounds)
