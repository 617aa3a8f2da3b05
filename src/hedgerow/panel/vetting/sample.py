"""The first rows of a table's columns, as arrays to judge them by."""

from collections.abc import Container, Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.arrays import Floats
from hedgerow.panel import values
from hedgerow.panel.table import HEAD_ROWS, Table

FEWEST_ROWS = 8
MOST_COLUMNS = 500  # more are a program's output, and are judged by their names alone
_LARGEST = 1e100  # beyond this squares overflow; such values get an error of their own later


def head(table: Table, names: list[str]) -> Floats:
    """One row for each of these columns, with NaN for what is absent."""
    top = table.first(HEAD_ROWS)
    return _usable(np.array([values.forecasts(top, name).to_numpy() for name in names], np.float64))


def _usable(numbers: Floats) -> Floats:
    return np.where(np.abs(numbers) < _LARGEST, numbers, np.nan)


@dataclass(frozen=True)
class Sample:
    """Candidates for experts, by name, on the rows that have an outcome `y`. NaN is absent."""

    columns: dict[str, Floats]
    y: Floats

    @classmethod
    def of(cls, table: Table, names: list[str], outcome: pl.Series) -> "Sample":
        """Of the columns that have enough such rows."""
        y = _usable(outcome.head(HEAD_ROWS).cast(pl.Float64).to_numpy())
        known = ~np.isnan(y)
        if not 0 < len(names) <= MOST_COLUMNS or known.sum() < FEWEST_ROWS:
            return cls({}, y[known])
        columns = zip(names, head(table, names)[:, known], strict=True)
        return cls({name: x for name, x in columns if np.isfinite(x).sum() >= FEWEST_ROWS}, y[known])

    def without(self, names: Container[str]) -> "Sample":
        return Sample({name: x for name, x in self.columns.items() if name not in names}, self.y)

    def pairs(self) -> Iterator[tuple[str, Floats, Floats]]:
        """Each column's name, its values and their outcomes."""
        for name, x in self.columns.items():
            given = ~np.isnan(x)
            yield name, x[given], self.y[given]


def correlation(x: Floats, y: Floats) -> float:
    """0 if either is constant."""
    if not (np.ptp(x) and np.ptp(y)):
        return 0.0
    x, y = (x - x.mean()) / np.ptp(x), (y - y.mean()) / np.ptp(y)
    return float(x @ y / np.sqrt((x @ x) * (y @ y)))
