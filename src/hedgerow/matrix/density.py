"""The matrix-weights policy exp(ηS)/tr exp(ηS), from an eigendecomposition of S."""

import numpy as np

from hedgerow.matrix.checks import Array

# Lighter directions cannot change a sum of doubles, and their products would be slow denormals.
NEGLIGIBLE = 1e-30


def exponentials(values: Array, rate: float) -> Array:
    """exp(rate · (values − max)), at any magnitude and for an infinite rate too."""
    with np.errstate(over="ignore", invalid="ignore"):
        behind = values - values.max()
        weights: Array = np.where(behind == 0, 1.0, np.exp(rate * behind))
    return weights


def density_root(values: Array, vectors: Array, rate: float) -> Array:
    """A matrix B such that B Bᴴ is the policy for a total gain with these eigenpairs."""
    weights = exponentials(values, rate)
    heavy = weights > NEGLIGIBLE
    root: Array = vectors[:, heavy] * np.sqrt(weights[heavy] / weights.sum())
    return root
