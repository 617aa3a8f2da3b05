"""The daily job at a retailer's size: 30,490 series, 28 horizons and 5 models, on its 40th day.

Usage: python benchmarks/daily.py [SERIES [FOLDER]]. A FOLDER keeps the first 39 days for the next time.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr

HORIZONS, MODELS, DAYS, START = 28, 5, 40, date(2024, 1, 1)
POLARS = """
import sys, time, polars as pl
began = time.perf_counter()
for name in sys.argv[1:]:
    pl.read_parquet(name).sort("series", "origin", "time").write_parquet("sorted.parquet")
print(time.perf_counter() - began)
"""


def truth(series: int, days: np.ndarray) -> np.ndarray:
    """(series, days): each series' expected sales."""
    return np.random.default_rng(0).lognormal(1, 1, (series, 1)) * (1 + 0.3 * np.sin(days * 2 * np.pi / 7))


def ids(series: int) -> pl.Series:
    return pl.Series([f"item_{i // 10:04}_store_{i % 10}" for i in range(series)])


def forecasts(series: int, day: int, horizons: np.ndarray) -> pl.DataFrame:
    rng, expected = np.random.default_rng([1, day % 1000]), truth(series, day + horizons).ravel()
    keys = {
        "series": ids(series).gather(np.arange(series).repeat(len(horizons))),
        "origin": START + timedelta(day),
    }
    models = {f"m{k}": expected * rng.lognormal(0, 0.1 * (k + 1), len(expected)) for k in range(MODELS)}
    times = np.datetime64(START) + np.tile(day + horizons, series)
    return pl.DataFrame(keys | {"time": times} | models)


def sales(series: int, day: int) -> pl.DataFrame:
    y = np.random.default_rng([2, day % 1000]).poisson(truth(series, np.array([day]))[:, 0]).astype(float)
    return pl.DataFrame({"series": ids(series), "time": START + timedelta(day), "y": y})


def command(*words: str) -> tuple[float, float]:
    """Seconds and peak gigabytes, in a new process."""
    began = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "hedgerow", *words], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"hedgerow {' '.join(words)} failed")
    return time.perf_counter() - began, usage.ru_maxrss / 1e6 * 1.024


def prepare(series: int) -> None:
    every = np.arange(1, HORIZONS + 1)
    for day in range(DAYS - 1):
        hr.combine(
            forecasts(series, day, every),
            outcomes=sales(series, day),
            state="building.npz",
            keep_weights=False,
        )
    last = DAYS - 1
    forecasts(series, last, every).write_parquet("today.parquet")
    sales(series, last).write_parquet("sales.parquet")
    pl.concat(forecasts(series, last - h, np.array([h])) for h in every.tolist()).write_parquet("due.parquet")
    for days in (1, 7):
        sales(series, last - days + 1).with_columns(pl.col("y") + 1).write_parquet(f"revised-{days}.parquet")
    windows = pl.concat(forecasts(series, day, every) for day in range(last - 3 * HORIZONS, last, HORIZONS))
    known = pl.concat(sales(series, day) for day in range(last - 3 * HORIZONS, last + 1))
    windows.join(known, ["series", "time"]).write_parquet("windows.parquet")
    sales(1, 0).with_columns(a=1.0, b=2.0).write_parquet("tiny.parquet")
    Path("building.npz").rename("yesterday.npz")


def measure(series: int) -> None:
    day = [
        "combine",
        "today.parquet",
        "--outcomes",
        "sales.parquet",
        "--state",
        "model.npz",
        "-o",
        "out.parquet",
    ]
    runs = []
    for _ in range(3):
        shutil.copy("yesterday.npz", "model.npz")
        os.sync()
        runs.append(command(*day))
    seconds, memory = min(runs)
    peer = [sys.executable, "-c", POLARS, "today.parquet", "due.parquet"]
    polars = min(float(subprocess.check_output(peer)) for _ in range(3))
    start = min(command("combine", "tiny.parquet")[0] for _ in range(3))
    size, held = Path("model.npz").stat().st_size, 8 * series * HORIZONS * MODELS * DAYS
    print(f"One day: {seconds:.2f} s, of which {start:.2f} s is start-up; Polars {polars:.2f} s;", end=" ")
    print(f"{(seconds - start) / polars:.1f} times")
    print(f"Peak memory: {memory:.2f} GB")
    print(f"The state: {size / 1e9:.2f} GB, {size / held:.2f} times its forecasts")
    print("inspect: {:.2f} s, {:.2f} GB".format(*command("inspect", "model.npz")))
    for days in (1, 7):
        cost = command("combine", f"revised-{days}.parquet", "--state", "model.npz")
        print(
            "Revising the outcomes that were learned {} days ago: {:.1f} s, {:.2f} GB".format(days - 1, *cost)
        )
    back_test = command("combine", "windows.parquet", "-o", "out.parquet")
    applied = command("combine", "windows.parquet", "--apply", "today.parquet", "-o", "out.parquet")
    print(
        "A back-test of three windows: {:.1f} s, {:.2f} GB; with --apply: {:.1f} s, {:.2f} GB".format(
            *back_test, *applied
        )
    )


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 30_490
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch)
        folder.mkdir(exist_ok=True)
        os.chdir(folder)
        if not Path("yesterday.npz").exists():
            if os.fork() == 0:  # a command's peak memory would otherwise count this process's
                prepare(count)
                os._exit(0)
            os.wait()
        measure(count)
