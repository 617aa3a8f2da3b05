"""The exact matrix multiplicative weights learner."""

import math
from dataclasses import asdict, replace
from typing import Self

import numpy as np
from scipy import linalg

from hedgerow import checks
from hedgerow.arrays import Floats
from hedgerow.certificate import Certificate
from hedgerow.matrix.density import Scalars, density_root
from hedgerow.matrix.gains import Gain, dense_hermitian, disc_spread
from hedgerow.matrix.ledger import Ledger, overflow
from hedgerow.storage import FilePath, opened_archive, save_archive

MAX_DENSE = 10_000


class MatrixLearner:
    """Plays P = exp(ηS)/tr exp(ηS), where S sums the gains of earlier rounds, and earns tr(PG).

    Gains are real symmetric or complex Hermitian. Diagonal gains reproduce Hedge. A round costs
    O(n³); past a few thousand dimensions, use `SketchedLearner`.

    Args:
        n: The dimension, at most 10,000.
        rate: A fixed η. Without it, η is √(8 ln n/horizon)/span, or 2√(ln n/t)/span in round t
            when there is no horizon.
        horizon: The number of rounds, if known.
        span: The largest λmax − λmin of a gain. The default is the widest seen so far, which makes
            the learner independent of the unit. A wrong span costs regret, never validity.
        local_norm: Whether to track the local-norm bound, at the price of decomposing each gain.

    >>> learner = MatrixLearner(2, rate=math.log(3))
    >>> learner.update([[1, 0], [0, 0]])
    0.5
    >>> learner.policy.diagonal().round(2)
    array([0.75, 0.25])
    """

    def __init__(
        self,
        n: int,
        rate: float | None = None,
        horizon: int | None = None,
        *,
        span: float | None = None,
        local_norm: bool = True,
    ) -> None:
        self.n = checks.whole("n", n, 1, MAX_DENSE, ": use SketchedLearner")
        self._ledger = Ledger.opened(math.log(self.n), 1 / 8, rate, horizon, span)
        # Multiples of I change neither policy nor regret. Kept apart, they cost S no precision.
        self._total: Scalars = np.zeros((self.n, self.n))
        self._offset = 0.0
        self._local_terms = 0.0
        self._no_local_norm = "" if local_norm else "it is switched off"
        self._policy: Scalars | None = None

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
        """Σ tr(P_t G_t) so far."""
        return self._ledger.earned + self._offset

    @property
    def total(self) -> Scalars:
        """The sum of the gains so far."""
        return self._total + self._offset * np.eye(self.n)

    @property
    def policy(self) -> Scalars:
        """The density matrix for the coming round: positive semidefinite, of trace 1, read-only."""
        if self._policy is None:
            if self._ledger.widest == 0:
                self._policy = np.eye(self.n) / self.n
            else:
                root = density_root(*np.linalg.eigh(self._total), self.rate)
                self._policy = root @ root.conj().T
            self._policy.flags.writeable = False
        return self._policy

    def update(self, gains: Gain | None = None, *, losses: Gain | None = None) -> float:
        """Learn one round's matrix, and return its inner product with the policy that was played.

        Raises:
            InputError: The matrix is not n × n, finite and Hermitian. The learner is unchanged.
        """
        name, given, sign = checks.one_of(gains, losses)
        gain = dense_hermitian(given, self.n, name)
        gain *= -sign
        offset = float((gain.diagonal().real / self.n).sum())
        with np.errstate(over="ignore", invalid="ignore"):
            gain[np.diag_indices(self.n)] -= offset
            total = self._total + gain
        if not math.isfinite(2 * self.n * float(np.abs(total).max()) + abs(self._offset + offset)):
            raise overflow()
        earned = float(np.vdot(self.policy, gain).real)
        if self._no_local_norm:
            self._ledger = self._ledger.after(earned, self._spread(gain))
        else:
            values, vectors = np.linalg.eigh(gain)
            masses = np.einsum("ij,ij->j", vectors.conj(), self.policy @ vectors).real
            self._ledger = self._ledger.after(earned, float(values[-1] - values[0]))
            self._track_local_norm(values + offset, masses)
        self._total, self._offset, self._policy = total, self._offset + offset, None
        return -sign * (earned + offset)

    def _spread(self, gain: Scalars) -> float:
        """λmax − λmin where the rate depends on it; otherwise an upper limit that costs only O(n²)."""
        if self._ledger.adapts:
            return float(np.ptp(np.linalg.eigvalsh(gain)))
        return min(disc_spread(gain), math.sqrt(2) * float(linalg.norm(gain.ravel())))

    def _track_local_norm(self, values: Floats, masses: Floats) -> None:
        """Add η ‖G‖ tr(P|G|), given G's eigenvalues and the policy's mass on each."""
        rate = self._ledger.last_rate
        if math.isinf(rate):  # every gain so far is a multiple of I, and adds no regret
            return
        if (reach := rate * float(values[-1])) > 1 + 1e-12:
            self._no_local_norm = f"it needs ηG ⪯ I, and round {self.rounds} had η·λmax = {reach:.3g}"
        else:
            self._local_terms += rate * float(np.abs(values).max()) * float(masses @ np.abs(values))

    def certificate(self) -> Certificate:
        """The regret λmax(ΣG) − Σ tr(PG), with two proven bounds on it.

        `bound` is ln n/η_T + Σ min(s_t, η_t s_t²/8), with s_t the spread of round t's eigenvalues.
        `local_norm` is ln n/η_T + Σ η_t ‖G_t‖ tr(P_t|G_t|), or None unless η_t G_t ⪯ I in every round.
        """
        ledger = self._ledger
        reason = "matrix multiplicative weights with non-increasing rates"
        if self._no_local_norm:
            reason += f"; no local-norm bound, as {self._no_local_norm}"
        return Certificate(
            regret=float(np.linalg.eigvalsh(self._total)[-1]) - ledger.earned,
            bound=ledger.bound,
            reason=reason,
            rounds=ledger.rounds,
            local_norm=None if self._no_local_norm else ledger.entropy / ledger.last_rate + self._local_terms,
        )

    def save(self, path: FilePath) -> None:
        """Write the state atomically. A loaded learner continues exactly as this one would."""
        settings = {
            "ledger": asdict(self._ledger),
            "offset": self._offset,
            "local_terms": self._local_terms,
            "no_local_norm": self._no_local_norm,
        }
        save_archive(path, "MatrixLearner", settings, {"total": self._total})

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Read what `save` wrote, raising StateError if the file is damaged."""
        with opened_archive(path, "MatrixLearner") as (settings, arrays):
            saved, total = settings["ledger"], arrays["total"]
            learner = cls(len(total), saved["fixed_rate"], saved["horizon"], span=saved["span"])
            ledger = learner._ledger = replace(
                learner._ledger,
                rounds=int(saved["rounds"]),
                widest=float(saved["widest"]),
                last_rate=float(saved["last_rate"]),
                gaps=float(saved["gaps"]),
                earned=float(saved["earned"]),
            )
            learner._total = dense_hermitian(total, learner.n, "the total gain")
            learner._offset, learner._local_terms = float(settings["offset"]), float(settings["local_terms"])
            learner._no_local_norm = str(settings["no_local_norm"])
            sizes = (ledger.rounds, ledger.widest, ledger.gaps, abs(learner.earned))
            if not (all(0 <= size < math.inf for size in sizes) and ledger.last_rate > 0):
                raise ValueError("its running sums are impossible")
        return learner
