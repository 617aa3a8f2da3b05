"""Finding groups of rows that stand apart, and telling contamination from the data's own clusters."""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow.arrays import Flags, Ints
from hedgerow.matrix.density import exponentials
from hedgerow.robust.blocks import Reals, sample
from hedgerow.robust.covariance import Covariance
from hedgerow.robust.pursuit import Cuts, pursue
from hedgerow.robust.rows import squared_norms

RANK = 32
SAMPLE = 12_000
SEEDS = 8
PURSUIT_SAMPLE = 3_000
# Clearances just above those of an exponential tail, of a Gaussian's outer quarter and of a flat tail.
SHOULDER, BUMP, PLATEAU = 1.15, 1.25, 1.8


@dataclass(frozen=True)
class Eigenspace:
    """A covariance's leading eigenpairs, with a sample of its rows in their coordinates."""

    covariance: Covariance
    values: Reals
    axes: Reals
    drawn: Flags
    points: Reals

    @classmethod
    def of(cls, covariance: Covariance, rng: np.random.Generator) -> "Eigenspace":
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
        shift: From the middle of all rows to their middle.
        separation: As in `Cuts`.
        clearance: As in `Cuts`, less its sampling error.
        strength: The cut's gain in likelihood, as a multiple of the least that is taken for a group.
    """

    members: Ints
    shift: Reals
    separation: float
    clearance: float
    strength: float

    @property
    def distance(self) -> float:
        return float(np.linalg.norm(self.shift))

    @property
    def separate(self) -> bool:
        """Whether the rows form a bump, and not just a shoulder on the slope of the rest."""
        return self.clearance > BUMP

    def is_stump(self, removed: list["Group"] | None, top: float) -> bool:
        """Whether this may be only the edge left by cutting off `removed`, or by unknown cuts if None.

        A tail that has been cut short is flat enough to pass for a bump. `top` is the top eigenvalue.
        """
        faint = self.clearance < PLATEAU and self.distance**2 < 9 * top
        return faint and (
            removed is None or any(self.shift @ g.shift > self.distance * g.distance / 2 for g in removed)
        )


def find_groups(space: Eigenspace, rng: np.random.Generator) -> list[Group]:
    """Search the leading eigenspace for groups, the most clearly separate first."""
    rows, n = space.covariance.rows, len(space.points)
    rank = min(int((space.values > 1e-6 * space.values[0]).sum()), max(n // 16, 2))
    if n < 4 or rank == 0:
        return []
    points, deviations = space.points[:, :rank], np.sqrt(space.values[:rank])
    white = (points / deviations).astype(np.float32)
    directions = _directions(white, np.square(points) @ exponentials(space.values[:rank], space.rate), rng)
    # Distance from the centre is one more measure to cut: it finds rows that share no direction.
    radii = np.log(rows.distances + 0.1 * np.median(rows.distances[space.drawn]) + 1e-30)
    radii = radii.astype(np.float32)
    heights = np.vstack([directions @ white.T, radii[space.drawn]])
    radial = len(directions)

    cuts = Cuts.of(heights)
    clearance = cuts.clearance - 3 / np.sqrt(cuts.size)
    clearance[cuts.separation < 1.5] = 0  # the sharp edge of a skewed sample is no group
    gain = cuts.gain / (12 + rank)  # the search can gain about `rank` from noise
    gain[gain < 1] = 0
    best = [(int(j), _best_cut(gain[j], clearance[j])) for j in np.flatnonzero(gain.any(axis=1))]
    best = sorted(
        (cut for cut in best if gain[cut] and clearance[cut] > SHOULDER),
        key=lambda c: (clearance[c] <= BUMP, -gain[c]),
    )
    shifts, taken = dict[tuple[int, int], Reals](), np.zeros(n, bool)
    middle = median(points) if best else 0
    for cut in best:
        inside = heights[cut[0]] > cuts.level[cut]
        if taken[inside].mean() > 0.5:  # a blurred view of groups already found
            continue
        shift = space.axes[:, :rank] @ (median(points[inside]) - middle)
        if shift @ shift > space.values[0] / 4 or cut[0] == radial:  # nearer ones hardly move the mean
            shifts[cut] = shift
            taken |= inside

    members = {cut: radii > cuts.level[cut] for cut in shifts if cut[0] == radial}
    if straight := [cut for cut in shifts if cut[0] != radial]:
        probes = space.axes[:, :rank] @ (directions[[j for j, _ in straight]] / deviations).T
        levels = [cuts.level[cut] for cut in straight] + space.covariance.mean @ probes
        narrow = probes.astype(rows.frame.dtype)
        members.update(zip(straight, rows.stack(lambda block: block @ narrow > levels).T, strict=True))
    return [
        Group(
            np.flatnonzero(members[cut] & space.covariance.kept),
            shift,
            cuts.separation[cut],
            clearance[cut],
            gain[cut],
        )
        for cut, shift in shifts.items()
    ]


def _directions(white: Reals, scores: Reals, rng: np.random.Generator) -> Reals:
    """Pursue from the leading axes, from the policy's highest scorers, from remote rows and from any rows."""
    n, rank = white.shape
    seeds = [_unlike(white, scores), _unlike(white, squared_norms(white)), rng.integers(n, size=2 * SEEDS)]
    axes = np.eye(rank, dtype=np.float32)[:4]
    starts = np.concatenate([white[np.concatenate(seeds)], axes, -axes])
    some = white[sample(np.ones(n, bool), PURSUIT_SAMPLE, rng)]
    found = pursue(some, starts @ some.T, np.resize([1.0, 2.0], (len(starts), 1)), 6)[0]
    found = np.concatenate([found, axes[:1], -axes[:1]])
    return found[_unrepeated(found, 0.98, len(found))]


def _best_cut(gain: Reals, clearance: Reals) -> int:
    """Of the likeliest cuts that leave a bump, the clearest; or else the likeliest shoulder."""
    bumps = gain * (clearance > BUMP)
    if bumps.any():
        return int((clearance * (bumps > 0.8 * bumps.max())).argmax())
    return int((gain * (clearance > SHOULDER)).argmax())


def _unlike(white: Reals, scores: Reals) -> Ints:
    """The highest scorers, passing over those that point the same way as one already taken."""
    best = np.argsort(scores)[::-1][: 64 * SEEDS]
    return best[_unrepeated(white[best], 0.6, SEEDS)]


def _unrepeated(vectors: Reals, cosine: float, count: int) -> list[int]:
    lengths = np.linalg.norm(vectors, axis=1)
    free, taken = lengths > 0, list[int]()
    while free.any() and len(taken) < count:
        taken.append(first := int(free.argmax()))
        free &= vectors @ vectors[first] < cosine * lengths * lengths[first]
    return taken


def median(points: Reals) -> Reals:
    """Of each column. A vectorised sort is several times faster than the selection in np.median."""
    middle: Reals = np.sort(np.ascontiguousarray(points.T), axis=1)[:, len(points) // 2]
    return middle


def union(groups: list[Group], n: int) -> Flags:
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
