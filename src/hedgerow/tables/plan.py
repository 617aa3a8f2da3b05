"""Combines one part of a table: as a back-test, or as one day of the daily job."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.method import Method, Place
from hedgerow.engine.run import Played, Work, check_room, run
from hedgerow.engine.tape import changed, unlearned
from hedgerow.intake import Clock, Part
from hedgerow.losses import Log
from hedgerow.rules import Auto
from hedgerow.rules.tracker import Tracker
from hedgerow.tables import book as books
from hedgerow.tables.book import Book
from hedgerow.tables.pooling import Pool, with_pool_cutoff
from hedgerow.tables.probabilities import coherent, completed
from hedgerow.tables.roster import Seated, seat
from hedgerow.tables.settings import Settings
from hedgerow.tables.streams import Layout, arrange, stream_key
from hedgerow.tables.timing import among, given_outcomes, timed, with_origins, with_outcomes


@dataclass(frozen=True)
class Plan:
    """A part made ready for any rule.

    Attributes:
        keys: The part's keys, with `horizon` and `cutoff`.
        entry: For the daily job, how the rows stand against the `book`, which is None on the first day.
    """

    part: Part
    settings: Settings
    keys: pl.DataFrame
    seated: Seated
    layout: Layout
    entry: books.Entry | None = None
    book: Book | None = None

    @classmethod
    def back_test(
        cls, part: Part, clock: Clock, settings: Settings, firsts: pl.DataFrame | None = None
    ) -> "Plan":
        """`firsts` is for `with_pool_cutoff`."""
        part, keys, key = _timed(part, with_origins(part, clock, None), clock, settings, firsts)
        rounds = keys
        if part.outcomes is not None and "as_of" in part.outcomes.columns:
            rounds = with_outcomes(
                keys.with_columns(y=pl.lit(None, pl.Float64)), given_outcomes(part, keys), part.kind
            )
        elif "origin" in keys.columns and not keys["y"].is_not_nan().all(ignore_nulls=False):
            rounds = with_outcomes(keys, given_outcomes(part, keys), part.kind)
        needed = among(rounds, "time", "y", "cutoff", "pool_cutoff", "released", "origin")
        return cls(part, settings, keys, seat(part, keys, key, None), arrange(rounds, key, part, needed))

    @classmethod
    def day(cls, part: Part, clock: Clock, settings: Settings, book: Book | None) -> "Plan":
        keys = books.as_text(with_origins(part, clock, book and book.shortest_horizon))
        part, keys, key = _timed(part, keys, clock, settings, None)
        entry = books.enter(book, part, keys, key)
        return cls(
            part, settings, keys, seat(part, keys, key, book and book.roster), entry.layout, entry, book
        )

    def realised_only(self, method: Method) -> bool:
        """Log loss over classes is the loss of the class that happened."""
        return self.part.kind == "classes" and isinstance(method.loss, Log)

    def work(self, method: Method) -> Work:
        roster, streams = self.seated.roster, self.layout.streams
        return Work(
            method,
            self.layout.tape(self.realised_only(method), resumed=self.entry and self.entry.resumed),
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
        return names[lanes.filter(pl.col(unit) == self.keys[unit][row], lane=lane)["expert"].item()]  # type: ignore[no-any-return]

    def _place(self) -> Place:
        def place(row: int, lane: int | None) -> str:
            if row < 0:
                return "the outcome of a row that was pending in the state"
            if lane is None:
                return f"{self.part.place(row, None)}, the outcome"
            return self.part.place(row, self.part.experts.index(self.expert_at(row, lane)))

        return place


def _timed(
    part: Part, keys: pl.DataFrame, clock: Clock, settings: Settings, firsts: pl.DataFrame | None
) -> tuple[Part, pl.DataFrame, list[str]]:
    together = stream_key(keys, "point", settings.by)
    keys = with_pool_cutoff(timed(keys, clock, settings.lag, together), firsts)
    return completed(part) if part.kind == "classes" else part, keys, stream_key(keys, part.kind, settings.by)


@dataclass(frozen=True)
class Combined:
    """A plan, played.

    Attributes:
        values: The forecast for each row of the part; NaN for rows that are too old for the state.
        corrections: How far each is from the weighted sum, or None if it never differs.
        book: For the daily job, what to remember.
        counts: For the daily job, `Entry.counts`, and the rows that "expired" and are "pending".
    """

    plan: Plan
    work: Work
    played: Played
    values: NDArray[np.float64]
    corrections: NDArray[np.float64] | None
    book: Book | None = None
    counts: dict[str, int] = field(default_factory=dict)


def play(
    plan: Plan, method: Method, keep_weights: bool, threads: int | None, pool: Pool | None = None
) -> Combined:
    """Play a plan. `pool` is the folded pool of a whole table, if the plan is only a piece of it."""
    if plan.entry is not None:
        return _play_day(plan, plan.entry, method, keep_weights, threads)
    work = plan.work(method)
    if pool is None and plan.pools(method) and plan.layout.streams["horizon"].is_duplicated().any():
        pool = Pool.gather(work, plan.layout, True, threads).folded()
    work = work if pool is None else pool.advising(work, plan.layout)
    return _finished(plan, work, run(work, keep_weights, threads=threads))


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
    layout, book, work = plan.layout, plan.book, plan.work(method)
    width, rows = work.forecasts.width, layout.rows()
    stays, expires = books.fates(layout, unlearned(work.tape), plan.settings.patience)
    has_slot = stays | (rows < 0)
    slots = np.where(has_slot, np.cumsum(has_slot) - 1, -1)
    check_room(int(has_slot.sum()), method.round_type.size(width), "pending rows")
    check_room(len(layout.streams), method.stream_type.size(width), "saved streams")
    kept, starts = (
        method.round_type.zeros(width, int(has_slot.sum())),
        method.fresh(width).repeated(len(layout.streams)),
    )
    if book is not None:
        kept.data[slots[rows < 0]] = book.rounds.widened(width).data[-2 - rows[rows < 0]]
        starts.data[entry.earlier >= 0] = book.states.widened(width).data[entry.earlier[entry.earlier >= 0]]
    work, pool = replace(work, tape=changed(work.tape, slots=slots), starts=starts, kept=kept), None
    if plan.pools(method):
        pool = Pool.gather(work, layout, False, threads)
        pool = Pool.merged([book.pool.widened(width), pool]) if book and book.pool else pool
        folded = pool.folded()
        work = folded.advising(work, layout)
        pool = pool.trimmed(folded, layout.rounds["cutoff"].max() or 0)  # type: ignore[arg-type]
    played = run(work, keep_weights, save=True, threads=threads)
    _blank_unplayed(plan, played, rows[rows >= 0])
    combined = _finished(plan, work, played)
    assert played.saved is not None
    combined.values[entry.repeats["row"].to_numpy()] = entry.repeats["combined"].to_numpy()
    closing = books.closing_rows(entry, stays, expires, combined.values, plan.settings)
    state = played.saved, played.tally.weights, closing, kept.take(slots[stays]), pool
    book = Book(method.settings(), plan.seated.roster, layout.streams, *state)
    counts = entry.counts | {"expired": int(expires.sum()), "pending": len(book.pending)}
    return replace(combined, book=book, counts=counts)


def _blank_unplayed(plan: Plan, played: Played, rows: NDArray[Any]) -> None:
    is_unplayed = np.ones(len(plan.keys), bool)
    is_unplayed[rows] = False
    played.predictions[is_unplayed] = np.nan
    if played.corrections is not None:
        played.corrections[is_unplayed] = np.nan
    if played.weights is not None:
        entries = plan.seated.entries
        played.weights[is_unplayed if entries is None else is_unplayed[entries["row"].to_numpy()]] = np.nan
