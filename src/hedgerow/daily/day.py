"""One run on one book: back to a checkpoint, on to the end, and what to keep."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hedgerow.daily import outcomes
from hedgerow.daily.arrivals import Arrivals
from hedgerow.daily.checkpoint import Checkpoint, experts_of
from hedgerow.daily.expiry import without_retired
from hedgerow.daily.journal import Journal
from hedgerow.daily.manifest import Book, Bookmark
from hedgerow.daily.replay import Replay, Stretch
from hedgerow.daily.returned import Issued
from hedgerow.online.saving import edition
from hedgerow.panel.panel import issue_column


@dataclass(frozen=True)
class Day:
    """Attributes:
    last: The stretch that ends the journal.
    issued: What each stretch issued today.
    counts: `Arrivals.counts`, and the rows that "expired" and are "pending", and revisions "too late".
    """

    last: Stretch
    issued: list[Issued]
    counts: dict[str, int]


def play(replay: Replay, arrivals: Arrivals, window: int) -> Day:
    """Bring the book up to date."""
    journal, book, recipes = replay.journal, replay.journal.book, replay.method.recipes
    at, too_late = arrivals.latest_valid(journal, replay.method.by)
    while at and (book.edition != edition(replay.method.recipe) or _is_from_before_a_merger(journal, at)):
        at -= 1
    if _is_from_before_a_merger(journal, 0):
        forget_learning(book)
    del book.bookmarks[at + 1 :]
    checkpoint = Checkpoint.load(journal, book.bookmarks[-1], recipes)
    checkpoint = without_retired(checkpoint, recipes, replay.patience + window)
    if len(arrivals.facts):
        outcomes.record(journal, arrivals.facts, replay.run)
    issued, expired, favourite = [], 0, None
    for rows, is_last, is_favourite in _stretches(replay, arrivals, checkpoint, book.serial - window):
        stretch = replay.advance(checkpoint, rows, is_last)
        checkpoint, expired = stretch.checkpoint, expired + stretch.expired
        issued.append(Issued.of(stretch))
        is_base = checkpoint.serial <= book.serial - window
        fresh = stretch.rows.filter("is_issuing").drop("is_issuing", "at", "y", "released", strict=False)
        journal.add_rows(
            fresh.filter(pl.col("id").is_in(stretch.waiting.implode())) if is_base else fresh, replay.run
        )
        _bookmark(replay, checkpoint, is_base, window, favourite)
        favourite = book.bookmarks[-1] if is_favourite else favourite
    _prune_outcomes(book)
    book.edition, book.is_behind, book.front = edition(replay.method.recipe), False, arrivals.front
    more = {
        "expired": expired,
        "too late": too_late,
        "pending": sum(chunk.rows for chunk in checkpoint.pending),
    }
    return Day(stretch, issued, arrivals.counts | more)


def forget_learning(book: Book) -> None:
    """Keep the journal, and nothing that was learned from it or before it."""
    book.bookmarks = [Bookmark(book.bookmarks[0].position, book.bookmarks[0].serial)]


def _is_from_before_a_merger(journal: Journal, at: int) -> bool:
    """Whether a checkpoint has two columns for what is now one expert."""
    names = journal.book.experts
    if len(set(names)) == len(names):
        return False
    own = experts_of(journal, journal.book.bookmarks[at])
    return len(set(own)) < len(own)


def _stretches(
    replay: Replay, arrivals: Arrivals, start: Checkpoint, forgotten: int
) -> Iterator[tuple[pl.DataFrame, bool, bool]]:
    """The rows to play at once; whether they are the last; and whether to keep their checkpoint a while.

    A stretch ends where the order is not that of the origins, and where a checkpoint is wanted: at the
    journal's reach, after today's rows, and before a revised outcome, since tomorrow may revise the next.
    But if outcomes were released between today's origins, the method must see all that they bear on.
    """
    first = arrivals.issuing["turn"].to_numpy().min(initial=arrivals.vintage)
    at_once = first < arrivals.latest_release
    revised = arrivals.revised["time"].to_numpy().min(initial=2**62)
    pieces = (
        piece
        for slab in replay.slabs(start.position, arrivals.issuing, at_once)
        for piece in _cut(slab, None if at_once else (forgotten, revised, arrivals.front))
    )
    held = next(pieces)
    for piece in pieces:
        if len(piece):
            if len(held):
                yield held, False, held["turn"].to_numpy().max() < revised <= piece["turn"].to_numpy().min()
            held = piece
    yield held, True, False


def _cut(rows: pl.DataFrame, wanted: tuple[int, int, int] | None) -> list[pl.DataFrame]:
    turns = rows.group_by("turn", "run").agg(
        pl.min("time"), pl.max("serial"), moment=pl.min(issue_column(rows))
    )
    if len(turns) < 2:
        return [rows]
    turn, time = pl.col("turn"), pl.col("time")
    starts = (pl.col("run") != pl.col("run").shift()) & (pl.col("moment") <= turn.shift())
    if wanted is not None:
        forgotten, revised, front = wanted
        passed = (pl.col("serial").cum_max() > forgotten, turn >= revised, turn > front)
        keeps_cutoffs = time.cum_min(reverse=True) > pl.min_horizontal(turn, time - 1).shift()
        follows_laggards = (pl.col("moment") < turn).shift() & (pl.col("run") == pl.col("run").shift())
        starts |= pl.any_horizontal(one & ~one.shift() for one in passed) & keeps_cutoffs & ~follows_laggards
    turns = turns.sort("turn", "run").select("turn", "run", stretch=starts.fill_null(False).cum_sum())
    stretch = rows.select("turn", "run").join(turns, ["turn", "run"], maintain_order="left")["stretch"]
    order = np.argsort(stretch.to_numpy(), kind="stable")
    return [rows[part] for part in np.split(order, np.cumsum(np.bincount(stretch.to_numpy()))[:-1])]


def _bookmark(
    replay: Replay, checkpoint: Checkpoint, is_base: bool, window: int, favourite: Bookmark | None
) -> None:
    """Save a checkpoint. Kept are one for each half window, the latest two, and the `favourite`."""
    journal, book = replay.journal, replay.journal.book
    durable = max(one.serial for one in book.bookmarks if one.is_durable)
    is_durable = is_base or 2 * (checkpoint.serial - durable) >= window
    if book.bookmarks[-1].position == checkpoint.position:
        is_durable = book.bookmarks.pop().is_durable or is_durable
    kept = [one for one in book.bookmarks if one.is_durable or one is favourite or one is book.bookmarks[-1]]
    book.bookmarks = [
        *kept,
        Bookmark(checkpoint.position, checkpoint.serial, is_durable, pending=checkpoint.pending),
    ]
    reach = [
        at for at, one in enumerate(book.bookmarks) if one.is_durable and one.serial <= book.serial - window
    ]
    if reach and reach[-1]:
        del book.bookmarks[: reach[-1]]
        _prune_rows(book)
    journal.store.sweep()
    book.bookmarks[-1] = checkpoint.saved(journal, replay.method.recipes, is_durable)


def _prune_rows(book: Book) -> None:
    """Drop the rows from before the first bookmark, unless it may have some of them pending."""
    base = book.bookmarks[0]
    waiting = [chunk.ranges["time"] for chunk in base.pending]
    book.rows = [
        chunk
        for chunk in book.rows
        if (chunk.ranges["turn"][1], chunk.run) > base.position
        or any(low <= chunk.ranges["time"][1] and chunk.ranges["time"][0] <= high for low, high in waiting)
    ]


def _prune_outcomes(book: Book) -> None:
    oldest = min((chunk.ranges["time"][0] for chunk in book.rows), default=2**62)
    book.outcomes = [chunk for chunk in book.outcomes if chunk.ranges["time"][1] >= oldest]
