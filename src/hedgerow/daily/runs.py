"""What is noted of each run, so that the job can be watched without reading its rows."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import polars as pl

from hedgerow.daily.checkpoint import Checkpoint
from hedgerow.daily.store import Store
from hedgerow.results.ledger import Ledger

COUNTS = {  # the columns of `Inspection.runs`, and the counts that they show
    "new": "new",
    "reissued": "reissued",
    "repeated": "repeated",
    "settled": "arrived",
    "revised": "revised",
    "blank": "blank",
    "too_old": "too old",
    "unmatched": "unmatched",
    "expired": "expired",
    "pending": "pending",
}


@dataclass(frozen=True)
class Progress:
    """Where a run left the main book.

    Attributes:
        furthest: The latest time that the run forecast; None if it issued nothing.
        origins, scored: How many origins there have been, and how many forecasts have been scored.
        absent: Of the run's most trusted experts, for how many origins each has given no forecast, if any.
    """

    furthest: int | None
    origins: int
    scored: float
    absent: dict[str, int]

    @classmethod
    def of(
        cls, issuing: pl.DataFrame, end: Checkpoint, lifetime: Ledger, trusted: Iterable[str]
    ) -> "Progress":
        gaps = {name: end.serial - end.last_seen.get(name, end.serial) for name in trusted}
        furthest = issuing.select(pl.max("time")).item()
        return cls(
            furthest, end.serial, float(lifetime.forecasts), {n: gap for n, gap in gaps.items() if gap}
        )

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Progress":
        furthest = None if saved["furthest"] is None else int(saved["furthest"])
        absent = {name: int(gap) for name, gap in saved["absent"].items()}
        return cls(furthest, int(saved["origins"]), float(saved["scored"]), absent)


@dataclass(frozen=True)
class LoggedRun:
    """An entry of `Manifest.runs`. It has no `progress` if it was an upgrade or left the main book alone."""

    number: int
    when: datetime
    source: str | None
    counts: dict[str, int]
    weights: dict[str, float]
    progress: Progress | None
    can_undo: bool

    @classmethod
    def of(cls, entry: Mapping[str, Any], earliest: int) -> "LoggedRun":
        """`earliest` is the first run whose manifest is kept."""
        is_upgrade = "upgrade" in entry
        return cls(
            int(entry["run"]),
            datetime.fromisoformat(entry["when"]),
            "(upgrade)" if is_upgrade else str(entry["source"]) if entry["source"] else None,
            {column: int(entry.get(name, 0)) for column, name in COUNTS.items()},
            {name: float(weight) for name, weight in entry.get("weights", {}).items()},
            Progress.from_json(entry["progress"]) if "progress" in entry else None,
            not is_upgrade and (entry["run"] > earliest or earliest == 1),
        )


def logged_runs(store: Store) -> list[LoggedRun]:
    earliest = store.earliest_run()
    return [LoggedRun.of(entry, earliest) for entry in store.manifest.runs]


def rename_experts(entry: dict[str, Any], names: Mapping[str, str]) -> None:
    """In an entry of `Manifest.runs`, so that a new name does not look like a shift of weight."""
    weights, absent = entry.get("weights", {}), entry.get("progress", {}).get("absent", {})
    for old, new in names.items():
        if old in weights:
            weights[new] = weights.pop(old) + weights.get(new, 0.0)
        if old in absent:
            absent.setdefault(new, absent.pop(old))


def runs_table(runs: list[LoggedRun]) -> pl.DataFrame:
    schema = {"run": pl.Int64(), "when": pl.Datetime("us", "UTC"), "source": pl.String()}
    schema |= dict.fromkeys(COUNTS, pl.Int64()) | {"can_undo": pl.Boolean()}
    rows = [(run.number, run.when, run.source, *run.counts.values(), run.can_undo) for run in runs]
    return pl.DataFrame(rows, schema, orient="row")


def weights_table(runs: list[LoggedRun]) -> pl.DataFrame:
    rows = [(run.number, name, weight) for run in runs for name, weight in run.weights.items()]
    return pl.DataFrame(rows, {"run": pl.Int64, "expert": pl.String, "weight": pl.Float64}, orient="row")
