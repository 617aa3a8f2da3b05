"""Moves rows between partitions, and adds up what partitions find."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from dask.dataframe.dispatch import concat
from dask.delayed import Delayed

from hedgerow.arrays import Ints
from hedgerow.panel import NativeTable

_FAN_IN = 8


@dataclass(frozen=True)
class Batch:
    """Some rows as a pandas or Polars `frame`, and the `numbers` that they have in the whole table."""

    frame: NativeTable
    numbers: Ints

    @classmethod
    def starting(cls, frame: NativeTable, start: int) -> "Batch":
        return cls(frame, np.arange(start, start + len(frame)))

    @classmethod
    def joined(cls, several: Sequence["Batch"]) -> "Batch":
        """In the order of the whole table. Empty frames have no say in the types of columns."""
        several = sorted((rows for rows in several if len(rows.numbers)), key=_first) or several[:1]
        frames = [rows.frame for rows in several]
        is_polars = isinstance(frames[0], pl.DataFrame)
        frame = pl.concat(frames, how="diagonal_relaxed", rechunk=True) if is_polars else concat(frames)
        whole = cls(frame, np.concatenate([rows.numbers for rows in several]))
        return whole.take(np.argsort(whole.numbers)) if (np.diff(whole.numbers) < 0).any() else whole

    def take(self, positions: Ints) -> "Batch":
        frame = self.frame[positions] if isinstance(self.frame, pl.DataFrame) else self.frame.take(positions)
        return Batch(frame, self.numbers[positions])

    def __sizeof__(self) -> int:
        """Workers go by this when they decide what to move to disk."""
        is_polars = isinstance(self.frame, pl.DataFrame)
        size = self.frame.estimated_size() if is_polars else dask.sizeof.sizeof(self.frame)
        return int(size) + self.numbers.nbytes


def _first(rows: Batch) -> int:
    return int(rows.numbers[0])


def shared(value: object) -> Delayed:
    """A value that many tasks take, put in the graph once."""
    return dask.delayed(value, traverse=False)


def reduced(merge: Callable[[list[Any]], Any], parts: list[Delayed]) -> Delayed:
    """Merge in a tree, in order, so that no worker holds every part."""
    while len(parts) > 1:
        parts = [dask.delayed(merge)(parts[at : at + _FAN_IN]) for at in range(0, len(parts), _FAN_IN)]
    return parts[0]


def addressed(rows: Batch, destinations: Ints) -> NativeTable:
    """One parcel for each destination that some of the rows have."""
    order = np.argsort(destinations, kind="stable")
    to, starts = np.unique(destinations[order], return_index=True)
    return parcels(to, [pickle.dumps(rows.take(group), 5) for group in np.split(order, starts)[1:]])


def parcels(to: Ints | Sequence[int] = (), contents: Sequence[bytes] = ()) -> NativeTable:
    """Rows travel as bytes, so that Dask's shuffle changes neither their types nor their index."""
    packed = pd.arrays.ArrowExtensionArray(pa.array(contents, pa.large_binary()))
    return pd.DataFrame({"to": np.asarray(to, np.int64), "contents": packed})


def delivered(posted: list[Delayed], count: int) -> list[Delayed]:
    """From tasks that give parcels, a task for each destination that gives its `Batch`, or None."""
    post = dd.from_delayed(posted, meta=parcels(), verify_meta=False)
    sorted_post = post.set_index("to", divisions=list(range(count + 1)))
    return [dask.delayed(_unpacked)(arrived) for arrived in sorted_post.to_delayed()]


def _unpacked(arrived: NativeTable) -> Batch | None:
    return Batch.joined([pickle.loads(parcel) for parcel in arrived["contents"]]) if len(arrived) else None
