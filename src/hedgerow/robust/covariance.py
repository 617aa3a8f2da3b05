"""The covariance of a changing set of rows, its leading eigenpairs, and whitening by it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from hedgerow.arrays import Flags
from hedgerow.robust.blocks import Reals
from hedgerow.robust.rows import ScaledRows

MAX_EXACT = 1_536  # with more columns, the d × d matrix is never formed
SKETCH_RANK = 128
POWER_STEPS = 3
LEAST_SHRINKAGE = 1e-5


def leading(matrix: Reals | Callable[[Reals], Reals], d: int, count: int) -> tuple[Reals, Reals]:
    """The `count` largest eigenvalues, descending, and eigenvectors of a positive semidefinite matrix.

    A matrix that is given as a function is sketched by subspace iteration.
    """
    count = min(count, d)
    if callable(matrix):
        image: Reals = np.random.default_rng(0).standard_normal((d, count + 8))
        for _ in range(POWER_STEPS + 1):
            basis = np.linalg.qr(image)[0]
            image = matrix(basis)
        values, vectors = np.linalg.eigh(basis.T @ image)
        vectors = basis @ vectors
    else:
        values = vectors = np.empty(0)
        if 8 * count < d:
            with suppress(linalg.LinAlgError):
                values, vectors = linalg.eigh(matrix, subset_by_index=(d - count, d - 1), check_finite=False)
        if len(values) < count:  # the partial solver can lose members of a tight cluster
            values, vectors = np.linalg.eigh(matrix)
    values, vectors = values[::-1][:count].clip(0), vectors[:, ::-1][:, :count]
    return values, vectors * np.sign(vectors[np.abs(vectors).argmax(axis=0), np.arange(count)])


@dataclass(frozen=True)
class Covariance:
    """The mean and covariance of the rows that `kept` marks."""

    rows: ScaledRows
    kept: Flags
    count: int
    sums: Reals  # Σx in the last row, under Σxxᵀ if that is formed
    largest_square: float  # the most that Σ‖x‖² has been since `sums` was computed afresh

    @classmethod
    def of(cls, rows: ScaledRows, kept: Flags) -> Self:
        return cls(rows, kept, int(kept.sum()), _sums(rows, kept), _square(rows, kept))

    def without(self, removed: Flags) -> "Covariance":
        """Subtract some rows, or start again where subtraction would cancel too many digits."""
        removed, kept = removed & self.kept, self.kept & ~removed
        if not removed.any():
            return self
        loss = 30 if self.rows.frame.dtype == np.float32 else 1e5
        if self.largest_square > loss * _square(self.rows, kept):
            return Covariance.of(self.rows, kept)
        sums = self.sums - _sums(self.rows, removed)
        return Covariance(self.rows, kept, int(kept.sum()), sums, self.largest_square)

    @property
    def formed(self) -> bool:
        return len(self.sums) > 1

    @property
    def mean(self) -> Reals:
        mean: Reals = self.sums[-1] / self.count
        return mean

    @property
    def trace(self) -> float:
        return max(_square(self.rows, self.kept) / self.count - float(self.mean @ self.mean), 0.0)

    def times(self, vectors: Reals) -> Reals:
        """The product of the covariance with the columns of `vectors`."""
        if self.formed:
            second: Reals = self.sums[:-1] @ vectors
        else:
            narrow = vectors.astype(self.rows.frame.dtype)
            second = self.rows.total(lambda block: block.T @ (block @ narrow), self.kept, least=512)
        product: Reals = second / self.count - np.outer(self.mean, self.mean @ vectors)
        return product

    def leading(self, count: int) -> tuple[Reals, Reals]:
        return leading(self.about(self.mean) if self.formed else self.times, self.rows.d, count)

    def about(self, centre: Reals) -> Reals:
        """The d × d second moment about `centre`, which needs `formed`."""
        shift = self.mean - centre
        moment: Reals = self.sums[:-1] / self.count - np.outer(self.mean, self.mean) + np.outer(shift, shift)
        return moment


def _square(rows: ScaledRows, kept: Flags) -> float:
    return float(np.square(rows.distances[kept]).sum())


def _sums(rows: ScaledRows, kept: Flags) -> Reals:
    def moments(block: Reals) -> Reals:
        first = np.ones((1, len(block)), block.dtype) @ block
        return np.vstack([block.T @ block, first]) if block.shape[1] <= MAX_EXACT else first

    return rows.total(moments, kept, least=min(4 * rows.d, 4_096) if rows.d <= MAX_EXACT else 1)


@dataclass(frozen=True)
class Whitener:
    """C^(−1/2) for a covariance C that is shrunk towards a multiple of I by the Ledoit–Wolf rule.

    C has `variances` along the columns of `axes`, and `rest` in every direction that they leave out.
    """

    mean: Reals
    axes: Reals
    variances: Reals
    rest: float

    @classmethod
    def of(cls, covariance: Covariance) -> Self:
        rows, trace = covariance.rows, covariance.trace
        values, axes = covariance.leading(rows.d if covariance.formed else SKETCH_RANK)
        if covariance.formed:
            frobenius = float(values @ values)
        else:  # the axes' share exactly, and the rest from random probes
            probes = np.random.default_rng(1).standard_normal((rows.d, 16))
            probes -= axes @ (axes.T @ probes)
            frobenius = float(values @ values + np.square(covariance.times(probes)).sum() / 16)
        level = trace / rows.d
        noise = (float(np.mean(rows.distances[covariance.kept] ** 4)) - frobenius) / covariance.count
        signal = frobenius - trace * level
        # The rule's estimate of the noise fails when there are very few rows.
        least = max(LEAST_SHRINKAGE, 2 / covariance.count if covariance.count <= rows.d else 0)
        shrinkage = min(max(noise / signal, least), 1.0) if signal > 0 else 1.0
        rest = max(trace - float(values.sum()), 0.0) / max(rows.d - len(values), 1)
        floor = shrinkage * (level if level > 1e-24 else 1.0)
        return cls(covariance.mean, axes, (1 - shrinkage) * values + floor, (1 - shrinkage) * rest + floor)

    def __call__(self, vectors: Reals) -> Reals:
        """Whiten the columns of `vectors`."""
        outside = self.rest**-0.5 if len(self.variances) < len(self.mean) else 0.0
        axes, gains = self.axes.astype(vectors.dtype), (self.variances**-0.5 - outside).astype(vectors.dtype)
        white: Reals = np.linalg.multi_dot([axes * gains, axes.T, vectors]) + outside * vectors
        return white

    def truncated(self, rank: int) -> "Whitener":
        """Keep the leading axes, and average the variance over all the others."""
        d, known = self.axes.shape
        if rank >= known:
            return self
        rest = (float(self.variances[rank:].sum()) + self.rest * (d - known)) / (d - rank)
        return Whitener(self.mean, self.axes[:, :rank], self.variances[:rank], rest)

    def relative_spectrum(self, covariance: Covariance, count: int) -> tuple[Reals, Reals]:
        """Leading eigenpairs of another set's whitened second moment about this mean.

        Each direction is returned in the rows' coordinates, scaled to a whitened length of 1.
        """
        if covariance.formed:
            scaled = self.axes / np.sqrt(self.variances)
            values, vectors = leading(scaled.T @ covariance.about(self.mean) @ scaled, len(scaled), count)
            return values, scaled @ vectors
        shift = covariance.mean - self.mean

        def product(vectors: Reals) -> Reals:
            white = self(vectors)
            return self(covariance.times(white) + np.outer(shift, shift @ white))

        values, vectors = leading(product, len(shift), count)
        return values, self(vectors)
