"""Settles what the local code infers from a whole table, by showing it the few rows that decide."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import dask
import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from hedgerow.errors import InputError
from hedgerow.integrations.dask.exchange import Rows, addressed, reduced, shared
from hedgerow.integrations.dask.sources import Portion, Source, as_table
from hedgerow.panel import Clock, Columns, Intake, prepare
from hedgerow.panel.columns import Picker
from hedgerow.panel.hub import is_model_output
from hedgerow.panel.keys import read_keys
from hedgerow.panel.outcomes import outcome_roles
from hedgerow.panel.roles import assign_roles
from hedgerow.panel.times import Timekeeper
from hedgerow.panel.units import sampled_rows, with_unit
from hedgerow.panel.values import joined_ids, labels, series_ids

PIECE_BYTES = 32 << 20
_HEAD = 2000  # leading rows, and filled cells of each column of text, that a specimen holds
_KEYS = ("series", "time", "origin", "as_of", "quantile", "category", "by")

Choice = Callable[[Rows], Rows]


@dataclass(frozen=True)
class Reader:
    """Understands any rows of a table as the local code would understand them within the whole."""

    table: Portion
    outcomes: Portion | None
    columns: Columns
    clock: Clock

    def intake(self, rows: Rows, outcomes: Rows | None, *, is_strict: bool = False) -> Intake:
        """Unless it `is_strict`, the rows may lack outcomes in the second table."""
        return prepare(
            self.table.of(rows),
            outcomes=self.outcomes and self.outcomes.of(outcomes),
            columns=self.columns,
            clock=self.clock,
            outcome_optional=self.outcomes is not None and not is_strict,
        )


@dataclass(frozen=True)
class Router:
    """Sends each row to one of `count` pieces: by its `series` columns, or by the `pieces` of each series."""

    table: Portion
    series: list[str]
    count: int
    pieces: pl.DataFrame | None

    def post(self, partition: Any, start: int) -> Any:
        rows = Rows.starting(partition, start)
        if self.count == 1 or not len(partition):
            return addressed(rows, np.zeros(len(partition), np.int64))
        ids = series_ids(self.table.of(rows), self.series).cast(pl.String).to_frame()
        pieces = self.pieces
        if pieces is None:
            distinct = ids.unique()
            pieces = distinct.with_columns(piece=_hashed(distinct["series"]))
        found = ids.join(pieces, "series", "left", maintain_order="left")["piece"].fill_null(0)
        return addressed(rows, (found % self.count).to_numpy())


class Sampler:
    """One source: first its `starts` and a specimen that tells its keys, then `look` for the rest."""

    def __init__(self, source: Source) -> None:
        self.source, self.has_whole_series = source, False
        glance = self._chosen(partial(_witnesses, []), [at << 32 for at in range(len(source.partitions))])
        self.witnesses, sizes = dask.compute(glance, [dask.delayed(_size)(p) for p in source.partitions])
        self.starts: list[int] = np.cumsum([0, *(rows for rows, _ in sizes)]).tolist()
        self.bytes = sum(size for _, size in sizes)

    @property
    def specimen(self) -> Portion:
        blank = self.source.blank
        return Portion(_renumbered(self.witnesses), blank.name, blank.place, blank.index_names())

    def look(self, picker: Picker, keeper: Timekeeper) -> tuple[pl.DataFrame, NDArray[np.int64]]:
        """The keys and numbers of rows that hold every time, every series' groups, and the unit's sample."""
        roles = picker.roles
        columns = list(dict.fromkeys(name for role in _KEYS for name in roles.get(role, [])))
        distinct = [roles[role] for role in ("time", "origin", "as_of") if role in roles]
        distinct += [[*roles["series"], *roles["by"]]] if {"series", "by"} <= roles.keys() else []
        named = [*roles.get("expert", []), *roles.get("category", [])]
        telling = partial(_telling, columns, distinct, sampled_rows(self.starts[-1]))
        series = [dask.delayed(_series_in)(p, roles.get("series", [])) for p in self.source.partitions]
        self.witnesses, found, apart = dask.compute(
            self._chosen(partial(_witnesses, named), self.starts),
            self._chosen(telling, self.starts),
            reduced(_unless_shared, series),
        )
        self.has_whole_series = apart is not None
        picker.table = self.specimen.of(found)
        return read_keys(picker, keeper), found.numbers

    def in_place(self) -> list[Any]:
        """The partitions, as pieces."""
        pairs = zip(self.source.partitions, self.starts, strict=False)
        return [dask.delayed(_as_piece)(*pair) for pair in pairs]

    def posted(self, router: Router) -> list[Any]:
        once = shared(router)
        return [once.post(*pair) for pair in zip(self.source.partitions, self.starts, strict=False)]

    def _chosen(self, choose: Choice, starts: list[int]) -> Any:
        once = shared(partial(_choose_among, choose))
        pairs = zip(self.source.partitions, starts, strict=False)
        return reduced(once, [dask.delayed(_choose_from)(once, *pair) for pair in pairs])


@dataclass(frozen=True)
class Survey:
    """What is known of a table before its rows are moved.

    Attributes:
        samplers, routers: For the forecasts, and then for any second table.
        has_open_origins: Whether some rows lack the origin that others have.
        stays: Whether each partition is a piece already, so that no row need move.
    """

    reader: Reader
    samplers: list[Sampler]
    routers: list[Router]
    has_open_origins: bool
    stays: bool

    def intake(self, *, is_strict: bool = False) -> Intake:
        """The specimens, understood: their roles, parts, experts and notes are those of the whole."""
        outcomes = self.samplers[1].witnesses if self.reader.outcomes else None
        return self.reader.intake(self.samplers[0].witnesses, outcomes, is_strict=is_strict)


def survey(table: Source, outcomes: Source | None, columns: Columns, keeper: Timekeeper, by: str) -> Survey:
    if is_model_output(table.blank):
        raise InputError(f"{table.blank.name} is hubverse model output, which is combined without Dask")
    samplers = [Sampler(source) for source in (table, outcomes) if source]
    main = samplers[0]
    if not main.starts[-1]:
        raise InputError(f"{table.blank.name} has no rows")
    pickers = [assign_roles(main.specimen, columns, outcomes_apart=outcomes is not None)]
    pickers += [outcome_roles(other.specimen, columns, pickers[0]) for other in samplers[1:]]
    (keys, numbers), *_ = (
        sampler.look(picker, keeper) for sampler, picker in zip(samplers, pickers, strict=True)
    )
    clock = keeper.clock(keys)
    if not keeper.knows_unit:
        clock = with_unit(clock, keys.filter(np.isin(numbers, sampled_rows(main.starts[-1]))))
    specimens = [sampler.specimen for sampler in samplers]
    series = [picker.roles.get("series", []) for picker in pickers]
    count = max(len(table.partitions), -(-main.bytes // PIECE_BYTES)) if all(series) and by != "all" else 1
    pieces = _kept_together(keys) if count > 1 and "group" in keys.columns else None
    return Survey(
        Reader(specimens[0], specimens[1] if outcomes else None, columns, clock),
        samplers,
        [Router(*pair, count, pieces) for pair in zip(specimens, series, strict=True)],
        "origin" in keys.columns and keys["origin"].has_nulls(),
        main.has_whole_series and by == "series" and outcomes is None,
    )


def _kept_together(keys: pl.DataFrame) -> pl.DataFrame:
    """A `piece` for each series, so that no group is split, nor a series that moves between groups."""
    series, groups = (keys[name].rank("dense").to_numpy() for name in ("series", "group"))
    groups = groups + series.max()
    links = sparse.coo_array((np.ones(len(keys)), (series, groups)), shape=(groups.max() + 1,) * 2)
    piece = connected_components(links.tocsr(), directed=False)[1][series]
    return keys.select(pl.col("series").cast(pl.String), piece=piece).unique()


def _series_in(partition: Any, columns: list[str]) -> NDArray[np.uint64] | None:
    """A hash of each series. None if a row lacks one, which `Router.post` can put into words."""
    table = as_table(partition)
    ids = [labels(table, name).cast(pl.String) for name in columns]
    if not ids or any(part.has_nulls() for part in ids):
        return None
    return _hashed(joined_ids(ids).unique())


def _hashed(ids: pl.Series) -> NDArray[np.uint64]:
    """The same on every machine, unlike Polars' own hash."""
    return np.asarray(pd.util.hash_array(ids.to_numpy()))


def _unless_shared(several: list[Any]) -> NDArray[np.uint64] | None:
    if any(hashes is None for hashes in several):
        return None
    union = np.unique(np.concatenate(several))
    return union if len(union) == sum(map(len, several)) else None


def _as_piece(partition: Any, start: int) -> Rows | None:
    return Rows.starting(partition, start) if len(partition) else None


def _size(partition: Any) -> tuple[int, int]:
    return len(partition), Rows.starting(partition, 0).__sizeof__()


def _choose_from(choose: Callable[[list[Rows]], Rows], partition: Any, start: int) -> Rows:
    return choose([Rows.starting(as_table(partition).frame, start)])


def _choose_among(choose: Choice, several: list[Rows]) -> Rows:
    """Rows of text share the buffers of the frame that they came from, until they are copied."""
    rows = choose(Rows.joined(several))
    return replace(rows, frame=pl.read_ipc(rows.frame.write_ipc(None).getvalue()))


def _witnesses(named: list[str], rows: Rows) -> Rows:
    """The first rows, and the first to show each thing that bears on a role or each label in `named`."""
    found = [np.arange(min(len(rows.numbers), _HEAD))]
    for column in rows.frame:
        most = 1 if column.dtype.is_numeric() else _HEAD
        found.append(column.is_not_null().arg_true().head(most).to_numpy())
        if column.dtype.is_float():
            found.append((column != column.floor()).arg_true().head(1).to_numpy())
        if column.name in named:
            found.append(column.arg_unique().to_numpy())
    if (gaps := _counter_gaps(rows)) is not None:
        found.append(gaps.arg_unique().head(2).to_numpy())
    return rows.take(np.unique(np.concatenate(found)))


def _telling(columns: list[str], distinct: list[list[str]], sampled: NDArray[np.int64], rows: Rows) -> Rows:
    is_kept = np.isin(rows.numbers, sampled)
    for names in distinct:
        is_new = pl.struct(pl.selectors.by_name(set(names))).is_first_distinct()
        is_kept |= rows.frame.select(is_new).to_series().to_numpy()
    return Rows(rows.frame[:, columns or rows.frame.columns[:1]], rows.numbers).take(np.flatnonzero(is_kept))


def _counter_gaps(rows: Rows) -> pl.Series | None:
    """How far a first column of integers is from the rows' numbers."""
    if not rows.frame.width or not (first := rows.frame.to_series()).dtype.is_integer():
        return None
    return pl.Series(first.cast(pl.Int64, strict=False) - pl.Series(rows.numbers))


def _renumbered(rows: Rows) -> pl.DataFrame:
    """A first column that counts the table's rows must count the specimen's, and so must its copies."""
    frame: pl.DataFrame = rows.frame
    gaps = _counter_gaps(rows)
    if gaps is None or gaps.has_nulls() or gaps.n_unique() != 1:
        return frame
    copies = [column for column in frame if column.dtype.is_numeric() and (column == frame.to_series()).all()]
    return frame.with_columns((pl.int_range(pl.len()) + gaps[0]).cast(c.dtype).alias(c.name) for c in copies)
