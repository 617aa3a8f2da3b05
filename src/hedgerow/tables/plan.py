"""Combines one part of a table: as a back-test, or as one day of the daily job."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.job import Stream
from hedgerow.engine.method import Method, Place
from hedgerow.engine.run import Played, Work, check_room, run
from hedgerow.engine.tape import changed, unlearned
from hedgerow.losses import Log
from hedgerow.panel import Clock, Panel
from hedgerow.rules import Auto
from hedgerow.rules.forecaster import Round
from hedgerow.rules.tracker import Tracker
from hedgerow.tables import book as books
from hedgerow.tables.book import Book
from hedgerow.tables.pooling import Pool, first_times, has_nowcasts, with_pool_cutoff
from hedgerow.tables.probabilities import coherent, completed
from hedgerow.tables.roster import Seated, seat
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import Layout, arrange, stream_key
from hedgerow.tables.timing import (
    NEVER,
    among,
    as_first_known,
    has_forecast,
    has_revisions,
    timed,
    with_origins,
)

_DEFERRED_CELLS = 1 << 25


@dataclass(frozen=True)
class Plan:
    """A part made ready for any rule.

    Attributes:
        keys: The part's keys, with `horizon` and `cutoff`.
        entry: For the daily job, how the rows stand against the `book`, which is None on the first day.
    """

    part: Panel
    settings: Settings
    keys: pl.DataFrame
    seated: Seated
    layout: Layout
    entry: books.Entry | None = None
    book: Book | None = None

    @classmethod
    def back_test(
        cls, part: Panel, clock: Clock, settings: Settings, firsts: pl.DataFrame | None = None
    ) -> "Plan":
        """`firsts` is for `with_pool_cutoff`."""
        part, keys, key = _timed(part, with_origins(part, clock, None), clock, settings, firsts)
        rounds = as_first_known(part, keys)
        scored = keys if has_revisions(part) else rounds
        return cls(part, settings, scored, seat(part, keys, key, None), arrange(rounds, key, part))

    @classmethod
    def day(cls, part: Panel, clock: Clock, settings: Settings, book: Book | None) -> "Plan":
        keys = books.as_text(with_origins(part, clock, book.shortest_horizon if book else None))
        part, keys, key = _timed(part, keys, clock, settings, None)
        entry = books.enter(book, part, keys, key)
        seated = seat(part, keys, key, book.roster_for(part) if book else None)
        return cls(part, settings, keys, seated, entry.layout, entry, book)

    def realised_only(self, method: Method) -> bool:
        """Log loss over classes is the loss of the class that happened."""
        return self.part.kind == "classes" and isinstance(method.loss, Log)

    def work(self, method: Method) -> Work:
        roster, streams = self.seated.roster, self.layout.streams
        return Work(
            method,
            self.layout.tape(self.realised_only(method), resumed=self.entry.resumed if self.entry else None),
            self.seated.cells,
            self._place(),
            prior=roster.prior(self.settings.prior, streams),
            parameters=streams["level"].to_numpy() if self.part.kind == "quantile" else None,
            roster=roster.of_streams(streams),
            experts=len(roster.names),
        )

    def pools(self, method: Method) -> bool:
        return isinstance(method.rule, Auto) and method.rule.pool and self.seated.roster.lanes is None

    def expert_at(self, row: int, lane: int) -> str:
        lanes, names = self.seated.roster.lanes, self.seated.roster.names
        if lanes is None:
            return names[lane]
        unit = lanes.columns[0]
        return names[int(lanes.filter(pl.col(unit) == self.keys[unit][row], lane=lane)["expert"].item())]

    def _place(self) -> Place:
        def place(row: int, lane: int | None) -> str:
            if row < 0:
                return "the outcome of a row that was pending in the state"
            if lane is None:
                return f"{self.part.place(row, None)}, the outcome"
            return self.part.place(row, self.part.experts.index(self.expert_at(row, lane)))

        return place


def _timed(
    part: Panel, keys: pl.DataFrame, clock: Clock, settings: Settings, firsts: pl.DataFrame | None
) -> tuple[Panel, pl.DataFrame, list[str]]:
    keys = timed(keys, part, clock, settings.lag, settings.by)
    if firsts is None and has_nowcasts(keys):
        firsts = first_times(keys.filter(has_forecast(part)))
    keys = with_pool_cutoff(keys, firsts)
    return completed(part) if part.kind == "classes" else part, keys, stream_key(keys, part.kind, settings.by)


@dataclass(frozen=True)
class Combined:
    """A plan, played.

    Attributes:
        values: The forecast for each row of the part; NaN for rows that are too old for the state.
        corrections: How far each is from the weighted sum, or None if it never differs.
        book: For the daily job, what to remember.
        counts: For the daily job, `Entry.counts`, and the rows that "expired" and are "pending".
        defers_weights: Whether the weights are so many that they are left until asked for.
    """

    plan: Plan
    work: Work
    played: Played
    values: NDArray[np.float64]
    corrections: NDArray[np.float64] | None
    book: Book | None = None
    counts: dict[str, int] = field(default_factory=dict)
    defers_weights: bool = False

    def with_weights(self) -> "Combined":
        return _finished(self.plan, self.work, run(self.work, True)) if self.defers_weights else self


def play(
    plan: Plan, method: Method, keep_weights: bool, threads: int | None, pool: Pool | None = None
) -> Combined:
    """Play a plan. `pool` is the folded pool of a whole table, if the plan is only a piece of it."""
    if plan.entry is not None:
        return _play_day(plan, plan.entry, method, keep_weights, threads)
    work = plan.work(method)
    if pool is None and plan.pools(method) and _may_coincide(plan.layout):
        pool = Pool.gather(work, plan.layout, True, threads).folded()
    work = work if pool is None else pool.advising(work, plan.layout)
    cells = work.forecasts
    defers = keep_weights and cells.width > 1 and cells.length * cells.width > _DEFERRED_CELLS
    combined = _finished(plan, work, run(work, keep_weights and not defers, threads=threads))
    return replace(combined, defers_weights=defers)


def _may_coincide(layout: Layout) -> bool:
    """Whether two outcomes of one horizon can become known together, without which a pool stays empty."""
    return len(layout.streams) > 1 or bool(among(layout.rounds, "origin", "released"))


def _finished(plan: Plan, work: Work, played: Played) -> Combined:
    values, corrections = coherent(plan.part.kind, plan.keys, played.predictions), played.corrections
    if corrections is not None and isinstance(work.method.rule, Tracker):
        values[np.isnan(corrections)] = np.nan
    if values is not played.predictions and played.weights is not None:
        corrections = values - played.predictions + (0.0 if corrections is None else corrections)
    return Combined(plan, work, played, values, corrections)


def _play_day(
    plan: Plan, entry: books.Entry, method: Method, keep_weights: bool, threads: int | None
) -> Combined:
    layout, work, rows = plan.layout, plan.work(method), plan.layout.rows()
    stays, expires = books.fates(layout, unlearned(work.tape), plan.settings.patience)
    has_slot = stays | (rows < 0)
    slots = np.where(has_slot, np.cumsum(has_slot) - 1, -1)
    starts, kept = _resumed(plan, entry, method, slots)
    work = replace(work, tape=changed(work.tape, slots=slots), starts=starts, kept=kept)
    work, pool = _pooled(plan, work, threads) if plan.pools(method) else (work, None)
    played = run(work, keep_weights, save=True, threads=threads)
    assert played.saved is not None
    _blank_unplayed(plan, played, rows[rows >= 0])
    combined = _finished(plan, work, played)
    combined.values[entry.repeats["row"].to_numpy()] = entry.repeats["combined"].to_numpy()
    book = Book(
        method.settings(),
        plan.seated.roster,
        layout.streams,
        played.saved,
        played.tally.weights,
        books.closing_rows(entry, stays, expires, combined.values, plan.settings),
        kept.take(slots[stays]),
        pool,
    )
    counts = entry.counts | {"expired": int(expires.sum()), "pending": len(book.pending)}
    return replace(combined, book=book, counts=counts)


def _resumed(plan: Plan, entry: books.Entry, method: Method, slots: NDArray[Any]) -> tuple[Stream, Round]:
    """The state that each stream starts from, and a record for each slot, filled in for pending rounds."""
    width, streams, pending = plan.seated.cells.width, len(plan.layout.streams), int((slots >= 0).sum())
    check_room(pending, method.round_type.size(width), "pending rows")
    check_room(streams, method.stream_type.size(width), "saved streams")
    starts, kept = method.fresh(width).repeated(streams), method.round_type.zeros(width, pending)
    if plan.book is not None:
        rows, is_old = plan.layout.rows(), entry.earlier >= 0
        kept.data[slots[rows < 0]] = plan.book.rounds.widened(width).data[books.slot_as_row(rows[rows < 0])]
        starts.data[is_old] = plan.book.states.widened(width).data[entry.earlier[is_old]]
    return starts, kept


def _pooled(plan: Plan, work: Work, threads: int | None) -> tuple[Work, Pool]:
    """A day's work with the pool's advice, and the pool to remember."""
    pool = Pool.gather(work, plan.layout, False, threads)
    if plan.book and plan.book.pool:
        pool = Pool.merged([plan.book.pool.widened(work.forecasts.width), pool])
    folded, latest = pool.folded(), plan.layout.rounds["cutoff"].to_numpy().max(initial=-NEVER)
    return folded.advising(work, plan.layout), pool.trimmed(folded, int(latest))


def _blank_unplayed(plan: Plan, played: Played, rows: NDArray[Any]) -> None:
    is_unplayed = np.ones(len(plan.keys), bool)
    is_unplayed[rows] = False
    played.predictions[is_unplayed] = np.nan
    if played.corrections is not None:
        played.corrections[is_unplayed] = np.nan
    if played.weights is not None:
        entries = plan.seated.entries
        played.weights[is_unplayed if entries is None else is_unplayed[entries["row"].to_numpy()]] = np.nan
