"""Passes over a table a block at a time, whether it is in memory, memory-mapped or a Dask array."""

import operator
from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

import numpy as np

from hedgerow.errors import InputError, require
from hedgerow.matrix.checks import Array, numeric, whole

MAX_ROWS = 200_000_000
MAX_COLUMNS = 200_000
BLOCK_ENTRIES = 1 << 18  # a block stays in cache between being centred and being multiplied

Step = Callable[[Array], Array]


class Table:
    """Rows of real numbers that are never copied whole.

    `stack` and `total` apply a function to each block of the rows that a mask selects. The function
    must not change its argument, and the mask must select at least one row.
    """

    def __init__(self, data: Any, name: str) -> None:
        self.name = name
        self._lazy = hasattr(data, "dask") and hasattr(data, "chunks") and hasattr(data, "to_delayed")
        if hasattr(data, "tocsr"):
            raise InputError(f"{name} is sparse: pass {name}.toarray(), or reduce its dimension first")
        data = data if self._lazy else numeric(data, name)
        if data.ndim != 2:
            raise InputError(f"{name} must have shape (rows, columns), not {data.shape}")
        if data.dtype.kind not in "biuf":
            raise InputError(f"{name} must hold real numbers, not {data.dtype}")
        if np.isnan(data.shape).any():
            data = data.copy().compute_chunk_sizes()
        self.n = whole(data.shape[0], f"the number of rows in {name}", MAX_ROWS)
        self.d = whole(data.shape[1], f"the number of columns in {name}", MAX_COLUMNS)
        self._data = data.rechunk({1: -1}) if self._lazy else data

    def stack(self, step: Step, mask: Array | None = None) -> Array:
        """The blocks' results end to end."""
        return self._run(_stack, np.concatenate, step, mask)

    def total(self, step: Step, mask: Array | None = None, least: int = 1) -> Array:
        """The sum of the blocks' results, with at least `least` rows in a full block."""
        return self._run(partial(_total, least=least), sum, step, mask)

    def _run(self, local: Callable[..., Array], merge: Any, step: Step, mask: Array | None) -> Array:
        if not self._lazy:
            return local(self._data, step, mask)
        delayed = require("dask", "dask").delayed
        edges = np.cumsum((0, *self._data.chunks[0]))
        chosen = np.ones(self.n, bool) if mask is None else mask
        shared = delayed(step, traverse=False)  # one copy in the graph, not one per chunk
        parts = [
            delayed(local)(chunk, shared, chosen[start:stop])
            for chunk, start, stop in zip(self._data.to_delayed()[:, 0], edges, edges[1:], strict=False)
            if chosen[start:stop].any()
        ]
        while len(parts) > 1:  # a tree, so that no machine holds every chunk's d × d result
            parts = [delayed(merge)(parts[i : i + 8]) for i in range(0, len(parts), 8)]
        return np.asarray(parts[0].compute())


def _blocks(data: Array, mask: Array | None, least: int) -> Iterator[Array]:
    size = max(BLOCK_ENTRIES // data.shape[1], least)
    if mask is None or mask.all():
        return (data[start : start + size] for start in range(0, len(data), size))
    chosen = np.flatnonzero(mask)
    return (data[chosen[start : start + size]] for start in range(0, len(chosen), size))


def _stack(data: Array, step: Step, mask: Array | None) -> Array:
    return np.concatenate([step(block) for block in _blocks(data, mask, 16)])


def _total(data: Array, step: Step, mask: Array | None, least: int) -> Array:
    blocks = _blocks(data, mask, least)
    result: Array = reduce(operator.iadd, map(step, blocks), step(next(blocks)).astype(np.float64))
    return result


def sample(mask: Array, size: int, rng: np.random.Generator) -> Array:
    """A mask of at most `size` of the rows in `mask`, drawn uniformly."""
    chosen = np.flatnonzero(mask)
    if len(chosen) <= size:
        return mask.copy()
    drawn = np.zeros_like(mask)
    drawn[rng.choice(chosen, size, replace=False)] = True
    return drawn
