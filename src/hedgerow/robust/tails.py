"""A search of the whole whitened space for groups of similar rows, and scores from their directions.

The leading eigenvectors miss a group that adds less variance than sampling noise does. Such a group
still makes a long tail along its own direction.
"""

import math

import numpy as np

from hedgerow.arrays import Floats, Ints
from hedgerow.robust.blocks import Reals, Step, Table, sample
from hedgerow.robust.covariance import Covariance, Whitener
from hedgerow.robust.pursuit import middle_and_scale, pursue
from hedgerow.robust.rows import Frame, ScaledRows, squared_norms

SAMPLE = 3_000
SAMPLE_ENTRIES = 6_000_000
FINE_SEARCHES, COARSE_SEARCHES = 256, 96
COARSE_RANK = 32
ONSET = 3.0  # a tail begins this many robust standard deviations out


class Tails:
    """Searches a pooled sample of the given sets, without seeing which row came from which.

    Attributes:
        count: How many of the sampled rows, the first ones, come from the first set.
        lengths: Each sampled row's whitened length.
        white: The whitened rows, scaled to about unit length so that long ones have no more say.
        heights: Their places along each direction found, in robust standard deviations.
    """

    def __init__(
        self, sets: list[Covariance], rng: np.random.Generator, whiten: Whitener | None = None
    ) -> None:
        self._rows, d = sets[0].rows, sets[0].rows.d
        masks = [sample(s.kept, min(SAMPLE, max(SAMPLE_ENTRIES // d, 200)), rng) for s in sets]
        self._drawn, self.count = masks[0], int(masks[0].sum())
        self._points = np.concatenate(
            [
                s.rows.stack(lambda block: block.astype(np.float32), mask)
                for s, mask in zip(sets, masks, strict=True)
            ]
        )
        if whiten is None:
            pooled = ScaledRows(Table(self._points, "X"), Frame(np.zeros(d), np.ones(d), np.float32))
            whiten = Whitener.of(Covariance.of(pooled, np.ones(pooled.n, bool)))
        self._whiten = whiten
        self._points -= whiten.mean.astype(np.float32)
        self.white = np.ascontiguousarray(whiten(self._points.T).T)
        self.lengths = np.sqrt(squared_norms(self.white))
        divisors = np.maximum(self.lengths, max(float(np.quantile(self.lengths, 0.1)), 1e-10))
        self.white /= divisors[:, None]

        starts = np.concatenate([self._crowded_starts(rng), self._coarse_starts(rng)])
        self._directions, heights = pursue(self.white, starts, ONSET, 6)
        self.heights, self._middle, self._scale = _standardized(heights * divisors)

    def _crowded_starts(self, rng: np.random.Generator) -> Reals:
        """Projections on the rows with the most neighbours, each in a different place."""
        n, d = self.white.shape
        candidates = np.flatnonzero(
            sample(np.ones(n, bool), min(SAMPLE, SAMPLE_ENTRIES // 4 // d + 200), rng)
        )

        def cosines(rows: Ints) -> Reals:
            similar: Reals = self.white[rows] @ self.white.T
            similar[np.arange(len(rows)), rows] = 0
            return similar

        chance = 1 / max(math.sqrt(d), 4.5)  # the typical cosine between unrelated rows
        crowding, close = np.empty(len(candidates)), np.empty((len(candidates), len(candidates)), bool)
        for start in range(0, len(candidates), 256):
            similar = cosines(candidates[part := slice(start, start + 256)])
            # A neighbour's say is capped, or the starts would all go to near-duplicates.
            crowding[part] = (similar - ONSET * chance).clip(0, 1.5 * chance).sum(axis=1)
            close[part] = (similar > 3.5 * chance)[:, candidates]
        chosen = []
        for _ in range(min(FINE_SEARCHES, 4 * d, len(candidates))):
            chosen.append(best := int(crowding.argmax()))
            crowding[close[best]] /= 2
            crowding[best] = -1
        return cosines(candidates[chosen])

    def _coarse_starts(self, rng: np.random.Generator) -> Reals:
        """The ends of searches among the leading axes, for large groups that whitening has squeezed."""
        scaled = self._whiten.axes[:, :COARSE_RANK] / np.sqrt(self._whiten.variances[:COARSE_RANK])
        points = self._points @ scaled.astype(np.float32)
        seeds = rng.integers(len(points), size=min(COARSE_SEARCHES, 4 * points.shape[1]))
        return pursue(points, points[seeds] @ points.T, ONSET - 1, 8)[1]

    def foreignness(self) -> Reals:
        """Each tail's mean height: the geometric mean of its values after and before whitening.

        A tail that only prolongs a direction in which the data varies anyway is low before whitening.
        Tails of only a few rows are discounted.
        """
        inside = (self.heights > ONSET).astype(np.float32)
        others = inside @ self._points @ self._points.T - inside * squared_norms(self._points)
        raw = _standardized(others.astype(np.float64))[0]
        product = (raw * inside).sum(axis=1) * (self.heights * inside).sum(axis=1)
        mean: Reals = np.sqrt(product.clip(0)) / (inside.sum(axis=1) + 7)
        return mean

    def scorer(self, weights: Reals) -> Step:
        """A function that scores further rows by their largest weighted, squared height."""
        used = weights > 0.01
        probes = self._whiten(self._directions[used].T.astype(np.float64)) / self._scale[used].T
        offsets = self._whiten.mean @ probes + (self._middle / self._scale)[used, 0]
        return _Peaks(probes.astype(self._rows.frame.dtype), offsets, weights[used])

    def scores(self, weights: Reals, other: Step) -> Floats:
        """Those scores plus another's, for the first set. Sampled rows have their own pull left out."""
        peaks, scores = self.scorer(weights), np.empty(self._rows.n)
        scores[self._drawn] = self._rows.stack(other, self._drawn)
        scores[self._drawn] += _peak(self.heights[:, : self.count].T, weights * (weights > 0.01))
        if not self._drawn.all():
            scores[~self._drawn] = self._rows.stack(lambda block: other(block) + peaks(block), ~self._drawn)
        return scores


class _Peaks:
    def __init__(self, probes: Reals, offsets: Reals, weights: Reals) -> None:
        self.probes, self.offsets, self.weights = probes, offsets, weights

    def __call__(self, block: Reals) -> Reals:
        return _peak(block @ self.probes - self.offsets, self.weights)


def _peak(heights: Reals, weights: Reals) -> Reals:
    """Far enough out, a row is simply a member, and only its group's weight matters."""
    peaks: Reals = (np.square((heights / ONSET).clip(0, 2), dtype=np.float64) * weights).max(
        axis=1, initial=0
    )
    return peaks


def _standardized(heights: Reals) -> tuple[Reals, Reals, Reals]:
    middle, scale = middle_and_scale(np.sort(heights, axis=1))
    scale = np.maximum(scale, heights.std(axis=1, keepdims=True) / 10)
    return (heights - middle) / scale, middle, scale
