"""Finding groups of rows that stand apart, and telling contamination from the data's own clusters."""

import math
from dataclasses import dataclass

import numpy as np

from hedgerow.matrix.checks import Array
from hedgerow.matrix.density import exponentials
from hedgerow.robust.blocks import sample
from hedgerow.robust.covariance import Covariance
from hedgerow.robust.pursuit import Cuts, pursue

RANK = 32
SAMPLE = 12_000
SEEDS = 16
PURSUIT_SAMPLE = 4_000
BUMP, SHOULDER = 1.45, 1.2  # clearances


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
        distance: How far they lie from the mean.
        separation: As in `Cuts`.
        clearance: As in `Cuts`, less its sampling error.
    """

    members: Array
    distance: float
    separation: float
    clearance: float


def find_groups(view: View, rng: np.random.Generator) -> list[Group]:
    """Search the leading eigenspace, starting from its axes and from rows with high and with typical scores."""
    rows, kept, n = view.covariance.rows, view.covariance.kept, len(view.points)
    rank = min(int((view.values > 1e-6 * view.values[0]).sum()), max(n // 16, 2))
    if n < 4 or rank == 0:
        return []
    points, deviations = view.points[:, :rank], np.sqrt(view.values[:rank])
    white = (points / deviations).astype(np.float32)
    scores = np.square(points) @ exponentials(view.values[:rank], view.rate)
    seeds = np.concatenate([_unlike(white, scores, SEEDS // 2), _unlike(white, np.square(white).sum(1), SEEDS // 2), rng.integers(n, size=SEEDS)])
    axes = np.eye(rank, dtype=np.float32)[:4]
    some = white[sample(np.ones(n, bool), PURSUIT_SAMPLE, rng)]
    starts = np.concatenate([white[seeds], axes, -axes])
    onset = np.resize([1.0, 2.0], (len(starts), 1))
    directions = _distinct(np.concatenate([pursue(some, starts @ some.T, onset, 6)[0], axes[:1], -axes[:1]]))

    # Distance from the centre is one more measure to cut: it finds rows that share no direction.
    radii = np.log(rows.distances + 0.1 * np.median(rows.distances[view.drawn]) + 1e-30)
    heights = np.vstack([directions @ white.T, radii[view.drawn]])
    cuts = Cuts.of(heights)
    clearance = cuts.clearance - 2.5 / np.sqrt(np.arange(1, n // 2 + 1))
    gain = np.where(cuts.gain > 12 + rank, cuts.gain, 0)
    found = []
    for j in np.flatnonzero(gain.any(axis=1)):
        at = next(int(g.argmax()) for g in (gain[j] * (clearance[j] > c) for c in (BUMP, SHOULDER, -np.inf)) if g.any())
        inside = heights[j] > cuts.level[j, at]
        distance = float(np.linalg.norm(points[inside].mean(axis=0)) / (1 - inside.mean()))
        if distance > deviations[0] / 2 or j == len(directions):  # a nearer group hardly moves the mean
            found.append((j, at, distance))
    if not found:
        return []
    straight = [j for j, _, _ in found if j < len(directions)]
    probes = view.axes[:, :rank] @ (directions[straight] / deviations).T
    levels = np.array([cuts.level[j, at] for j, at, _ in found])
    limits, narrow = levels[: len(straight)] + view.covariance.mean @ probes, probes.astype(rows.frame.dtype)
    beyond = rows.stack(lambda block: np.packbits(block @ narrow > limits, axis=1))
    groups = []
    for i, (j, at, distance) in enumerate(found):
        inside = beyond[:, i // 8] & (128 >> i % 8) > 0 if j < len(directions) else radii > levels[i]
        groups.append(Group(np.flatnonzero(inside & kept), distance, cuts.separation[j, at], clearance[j, at]))
    return groups


def _unlike(white: Array, scores: Array, count: int) -> Array:
    """The highest scorers, passing over those that point the same way as one already taken."""
    best = np.argsort(scores)[::-1][: 64 * count]
    return best[_unrepeated(white[best], 0.6, count)]


def _distinct(directions: Array) -> Array:
    return directions[_unrepeated(directions, 0.98, len(directions))]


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
