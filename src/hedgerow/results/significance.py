"""The Diebold–Mariano test of equal accuracy, for few windows as well as long series."""

import math

import numpy as np

from hedgerow.arrays import Floats

_STRETCH = 20  # the fewest rows of a series whose losses make a unit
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


def relative_t_statistic(
    ours: Floats, theirs: Floats, sizes: Floats, overlap: int, rows: int
) -> tuple[float, int]:
    """The average of that for two forecasters' losses as they are, and in units of each stretch of origins.

    The first alone takes a gain of 20% in a hard month and in every easy one for noise. The second alone
    forgives rare large errors. If they disagree in sign, the first stands.
    """
    plain, freedom = t_statistic(ours - theirs, overlap, sizes if sizes.any() else None)
    stretches = min(freedom + 1, rows // _STRETCH)
    if stretches < 2 or not sizes.any():
        return plain, freedom
    stretch = np.minimum((np.cumsum(sizes) - sizes / 2) * stretches / sizes.sum(), stretches - 1).astype(int)
    losses = np.bincount(stretch, abs(ours) + abs(theirs))
    factors = np.divide(np.bincount(stretch, sizes), losses, out=np.zeros(len(losses)), where=losses > 0)
    relative, _ = t_statistic((ours - theirs) * factors[stretch], overlap, sizes)
    return (plain + relative) / 2 if relative * plain > 0 else plain, freedom


def p_value(statistic: float, freedom: int) -> float:
    """Two-sided, by the finite series of the t distribution: importing SciPy would slow every command."""
    angle, is_odd = math.atan(abs(statistic) / math.sqrt(freedom)), freedom % 2
    term, series = math.sin(angle) * math.cos(angle) ** is_odd, 0.0
    for power in range(is_odd, freedom - 1, 2):
        series += term
        term *= math.cos(angle) ** 2 * (power + 1) / (power + 2)
    return max(1 - ((angle + series) * 2 / math.pi if is_odd else series), 0.0)
