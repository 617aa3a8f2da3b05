"""Whether a set differs from a clean reference, by a permutation test and by its spectrum."""

import numpy as np

from hedgerow.robust.blocks import Reals, sample
from hedgerow.robust.covariance import Covariance, Whitener
from hedgerow.robust.rows import squared_norms
from hedgerow.robust.tails import ONSET, SAMPLE, Tails

PERMUTATIONS = 499


def permutation_test(tails: Tails, rng: np.random.Generator) -> tuple[Reals, float]:
    """The first set's surplus in each tail, in standard errors, and a p-value.

    The search never saw the labels, so if both sets share one distribution every relabelling is as
    likely as the true one. Two statistics share the p-value: the largest surplus, whether along a
    direction or in length, and the distance between the two sets' means.
    """
    n, count = len(tails.white), tails.count
    ranks = np.searchsorted(np.sort(tails.lengths), tails.lengths) / n
    long = [((ranks - start) / (1 - start)).clip(0) for start in (0.5, 0.9, 0.98)]
    features = np.vstack([(tails.heights - ONSET).clip(0, 2), long]).astype(np.float32)
    labels = np.tile((np.arange(n) < count).astype(np.float32) - count / n, (PERMUTATIONS + 1, 1))
    rng.permuted(labels[1:], axis=1, out=labels[1:])
    errors = features.std(axis=1) * np.sqrt(count * (n - count) / (n - 1))
    surplus = labels @ features.T / np.maximum(errors, 1e-3)
    statistics = np.array([surplus.max(axis=1), squared_norms(labels @ tails.white)])
    as_large = statistics >= statistics[:, :1] - 1e-4 * np.abs(statistics[:, :1]) - 1e-3
    return surplus[0, : len(tails.heights)], min(2 * float(as_large.mean(axis=1).min()), 1.0)


def clean_eigenvalue(reference: Covariance, count: int, rng: np.random.Generator) -> float:
    """A limit on the top whitened eigenvalue of `count` clean rows: twice what part of the reference shows.

    The part is whitened by the remainder. Both are smaller than the real sets, so their noise is larger.
    """
    tops = []
    for _ in range(1 if reference.count >= 500 else 4):
        part = sample(reference.kept, min(count, reference.count // 2, 4 * SAMPLE), rng)
        baseline = Whitener.of(reference.without(part))
        tops.append(baseline.relative_spectrum(Covariance.of(reference.rows, part), 1)[0][0])
    return 2 * max(*tops, 1.0)
