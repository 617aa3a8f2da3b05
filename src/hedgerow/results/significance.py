"""The Diebold–Mariano test of equal accuracy."""

import math

import numpy as np
from numpy.typing import NDArray

_FEWEST = 8


def diebold_mariano(differences: NDArray[np.float64], horizon: int) -> float | None:
    """The two-sided p-value for a mean loss difference of 0, or None if there are too few times to tell.

    Forecasts `horizon` times ahead overlap, so their differences are correlated. The long-run variance
    is estimated from the lowest cosine frequencies, which gives a t distribution (Müller, 2007; Lazarus,
    Lewis, Stock and Watson, 2018). A longer horizon leaves fewer frequencies that it does not distort.
    """
    from scipy import fft, special

    times = len(differences)
    if times < max(_FEWEST, 2 * horizon):
        return None
    freedom = max(1, min(int(0.4 * times ** (2 / 3)), times // (2 * horizon)))
    level, *waves = fft.dct(differences, norm="ortho")[: freedom + 1]
    spread = math.sqrt(np.mean(np.square(waves)))
    return float(2 * special.stdtr(freedom, -abs(level) / spread)) if spread else float(level == 0)
