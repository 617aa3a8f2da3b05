"""Combine Parquet files that are several times larger than the memory of a local Dask cluster.

Usage: python benchmarks/cluster.py [--gigabytes 3] [--workers 2] [--limit 1] [--folder TMP]

Prints Markdown. Each file holds a span of time for every series, so all rows must be moved between
workers and back. The folder needs room for about five times the data. Peak memory needs Linux.

The default rule pools over all series, so a sample of them cannot be checked on its own. By default the
timed run therefore uses MLPoly; with --rule auto the whole table is combined in this process as well.
"""

import argparse
import logging
import tempfile
import time
from pathlib import Path

import dask
import numpy as np
import polars as pl
from distributed import Client, LocalCluster

import hedgerow as hr
from hedgerow.integrations.dask import combine_folder
from hedgerow.tables.settings import Settings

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


def write_panel(folder, gigabytes):
    """Write the files, and return the number of series."""
    series = max(round(gigabytes * 1e9 / ROW_BYTES / TIMES), 2)
    span = max(FILE_BYTES // (series * ROW_BYTES), 1)
    rng = np.random.default_rng(0)
    spread = rng.uniform(1, 6, (EXPERTS, 1, series))
    folder.mkdir()
    for start in range(0, TIMES, span):
        times = np.arange(start, min(start + span, TIMES))
        y = 10 * np.sin(times[:, None] / 20 + np.arange(series)) + rng.normal(size=(len(times), series))
        forecasts = y + spread * (rng.random((EXPERTS, *y.shape)) - 0.5)
        keys = {"series": np.tile(np.arange(series), len(times)), "time": times.repeat(series)}
        table = pl.DataFrame(keys | {"y": y.ravel()} | {f"m{k}": x.ravel() for k, x in enumerate(forecasts)})
        table.write_parquet(folder / f"{start:04}.parquet", compression="uncompressed")
    return series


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
    parser.add_argument("--gigabytes", type=float, default=3.0, help="the size of the data in memory")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--limit", type=float, default=1.0, help="each worker's memory limit, in GB")
    parser.add_argument("--rule", default="mlpoly")
    parser.add_argument("--folder", help="where to put the files; by default the system's temporary folder")
    options = parser.parse_args()
    dask.config.set(SMALL_WORKERS)
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder, settings = Path(name), Settings(rule=options.rule)
        series = write_panel(folder / "in", options.gigabytes)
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
