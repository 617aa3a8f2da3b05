"""How often `inspect --check` cries wolf, and how soon it catches each fault. Prints Markdown.

Usage: python benchmarks/watching.py [FILE ...]

Each file is a healthy case, added to the simulated ones. A daily job issues what a back-test does, so one
back-test gives the history that each day's check would see. The checks on what a job is fed need its runs:
those are measured on small jobs that are really run day by day.
"""

import sys
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import polars as pl
from measure import heading, row

import hedgerow as hr
from hedgerow.daily.drift import drifts
from hedgerow.daily.history import KEPT, History, by_time

DAYS, FAULT_DAY, WAIT = 300, 150, 60
NOISES = ["normal", "heavy tails", "persistent", "seasonal spread", "sparse counts"]
SHAPES = [(1, 1), (1, 7), (30, 1), (10, 7)]  # series and horizons
MODELS = ["a", "b", "c", "d"]
y, models = pl.col("y"), pl.col(MODELS)


def simulated(noise, series, horizons, seed, days=DAYS):
    """Four models of uneven skill. Series share half of the surprise, whose size is about 1."""
    rng = np.random.default_rng(seed)
    times = np.arange(days + horizons)
    draw = (
        (lambda *n: rng.standard_t(3, n) / 3**0.5)
        if noise == "heavy tails"
        else lambda *n: rng.normal(size=n)
    )
    surprise = (draw(1, len(times)) + draw(series, len(times))) / 2**0.5
    if noise == "persistent":
        for t in times[1:]:
            surprise[:, t] = 0.7 * surprise[:, t - 1] + 0.71 * surprise[:, t]
    spread = np.exp(np.sin(times / 25) * (noise == "seasonal spread"))
    signal = 20 + 3 * np.sin(2 * np.pi * times / 7) + rng.uniform(0, 10, (series, 1))
    outcomes = signal + spread * surprise
    if noise == "sparse counts":
        signal, spread = signal / 50, spread / 4
        outcomes = rng.poisson(signal).astype(float)
    s, origin, ahead = (axis.ravel() for axis in np.mgrid[:series, :days, 1 : horizons + 1])
    time = origin + ahead
    columns = {"series": s, "origin": origin, "time": time, "y": outcomes[s, time]}
    for name, size in zip(MODELS, [0.3, 0.6, 0.9, 1.2], strict=True):
        error = rng.normal(0, 0.3) + size * rng.normal(size=len(s)) * (1 + ahead / 10)
        columns[name] = signal[s, time] + spread[time] * error
    return pl.DataFrame(columns).filter(pl.col("time") <= days)


def daily_checks(table, days=None, **options):
    """For each time, or each of these `days`, the kinds of problem that its check finds."""
    main = hr.combine(table, levels=None if "quantile" in table.columns else [80, 95], **options).main
    sums = by_time(main).sort("time")
    history = History.of([], main.clock, main.loss, main.stakes.metric)
    for day in days or range(1, len(sums) + 1):
        yield set(drifts(replace(history, sums=sums.head(day).tail(KEPT))))


def false_alarms(name, jobs):
    days = [found for job in jobs for found in job]
    starts = sum(bool(now) and not before for job in jobs for before, now in pairwise([set(), *job]))
    kinds = Counter(kind for found in days for kind in found)
    share = sum(map(bool, days)) / len(days)
    row(name, f"{len(days):,}", f"{share:.2%}", starts, ", ".join(f"{k} {n}" for k, n in kinds.most_common()))


def since_fault(column, change):
    return pl.when(pl.col("time") > FAULT_DAY).then(change).otherwise(column).name.keep()


DRIFTS = {
    "Forecasts × 1,000": ({}, since_fault(models, models * 1000)),
    "Outcomes are all 0": ({}, since_fault(y, y * 0)),
    "Outcomes shift by 1 σ": ({}, since_fault(y, y + 1)),
    "Outcomes shift by 3 σ": ({}, since_fault(y, y + 3)),
    "Outcomes shift by 1 σ, `mlpoly`": ({"rule": "mlpoly"}, since_fault(y, y + 1)),
    "Outcomes shift by 3 σ, `mlpoly`": ({"rule": "mlpoly"}, since_fault(y, y + 3)),
    "The best model shifts by 3 σ, `ftl`": ({"rule": "ftl"}, since_fault(pl.col("a"), pl.col("a") + 3)),
    "Outcomes scatter by 3 σ more": (
        {},
        since_fault(y, y + 4.2 * (pl.col("time") ** 2 + 1000 * pl.col("series")).sin()),
    ),
}


def delay(checks):
    """Days until the first alarm, where the first faulty day is 1."""
    return next((day for day, found in enumerate(checks, 1) if found), np.inf)


def fed_daily(change, days, first=0, every=1):
    """The checks of a job that gets each day's forecasts, and the outcomes so far on `every` day."""
    table = simulated("normal", 4, 2, 0, days + 2)
    with tempfile.TemporaryDirectory() as folder:
        for day in range(days):
            rows, known = table.filter(origin=day).drop("y"), day - day % every
            outcomes = table.filter(pl.col("time") <= known).select("series", "time", "y").unique()
            rows, outcomes = change(rows, outcomes, day) if day >= first else (rows, outcomes)
            state = Path(folder, "state")
            hr.combine(rows, outcomes=outcomes if len(outcomes) else None, state=state, rule="mlpoly")
            if day >= first:
                yield set(hr.inspect(state).problems)


FED_FROM = 12
ROUTINES = {
    "outcomes daily": (lambda rows, outcomes, day: (rows, outcomes), 1),
    "outcomes weekly": (lambda rows, outcomes, day: (rows, outcomes), 7),
    "a model takes weekends off": (
        lambda rows, outcomes, day: (rows.drop(["a"] * (day % 7 > 4)), outcomes),
        1,
    ),
    "outcomes 0 to 2 days late": (
        lambda rows, outcomes, day: (
            rows,
            outcomes.filter(pl.col("time") + pl.col("time").hash(1) % 3 <= day),
        ),
        1,
    ),
}
STOPPAGES = {
    "The best model stops": lambda rows, outcomes, day: (rows.drop("a"), outcomes),
    "Outcomes stop": lambda rows, outcomes, day: (rows, outcomes.clear()),
    "Half the series' outcomes stop": lambda rows, outcomes, day: (
        rows,
        outcomes.filter(pl.col("series") < 2),
    ),
    "One series' forecasts are empty": lambda rows, outcomes, day: (
        rows.with_columns(pl.when(pl.col("series") > 0).then(models)),
        outcomes,
    ),
    "A file is dated 10,000 days ahead": lambda rows, outcomes, day: (
        rows.with_columns(pl.col("origin", "time") + 10_000),
        outcomes,
    ),
}


def main(files):
    heading("Healthy jobs", "Jobs", "Days", "Days with an alarm", "Separate alarms", "Days by kind")
    for number, noise in enumerate(NOISES):
        tables = (
            simulated(noise, *shape, [number, *shape, seed]) for shape, seed in product(SHAPES, range(2))
        )
        false_alarms(f"Simulated, {noise}", [list(daily_checks(table)) for table in tables])
    for name, (change, every) in ROUTINES.items():
        false_alarms(f"Run daily, {name}", [list(fed_daily(change, 30, every=every))])
    for file in map(Path, files):
        false_alarms(f"`{file.stem}`", [list(daily_checks(pl.read_parquet(file)))])

    heading("Faults", "Fault", f"Caught within {WAIT} days", "Median days, of those", "Most days")
    for name, (options, change) in DRIFTS.items():
        tables = (
            simulated("normal", *shape, seed, FAULT_DAY + WAIT) for shape, seed in product(SHAPES, range(2))
        )
        days = range(FAULT_DAY + 1, FAULT_DAY + WAIT + 1)
        delays = [delay(daily_checks(table.with_columns(change), days, **options)) for table in tables]
        caught = [days for days in delays if days <= WAIT]
        row(
            name,
            f"{len(caught)} of {len(delays)}",
            *([f"{np.median(caught):g}", max(caught)] if caught else ["", ""]),
        )
    for name, change in STOPPAGES.items():
        days = delay(fed_daily(change, FED_FROM + 10, FED_FROM))
        row(name, f"{int(days <= WAIT)} of 1", days, days)


if __name__ == "__main__":
    main(sys.argv[1:])
