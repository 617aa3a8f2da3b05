"""Sorts rounds into streams, each with weights of its own, and lays them on a tape."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.tape import Tape, make_tape
from hedgerow.errors import InputError
from hedgerow.intake import Part
from hedgerow.tables.timing import NEVER, among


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
        """With `realised_only`, rows whose outcome is 0 teach nothing: they are classes that did not happen."""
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


def issue_column(frame: pl.DataFrame) -> str:
    """The column that orders forecasts by when they were made."""
    return "origin" if "origin" in frame.columns else "time"


def stream_key(keys: pl.DataFrame, kind: str, by: str) -> list[str]:
    unit = {"series": ["series"], "all": []}.get(by, ["group"])
    return among(keys, *unit, "horizon", *["level"] * (kind == "quantile"))


def identity(frame: pl.DataFrame) -> list[str]:
    """The columns in which no two rounds agree, in the order that sorts a stream."""
    return among(frame, "origin", "time", "series", "level")


def arrange(rounds: pl.DataFrame, key: list[str], part: Part, needed: list[str]) -> Layout:
    """Lay out a part's own rows, carrying the `needed` columns along. Refuses duplicates."""
    varying = [name for name in key if name != "horizon" or rounds[name].min() != rounds[name].max()]
    within = [name for name in identity(rounds) if name not in key]
    order, lengths = _grouped(rounds, varying, None)
    offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
    issued = rounds[within[0]] if order is None else rounds[within[0]].gather(order)
    if _ties(issued.to_numpy(), offsets, np.less_equal).size:
        if "series" in within:
            rounds = rounds.with_columns(pl.col("series").cast(pl.String))  # as a saved state sorts them
        order, _ = _grouped(rounds, varying, within)
        issued = rounds[within[0]].gather(order)  # type: ignore[arg-type]
        if _ties(issued.to_numpy(), offsets, np.equal).size:
            refuse_duplicates(rounds, part)
    if order is None:
        return Layout(rounds.select(pl.col(key).gather(offsets[:-1])), offsets, rounds.select(needed))
    laid = rounds.select([name for name in needed if name != within[0]])[order]
    laid = laid.with_columns(issued, row=order.cast(pl.Int64))
    return Layout(rounds.select(key)[order.gather(offsets[:-1])], offsets, laid)


def _grouped(rounds: pl.DataFrame, key: list[str], within: list[str] | None) -> tuple[pl.Series | None, Any]:
    """The order of rows that brings streams together, or None if they are; and the streams' lengths."""
    if not key:
        return rounds.select(pl.arg_sort_by(within)).to_series() if within else None, [len(rounds)]
    row = pl.col("_row").sort_by(within) if within else pl.col("_row")
    groups = rounds.with_row_index("_row").group_by(key).agg(row).sort(key)["_row"]
    order = groups.explode()
    return order if within or not order.is_sorted() else None, groups.list.len().to_numpy()


def _ties(values: NDArray[Any], offsets: NDArray[np.int64], compare: Any) -> NDArray[np.intp]:
    """The positions whose value compares so to the one before it in the same stream."""
    found = compare(values[1:], values[:-1])
    found[offsets[1:-1] - 1] = False
    return np.flatnonzero(found)


def refuse_duplicates(keys: pl.DataFrame, part: Part) -> None:
    key = pl.struct(identity(keys))
    for second in keys.select((~key.is_first_distinct()).arg_true().head(1)).to_series():
        first = keys.select((key == key.get(second)).arg_max()).item()
        names = ["quantile or class" if name == "level" else name for name in identity(keys)]
        raise InputError(
            f"{part.place(second, None)} is a duplicate of {part.place(first, None)}: they have the same "
            f"{' and '.join(names)}. If another column tells them apart, name it as the series or the origin"
        )
