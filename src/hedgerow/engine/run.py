"""Plays a whole tape: sets up the jobs, and keeps what the caller asked for."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.cells import Cells, doubles
from hedgerow.engine.job import Stream
from hedgerow.engine.method import LARGE, Method, Place
from hedgerow.engine.tally import Tally
from hedgerow.engine.tape import Tape, changed, ring_size
from hedgerow.engine.threads import play_streams, thread_count
from hedgerow.errors import InputError
from hedgerow.rules.auto.pool import Bucket
from hedgerow.rules.forecaster import Round

_STATE_CELLS = 1 << 20  # doubles of state that are held at once, unless one stream per thread needs more
_SNAPSHOTS = 128
MOST_DOUBTS = 10_000
MOST_BYTES = 16 << 30  # of waiting rounds or of saved states


@dataclass(frozen=True)
class Work:
    """Everything that a run reads.

    Attributes:
        method, tape, forecasts, place: How to combine, in what order, what, and words for errors.
        levels: Awake levels, laid out like the forecasts.
        prior: A positive weight for each lane, or for each stream and lane.
        parameters: The loss's parameter for each stream.
        everyone: Whether all experts exist from the start, rather than from their first forecast.
        starts: The state that each stream resumes from. It is not changed.
        kept: The rounds that the tape's slots point to. New ones are written into it.
        roster: The expert in each stream's lane, if lanes are not experts; out of `experts`.
        buckets: For the default rule, what the pool advises. The tape's tags point into it, and so do
        final_tags: for each stream's current weights.
        scouting: Instead of a real run, add up this many buckets.
    """

    method: Method
    tape: Tape
    forecasts: Cells
    place: Place
    levels: Cells | None = None
    prior: NDArray[np.float64] | None = None
    parameters: NDArray[np.float64] | None = None
    everyone: bool = False
    starts: Stream | None = None
    kept: Round | None = None
    roster: NDArray[np.int64] | None = None
    experts: int = 0
    buckets: Bucket | None = None
    final_tags: NDArray[np.int64] | None = None
    scouting: int = 0

    def only(self, stream: int) -> "Work":
        """The same work, cut down to one stream."""
        one, tape = slice(stream, stream + 1), self.tape
        resumed = None if tape.resumed is None else tape.resumed[one]
        each = {name: getattr(self, name) for name in ("parameters", "roster", "final_tags")}
        each |= {"prior": self.prior} if self.prior is not None and self.prior.ndim == 2 else {}
        return replace(
            self,
            tape=changed(tape, offsets=tape.offsets[stream : stream + 2], resumed=resumed),
            starts=self.starts and self.starts.take(one),
            **{name: array[one] for name, array in each.items() if array is not None},
        )


@dataclass
class Played:
    """Everything that a run gives. Rows that were not on the tape hold anything.

    Attributes:
        predictions, corrections, weights: For each row of the forecasts.
        tally: The streams after every outcome was learned.
        doubts: Up to `MOST_DOUBTS` pairs of a row and a lane (−1: the outcome) that were discounted,
            out of `doubt_count`.
        saved: The streams as they were after their last forecast.
        history: For a single stream, its tally at up to 128 moments.
        buckets: What scouting added up.
    """

    predictions: NDArray[np.float64]
    corrections: NDArray[np.float64] | None
    weights: NDArray[np.float64] | None
    saved: Stream | None
    tally: Tally = field(init=False)
    doubts: NDArray[np.int64] = field(init=False)
    doubt_count: int = field(init=False)
    history: Tally | None = None
    buckets: Bucket | None = None


def check_room(records: int, size: int, what: str) -> None:
    if 8 * records * size > MOST_BYTES:
        needed = 8 * records * size / 2**30
        raise InputError(
            f"{records:,} {what} would take {needed:,.0f} GiB; the limit is {MOST_BYTES >> 30} GiB"
        )


def run(
    work: Work,
    keep_weights: bool = False,
    save: bool = False,
    history: bool = False,
    threads: int | None = None,
) -> Played:
    method, tape, rows, width = work.method, work.tape, work.forecasts.length, work.forecasts.width
    streams, fresh = int(tape.streams), method.fresh(width)
    check_room(streams * save, fresh.size(width), "saved streams")
    played = Played(
        np.empty(rows),
        np.empty(rows) if keep_weights and not method.rule.convex_weights else None,
        work.forecasts.blank() if keep_weights else None,
        fresh.zeros(width, streams) if save else None,
    )
    check_room(work.scouting, Bucket.size(width), "times and horizons to pool")
    ring, cells = ring_size(tape), int(tape.offsets[-1] - tape.offsets[0]) * width
    check_room(ring, method.round_type.size(width), "rounds that wait for their outcome")
    jobs = [
        _job(work, played, fresh, ring, cells > LARGE) for _ in range(thread_count(threads, cells, streams))
    ]
    if history:
        starts_at = 0 if work.starts is None else np.sum(work.starts.rounds)
        jobs[0].snapshots = fresh.repeated(_SNAPSHOTS + 1)
        jobs[0].snapshot_step = -(-max(int(starts_at) + cells // width, 1) // _SNAPSHOTS)
    states = fresh.zeros(width, min(streams, max(_STATE_CELLS // fresh.size(width), 8 * len(jobs))))
    tallies, batch = [], max(len(states.data), 1)
    for first in range(0, max(streams, 1), batch):
        last = min(first + batch, streams)
        for job in jobs:
            job.states, job.base = states, first
        play_streams(
            jobs, tape.offsets, first, last, lambda job, fault: method.explain(job, fault, work.place)
        )
        roster = None if work.roster is None else work.roster[first:last]
        tallies.append(Tally.of(method, states.take(slice(last - first)), roster, work.experts))
    played.tally = Tally.joined(tallies)
    played.doubt_count = sum(int(job.context.doubt_count) for job in jobs)
    doubts = np.concatenate([job.context.doubts[: job.context.doubt_count] for job in jobs])
    played.doubts = doubts[np.lexsort(doubts.T[::-1])][:MOST_DOUBTS]
    if work.scouting:
        played.buckets = jobs[0].context.buckets
        for job in jobs[1:]:
            played.buckets.data[...] += job.context.buckets.data
    if history:
        taken = jobs[0].snapshots.data[jobs[0].snapshots.rounds > 0]
        played.history = Tally.of(method, type(fresh)(np.concatenate([taken, states.data]), width))
    return played


def _job(work: Work, played: Played, fresh: Stream, ring: int, large: bool) -> Any:
    width = fresh.width
    job: Any = work.method.job(width, large)
    job.tape.data[...], job.__dict__["tape"] = work.tape.data, work.tape
    work.forecasts.attach(job.forecasts)
    if work.levels is not None:
        work.levels.attach(job.levels)
    if work.prior is not None:
        setattr(job, "prior" if work.prior.ndim == 1 else "priors", doubles(work.prior))
    job.everyone, job.flush, job.review = work.everyone, 1, 1
    job.ring, job.ring_mask = work.method.round_type.zeros(width, ring), ring - 1
    job.context.doubts, job.context.doubt_room = np.empty((MOST_DOUBTS, 2), np.int64), MOST_DOUBTS
    pointers: dict[str, Any] = {
        "fresh": fresh,
        "starts": work.starts,
        "kept": work.kept,
        "saved": played.saved,
    }
    pointers |= {"predictions": played.predictions, "corrections": played.corrections}
    pointers |= {"weights": played.weights, "sparse_weights": played.weights, "parameters": work.parameters}
    for name, target in pointers.items():
        if target is not None:
            setattr(job, name, target)
    if work.scouting:
        job.context.buckets, job.context.scouting, job.review = Bucket.zeros(width, work.scouting), 1, 0
    elif work.buckets is not None:
        job.context.buckets, job.context.final_tags = work.buckets, work.final_tags
    return job
