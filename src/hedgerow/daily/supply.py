"""Has something gone wrong with what the job is fed? Each check gives a reason, or None.

What is usual is read from the job's earlier runs, so weekly outcomes and weekends off raise no alarm.
"""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import pairwise
from statistics import median
from typing import TypeVar

import polars as pl

from hedgerow.daily.runs import LoggedRun, Progress
from hedgerow.panel import Clock
from hedgerow.results.wording import count, listing, spelled

_Gap = TypeVar("_Gap", int, timedelta)
_USUAL = 60  # runs, or deliveries, that show what is usual
_GRACE = 3  # origins or runs
_FIRST_GRACE = 8  # runs, until there have been enough deliveries to know their rhythm
_RETIRED = 30  # origins of alarm, after which an expert is taken to have gone for good
_TRUSTED = 0.1
_FEWER = 0.7
_FAR = 20  # usual steps
_SCHEDULED = timedelta(minutes=10)  # runs closer than this are taken to be a loop over old files


@dataclass(frozen=True)
class Supply:
    """Attributes:
    absent: For each expert, the origins since its latest forecast, if any.
    overdue: By how many units the oldest pending row's outcome is late.
    """

    runs: list[LoggedRun]
    clock: Clock
    absent: dict[str, int]
    overdue: int
    now: datetime

    def faults(self) -> dict[str, str]:
        """The reasons for a person to look, by their kind."""
        reasons = {
            "dates": self._dates(),
            "empty": self._empty(),
            "experts": self._experts(),
            "outcomes": self._no_outcomes() or self._fewer_outcomes(),
            "idle": self._idle(),
        }
        return {kind: reason for kind, reason in reasons.items() if reason}

    @property
    def _logged(self) -> list[tuple[LoggedRun, Progress]]:
        return [(run, run.progress) for run in self.runs if run.progress]

    def _dates(self) -> str | None:
        """A run that leapt ahead, unless later ones went on from there, or it can no longer be undone."""
        issuing = [(run, at) for run, at in self._logged if run.counts["new"] and at.furthest is not None]
        if len(issuing) < 2:
            return None
        ends = pl.Series([at.furthest for _, at in issuing], dtype=pl.Int64)
        origins = pl.Series([at.origins for _, at in issuing]).diff().clip(1)
        steps = (self.clock.horizon(ends.shift(), ends) / origins).to_list()
        beyond = self.clock.horizon(ends.new_from_index(len(ends) - 1, len(ends)), ends)
        for at, (run, _) in enumerate(issuing):
            others = [step for k, step in enumerate(steps) if k and k != at and step > 0]
            far = _FAR * max(median(others) if others else _FAR, 1)
            is_latest, has_leapt = at == len(issuing) - 1, (steps[at] if at else -steps[1]) > far
            if run.can_undo and has_leapt and (is_latest or beyond[at] > far):
                times, undo = self.clock.times(ends), self.runs[-1].number - run.number + 1
                other = f"the run before, at {spelled(times[-2])}"
                other = other if is_latest else f"the latest run, at {spelled(times[-1])}"
                return (
                    f"Run {run.number} forecast {spelled(times[at])}, far beyond {other}. "
                    f"If its dates are wrong, undo {count(undo, 'run')}."
                )
        return None

    def _empty(self) -> str | None:
        def left(run: LoggedRun) -> int:
            """A job that is sent its whole history each day has old rows to spare."""
            is_resent = run.counts["new"] and run.counts["repeated"]
            return run.counts["blank"] + (0 if is_resent else run.counts["too_old"])

        runs = [run for run in self.runs if run.counts["new"] or left(run)]
        if not runs or left(runs[-1]) <= 1.5 * median([*map(left, runs[:-1][-_USUAL:])] or [0]):
            return None
        causes = {"blank": "no expert gave a forecast", "too_old": "they are older than the journal's reach"}
        cause = ", or ".join(words for name, words in causes.items() if runs[-1].counts[name])
        return f"Run {runs[-1].number} left {count(left(runs[-1]), 'row')} empty: {cause}."

    def _experts(self) -> str | None:
        stopped, logged = [], self._logged
        for name, gap in self.absent.items():
            seen = [k for k, (_, at) in enumerate(logged) if at.origins <= logged[-1][1].origins - gap]
            before = logged[: seen[-1] + 1] if seen else logged[:1]
            weight = before[-1][0].weights.get(name, 0.0) if before else 0.0
            limit = _limit([at.absent.get(name, 0) for _, at in before] if seen else [0], 1.0)
            if weight >= _TRUSTED and limit <= gap < limit + _RETIRED:
                stopped.append(f"{name!r} (weight {weight:.2f}) for {count(gap, 'origin')}")
        return f"No forecast has come from {listing(stopped)}." if stopped else None

    def _deliveries(self) -> list[tuple[int, int, float]]:
        """For each run that scored any rows, and then for now: the runs that issued forecasts since the one
        before, their new rows, and the forecasts scored."""
        deliveries, runs, rows, scored = [], 0, 0, 0.0
        for run, at in self._logged:
            runs, rows = runs + bool(run.counts["new"]), rows + run.counts["new"]
            if at.scored > scored or run.counts["settled"]:
                deliveries.append((runs, rows, at.scored - scored))
                runs, rows = 0, 0
            scored = at.scored
        return [*deliveries[1:], (runs, rows, 0.0)]  # the first may be a whole history

    def _no_outcomes(self) -> str | None:
        *earlier, (quiet, _, _) = self._deliveries()
        gaps = [max(runs - 1, 0) for runs, _, _ in earlier]
        limit = _limit(gaps, 0.9) if len(gaps) >= _GRACE else max(_limit(gaps, 1.0), _FIRST_GRACE)
        if quiet < limit or self.overdue < (_GRACE - 1 if earlier else _FIRST_GRACE):
            return None
        return f"No outcome has come in the latest {count(quiet, 'run')} with new forecasts."

    def _fewer_outcomes(self) -> str | None:
        """Fewer rows are scored, and not because fewer are forecast."""
        deliveries = [(rows, scored) for _, rows, scored in self._deliveries()[:-1] if rows and scored > 0]
        earlier, recent = deliveries[:-_GRACE][-_USUAL:], deliveries[-_GRACE:]
        if len(earlier) < 2 * _GRACE:
            return None
        usual, share = median(n for _, n in earlier), median(n / rows for rows, n in earlier)
        if any(scored >= _FEWER * min(usual, share * rows) for rows, scored in recent):
            return None
        lately = count(round(median(n for _, n in recent)), "forecast")
        return f"Some outcomes have stopped coming: a run now scores {lately}, where {usual:,.0f} was usual."

    def _idle(self) -> str | None:
        gaps = [second.when - first.when for first, second in pairwise(self.runs[-_USUAL:])]
        gaps, idle = [gap for gap in gaps if gap >= _SCHEDULED], self.now - self.runs[-1].when
        if len(gaps) < _FIRST_GRACE or idle <= 2.5 * _upper(gaps, 0.9):
            return None
        return f"No run has brought anything new since {self.runs[-1].when:%Y-%m-%d %H:%M} UTC."


def _upper(values: list[_Gap], share: float) -> _Gap:
    """The least of the values that is no less than this share of them."""
    return sorted(values)[math.ceil(share * len(values)) - 1]


def _limit(gaps: list[int], share: float) -> int:
    """The gap that is clearly longer than this share of the recent ones."""
    return _GRACE + int(1.5 * _upper(gaps[-_USUAL:] or [0], share))
