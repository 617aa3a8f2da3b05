"""What the daily job remembers of one part, and how today's rows are set against it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.job import Stream
from hedgerow.errors import StateError
from hedgerow.intake import Part
from hedgerow.rules.forecaster import Round
from hedgerow.tables.pooling import Pool
from hedgerow.tables.roster import Roster
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import Layout, identity, issue_column, refuse_duplicates
from hedgerow.tables.timing import among, given_outcomes, has_forecast, outcome_key, with_outcomes

_SETTLED = -1
_BOOKKEEPING = {"combined": pl.Float64, "serial": pl.Int64, "slot": pl.Int64, "pooled": pl.Boolean}


@dataclass(frozen=True)
class Book:
    """One part of a saved state.

    Attributes:
        method: `Method.settings` of the rule and the loss.
        streams: The key of each stream, and
        states: its state just after its latest forecast.
        weights: Its current weights, had it learned every outcome known so far.
        rows: The pending rows and the window of settled ones: their keys, `y`, `cutoff`, what was
            `combined`, the `serial` number of their time in their stream, whether the pool has
            `pooled` their outcome, and their `slot` in
        rounds: what the rule remembers of each pending row. Settled rows have the slot −1.
    """

    method: dict[str, Any]
    roster: Roster
    streams: pl.DataFrame
    states: Stream
    weights: NDArray[np.float64]
    rows: pl.DataFrame
    rounds: Round
    pool: Pool | None

    @property
    def shortest_horizon(self) -> int | None:
        """None unless its rows have origins."""
        return self.streams["horizon"].min() if "origin" in self.rows.columns else None  # type: ignore[return-value]

    @property
    def pending(self) -> pl.DataFrame:
        """The rows that have no outcome yet."""
        return self.rows.filter(pl.col("y").fill_nan(None).is_null())


@dataclass(frozen=True)
class Entry:
    """Today's rows set against a book.

    Attributes:
        layout: The pending rows of each stream, then its new ones.
        resumed: The number of pending rows of each stream.
        earlier: Each stream's index in the book; −1 if it is new.
        settled: The book's settled rows.
        repeats: The `row` and the `combined` of today's rows that the book has already forecast.
        counts: How many rows were "new", "repeated" and "too old", and outcomes "arrived" and "revised".
    """

    layout: Layout
    resumed: NDArray[np.int64]
    earlier: NDArray[np.int64]
    settled: pl.DataFrame
    repeats: pl.DataFrame
    counts: dict[str, int]


def as_text(frame: pl.DataFrame) -> pl.DataFrame:
    """Ids as text, so that they compare equal however each day's file happens to type them."""
    return frame.with_columns(pl.col(among(frame, "series", "group")).cast(pl.String))


def enter(book: Book | None, part: Part, keys: pl.DataFrame, key: list[str]) -> Entry:
    """`keys` are the part's, timed and with ids as text; `key` names the columns of a stream."""
    has = has_forecast(part)
    today = keys.with_columns(row=pl.int_range(pl.len()), y=pl.col("y").fill_nan(None))
    known = as_text(given_outcomes(part, part.keys))
    if "released" in known.columns:
        today = today.with_columns(y=pl.lit(None, pl.Float64))
    if has.any():
        refuse_duplicates(
            keys.with_columns(pl.when(has).then("time").otherwise(-1 - 2**62 - pl.int_range(pl.len()))), part
        )
    today = today.filter(has)
    rows = (
        today.clear()
        .drop("row", "pool_cutoff", strict=False)
        .with_columns(pl.lit(None, dtype).alias(name) for name, dtype in _BOOKKEEPING.items())
    )
    if book is not None:
        _check_columns(book.rows, keys if has.any() else known, is_whole=has.any())
        rows, today = (
            book.rows,
            today if has.any() else book.rows.clear().select(pl.exclude(_BOOKKEEPING), row="slot"),
        )
        key = book.streams.columns
    on, issued = outcome_key(rows, part.kind), issue_column(rows)
    held = rows.filter(pl.col("y").is_not_null()).unique(on, keep="first", maintain_order=True)
    revised = held.join(known, on).filter(pl.col("y") != pl.col("y_right")).select(outcome_key(rows, "point"))
    known = pl.concat([held.select(*on, *among(held, "y", "released")), known], how="diagonal_relaxed")
    known = known.unique(on, keep="first", maintain_order=True)
    updated = with_outcomes(rows, known, part.kind)
    repeats = today.join(rows, identity(rows)).select("row", "combined")
    latest = rows.group_by(key).agg(_issued=pl.col(issued).max(), _serial=pl.col("serial").max())
    unseen = today.join(rows, identity(rows), "anti").join(latest, key, "left")
    new = unseen.filter((pl.col(issued) >= pl.col("_issued")).fill_null(True))
    is_tie = (pl.col(issued).min() == pl.col("_issued").first()).fill_null(False)
    serial = (pl.col(issued).rank("dense").cast(pl.Int64) - is_tie).over(key) + pl.col("_serial").fill_null(0)
    new = with_outcomes(
        new.with_columns(serial=serial, pooled=False).drop("_issued", "_serial"), known, part.kind
    )
    waiting = updated.filter(pl.col("slot") != _SETTLED).with_columns(row=-2 - pl.col("slot"))
    counts = {"new": len(new), "repeated": len(repeats), "too old": len(unseen) - len(new)}
    counts |= {"arrived": rows["y"].null_count() - updated["y"].null_count(), "revised": revised.n_unique()}
    layout, earlier = _lay_out(pl.concat([waiting, new], how="diagonal_relaxed"), key, book)
    resumed = np.bincount(layout.stream_of_rounds()[layout.rows() < 0], minlength=len(layout.streams))
    return Entry(layout, resumed, earlier, updated.filter(pl.col("slot") == _SETTLED), repeats, counts)


def _check_columns(saved: pl.DataFrame, given: pl.DataFrame, is_whole: bool) -> None:
    for name in ("series", *["origin", "group"] * is_whole):
        if (name in saved.columns) != (name in given.columns):
            had, has = ("a", "none") if name in saved.columns else ("no", "one")
            raise StateError(
                f"the state was made from a table with {had} {name} column, and this table has {has}"
            )


def _lay_out(rounds: pl.DataFrame, key: list[str], book: Book | None) -> tuple[Layout, NDArray[np.int64]]:
    old = rounds.select(key).clear() if book is None else book.streams
    streams = pl.concat([old, rounds.select(key).unique()]).unique().sort(key)
    earlier = streams.join(old.with_row_index("_i"), key, "left", maintain_order="left")["_i"].cast(pl.Int64)
    rounds = rounds.join(streams.with_row_index("_stream"), key).sort(
        "_stream", pl.col("row") >= 0, *identity(rounds)
    )
    offsets = np.searchsorted(rounds["_stream"].to_numpy(), np.arange(len(streams) + 1))
    return Layout(streams, offsets, rounds.drop("_stream")), earlier.fill_null(-1).to_numpy()


def fates(
    layout: Layout, is_undue: NDArray[np.bool_], patience: int
) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """For each round: whether it stays pending, and whether it expires for want of an outcome."""
    rounds = layout.rounds.with_columns(_stream=layout.stream_of_rounds())
    latest_due = pl.when(pl.col("time") <= pl.col("cutoff").max()).then("serial").max().over("_stream")
    is_overdue = (
        rounds.select((latest_due - pl.col("serial") >= patience).fill_null(False)).to_series().to_numpy()
    )
    lacks_outcome = rounds["y"].is_null().to_numpy()
    return np.where(lacks_outcome, ~is_overdue, is_undue), lacks_outcome & is_overdue


def closing_rows(
    entry: Entry, stays: NDArray[np.bool_], expires: NDArray[np.bool_], combined: Any, settings: Settings
) -> pl.DataFrame:
    """The rows that the book keeps after today. `combined` is by row of the part."""
    rounds, rows, key = entry.layout.rounds, entry.layout.rows(), entry.layout.streams.columns
    values = rounds["combined"].to_numpy().copy()
    values[rows >= 0] = combined[rows[rows >= 0]]
    rounds = rounds.drop("row", "pool_cutoff", strict=False).with_columns(
        combined=values,
        slot=np.where(stays, np.cumsum(stays) - 1, _SETTLED),
        pooled=pl.col("y").is_not_null(),
    )
    everything = pl.concat([entry.settled, rounds.filter(~expires)], how="diagonal_relaxed")
    is_settled = pl.col("slot") == _SETTLED
    newest = pl.when(is_settled).then("serial").max().over(key)
    kept = everything.filter(~is_settled | (pl.col("serial") > newest - settings.window))
    return kept.sort(list(dict.fromkeys([*key, *identity(kept)])))
