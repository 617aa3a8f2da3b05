"""Shares streams among threads, reports progress, and stops promptly on Ctrl-C."""

import itertools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import checks
from hedgerow.lanes import address_of, bind
from hedgerow.watching import on_progress

_CELLS_PER_THREAD = 100_000  # less work than this does not repay starting a thread
_BRIEF = 5_000_000  # cells that take too little time to need watching


def thread_count(threads: int | None, cells: int, streams: int) -> int:
    if threads is None:
        threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(checks.whole("threads", threads, 1, 4096), streams, cells // _CELLS_PER_THREAD))


def play_streams(
    jobs: Sequence[Any],
    offsets: NDArray[Any],
    first: int,
    last: int,
    explain: Callable[[Any, int], BaseException],
) -> None:
    """Play streams `first` to `last` on one thread per job. Of several faults, the earliest is raised."""
    plays = [bind(job, "play", cells=int(offsets[-1]) * job.width) for job in jobs]
    failures: list[tuple[int, BaseException | None]] = []
    stop, edges = np.zeros(1), [first, last]
    for job in jobs:
        job.stop_at = address_of(stop)
    if len(jobs) > 1:
        cuts = np.searchsorted(offsets, np.linspace(offsets[first], offsets[last], 16 * len(jobs))[1:-1])
        edges = sorted({first, last, *np.clip(cuts, first, last).tolist()})
    ranges = iter(list(itertools.pairwise(edges)))

    def work(job: Any, play: Callable[[], float]) -> None:
        for job.first, job.last in ranges:
            if failures:
                return
            if fault := int(play()):
                failures.append((job.first, None if stop[0] else explain(job, fault)))

    if len(jobs) == 1 and (offsets[last] - offsets[first]) * jobs[0].width < _BRIEF:
        work(jobs[0], plays[0])
    else:
        with ThreadPoolExecutor(len(jobs)) as pool:
            try:
                futures = [pool.submit(work, *pair) for pair in zip(jobs, plays, strict=True)]
                while wait(futures, timeout=0.1).not_done:
                    for listener in on_progress:
                        listener(sum(int(job.done) for job in jobs), int(offsets[-1]))
            except BaseException:
                stop[0] = 1.0
                raise
        for future in futures:
            future.result()
    if failures:
        raise min(failures, key=lambda failure: failure[0])[1]  # type: ignore[misc]
