"""Pooling in three steps: each series adds to buckets, they are folded in time, each series reads them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.cells import integers
from hedgerow.engine.run import Work, run
from hedgerow.engine.tape import changed
from hedgerow.lanes import bind
from hedgerow.rules.auto.pool import FEWEST, Bucket, Folding
from hedgerow.rules.auto.tuning import tune
from hedgerow.tables.streams import Layout
from hedgerow.tables.timing import NEVER, among

OPEN_BUCKETS = 32  # of each horizon, to which a saved state can still add a late outcome
_KEY = ["horizon", "known"]


@dataclass(frozen=True)
class Pool:
    """Buckets, sorted by the `horizon` and the time `known` in `keys`. Bucket 0 is a blank."""

    keys: pl.DataFrame
    buckets: Bucket

    @classmethod
    def gather(cls, work: Work, layout: Layout, is_whole: bool, threads: int | None) -> "Pool":
        """The sums from a layout's outcomes. If it `is_whole`, buckets too small to count are left out."""
        rounds = layout.rounds.with_columns(layout.streams["horizon"].gather(layout.stream_of_rounds()))
        counts = pl.col("y").is_not_nan() & (~pl.col("pooled") if "pooled" in rounds.columns else True)
        rounds = rounds.select(
            "horizon", known=pl.when(counts).then(pl.max_horizontal(among(rounds, "time", "released")))
        )
        keys = rounds.drop_nulls().group_by(_KEY).len().filter(pl.col("len") >= (FEWEST if is_whole else 1))
        keys = _with_blank(keys.drop("len"))
        if len(keys) == 1:
            return cls(keys, Bucket.zeros(work.forecasts.width, 1))
        tags = rounds.join(keys.with_row_index("tag"), _KEY, "left", maintain_order="left")["tag"]
        tape = changed(work.tape, tags=tags.fill_null(0).to_numpy())
        scouted = run(replace(work, tape=tape, scouting=len(keys)), threads=threads)
        assert scouted.buckets is not None
        return cls(keys, scouted.buckets)

    @classmethod
    def merged(cls, pools: Sequence["Pool"]) -> "Pool":
        """The sum of pools of one width. What would fall into or before a folded bucket is too late."""
        keys = pl.concat([pool.keys for pool in pools]).with_row_index("row")
        data = np.concatenate([pool.buckets.data for pool in pools])
        keys = keys.with_columns(folded=Bucket(data, pools[0].buckets.width).is_folded > 0)
        closed = pl.when("folded").then("known").max().over("horizon").fill_null(-NEVER)
        keys = keys.filter(pl.col("folded") | (pl.col("known") > closed))
        distinct = _with_blank(keys.select(_KEY).unique())
        pairs = keys.join(distinct.with_row_index("tag"), _KEY)
        buckets = Bucket.zeros(pools[0].buckets.width, len(distinct))
        np.add.at(buckets.data, pairs["tag"].to_numpy(), data[pairs["row"].to_numpy()])
        return cls(distinct, buckets)

    def folded(self) -> "Pool":
        width = self.buckets.width
        folding = Folding.zeros(width)
        folding.length, folding.horizons = len(self.keys), integers(self.keys["horizon"].to_numpy())
        folding.buckets = Bucket.zeros(width, len(self.keys))
        folding.buckets.data[...] = self.buckets.data
        tune(folding.tuning)
        bind(folding, "run")()
        return Pool(self.keys, folding.buckets)

    def advising(self, work: Work, layout: Layout) -> Work:
        """`work`, with each round pointed at the latest folded bucket that it may use."""
        if len(self.keys) == 1:
            return work
        horizons = layout.streams["horizon"].to_numpy()
        cutoffs = layout.rounds[among(layout.rounds, "pool_cutoff", "cutoff")[0]].to_numpy()
        tags = self._latest(np.repeat(horizons, np.diff(layout.offsets)), cutoffs)
        final_tags = self._latest(horizons, np.full(len(horizons), NEVER))
        return replace(work, tape=changed(work.tape, tags=tags), buckets=self.buckets, final_tags=final_tags)

    def _latest(self, horizons: NDArray[Any], cutoffs: NDArray[Any]) -> NDArray[np.int64]:
        own, known = (self.keys[name].to_numpy() for name in _KEY)
        times = np.unique(known)
        horizon_ranks = np.searchsorted(own, horizons)
        sorted_keys = np.searchsorted(own, own) * (len(times) + 1) + np.searchsorted(times, known, "right")
        wanted = horizon_ranks * (len(times) + 1) + np.searchsorted(times, cutoffs, "right")
        tags = np.searchsorted(sorted_keys, wanted, "right") - 1
        return np.where(own[tags] == horizons, tags, 0)

    def trimmed(self, folded: "Pool", cutoff: int) -> "Pool":
        """What a state keeps: the buckets near and after `cutoff`, and one that sums up the rest."""
        behind = (pl.col("known") <= cutoff).cum_sum(reverse=True).over("horizon")
        age = self.keys.select(behind).to_series().to_numpy()
        kept, is_last = np.flatnonzero(age <= OPEN_BUCKETS + 1), age == OPEN_BUCKETS + 1
        buckets = Bucket.zeros(self.buckets.width, len(kept))
        buckets.data[...] = np.where(is_last[kept, None], folded.buckets.data[kept], self.buckets.data[kept])
        return Pool(self.keys[kept], buckets)

    def widened(self, width: int) -> "Pool":
        return Pool(self.keys, self.buckets.widened(width))


def _with_blank(keys: pl.DataFrame) -> pl.DataFrame:
    blank = pl.DataFrame({name: [-NEVER] for name in _KEY})
    return pl.concat([blank, keys.filter(pl.col("horizon") != -NEVER).sort(_KEY)])


def with_pool_cutoff(keys: pl.DataFrame, firsts: pl.DataFrame | None = None) -> pl.DataFrame:
    """In a table with nowcasts, the pool must stop short of every time that any series is forecasting.

    `firsts` is `first_times` of the whole table, if `keys` is only a piece of it.
    """
    if "origin" not in keys.columns or (firsts is None and not has_nowcasts(keys)):
        return keys
    firsts = first_times(keys) if firsts is None else firsts
    first = keys.select("origin").join(firsts, "origin", "left", maintain_order="left")
    return keys.with_columns(pool_cutoff=pl.min_horizontal("cutoff", first["time"] - 1))


def has_nowcasts(keys: pl.DataFrame) -> bool:
    return "origin" in keys.columns and (keys["time"] <= keys["origin"]).any()


def first_times(keys: pl.DataFrame) -> pl.DataFrame:
    return keys.group_by("origin").agg(pl.col("time").min())
