"""Quantum-entropy scores: the squared length of a whitened row under the matrix-weights policy."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hedgerow.matrix.density import exponentials
from hedgerow.robust.blocks import Reals
from hedgerow.robust.covariance import SKETCH_RANK, Covariance, Whitener
from hedgerow.robust.rows import HEAVY_WORK, squared_norms

ALPHA = 4.0
RANK = 32


@dataclass(frozen=True)
class Scorer:
    """τ(x) = zᵀUz, with z the whitened row and U ∝ exp(αΣ/(λmax − 1)) for the whitened second moment Σ.

    It is held as τ(x) = level · ‖x − mean‖² + Σ_j weights_j ⟨probe_j, x − mean⟩². Directions past
    the leading eigenvectors of Σ share one weight. A row like the baseline's scores about 1.
    """

    mean: Reals
    probes: Reals
    weights: Reals
    level: float
    spectrum: Reals

    @classmethod
    def of(cls, covariance: Covariance, baseline: Whitener) -> Self:
        n, d = covariance.rows.n, covariance.rows.d
        spectrum, directions = baseline.relative_spectrum(covariance, RANK)
        bulk = min(1.0, float(spectrum[-1]))
        # The policy sharpens with the dimension, or the bulk's d small weights would drown the spikes.
        weights = exponentials(np.append(spectrum, bulk), max(ALPHA, np.log(d)) / max(spectrum[0] - 1, 1.0))
        weights, shared = weights[:-1] - weights[-1], float(weights[-1])
        if n * d * d > HEAVY_WORK:
            baseline = baseline.truncated(SKETCH_RANK)
        level = 1 / baseline.rest if len(baseline.variances) < d else 0.0
        trace = float(weights.sum()) + shared * d
        weights = np.concatenate([weights, shared * (1 / baseline.variances - level)])
        probes = np.hstack([directions, baseline.axes]).astype(covariance.rows.frame.dtype)
        return cls(baseline.mean, probes, weights / trace, shared * level / trace, spectrum)

    def __call__(self, block: Reals) -> Reals:
        """Score rows that are in the covariance's frame."""
        centred = block - self.mean.astype(block.dtype)
        squares = np.square(centred @ self.probes, dtype=np.float64)
        scores: Reals = squares @ self.weights + self.level * squared_norms(centred)
        return scores.clip(0)

    def is_shared_above(self, threshold: float, covariance: Covariance, least: int) -> bool:
        """Whether some eigenvalue exceeds `threshold` through at least `least` rows, not a stray one."""
        count = int((self.spectrum > threshold).sum())
        if count == 0:
            return False
        probes, mean = self.probes[:, :count], self.mean

        def moments(block: Reals) -> Reals:
            squares = np.square((block - mean) @ probes)
            return np.array([squares.sum(axis=0), np.square(squares).sum(axis=0)])

        second, fourth = covariance.rows.total(moments, covariance.kept)
        return bool((second**2 >= least * fourth).any())
