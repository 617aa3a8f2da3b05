"""The filter: remove groups that stand apart, then high scorers, until the spectrum looks clean."""

import math

import numpy as np
from scipy.special import ndtri

from hedgerow.arrays import Flags
from hedgerow.matrix import MatrixLearner
from hedgerow.matrix.density import density_root
from hedgerow.robust.blocks import Reals
from hedgerow.robust.covariance import Covariance
from hedgerow.robust.groups import Eigenspace, Group, find_groups, median, natural_level, union
from hedgerow.robust.rows import ScaledRows, squared_norms

MAX_SEARCHES = 12
MAX_EPOCHS = 200
EPOCH_ROUNDS = 8


def sampling_limit(sigma: float, n: float, d: int) -> float:
    """The top eigenvalue that n rows can show by chance when no direction's true variance exceeds σ²."""
    return (sigma * (1 + (math.sqrt(d) + 2) / math.sqrt(n))) ** 2


class Filter:
    """Runs on construction.

    Args:
        rows: The data.
        contamination: The largest share of bad rows.
        sigma: The inliers' largest standard deviation in the rows' frame, if known.

    Attributes:
        budget: The most rows that may be removed.
        gross: The rows that were removed for their size alone.
        start, first_top: The covariance of all the others, and its top eigenvalue.
        space: The kept rows' covariance and its leading eigenpairs.
        groups: The groups that were removed.
        exhausted: Whether rows that look bad were kept because the budget does not cover them.
    """

    def __init__(
        self, rows: ScaledRows, contamination: float, sigma: float | None, rng: np.random.Generator
    ) -> None:
        self._rows, self._rng = rows, rng
        self._tail = min(max(1.5 * contamination, 0.2), 0.4)
        self.budget = min(math.ceil((2 if sigma else 1.5) * contamination * rows.n), (rows.n - 1) // 2)
        self._limit = sampling_limit(sigma, (1 - contamination) * rows.n, rows.d) if sigma else None
        self.gross = rows.gross(self.budget, (sigma or 0) * math.sqrt(rows.d))
        self.start = Covariance.of(rows, ~self.gross)
        self.space = Eigenspace.of(self.start, rng)
        self.first_top = float(self.space.values[0])
        self.groups: list[Group] = []
        self.exhausted = False
        self._cluster_size = 0.0
        self._remove_groups()
        if self._remove_high_scorers():
            self._remove_groups(trimmed=True)  # they may have been hidden behind the high scorers

    @property
    def kept(self) -> Flags:
        return self.space.covariance.kept

    def _spare(self, covariance: Covariance) -> int:
        return self.budget - (self._rows.n - covariance.count)

    def _remove_groups(self, trimmed: bool = False) -> None:
        """Remove separate groups, unless groups like them hold more rows than can be bad."""
        n, before, earlier = self._rows.n, self.space, self.groups
        spare, seen = self._spare(before.covariance), list[Group]()
        for _ in range(MAX_SEARCHES):
            if (top := self.space.values[0]) <= (self._limit or 0):
                return
            cut_off = None if trimmed else self.groups
            seen += [g for g in find_groups(self.space, self._rng) if not g.is_stump(cut_off, top)]
            separate = [group for group in seen if group.separate]
            distance, separation = (natural_level(seen, m, n, spare) for m in ("distance", "separation"))
            self._cluster_size = max(self._cluster_size, distance)
            self.exhausted |= self._limit is None and bool(union(separate, n).sum() > spare)
            bad = [g for g in separate if g.distance > 2 * distance or g.separation > 2.5 * separation]
            if union(bad, n).sum() > spare:
                bad = [g for g in bad if g.distance > 2 * distance]
            removed, self.groups = union(bad, n), earlier + bad
            fresh = int((removed & self.kept).sum())
            if (before.covariance.kept & ~removed != self.kept).any():
                source = self.space if (removed | self.kept)[before.covariance.kept].all() else before
                self.space = Eigenspace.of(source.covariance.without(removed), self._rng)
            if fresh <= n // 1_000:
                return

    def _remove_high_scorers(self) -> bool:
        """Run epochs of matrix weights until the top eigenvalue is within the limit. Say if rows went."""
        space = self.space
        limit = self._limit or self._calibrated_limit(space)
        for _ in range(MAX_EPOCHS):
            if space.values[0] <= limit or self._spare(space.covariance) == 0:
                break
            goal = 0.95 * limit if self._limit else limit / 3
            space = Eigenspace.of(self._epoch(space, goal), self._rng)
            limit = self._limit or max(self._calibrated_limit(space), limit / 4)
        if space.values[0] > limit:
            self.exhausted = True
            if self._limit is None:  # a tail too heavy to be the bad rows' doing is the data's own
                return False
        changed, self.space = space is not self.space, space
        return changed

    def _epoch(self, space: Eigenspace, goal: float) -> Covariance:
        """Feed the covariance to a new learner and drop its highest scorers, until λmax has halved."""
        covariance, top = space.covariance, float(space.values[0])
        centre = median(space.points) + covariance.mean @ space.axes
        learner = MatrixLearner(len(space.values), rate=space.rate, local_norm=False)
        gain = np.diag(space.values)
        for _ in range(EPOCH_ROUNDS):
            learner.update(gain)
            root = density_root(*np.linalg.eigh(learner.total), learner.rate)
            excess = float(np.vdot(learner.policy, gain)) - max(goal, top / 4)
            if excess <= 0:
                continue
            scores = _scores(self._rows, space.axes @ root, centre @ root)
            covariance = covariance.without(
                _highest(scores, covariance.kept, excess, self._spare(covariance))
            )
            gain = space.axes.T @ covariance.times(space.axes)
            gain = (gain + gain.T) / 2
            if np.linalg.eigvalsh(gain)[-1] <= max(top / 2, goal / 0.95) or self._spare(covariance) == 0:
                break
        return covariance

    def _calibrated_limit(self, space: Eigenspace) -> float:
        """The largest variance that the middle of the data makes plausible along any leading axis.

        A core that is itself skewed is allowed a longer tail, by the ratio of its two halves' widths.
        """
        ordered = np.sort(np.ascontiguousarray(space.points.T), axis=1)
        n = ordered.shape[1]
        low, middle, high = ordered[:, [int(self._tail * n), n // 2, n - 1 - int(self._tail * n)]].T
        narrow, wide = np.sort([middle - low, high - middle], axis=0) / -float(ndtri(self._tail))
        skew = wide / np.maximum(narrow, wide / 10 + 1e-300)
        sigma = max(2 * float((wide * skew).max()), self._cluster_size)
        return sampling_limit(sigma, n, 0) if sigma > 0 else math.inf


def _scores(rows: ScaledRows, probes: Reals, offset: Reals) -> Reals:
    narrow = probes.astype(rows.frame.dtype)
    return rows.stack(lambda block: squared_norms(block @ narrow - offset))


def _highest(scores: Reals, kept: Flags, excess: float, most: int) -> Flags:
    """The fewest high scorers, up to `most`, whose removal lowers the kept rows' mean score by `excess`."""
    order = np.flatnonzero(kept)
    order = order[np.argsort(scores[order])]
    means = np.cumsum(scores[order], dtype=np.float64) / np.arange(1, len(order) + 1)
    stay = min(int(np.searchsorted(means, means[-1] - excess, side="right")), len(order) - 1)
    removed = np.zeros_like(kept)
    removed[order[max(stay, len(order) - most) :]] = True
    return removed
