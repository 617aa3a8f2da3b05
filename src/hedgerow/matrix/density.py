"""The matrix-weights policy exp(ηS)/tr exp(ηS), from an eigendecomposition of S."""

from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import Floats

Scalars = NDArray[np.inexact]  # real or complex
Field = TypeVar("Field", bound=np.inexact)  # the same, where what goes in decides what comes out

# Lighter directions cannot change a sum of doubles, and their products would be slow denormals.
NEGLIGIBLE = 1e-30


def exponentials(values: NDArray[np.floating], rate: float) -> Floats:
    """exp(rate · (values − max)), at any magnitude and for an infinite rate too."""
    with np.errstate(over="ignore", invalid="ignore"):
        behind = values - values.max()
        weights: Floats = np.where(behind == 0, 1.0, np.exp(rate * behind))
    return weights


def density_root(values: NDArray[np.floating], vectors: NDArray[Field], rate: float) -> NDArray[Field]:
    """A matrix B such that B Bᴴ is the policy for a total gain with these eigenpairs."""
    weights = exponentials(values, rate)
    heavy = weights > NEGLIGIBLE
    root: NDArray[Field] = vectors[:, heavy] * np.sqrt(weights[heavy] / weights.sum())
    return root
