"""Kill the daily job at random moments. The state must load, and a rerun must give the uninterrupted result.

Usage: python scripts/kill_daily_job.py [KILLS]. Half of the kills fall anywhere in the job's life, and half
after it has begun to write, which is the part that matters and is otherwise rarely hit.
"""

import contextlib
import io
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow import cli

COMMAND = ["combine", "today.csv", "--state", "model.npz", "-o", "out.csv"]
STATE, OUTPUT, OLD_OUTPUT = Path("model.npz"), Path("out.csv"), b"yesterday"
SERIES, DAYS = 300, 30


def prepare(rng: np.random.Generator) -> bytes:
    """Write today's file, and return yesterday's state."""
    series, day = np.mgrid[:SERIES, :DAYS].reshape(2, -1)
    y = rng.normal(size=len(day))
    experts = {name: y + rng.normal(size=len(day)) for name in "abcd"}
    table = pl.DataFrame({"series": series, "time": day, "y": y, **experts})
    hr.combine(table.filter(pl.col("time") < DAYS - 2), levels=[90], state=STATE)
    table.filter(pl.col("time") >= DAYS - 4).write_csv("today.csv")
    return STATE.read_bytes()


def start(state: bytes) -> subprocess.Popen[bytes]:
    for leftover in Path().glob(".*.partial.*"):
        leftover.unlink()
    STATE.write_bytes(state)
    OUTPUT.write_bytes(OLD_OUTPUT)
    return subprocess.Popen([sys.executable, "-m", "hedgerow", *COMMAND], stdout=subprocess.DEVNULL)


def wait_for_writing(job: subprocess.Popen[bytes]) -> None:
    while job.poll() is None and not any(Path().glob(".*.partial.*")):
        time.sleep(0.0005)


def timed_run(state: bytes) -> tuple[float, float]:
    """The seconds that an uninterrupted job takes in all, and from its first write to its last."""
    job, began = start(state), time.monotonic()
    wait_for_writing(job)
    writing, first = time.monotonic(), STATE.stat().st_ino
    while job.poll() is None and STATE.stat().st_ino == first:
        time.sleep(0.0005)
    written = time.monotonic()
    if job.wait():
        raise SystemExit("the uninterrupted job failed")
    return time.monotonic() - began, written - writing


def aftermath(before: bytes, after: bytes, output: bytes) -> str:
    """What a kill left, in words; "FAULT" if it was anything but whole files that a rerun completes."""
    stages = {
        (before, OLD_OUTPUT): "nothing replaced",
        (before, output): "output replaced",
        (after, output): "both replaced",
    }
    stage = stages.get((STATE.read_bytes(), OUTPUT.read_bytes()))
    stage = stage and stage + (", killed in mid-write" if any(Path().glob(".*.partial.*")) else "")
    with contextlib.redirect_stdout(io.StringIO()):
        failed = cli.main(["inspect", str(STATE)]) or cli.main(COMMAND)
    is_sound = not failed and (STATE.read_bytes(), OUTPUT.read_bytes()) == (after, output)
    return stage if stage and is_sound else "FAULT"


def main(kills: int) -> int:
    rng = np.random.default_rng(0)
    before = prepare(rng)
    life, writing = np.median([timed_run(before) for _ in range(3)], axis=0)
    after, output = STATE.read_bytes(), OUTPUT.read_bytes()
    outcomes: Counter[str] = Counter()
    while outcomes.total() < kills:
        job, is_aimed = start(before), outcomes.total() % 2
        if is_aimed:
            wait_for_writing(job)
        time.sleep(rng.uniform(0, 1.3 * writing if is_aimed else life))
        job.kill()
        if job.wait():
            outcomes[aftermath(before, after, output)] += 1
    for outcome, times in outcomes.most_common():
        print(f"{times:4}  {outcome}")
    return int("FAULT" in outcomes)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        status = main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    sys.exit(status)
