"""Finds the mixture of some distributions that is nearest to a given one."""

import numpy as np

from hedgerow.arrays import Floats

_RIDGE = 1e-6  # makes models that say the same share their weight
_PAIRS = 1 << 20  # of quantiles, compared at a time


def mixture_weights(models: Floats, combined: Floats) -> Floats:
    """The weights that minimise ∫ (Σ wₖ Fₖ − F)², summed over forecasts, each on its own scale.

    Args:
        models: The (forecasts, K, levels) quantiles of the Fₖ, at the middles of equal bands of probability.
        combined: The (forecasts, levels) quantiles of F. If they are the plain mean, weights are equal.
    """
    from scipy.optimize import nnls

    count, width, _ = models.shape
    if np.abs(models.mean(axis=1) - combined).max() <= 1e-9 * np.abs(models).max():
        return np.full(width, 1 / width)
    every = np.concatenate([models, combined[:, None]], axis=1)
    pieces = np.array_split(every, min(count, 1 + count * every[0].size ** 2 // _PAIRS))
    sizes, axes = np.linalg.eigh(np.sum([_products(piece) for piece in pieces], axis=0) / count)
    roots = np.sqrt(np.maximum(sizes, 0) + _RIDGE)
    # On the simplex, w′Mw is least at a multiple of the u ≥ 0 that minimises ½ u′Mu − Σ u.
    weights = nnls(roots[:, None] * axes.T, axes.sum(axis=0) / roots, maxiter=100 * width)[0]
    return np.asarray(weights / weights.sum(), float)


def _products(quantiles: Floats) -> Floats:
    """2 ∫ (Fⱼ − F)(Fₖ − F), from the mean distances between draws. F is the last of each forecast."""
    gaps = np.abs(quantiles[:, :, None, :, None] - quantiles[:, None, :, None, :]).mean(axis=(3, 4))
    products = gaps[:, :-1, -1:] + gaps[:, -1:, :-1] - gaps[:, :-1, :-1] - gaps[:, -1:, -1:]
    typical, largest = np.median(gaps[:, -1], axis=1), gaps.max(axis=(1, 2))
    scales = np.where(typical > 0, typical, np.where(largest > 0, largest, 1))
    return np.asarray((products / scales[:, None, None]).sum(axis=0), float)
