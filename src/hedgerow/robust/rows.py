"""A table seen from its own centre and in its own unit, with its gross outliers marked."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hedgerow.arrays import Flags, Floats
from hedgerow.errors import InputError
from hedgerow.robust.blocks import Entry, Reals, Step, Table, sample

HEAVY_WORK = 2e10  # from this many multiplications in XᵀX, products run in single precision
FARTHEST = 1e12  # in units of the frame; sums of squares of this size fit in single precision
GROSS = 10.0


@dataclass(frozen=True)
class Frame:
    """The map x ↦ (x − centre)/unit, which frees all later steps from the data's unit and offset."""

    centre: Reals
    unit: Reals
    dtype: type[np.floating]
    clips: bool = True

    @classmethod
    def fitted(cls, tables: list[Table], by_column: bool, rng: np.random.Generator) -> Self:
        """Medians and spreads from a sample of each table: one spread per column, or one for all."""
        drawn = np.concatenate([_finite_sample(table, rng) for table in tables])
        ordered = np.sort(np.ascontiguousarray(drawn.T), axis=1)
        last = len(drawn) - 1
        centre = ordered[:, last // 2].copy()
        # Wider quantiles, discounted, give a scale to columns that are mostly one value.
        spreads = [
            (ordered[:, last - int(tail * last)] / 2 - ordered[:, int(tail * last)] / 2) * discount
            for tail, discount in ((0.25, 1.5), (0.1, 0.2), (0.01, 0.1), (0, 0.1))
        ]
        unit = np.zeros_like(centre)
        for spread in spreads:
            unit = np.where(unit > 0, unit, spread if by_column else spread.max())
        # A column that varies only by rounding, or not at all, is measured against the typical column.
        usual = np.median(unit[unit > 0]) if unit.any() else np.abs(centre).max() or 1.0
        unit = np.where(
            unit > by_column * 1e-14 * np.abs(centre), unit, np.maximum(usual, 1e-7 * abs(centre))
        )
        heavy = max(table.n for table in tables) * len(centre) ** 2 > HEAVY_WORK
        single = heavy and unit.min() > 1e-20 and (unit + np.abs(centre)).max() < 1e20
        return cls(centre, unit, np.float32 if single else np.float64)

    def __call__(self, block: Reals) -> Reals:
        rows = np.empty(block.shape, self.dtype)
        exact = np.result_type(block, self.dtype)  # a median of the data fits the data's own type
        with np.errstate(over="ignore", invalid="ignore"):
            np.subtract(block, self.centre.astype(exact), out=rows, casting="same_kind")
            rows /= self.unit.astype(self.dtype)
        return np.clip(rows, -FARTHEST, FARTHEST, out=rows) if self.clips else rows


def _finite_sample(table: Table, rng: np.random.Generator) -> Reals:
    size = int(np.clip(1_000_000 // table.d, 64, 2_000))
    drawn = table.stack(np.array, sample(np.ones(table.n, bool), size, rng)).astype(np.float64)
    if not np.isfinite(drawn).all():
        refuse_missing(table)
    return drawn


def refuse_missing(table: Table) -> None:
    """Raise InputError at the first NaN or infinity, if there is one."""
    bad = table.stack(lambda block: np.asarray(~np.isfinite(block).all(axis=1)))
    if bad.any():
        row = int(bad.argmax())
        values = table.stack(np.array, np.arange(table.n) == row)[0]
        column = int(np.isfinite(values).argmin())
        raise InputError(
            f"{table.name} has {values[column]} at row {row}, column {column}: drop or fill the "
            f"{bad.sum():,} row(s) with NaN or infinity"
        )


def squared_norms(rows: Reals) -> Reals:
    with np.errstate(over="ignore", invalid="ignore"):
        norms: Reals = np.einsum("ij,ij->i", rows, rows)
    return norms


class ScaledRows:
    """A table in a frame.

    Attributes:
        distances: Each row's distance from the frame's centre.
    """

    def __init__(self, table: Table, frame: Frame) -> None:
        self.table, self.n, self.d = table, table.n, table.d
        self.frame = replace(frame, clips=False)
        squares = self.stack(squared_norms)
        if not (squares < FARTHEST**2).all():  # clipping costs a pass over each block, so only now turn it on
            refuse_missing(table)
            self.frame = frame
            squares = self.stack(squared_norms)
        self.distances: Floats = np.sqrt(squares, dtype=np.float64)

    def stack(self, step: Callable[[Reals], NDArray[Entry]], mask: Flags | None = None) -> NDArray[Entry]:
        frame = self.frame
        return self.table.stack(lambda block: step(frame(block)), mask)

    def total(self, step: Step, mask: Flags | None = None, least: int = 1) -> Reals:
        frame = self.frame
        return self.table.total(lambda block: step(frame(block)), mask, least)

    def projected(self, directions: Reals, mask: Flags | None = None) -> Reals:
        columns = np.ascontiguousarray(directions, self.frame.dtype)
        return self.stack(lambda block: block @ columns, mask)

    def gross(self, budget: int, radius: float = 0.0) -> Flags:
        """Mark at most `budget` rows that are too far out for any tail with a finite variance.

        By Chebyshev's inequality the k-th largest distance grows no faster than 1/√k. The curve is
        anchored at the first row past the budget, or at `radius` if that is larger, and set well above it.
        """
        farthest = np.sort(self.distances)[::-1][: budget + 1]
        anchor = max(float(farthest[-1]), radius)
        if anchor == 0 and farthest[0] > 0:  # nearly all rows are equal, so only the others show a scale
            anchor = float(np.median(farthest[farthest > 0]))
        beyond = farthest[:-1] > GROSS * anchor * np.sqrt((budget + 1) / np.arange(1, budget + 1))
        marked: Flags = self.distances >= farthest[:-1][beyond].min(initial=np.inf)
        return marked
