"""Run daily jobs with mishaps, and feed `combine` odd tables and harmed states, for longer than the tests do.

Usage: python scripts/fuzz.py [TRIALS]. It fails on anything but a right answer or a clear error.
"""

import faulthandler
import functools
import itertools
import sys
import tempfile
import traceback
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import polars as pl

import hedgerow as hr

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from daily.damage import SavedDay, table_trial
from daily.twins import twin_trial
from tables.panels import SHAPES, STYLES, check_day_by_day, own_experts

PAIRS = list(itertools.product(SHAPES.values(), STYLES))


def tally(name: str, trial: Callable[[int], str], seeds: range) -> int:
    """Run the trials, print how they ended, and return the number of faults."""
    outcomes: Counter[str] = Counter()
    for seed in seeds:
        try:
            outcomes[trial(seed)] += 1
        except (Exception, pl.exceptions.PanicException):
            outcomes["fault"] += 1
            print(f"{name}, seed {seed}:\n{traceback.format_exc()}", file=sys.stderr)
    print(f"{name}: {dict(outcomes)}", flush=True)
    return outcomes["fault"]


def daily_trial(seed: int, folder: Path) -> str:
    """Successive seeds go through every kind of table in every style of daily file."""
    shape, style = PAIRS[seed % len(PAIRS)]
    check_day_by_day(shape, style, seed, folder / f"daily-{seed}.npz")
    return "equal to a back-test"


def main(trials: int, folder: Path) -> int:
    faults = tally(
        "daily jobs", functools.partial(daily_trial, folder=folder), range(max(trials // 5, len(PAIRS)))
    )
    faults += tally("mishaps", functools.partial(twin_trial, folder=folder), range(trials // 5))
    faults += tally("tables", functools.partial(table_trial, folder=folder), range(trials))
    days = {
        name: SavedDay.of(folder / f"{name}.npz", name)
        for name in ("intervals", "quantiles", "classes", "region")
    }
    sparse = own_experts(150, 5)
    hr.combine(sparse.filter(pl.col("time") < 3), state=folder / "sparse.npz")
    days["sparse"] = SavedDay(folder / "sparse.npz", sparse)
    for name in ("daily", "daily-shared", "daily-quantiles", "daily-classes"):
        days[f"version 1 {name}"] = SavedDay.of_version_1(folder / f"old-{name}.npz", name)
    for i, (name, day) in enumerate(days.items()):
        for resealed in (False, True):
            label = f"{name} state, {'resealed' if resealed else 'damaged'}"
            seeds = range(i * trials, (i + 1) * trials)
            faults += tally(label, functools.partial(day.trial, resealed=resealed), seeds)
    return int(faults > 0)


if __name__ == "__main__":
    faulthandler.enable()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000, Path(scratch)))
