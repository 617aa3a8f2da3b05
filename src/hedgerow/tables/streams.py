"""Sorts rounds into streams, each with weights of its own, and lays them on a tape."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.tape import Tape, make_tape
from hedgerow.errors import InputError
from hedgerow.panel import Panel
from hedgerow.tables.timing import NEVER, among, has_forecast, issue_column


@dataclass(frozen=True)
class Layout:
    """Rounds in the order of the tape.

    Attributes:
        streams: The key of each stream, sorted.
        offsets: Where each stream starts in `rounds`, and the last one ends.
        rounds: `row` (in the part; absent if that is the position), `time`, `y`, `cutoff` and more.
    """

    streams: pl.DataFrame
    offsets: NDArray[np.int64]
    rounds: pl.DataFrame

    def stream_of_rounds(self) -> NDArray[np.int64]:
        return np.repeat(np.arange(len(self.streams)), np.diff(self.offsets))

    def rows(self) -> NDArray[np.int64]:
        return self.rounds["row"].to_numpy() if "row" in self.rounds.columns else np.arange(len(self.rounds))

    def tape(self, realised_only: bool, **arrays: Any) -> Tape:
        """With `realised_only`, the classes that did not happen teach nothing."""
        rounds = self.rounds
        y = rounds["y"].to_numpy()
        arrays |= {"known": rounds["time"], "cutoff": rounds["cutoff"]}
        arrays["order"] = rounds["row"] if "row" in rounds.columns else None
        if "released" in rounds.columns:
            released = np.where(np.isnan(y), NEVER, rounds["released"].fill_null(-NEVER).to_numpy())
            arrays |= {"released": released, "origin": rounds[issue_column(rounds)]}
            arrays["queue"] = np.lexsort((released, self.stream_of_rounds()))
        arrays = {name: a.to_numpy() if isinstance(a, pl.Series) else a for name, a in arrays.items()}
        return make_tape(self.offsets, np.where(y == 1, y, np.nan) if realised_only else y, **arrays)


def stream_key(keys: pl.DataFrame, kind: str, by: str) -> list[str]:
    unit = {"series": ["series"], "all": []}.get(by, ["group"])
    return among(keys, *unit, "horizon", *["level"] * (kind == "quantile"))


def identity(frame: pl.DataFrame) -> list[str]:
    """The columns in which no two rounds agree, in the order that sorts a stream."""
    return among(frame, "origin", "time", "series", "level")


def arrange(rounds: pl.DataFrame, key: list[str], part: Panel) -> Layout:
    """Lay out a part's own rows. Refuses duplicates."""
    needed = among(rounds, "time", "y", "cutoff", "pool_cutoff", "released", "origin")
    varying = [name for name in key if name != "horizon" or rounds[name].min() != rounds[name].max()]
    within = [name for name in identity(rounds) if name not in key]
    order, offsets = _grouped(rounds, varying, [])
    issued, may_repeat = _taken(rounds[within[0]], order), "group" in key
    if _follows(issued, offsets, np.less_equal):
        if "series" in within:
            rounds = rounds.with_columns(pl.col("series").cast(pl.String))  # as a saved state sorts them
        order, _ = _grouped(rounds, varying, within)
        issued = _taken(rounds[within[0]], order)
        may_repeat |= _follows(issued, offsets, np.equal)
    if may_repeat:
        refuse_duplicates(rounds, part, has_forecast(part) if "origin" in within else None)
    if order is None:
        return Layout(rounds.select(pl.col(key).gather(offsets[:-1])), offsets, rounds.select(needed))
    laid = rounds.select([name for name in needed if name != within[0]])[order]
    laid = laid.with_columns(issued, row=order.cast(pl.Int64))
    return Layout(rounds.select(key)[order.gather(offsets[:-1])], offsets, laid)


def _taken(column: pl.Series, order: pl.Series | None) -> pl.Series:
    return column if order is None else column.gather(order)


def _grouped(
    rounds: pl.DataFrame, key: list[str], within: list[str]
) -> tuple[pl.Series | None, NDArray[np.int64]]:
    """The order of rows that brings streams together, or None if they are; and the streams' offsets."""
    if not key:
        order = rounds.select(pl.arg_sort_by(within)).to_series() if within else None
        return order, np.array([0, len(rounds)])
    row = pl.col("_row").sort_by(within) if within else pl.col("_row")
    groups = rounds.with_row_index("_row").group_by(key).agg(row).sort(key)["_row"]
    order, ends = groups.explode(), np.cumsum(groups.list.len().to_numpy(), dtype=np.int64)
    return order if within or not order.is_sorted() else None, np.concatenate([[0], ends])


def _follows(
    column: pl.Series, offsets: NDArray[np.int64], compare: Callable[..., NDArray[np.bool_]]
) -> bool:
    """Whether any value compares so to the one before it in the same stream."""
    values = column.to_numpy()
    found = compare(values[1:], values[:-1])
    found[offsets[1:-1] - 1] = False
    return bool(found.any())


def refuse_duplicates(keys: pl.DataFrame, part: Panel, counted: pl.Series | None) -> None:
    """Refuse two rows of one identity, among all rows or those that are `counted`."""
    key, rows = pl.struct(identity(keys)), keys.select(identity(keys)).with_row_index("row")
    rows = rows if counted is None else rows.filter(counted)
    for at in rows.select((~key.is_first_distinct()).arg_true().head(1)).to_series():
        first, second = rows.filter(key == key.get(at))["row"].head(2)
        names = ["quantile or class" if name == "level" else name for name in identity(keys)]
        raise InputError(
            f"{part.place(second, None)} is a duplicate of {part.place(first, None)}: they have the same "
            f"{' and '.join(names)}. If another column tells them apart, name it as the series or the origin"
        )
