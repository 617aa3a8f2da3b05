"""Combine Parquet files that are several times larger than the memory of a local Dask cluster.

Usage: python benchmarks/cluster.py [--gigabytes 6] [--split series|time] [--workers 2] [--limit 1]

Prints Markdown. Split by series, each file holds whole series. Split by time, each holds a span of every
series, so all rows must move between workers and back: that is several times slower, and needs disk for
about five copies of the data. Peak memory needs Linux.

The default rule pools over all series, so a sample of them cannot be checked on its own. The run therefore
uses MLPoly; with --rule auto, the whole table is combined in this process as well.
"""

import argparse
import logging
import math
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import hedgerow as hr
from hedgerow.integrations.dask import combine_folder
from hedgerow.method import Settings

EXPERTS = 20
TIMES = 1000
ROW_BYTES = 8 * (EXPERTS + 3)
FILE_BYTES = 30_000_000
SAMPLED = 25
SMALL_WORKERS = {
    "distributed.nanny.pre-spawn-environ.ARROW_DEFAULT_MEMORY_POOL": "system",
    "distributed.nanny.pre-spawn-environ.POLARS_MAX_THREADS": 1,
    "distributed.p2p.comm.buffer": "32MiB",
    "distributed.p2p.storage.buffer": "32MiB",
    "distributed.worker.profile.enabled": False,
}


def write_panel(folder, gigabytes, split):
    """Write the files, and return the number of series."""
    count = max(round(gigabytes * 1e9 / ROW_BYTES / TIMES), 2)
    axes = {"series": np.arange(count), "time": np.arange(TIMES)}
    files = min(math.ceil(count * TIMES * ROW_BYTES / FILE_BYTES), len(axes[split]))
    rng = np.random.default_rng(0)
    spread = rng.uniform(1, 6, (EXPERTS, count))
    folder.mkdir()
    for at, span in enumerate(np.array_split(axes[split], files)):
        series, times = (a.ravel() for a in np.meshgrid(*(axes | {split: span}).values(), indexing="ij"))
        y = 10 * np.sin(times / 20 + series) + rng.normal(size=len(times))
        forecasts = {f"m{k}": y + spread[k, series] * (rng.random(len(y)) - 0.5) for k in range(EXPERTS)}
        table = pl.DataFrame({"series": series, "time": times, "y": y} | forecasts)
        table.write_parquet(folder / f"{at:06}.parquet", compression="uncompressed")
    return count


def peak_bytes():
    """The most memory that this process has held."""
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return 1024 * int(status["VmHWM"].split()[0])


def largest_difference(folder, series, rule):
    """Between the cluster's forecasts and one process's, on sampled series."""
    sampled = np.random.default_rng(1).choice(series, min(SAMPLED, series), replace=False)
    is_sampled = pl.col("series").is_in(sampled.tolist())
    table = pl.scan_parquet(folder / "in")
    table = table if rule == "auto" else table.filter(is_sampled)
    local = hr.combine(table.collect(), rule=rule, keep_weights=False).table.filter(is_sampled)
    spread = pl.scan_parquet(folder / "out").filter(is_sampled).collect()
    assert spread.drop("combined").equals(local.drop("combined")), "the rows or their order differ"
    return len(sampled), np.abs(spread["combined"].to_numpy() - local["combined"].to_numpy()).max()


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--gigabytes", type=float, default=6.0, help="the size of the data in memory")
    parser.add_argument("--split", choices=["series", "time"], default="series")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit", type=float, default=1.0, help="each worker's memory limit, in GB")
    parser.add_argument("--rule", default="mlpoly")
    parser.add_argument("--folder", help="where to put the files; by default the system's temporary folder")
    options = parser.parse_args()
    dask.config.set(SMALL_WORKERS)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, settings = Path(name), Settings(rule=options.rule)
        series = write_panel(folder / "in", options.gigabytes, options.split)
        hr.combine(next((folder / "in").iterdir()), rule=options.rule)  # leaves compiled code for the workers
        cluster = LocalCluster(
            n_workers=options.workers,
            threads_per_worker=1,
            memory_limit=int(options.limit * 1e9),
            host="127.0.0.1",
            dashboard_address=None,
            local_directory=name,
            silence_logs=logging.ERROR,
        )
        with cluster, Client(cluster, set_as_default=False) as client:
            before, start = client.run(peak_bytes), time.perf_counter()
            summary = combine_folder(cluster.scheduler_address, f"{name}/in", f"{name}/out", settings, {})
            seconds, peaks = time.perf_counter() - start, client.run(peak_bytes)
        sampled, difference = largest_difference(folder, series, options.rule)
    size = summary.rows * ROW_BYTES / 1e9
    cells = {
        "Rule": options.rule,
        "Table": f"{summary.rows:,} rows, {summary.series:,} series, {summary.experts} experts",
        "Files split by": options.split,
        "Data": f"{size:.2f} GB",
        "Workers' memory limit": f"{options.workers} × {options.limit:g} GB",
        "Data ÷ total limit": f"{size / options.workers / options.limit:.1f}",
        "Time": f"{seconds:.1f} s",
        "Peak memory of a worker": f"{max(peaks.values()) / 1e9:.2f} GB",
        "Workers restarted": str(len(before.keys() - peaks.keys())),
        "Largest difference from one process": f"{difference:g}, on {sampled} series",
    }
    for row in (cells, ["---"] * len(cells), cells.values()):
        print("|", " | ".join(row), "|")


if __name__ == "__main__":
    main()
