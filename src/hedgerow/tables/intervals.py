"""Intervals round a combination: each end is a part of its own, whose one expert is the combination."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.method import Method
from hedgerow.losses import Pinball
from hedgerow.panel import Panel
from hedgerow.rules.tracker import Tracker


def column(side: str, level: float) -> str:
    return f"combined-{side}-{level:g}"


def ends(levels: Sequence[float]) -> Iterator[tuple[str, Method]]:
    """The output column and the method of each end."""
    for level in levels:
        for side, sign in (("lo", -1), ("hi", 1)):
            yield column(side, level), Method(Tracker(), Pinball(0.5 + sign * level / 200), False)


def around(part: Panel, combined: NDArray[np.float64]) -> Panel:
    wide = pl.DataFrame({"combined": combined})
    return replace(
        part, experts=wide.columns, wide=wide, long=None, place=lambda row, _: part.place(row, None)
    )


def nest(
    answers: dict[str, NDArray[np.float64]], levels: Sequence[float], limits: tuple[float, float]
) -> None:
    """Make each interval hold the forecast and the narrower intervals, and stay within the loss's limits."""
    for side, outer in (("lo", np.minimum), ("hi", np.maximum)):
        inner = answers["combined"]
        for level in levels:
            end = np.clip(answers[column(side, level)], *limits)
            answers[column(side, level)] = outer(end, np.where(np.isnan(inner), end, inner))
            inner = np.where(np.isnan(end), inner, answers[column(side, level)])
