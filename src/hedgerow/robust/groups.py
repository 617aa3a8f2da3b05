"""Finding groups of rows that stand apart, and telling contamination from the data's own clusters."""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow.matrix.checks import Array
from hedgerow.matrix.density import exponentials
from hedgerow.robust.blocks import sample
from hedgerow.robust.covariance import Covariance
from hedgerow.robust.pursuit import Cuts, pursue
from hedgerow.robust.rows import squared_norms

RANK = 32
SAMPLE = 12_000
SEEDS = 8
PURSUIT_SAMPLE = 4_000
BUMP, SHOULDER = 1.35, 1.15  # clearances: just above any Gaussian tail's, and above an exponential's


@dataclass(frozen=True)
class View:
    """A covariance's leading eigenpairs, with a sample of its rows in their coordinates."""

    covariance: Covariance
    values: Array
    axes: Array
    drawn: Array
    points: Array

    @classmethod
    def of(cls, covariance: Covariance, rng: np.random.Generator) -> "View":
        values, axes = covariance.leading(RANK)
        drawn = sample(covariance.kept, SAMPLE, rng)
        points = covariance.rows.projected(axes, drawn) - covariance.mean @ axes
        return cls(covariance, values, axes, drawn, points)

    @property
    def rate(self) -> float:
        """The rate at which the policy gives half the top eigenvalue 1/d of the top one's weight."""
        return 2 * math.log(self.covariance.rows.d + 1) / float(self.values[0])


@dataclass(frozen=True)
class Group:
    """The rows beyond a cut.

    Attributes:
        members: Their indices.
        distance: How far their middle lies from the middle of all rows.
        separation: As in `Cuts`.
        separate: Whether they form a bump, and not just a shoulder on the slope of the rest.
    """

    members: Array
    distance: float
    separation: float
    separate: bool


def find_groups(view: View, rng: np.random.Generator) -> list[Group]:
    """Search the leading eigenspace for groups, the most clearly separate first."""
    rows, n = view.covariance.rows, len(view.points)
    rank = min(int((view.values > 1e-6 * view.values[0]).sum()), max(n // 16, 2))
    if n < 4 or rank == 0:
        return []
    points, deviations = view.points[:, :rank], np.sqrt(view.values[:rank])
    white = (points / deviations).astype(np.float32)
    directions = _directions(white, np.square(points) @ exponentials(view.values[:rank], view.rate), rng)
    # Distance from the centre is one more measure to cut: it finds rows that share no direction.
    radii = np.log(rows.distances + 0.1 * np.median(rows.distances[view.drawn]) + 1e-30)
    heights = np.vstack([directions @ white.T, radii[view.drawn]])
    radial = len(directions)

    cuts = Cuts.of(heights)
    clearance = cuts.clearance - 2.5 / np.sqrt(np.arange(1, n // 2 + 1))
    clearance[cuts.separation < 1.5] = 0  # the sharp edge of a skewed sample is no group
    gain = np.where(cuts.gain > 12 + rank, cuts.gain, 0)  # the search can gain about `rank` from noise
    best = [(int(j), _best_cut(gain[j], clearance[j])) for j in np.flatnonzero(gain.any(axis=1))]
    best = sorted(
        (cut for cut in best if gain[cut] and clearance[cut] > SHOULDER),
        key=lambda c: (clearance[c] <= BUMP, -gain[c]),
    )
    distances, taken = dict[tuple[int, int], float](), np.zeros(n, bool)
    middle = np.median(points, axis=0) if best else 0
    for cut in best:
        inside = heights[cut[0]] > cuts.level[cut]
        if taken[inside].mean() > 0.5:  # a blurred view of groups already found
            continue
        distance = float(np.linalg.norm(np.median(points[inside], axis=0) - middle))
        if distance > deviations[0] / 2 or cut[0] == radial:  # a nearer group hardly moves the mean
            distances[cut] = distance
            taken |= inside

    members = {cut: radii > cuts.level[cut] for cut in distances if cut[0] == radial}
    if straight := [cut for cut in distances if cut[0] != radial]:
        probes = view.axes[:, :rank] @ (directions[[j for j, _ in straight]] / deviations).T
        levels = [cuts.level[cut] for cut in straight] + view.covariance.mean @ probes
        narrow = probes.astype(rows.frame.dtype)
        members.update(zip(straight, rows.stack(lambda block: block @ narrow > levels).T, strict=True))
    return [
        Group(
            np.flatnonzero(members[cut] & view.covariance.kept),
            far,
            cuts.separation[cut],
            clearance[cut] > BUMP,
        )
        for cut, far in distances.items()
    ]


def _directions(white: Array, scores: Array, rng: np.random.Generator) -> Array:
    """Pursue from the leading axes, from the policy's highest scorers, from remote rows and from any rows."""
    n, rank = white.shape
    seeds = [_unlike(white, scores), _unlike(white, squared_norms(white)), rng.integers(n, size=2 * SEEDS)]
    axes = np.eye(rank, dtype=np.float32)[:4]
    starts = np.concatenate([white[np.concatenate(seeds)], axes, -axes])
    some = white[sample(np.ones(n, bool), PURSUIT_SAMPLE, rng)]
    found = pursue(some, starts @ some.T, np.resize([1.0, 2.0], (len(starts), 1)), 6)[0]
    found = np.concatenate([found, axes[:1], -axes[:1]])
    return found[_unrepeated(found, 0.98, len(found))]


def _best_cut(gain: Array, clearance: Array) -> int:
    """The likeliest cut that leaves a bump, or else a shoulder."""
    bumps = gain * (clearance > BUMP)
    return int((bumps if bumps.any() else gain * (clearance > SHOULDER)).argmax())


def _unlike(white: Array, scores: Array) -> Array:
    """The highest scorers, passing over those that point the same way as one already taken."""
    best = np.argsort(scores)[::-1][: 64 * SEEDS]
    return best[_unrepeated(white[best], 0.6, SEEDS)]


def _unrepeated(vectors: Array, cosine: float, count: int) -> list[int]:
    lengths = np.linalg.norm(vectors, axis=1)
    free, taken = lengths > 0, list[int]()
    while free.any() and len(taken) < count:
        taken.append(first := int(free.argmax()))
        free &= vectors @ vectors[first] < cosine * lengths * lengths[first]
    return taken


def union(groups: list[Group], n: int) -> Array:
    mask = np.zeros(n, bool)
    for group in groups:
        mask[group.members] = True
    return mask


def natural_level(groups: list[Group], measure: str, n: int, budget: int) -> float:
    """The largest value of a measure that more than `budget` rows reach through their groups, or 0."""
    mask = np.zeros(n, bool)
    for group in sorted(groups, key=lambda group: -getattr(group, measure)):
        mask[group.members] = True
        if np.count_nonzero(mask) > budget:
            return float(getattr(group, measure))
    return 0.0
