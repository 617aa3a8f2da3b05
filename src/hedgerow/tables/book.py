"""What the daily job remembers of one part, and how today's rows are set against it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.job import Stream
from hedgerow.errors import InputError, StateError
from hedgerow.files.loaded import listed
from hedgerow.panel import Panel
from hedgerow.rules.forecaster import Round
from hedgerow.tables.pooling import Pool
from hedgerow.tables.roster import Roster, needs_lanes
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import Layout, identity, refuse_duplicates
from hedgerow.tables.timing import (
    among,
    forecast_key,
    given_outcomes,
    has_forecast,
    has_revisions,
    issue_column,
    outcome_key,
    with_outcomes,
)

SETTLED = -1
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
        return int(self.streams["horizon"].to_numpy().min()) if "origin" in self.rows.columns else None

    def roster_for(self, part: Panel) -> Roster:
        """Its roster, with lanes for each series once the experts have become too many to share them."""
        if self.roster.lanes is None and needs_lanes(part, self.streams.columns, self.roster):
            return self.roster.in_lanes(self.streams, self.states.prior > 0)
        return self.roster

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
        counts: How many rows were "new", "repeated" and "too old", and outcomes "arrived" and "revised";
            in a table of outcomes alone, also those "unmatched" by any row of the book.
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


def enter(book: Book | None, part: Panel, keys: pl.DataFrame, key: list[str]) -> Entry:
    """`keys` are the part's, timed and with ids as text; `key` names the columns of a stream."""
    today, known = _forecasts(part, keys), as_text(given_outcomes(part, part.keys))
    if book is None:
        rows = (
            today.clear().drop("row", "pool_cutoff", strict=False).hstack(pl.DataFrame(schema=_BOOKKEEPING))
        )
    else:
        rows, key = book.rows, book.streams.columns
        _check_columns(rows, keys, ["series", "origin", "group"] if len(today) else ["series"])
        today = today if len(today) else rows.clear().select(pl.exclude(_BOOKKEEPING), row="slot")
    if part.kind == "classes":
        _check_classes(rows, today, known)
    unmatched = {} if part.experts else {"unmatched": _count_unmatched(known, rows)}
    known, revised = _with_held(known, rows, part.kind)
    updated = with_outcomes(rows, known, part.kind)
    repeats = today.join(rows, identity(rows)).select("row", "combined")
    new = with_outcomes(_new_rows(today, rows, key), known, part.kind)
    waiting = updated.filter(pl.col("slot") != SETTLED).with_columns(row=slot_as_row(pl.col("slot")))
    counts = {"new": len(new), "repeated": len(repeats), "too old": len(today) - len(repeats) - len(new)}
    counts |= {"arrived": rows["y"].null_count() - updated["y"].null_count(), "revised": revised}
    layout, earlier = _lay_out(pl.concat([waiting, new], how="diagonal_relaxed"), key, book)
    resumed = np.bincount(layout.stream_of_rounds()[layout.rows() < 0], minlength=len(layout.streams))
    return Entry(layout, resumed, earlier, updated.filter(slot=SETTLED), repeats, counts | unmatched)


def slot_as_row(slot: Any) -> Any:
    """A pending round is no row of today's table, so it goes by a negative number. Its own inverse."""
    return -2 - slot


def _forecasts(part: Panel, keys: pl.DataFrame) -> pl.DataFrame:
    """The rows that hold a forecast. Where outcomes are revised, the first release will fill `y`."""
    counted = has_forecast(part)
    refuse_duplicates(keys, part, counted)
    y = pl.lit(None, pl.Float64) if has_revisions(part) else pl.col("y").fill_nan(None)
    return keys.with_columns(row=pl.int_range(pl.len()), y=y).filter(counted)


def _count_unmatched(known: pl.DataFrame, rows: pl.DataFrame) -> int:
    on = outcome_key(rows, "point")
    return len(known.drop_nulls("y").select(on).unique().join(rows, on, "anti"))


def _with_held(known: pl.DataFrame, rows: pl.DataFrame, kind: str) -> tuple[pl.DataFrame, int]:
    """Today's outcomes and those that `rows` hold, which prevail; and in how many the two differ."""
    on = outcome_key(rows, kind)
    held = rows.drop_nulls("y").select(*on, *among(rows, "y", "released"))
    revised = held.join(known, on).filter(pl.col("y") != pl.col("y_right"))
    both = pl.concat([held, known], how="diagonal_relaxed").unique(on, keep="first", maintain_order=True)
    return both, revised.n_unique(outcome_key(rows, "point"))


def _new_rows(today: pl.DataFrame, rows: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Today's forecasts that were not made before and that can still be made honestly, with their `serial`.

    One from before its stream's latest can, if the stream has learned nothing that it may not use. So a
    mistyped date in the far future does not shut out the days that follow.
    """
    issued, is_learned = pl.col(issue_column(rows)), pl.col("slot") == SETTLED
    marks = rows.group_by(key).agg(
        _first=issued.min(),
        _last=issued.max(),
        _serial=pl.col("serial").max(),
        _learned=pl.col("time").filter(is_learned).max(),
        _released=pl.max_horizontal(issued, *among(rows, "released")).filter(is_learned).max(),
    )
    is_honest = (pl.col("cutoff") >= pl.col("_learned")) & (issued >= pl.col("_released"))
    is_open = (issued >= pl.col("_last")) | ((issued > pl.col("_first")) & is_honest)
    unseen = today.join(rows, forecast_key(rows), "anti").join(marks, key, "left")
    is_tie = (issued.min() == pl.col("_last").first()).fill_null(False)
    serial = (issued.rank("dense").cast(pl.Int64) - is_tie).over(key) + pl.col("_serial").fill_null(0)
    return unseen.filter(is_open.fill_null(True)).select(*today.columns, serial=serial, pooled=False)


def _check_columns(saved: pl.DataFrame, given: pl.DataFrame, names: list[str]) -> None:
    for name in names:
        if (name in saved.columns) != (name in given.columns):
            had, has = ("a", "none") if name in saved.columns else ("no", "one")
            raise StateError(
                f"the state was made from a table with {had} {name} column, and this table has {has}"
            )


def _check_classes(rows: pl.DataFrame, today: pl.DataFrame, known: pl.DataFrame) -> None:
    """Refuse an outcome for a pending forecast that is none of the classes ever forecast."""
    classes = pl.concat([rows["level"], today["level"]]).unique().sort()
    awaited = known.join(rows.filter(pl.col("y").is_null()), outcome_key(rows, "point"), "semi")
    for name in awaited.filter(~pl.col("level").is_in(classes.implode()), y=1)["level"].head(1):
        raise InputError(
            f"the outcome {name!r} is not one of the classes, which are {listed(classes.to_list())}"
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
    entry: Entry,
    stays: NDArray[np.bool_],
    expires: NDArray[np.bool_],
    combined: NDArray[np.float64],
    settings: Settings,
) -> pl.DataFrame:
    """The rows that the book keeps after today. `combined` is by row of the part."""
    rounds, rows, key = entry.layout.rounds, entry.layout.rows(), entry.layout.streams.columns
    values = rounds["combined"].to_numpy().copy()
    values[rows >= 0] = combined[rows[rows >= 0]]
    rounds = rounds.drop("row", "pool_cutoff", strict=False).with_columns(
        combined=values,
        slot=np.where(stays, np.cumsum(stays) - 1, SETTLED),
        pooled=pl.col("y").is_not_null(),
    )
    everything = pl.concat([entry.settled, rounds.filter(~expires)], how="diagonal_relaxed")
    is_settled = pl.col("slot") == SETTLED
    age = pl.when(is_settled).then(issue_column(everything)).rank("dense", descending=True).over(key)
    kept = everything.filter(~is_settled | (age <= settings.window))
    return kept.sort(list(dict.fromkeys([*key, *identity(kept)])))
