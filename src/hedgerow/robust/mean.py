"""A mean that a minority of bad rows cannot move far, whatever the dimension."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from hedgerow import checks
from hedgerow.arrays import Flags, Floats
from hedgerow.errors import InputError
from hedgerow.matrix.krylov import top_eigenvalue
from hedgerow.robust.blocks import Reals, Table
from hedgerow.robust.filtering import Filter, sampling_limit
from hedgerow.robust.rows import FARTHEST, Frame, ScaledRows


@dataclass(frozen=True)
class MeanCertificate:
    """How far the estimate can be from the inliers' own mean.

    Attributes:
        bound: (spread + σ′) √(δ/(1 − δ)), where σ′ is `sigma` plus its sampling noise. It is proven if
            the share of bad rows is at most `contamination` and no direction gives the inliers a
            standard deviation above σ′. None when `sigma` was not given.
        spread: The kept rows' largest standard deviation in any direction.
        delta: δ, the largest possible total-variation distance between the kept rows and the inliers.
        removed, budget: How many rows were removed, and how many could have been.
        exhausted: Whether rows that look bad were kept because the budget does not cover them.
        reason: The same in words.
    """

    bound: float | None
    spread: float
    delta: float
    removed: int
    budget: int
    exhausted: bool
    reason: str

    def __str__(self) -> str:
        limit = "no bound" if self.bound is None else f"error at most {self.bound:.6g}"
        return f"removed {self.removed:,} rows; {limit} ({self.reason})"


@dataclass(frozen=True)
class RobustMean:
    """The plain `mean` of the rows that the mask `kept` marks, with its `certificate`."""

    mean: Floats
    kept: Flags = field(repr=False)
    certificate: MeanCertificate


def robust_mean(
    X: ArrayLike, contamination: float = 0.1, sigma: float | None = None, *, seed: int | None = 0
) -> RobustMean:
    """Estimate the mean of the inliers when some rows may have been placed to move it.

    Args:
        X: Rows of finite numbers: an array, a memory map, a data frame or a Dask array.
        contamination: The largest share of bad rows, below 0.5.
        sigma: The inliers' largest standard deviation in any direction, if known. With it, up to
            2 · contamination of the rows are removed until the spectrum fits, and the certificate bounds
            the error. Without it, the budget is 1.5 · contamination and the filter calibrates itself.
        seed: Fixes the samples and starting points of the search.

    >>> X = np.random.default_rng(0).standard_normal((2000, 20))
    >>> X[:100] += 3
    >>> result = robust_mean(X)
    >>> bool(result.kept[:100].any()), bool(np.abs(result.mean).max() < 0.1)
    (False, True)
    """
    contamination = checks.number("contamination", contamination, 0, 0.5)
    sigma = None if sigma is None else checks.number("sigma", sigma, 0)
    table, rng = Table(X, "X"), np.random.default_rng(seed)
    rows = ScaledRows(table, Frame.fitted([table], False, rng))
    unit = float(rows.frame.unit[0])
    run = Filter(rows, contamination, sigma and min(max(sigma / unit, 1e-100), 1e100), rng)
    covariance, top = run.space.covariance, float(run.space.values[0])
    count, centre = covariance.count, rows.frame.centre
    mean = centre + table.total(lambda b: np.full(len(b), 1 / count) @ (b - centre), run.kept)
    if not np.isfinite(mean).all():
        raise InputError("the rows of X differ by more than double precision can hold: use a larger unit")
    if rows.distances[run.kept].max() >= FARTHEST:
        top = math.inf
    elif sigma and not covariance.formed:  # the sketch's estimate is a little low, and the bound needs λmax
        start: Reals = rng.standard_normal(table.d)
        top = top_eigenvalue(lambda v: covariance.times(v[:, None])[:, 0], start, 1e-3)

    spread, inliers = math.sqrt(max(top, 0)) * unit, (1 - contamination) * table.n
    delta = 1 - (count - contamination * table.n) / max(count, inliers)
    if sigma is None:
        bound, reason = None, "self-calibrated: give sigma for a proven bound"
    else:
        noisy = sigma * math.sqrt(sampling_limit(1, inliers, table.d))
        bound = (spread + noisy) * math.sqrt(delta / (1 - delta))
        reason = f"if at most {contamination:.3g} of the rows are bad and sigma holds for the rest"
    if run.exhausted:
        cause = "sigma is too small" if sigma else "the data has clusters or heavy tails of its own"
        reason += f"; the removal budget of {run.budget:,} rows ran out: contamination is too low, or {cause}"
    certificate = MeanCertificate(bound, spread, delta, table.n - count, run.budget, run.exhausted, reason)
    return RobustMean(mean, run.kept, certificate)
