"""Comparing a set with a clean reference: which groups of similar rows does only the set have?

The search pools both sets and never sees which row came from which. So if they share one distribution,
every relabelling is as likely as the true one, and a permutation test is exact.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hedgerow.matrix.checks import Array
from hedgerow.robust.blocks import Table, sample
from hedgerow.robust.covariance import Covariance, Whitener
from hedgerow.robust.pursuit import middle_and_scale, pursue
from hedgerow.robust.rows import Frame, Rows, squared_norms

SAMPLE = 3_000
SAMPLE_ENTRIES = 12_000_000
SEARCHES = 192
PERMUTATIONS = 499
ONSET = 3.0


@dataclass(frozen=True)
class Contrast:
    """What the pooled search found.

    Attributes:
        p_value: The chance of so large a difference between two samples of one distribution.
        scores: How far each row of the set lies along the directions in which the set has a surplus.
    """

    p_value: float
    scores: Array

    @classmethod
    def of(cls, data: Covariance, reference: Covariance, rng: np.random.Generator) -> Self:
        rows = data.rows
        size = min(SAMPLE, max(SAMPLE_ENTRIES // (2 * rows.d), 200))
        drawn, others = sample(data.kept, size, rng), sample(reference.kept, size, rng)
        pooled = np.concatenate([rows.stack(np.array, drawn), reference.rows.stack(np.array, others)])
        pooled, count = pooled.astype(np.float32), int(drawn.sum())
        plain = Frame(np.zeros(rows.d), np.ones(rows.d), np.float32)
        whiten = Whitener.of(Covariance.of(Rows(Table(pooled, "X"), plain), np.ones(len(pooled), bool)))
        pooled -= whiten.mean.astype(np.float32)
        white = np.ascontiguousarray(whiten(pooled.T).T)

        lengths = np.sqrt(squared_norms(white))
        shrink = 1 / np.maximum(lengths, max(np.quantile(lengths, 0.1), 1e-20))  # long rows get no more say
        white *= shrink[:, None]
        directions, heights = pursue(white, _starts(white, rng), ONSET, 6)
        heights /= shrink
        middle, scale = middle_and_scale(np.sort(heights, axis=1))
        heights = (heights - middle) / scale

        ranks = np.searchsorted(np.sort(lengths), lengths) / len(lengths)
        radial = [(ranks - start).clip(0) for start in (0.5, 0.9, 0.98)]
        tails = np.vstack([(heights - ONSET).clip(0, 2), radial]).astype(np.float32)
        surplus, p_value = _permutation_test(tails, white, count, rng)

        # Weights follow the likelihood of each surplus, up to the point where it is beyond doubt.
        weights = np.exp(surplus[: len(heights)].clip(0, 4) ** 2 / 2)
        weights /= max(weights.max(), np.exp(2.5**2 / 2))
        used = weights > 0.01

        def strongest(standard: Array) -> Array:
            peaks: Array = (np.square(standard.clip(0), dtype=np.float64) * weights[used]).max(1, initial=0)
            return peaks / ONSET**2

        scores = np.empty(rows.n)
        scores[drawn] = strongest(heights[used, :count].T)
        if not drawn.all():
            probes = (whiten(directions[used].T) / scale[used].T).astype(rows.frame.dtype)
            offsets = whiten.mean @ probes + (middle / scale)[used, 0]
            scores[~drawn] = rows.stack(lambda block: strongest(block @ probes - offsets), ~drawn)
        return cls(p_value, scores)


def _starts(white: Array, rng: np.random.Generator) -> Array:
    """Projections on the rows that have the most close neighbours, spread over different neighbourhoods."""
    candidates = np.flatnonzero(sample(np.ones(len(white), bool), SAMPLE, rng))
    similar = white[candidates] @ white.T
    similar[np.arange(len(candidates)), candidates] = 0
    crowding = np.array([squared_norms(np.square(part.clip(0))) for part in np.array_split(similar, 1)][0])
    close = min(4 / np.sqrt(white.shape[1]), 0.9)
    chosen = []
    for _ in range(min(SEARCHES, len(candidates))):
        chosen.append(best := int(crowding.argmax()))
        crowding[similar[best, candidates] > close] /= 2
        crowding[best] = -1
    return similar[chosen]


def _permutation_test(tails: Array, white: Array, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """The first `count` rows' surplus in each tail, in standard errors, and a p-value.

    Two statistics share the p-value: the largest surplus, and the distance between the two sets' means.
    """
    n = len(white)
    labels = np.tile((np.arange(n) < count).astype(np.float32) - count / n, (PERMUTATIONS + 1, 1))
    rng.permuted(labels[1:], axis=1, out=labels[1:])
    errors = tails.std(axis=1) * np.sqrt(count * (n - count) / (n - 1))
    surplus = labels @ tails.T / np.maximum(errors, 1e-4)
    statistics = np.array([surplus.max(axis=1), squared_norms(labels @ white)])
    as_large = statistics >= statistics[:, :1] - 1e-4 * np.abs(statistics[:, :1]) - 1e-6
    return surplus[0].astype(np.float64), min(2 * float(as_large.mean(axis=1).min()), 1.0)
