"""Intervals round a combination: each end is tracked by a rule whose one expert is the combination."""

from collections.abc import Sequence

import numpy as np

from hedgerow.arrays import Floats
from hedgerow.engine.recipe import Recipe
from hedgerow.losses import Pinball
from hedgerow.rules.tracker import Tracker


def column(side: str, level: float) -> str:
    return f"combined-{side}-{level:g}"


def ends(levels: Sequence[float]) -> dict[str, Recipe]:
    """The recipe of each end, by its output column."""
    return {
        column(side, level): Recipe(Tracker(), Pinball(0.5 + sign * level / 200), False)
        for level in levels
        for side, sign in (("lo", -1), ("hi", 1))
    }


def nest(columns: dict[str, Floats], levels: Sequence[float], limits: tuple[float, float]) -> None:
    """Make each interval hold the forecast and the narrower intervals, and stay within the loss's limits."""
    for side, outer in (("lo", np.minimum), ("hi", np.maximum)):
        inner = columns["combined"]
        for level in levels:
            end = np.clip(columns[column(side, level)], *limits)
            columns[column(side, level)] = outer(end, np.where(np.isnan(inner), end, inner))
            inner = np.where(np.isnan(end), inner, columns[column(side, level)])
