"""Forecasts where they already lie in memory: rows, strided columns, or only the cells that are present."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.lanes import Doubles, Integers, Record, Rows, Vector, address_of, peek, peek_single

BLOCK = 32  # rows that are gathered at a time, so that their cache misses overlap


class Source(Record):
    """Gives the loop contiguous rows. Anything else is gathered into `staging` a block at a time."""

    rows: Rows
    columns: Integers  # the address of each column
    stride: int
    single: int
    starts: Integers  # sparse: each row's entries, their lanes and their values
    lanes: Integers
    values: Doubles
    staging: Rows

    def stage(self, order: Any, first: int, last: int) -> None:
        if self.rows:
            return
        for position in range(first, last):
            row, out = order[position] if order else position, self.staging[position - first]
            if self.starts:
                out[:] = math.nan
                for entry in range(self.starts[row], self.starts[row + 1]):
                    out[self.lanes[entry]] = self.values[entry]
            else:
                for k in range(self.width):
                    address = self.columns[k] + row * self.stride
                    out[k] = peek_single(address) if self.single else peek(address)

    def read(self, row: int, staged: int) -> Any:
        return self.rows[row] if self.rows else self.staging[staged]

    def write(self, dense: Any, sparse: Any, row: int, vector: Vector) -> None:
        """Store a value for each cell of a row, in the source's own layout."""
        if self.starts:
            for entry in range(self.starts[row], self.starts[row + 1]):
                sparse[entry] = vector[self.lanes[entry]]
        else:
            dense[row][:] = vector


@dataclass(frozen=True)
class Cells:
    """A (rows, width) table of forecasts, as the fields of a `Source` and the arrays behind them."""

    length: int
    width: int
    fields: dict[str, Any]
    owner: Any = None

    @classmethod
    def of_matrix(cls, matrix: NDArray[Any]) -> "Cells":
        """From a float32 or float64 matrix with any strides, without a copy."""
        if matrix.dtype == np.float64 and matrix.flags.c_contiguous and matrix.flags.aligned:
            return cls(len(matrix), matrix.shape[1], {"rows": matrix}, matrix)
        columns = address_of(matrix) + matrix.strides[1] * np.arange(matrix.shape[1])
        fields = {"columns": columns, "stride": matrix.strides[0], "single": matrix.itemsize == 4}
        return cls(len(matrix), len(columns), fields, matrix)

    @classmethod
    def of_columns(cls, columns: Sequence[NDArray[Any]]) -> "Cells":
        dtype = np.float32 if all(column.dtype == np.float32 for column in columns) else np.float64
        kept = [np.ascontiguousarray(column, dtype) for column in columns]
        fields = {"columns": np.array([address_of(c) for c in kept]), "stride": kept[0].itemsize}
        return cls(len(kept[0]), len(kept), fields | {"single": dtype == np.float32}, kept)

    @classmethod
    def of_entries(
        cls, starts: NDArray[Any], lanes: NDArray[Any], values: NDArray[Any], width: int
    ) -> "Cells":
        """From the present cells in row order; row i has the entries from starts[i] to starts[i + 1]."""
        fields = {"starts": integers(starts), "lanes": integers(lanes), "values": doubles(values)}
        return cls(len(starts) - 1, width, fields)

    def blank(self) -> NDArray[np.float64]:
        """Room for one number per cell, as `Source.write` lays them out."""
        return np.empty(len(self.fields["values"]) if "values" in self.fields else (self.length, self.width))

    def dense(self, rows: NDArray[Any], values: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Some rows as a matrix, with NaN for what is absent: of the forecasts, or of a filled `blank`."""
        if "starts" not in self.fields:
            whole = self.owner if values is None else values
            return np.column_stack([c[rows] for c in whole]) if isinstance(whole, list) else whole[rows]
        starts, matrix = self.fields["starts"], np.full((len(rows), self.width), np.nan)
        counts = starts[rows + 1] - starts[rows]
        entries = np.repeat(starts[rows] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())
        found = (self.fields["values"] if values is None else values)[entries]
        matrix[np.repeat(np.arange(len(rows)), counts), self.fields["lanes"][entries]] = found
        return matrix

    def attach(self, source: Source) -> None:
        for name, value in self.fields.items():
            setattr(source, name, value)
        if "rows" not in self.fields:
            source.staging = np.empty((min(BLOCK, self.length), self.width))


def integers(values: Any) -> NDArray[np.int64]:
    return np.require(values, np.int64, ["C", "A"])


def doubles(values: Any) -> NDArray[np.float64]:
    return np.require(values, np.float64, ["C", "A"])
