"""The Diebold–Mariano test of equal accuracy, for few windows as well as long series."""

import math

import numpy as np

from hedgerow.arrays import Floats

_PLAIN = 8  # degrees of freedom up to which windows that do not overlap get the plain t-test


def t_statistic(differences: Floats, overlap: int, sizes: Floats | None = None) -> tuple[float, int]:
    """The statistic for a mean of 0, and its degrees of freedom, which are 0 if nothing can be told.

    The long-run variance is estimated from the lowest cosine frequencies, which gives a t distribution
    (Müller, 2007; Lazarus, Lewis, Stock and Watson, 2018).

    Args:
        differences: For each origin in order, a sum of differences between two losses.
        overlap: How many origins in a row share an outcome. More leaves fewer frequencies undistorted.
        sizes: How much each sum holds. A few large ones count as few observations.
    """
    count = len(differences)
    if count < 2:
        return 0.0, 0
    shares = np.full(count, 1 / count) if sizes is None else sizes / sizes.sum()
    effective = round(1 / float(shares @ shares))
    freedom = min(effective - 1, max(_PLAIN, int(0.4 * effective ** (2 / 3))), effective // (2 * overlap - 1))
    if freedom < 1:
        return 0.0, 0
    total = float(differences.sum())
    cosines = np.cos(np.outer(np.arange(1, freedom + 1), np.arange(0.5, count)) * (math.pi / count))
    waves = (cosines * (differences - total * shares)).sum(axis=1) * math.sqrt(2 / count)
    spread = math.sqrt(np.mean(waves**2) * (count - 1) * effective / (effective - 1))
    return (total / spread if spread else math.copysign(math.inf, total) if total else 0.0), freedom


def p_value(statistic: float, freedom: int) -> float:
    """Two-sided, by the finite series of the t distribution: importing SciPy would slow every command."""
    angle, is_odd = math.atan(abs(statistic) / math.sqrt(freedom)), freedom % 2
    term, series = math.sin(angle) * math.cos(angle) ** is_odd, 0.0
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return max(1 - ((angle + series) * 2 / math.pi if is_odd else series), 0.0)
