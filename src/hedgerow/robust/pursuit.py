"""Directions along which a few rows stand apart together, and the best place to cut each one."""

from dataclasses import dataclass

import numpy as np

from hedgerow.arrays import Ints
from hedgerow.robust.blocks import Reals
from hedgerow.robust.rows import squared_norms


def pursue(points: Reals, starts: Reals, onset: float | Reals, steps: int) -> tuple[Reals, Reals]:
    """Turn each start towards the rows in its upper tail, again and again.

    Args:
        points: Whitened rows with mean zero, of shape (n, k).
        starts: Each search's first projection of the rows, of shape (searches, n).
        onset: How many robust standard deviations out a row begins to pull.
        steps: How many turns to make.

    Returns:
        The unit directions, and the rows' projections on them. A row's own pull is left out of its
        projection: in many dimensions any few rows would otherwise seem to stand apart.
    """
    own, heights = squared_norms(points), starts
    for _ in range(steps):
        ordered = np.sort(heights, axis=1)
        middle, scale = middle_and_scale(ordered)
        # A search with nothing in its tail follows its few highest rows.
        begins = np.minimum(middle + onset * scale, ordered[:, [-min(4, len(points))]]).astype(points.dtype)
        pulls = np.clip(heights - begins, 0, 4 * scale) / scale
        directions = pulls @ points
        lengths = np.sqrt(squared_norms(directions))[:, None]
        lengths[lengths == 0] = 1
        heights = (directions @ points.T - pulls * own) / lengths
    return directions / lengths, heights


def middle_and_scale(ordered: Reals) -> tuple[Reals, Reals]:
    """The median and a robust standard deviation of each sorted row, as columns."""
    n = ordered.shape[1]
    quartiles = (ordered[:, [n - 1 - n // 4]] - ordered[:, [n // 4]]) / 1.349
    scale = np.maximum(quartiles, (ordered[:, -1:] - ordered[:, :1]) / 1_000)
    return ordered[:, [n // 2]], np.where(scale > 0, scale, 1)


@dataclass(frozen=True)
class Cuts:
    """Ways to split each of several samples into a core and an upper group of 1 to n/2 rows.

    Each attribute has a row per sample and a column per cut.

    Attributes:
        size: The number of rows in the group.
        level: The value that divides them.
        gain: The log-likelihood of a Gaussian for each part, less that of one for the whole.
        clearance: The group's mean height above the cut, in its own standard deviations. It is 1 for
            an exponential tail, less for a heavier one and at most 1.32 for a Gaussian one. A group
            that is a bump and not the end of a slope has more.
        separation: The distance between the two means, over the sum of their standard deviations.
    """

    size: Ints
    level: Reals
    gain: Reals
    clearance: Reals
    separation: Reals

    @classmethod
    def of(cls, samples: Reals) -> "Cuts":
        n = samples.shape[1]
        ordered = np.sort(samples, axis=1)[:, ::-1]
        middle = ordered[:, [n // 2]].astype(np.float64)
        top, bottom = ordered[:, : n // 2 + 1] - middle, ordered[:, n // 2 :] - middle
        at = _places(top[:, :-1] - top[:, 1:])
        first, second = np.cumsum(top[:, :-1], axis=1), np.cumsum(np.square(top[:, :-1]), axis=1)
        total = first[:, -1:] + bottom.sum(axis=1, keepdims=True)
        squares = second[:, -1:] + squared_norms(bottom)[:, None]
        row, size, strays = np.arange(len(samples))[:, None], at + 1, (at + 1) // 32
        lowest, below, cap = top[row, at], top[row, size], top[row, strays]
        whole = (squares / n - (total / n) ** 2).clip(1e-30)
        core_mean = (total - first[row, at]) / (n - size)
        core = np.maximum((squares - second[row, at]) / (n - size) - core_mean**2, 1e-12 * whole)
        # The group's few highest rows are pulled in, so that one stray row cannot hide its shape.
        mean = (first[row, at] - first[row, strays] + (strays + 1) * cap) / size
        group = ((second[row, at] - second[row, strays] + (strays + 1) * cap**2) / size - mean**2).clip(0)
        # A few rows say little about their own width, so it is at least a share of the core's height.
        group += 0.003 * core + (below / (2 * size)) ** 2
        share = size / n
        entropy = -share * np.log(share) - (1 - share) * np.log1p(-share)
        gain = ((size - n) * np.log(core / whole) - size * np.log(group / whole)) / 2 - n * entropy
        gain[lowest == below] = -np.inf  # equal values cannot be parted
        level, width = (lowest + below) / 2, np.sqrt(group)
        separation = (mean - core_mean) / (width + np.sqrt(core))
        return cls(size, level + middle, gain, (mean - level) / width, separation)


def _places(gaps: Reals) -> Ints:
    """The first 128 places, and after them the widest gap in each of about 256 equal stretches."""
    first = min(128, gaps.shape[1])
    step = max((gaps.shape[1] - first) // 256, 1)
    count = (gaps.shape[1] - first) // step
    widest = gaps[:, first : first + count * step].reshape(len(gaps), count, step).argmax(axis=2)
    return np.hstack([np.tile(np.arange(first), (len(gaps), 1)), first + step * np.arange(count) + widest])
