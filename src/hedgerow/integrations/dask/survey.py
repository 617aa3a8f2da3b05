"""Gets the schema of a spread table, by showing the ordinary guesses two small samples of it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import dask
import numpy as np
import polars as pl
from dask.delayed import Delayed

from hedgerow.arrays import Ints
from hedgerow.errors import InputError
from hedgerow.integrations.dask.exchange import Batch, reduced, shared
from hedgerow.integrations.dask.sources import Excerpt, Source, as_table
from hedgerow.panel import NativeTable, Schema
from hedgerow.panel.columns import Roles
from hedgerow.panel.guessing import guess_roles, guess_schema
from hedgerow.panel.hubverse.output import is_model_output
from hedgerow.panel.options import Options
from hedgerow.panel.units import sampled_rows

_HEAD = 2000
_LABELS = ("time", "origin", "as_of", "expert", "category")


@dataclass(frozen=True)
class Scan:
    """One source, after a first look at its partitions.

    Attributes:
        starts: The number of each partition's first row, and then of all rows.
        glance: A few cells of every column.
        whole: The table without its rows, from which any of them can be read.
    """

    source: Source
    starts: list[int]
    size: int
    glance: Batch
    whole: Excerpt

    @classmethod
    def of(cls, source: Source) -> "Scan":
        apart = [at << 32 for at in range(len(source.partitions))]  # until the partitions' lengths are known
        glance, sizes = dask.compute(
            _sample(source, apart, _glance), list(map(dask.delayed(_size), source.partitions))
        )
        starts, blank = np.cumsum([0, *(rows for rows, _ in sizes)]), source.blank
        glance = Batch(glance.frame, starts[glance.numbers >> 32] + glance.numbers % 2**32)
        whole = Excerpt(glance.frame.clear(), blank.name, blank.place, blank.index_names(), starts[-1])
        return cls(source, starts.tolist(), sum(size for _, size in sizes), glance, whole)

    def distinct(self, roles: Roles) -> Delayed:
        """The key columns of the rows that first show each label, and of those that settle the unit."""
        labels = [*_LABELS, *["outcome"] * ("category" in roles)]
        groups = [roles.get(role, []) for role in labels] + [roles.get("series", []) + roles.get("by", [])]
        keyed = {*_LABELS, "series", "by", "outcome", "quantile", "horizon"} & roles.keys()
        columns = [name for name in self.whole.frame.columns if any(name in roles[role] for role in keyed)]
        choose = partial(_distinct, list(filter(None, groups)), sampled_rows(self.starts[-1]))
        return _sample(self.source, self.starts, choose, columns)


def survey(scans: list[Scan], options: Options) -> tuple[Schema, pl.DataFrame, bool]:
    """The schema; keys that show every series, group and origin; and whether no series spans partitions."""
    main = scans[0]
    if is_model_output(main.whole):
        raise InputError(f"{main.whole.name} is hubverse model output, which is combined without Dask")
    if not main.starts[-1]:
        raise InputError(f"{main.whole.name} has no rows")

    def tables(samples: list[Batch]) -> tuple[Excerpt, Excerpt | None]:
        table, *second = (scan.whole.of(sample) for scan, sample in zip(scans, samples, strict=True))
        return table, next(iter(second), None)

    outline = guess_roles(*tables([scan.glance for scan in scans]), options, resuming=False)
    series = outline.roles.get("series", [])
    samples, counts = dask.compute(
        list(map(Scan.distinct, scans, (outline.roles, outline.outcome_roles))),
        [dask.delayed(_count)(partition, series) for partition in main.source.partitions if series],
    )
    schema, (keys, _) = guess_schema(outline, *tables(samples), options, resuming=False)
    return schema, keys, bool(series) and sum(counts) == keys["series"].n_unique()


def _sample(
    source: Source,
    starts: list[int],
    choose: Callable[[pl.DataFrame, Ints], Ints],
    columns: list[str] | None = None,
) -> Delayed:
    """Choose rows in each partition, then among those, and so on."""

    def among(batches: list[Batch]) -> Batch:
        batch = Batch.joined(batches)
        batch = batch.take(choose(batch.frame, batch.numbers))
        copy = pl.read_ipc(batch.frame.write_ipc(None).getvalue())  # or text keeps the partition's buffers
        return Batch(copy, batch.numbers)

    def within(partition: NativeTable, start: int) -> Batch:
        frame = as_table(partition).frame
        return among([Batch.starting(frame[:, columns] if columns else frame, start)])

    return reduced(shared(among), list(map(shared(within), source.partitions, starts)))


def _glance(frame: pl.DataFrame, numbers: Ints) -> Ints:
    """The first rows and the last, and each column's first filled cells and first fraction."""
    found = [np.arange(min(len(frame), _HEAD)), np.arange(len(frame))[-1:]]
    for column in frame:
        found.append(
            column.is_not_null().arg_true().head(1 if column.dtype.is_numeric() else _HEAD).to_numpy()
        )
        if column.dtype.is_float():
            found.append((column != column.floor()).arg_true().head(1).to_numpy())
    return np.unique(np.concatenate(found))


def _distinct(groups: list[list[str]], wanted: Ints, frame: pl.DataFrame, numbers: Ints) -> Ints:
    """Each label shows in a row without empty cells too, if it can, so that a series shows an outcome."""
    is_kept = np.isin(numbers, wanted)
    is_full = pl.all_horizontal(pl.all().is_not_null()).alias("\0")
    for names in groups:
        is_new = pl.struct(pl.selectors.by_name(set(names)), is_full).is_first_distinct()
        is_kept |= frame.fill_nan(None).select(is_new).to_series().to_numpy()
    return np.flatnonzero(is_kept)


def _size(partition: NativeTable) -> tuple[int, int]:
    return len(partition), Batch.starting(partition, 0).__sizeof__()


def _count(partition: NativeTable, series: list[str]) -> int:
    return as_table(partition).frame[:, series].n_unique()
