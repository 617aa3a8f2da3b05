"""Kill a daily run, an undo and an upgrade at random moments. Each must leave whole files, old or new.

Usage: python scripts/kill_daily_job.py [KILLS]. A third of the kills fall anywhere in the job's life, a third
after it has begun to write, and a third as soon as the state itself changes, which is otherwise rarely hit.
"""

import contextlib
import io
import multiprocessing
import os
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow as hr
from hedgerow import cli

sys.path.insert(0, str(TESTS := Path(__file__).resolve().parents[1] / "tests"))

from saved.test_released_states import JOBS, ROUNDS, panel

STATE, JOURNAL, BACKUP = Path("model.npz"), Path("model.npz-journal"), Path("model.v1.npz")
OUTPUT, OLD_OUTPUT = Path("out.csv"), b"yesterday"
SERIES, DAYS = 100, 12


def command(words: list[str]) -> int:
    with contextlib.redirect_stdout(io.StringIO()):
        return cli.main(words)


def contents() -> tuple[object, ...]:
    """What the state holds. Its bytes also depend on when it was written."""
    state = hr.inspect(STATE)
    return state.pending.rows(), state.weights.with_columns(pl.col("weight").round(9)).rows()


def is_writing() -> bool:
    return JOURNAL.exists() or any(Path().glob(".*.partial.*"))


def wait(job: BaseProcess, until: Callable[[], bool]) -> float:
    while job.is_alive() and not until():
        time.sleep(0.0005)
    return time.monotonic()


@dataclass
class Victim:
    """A command, the state that it starts from, and what it leaves when nobody kills it."""

    words: list[str]
    state: bytes

    def __post_init__(self) -> None:
        self.restore()
        self.before = contents()
        command(self.words)  # which also compiles
        self.after, self.output = contents(), OUTPUT.read_bytes()
        job, began = self.start(), time.monotonic()
        writing, written = wait(job, is_writing), wait(job, lambda: self.has_changed() and not is_writing())
        job.join()
        if job.exitcode or contents() != self.after or self.after == self.before:
            raise SystemExit("the uninterrupted job failed")
        self.life, self.writing = time.monotonic() - began, written - writing

    def restore(self) -> None:
        for leftover in (JOURNAL, BACKUP, *Path().glob(".*.partial.*")):
            leftover.unlink(missing_ok=True)
        STATE.write_bytes(self.state)
        os.utime(STATE, (0, 0))
        OUTPUT.write_bytes(OLD_OUTPUT)

    def has_changed(self) -> bool:
        return STATE.stat().st_mtime > 0

    def start(self) -> BaseProcess:
        self.restore()
        job = multiprocessing.get_context("forkserver").Process(target=command, args=(self.words,))
        job.start()
        return job

    def kill(self, aim: int, chance: float) -> bool:
        """Whether the job was still running."""
        job = self.start()
        wait(job, [lambda: True, is_writing, self.has_changed][aim])
        time.sleep(chance * [self.life, self.writing, 0.002][aim])
        job.kill()
        job.join()
        return bool(job.exitcode)

    def aftermath(self) -> str:
        """What a kill left, in words; "FAULT" if it was anything but whole files that a rerun completes."""
        is_torn = JOURNAL.exists() and self.has_changed()
        moment = ", in mid-commit" if is_torn else ", in mid-write" if is_writing() else ""
        found, output = contents(), OUTPUT.read_bytes()
        is_done, is_old = found == self.after, found == self.before
        is_sound = output == self.output if is_done else is_old and output in (OLD_OUTPUT, self.output)
        if not is_done or self.words[0] != "undo":
            is_sound = is_sound and not command(self.words) and contents() == self.after
        with contextlib.closing(sqlite3.connect(STATE)) as database:
            is_sound = is_sound and database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        if self.state.startswith(b"PK"):
            is_sound = is_sound and [file.read_bytes() for file in Path().glob("model.v1*")] == [self.state]
        stage = "done" if is_done else "nothing replaced" if output == OLD_OUTPUT else "output replaced"
        return stage + moment if is_sound and OUTPUT.read_bytes() == self.output else "FAULT"


def victims(rng: np.random.Generator) -> dict[str, Victim]:
    series, day = np.mgrid[:SERIES, :DAYS].reshape(2, -1)
    y = rng.normal(size=len(day))
    experts = {name: y + rng.normal(size=len(day)) for name in "abcd"}
    table = pl.DataFrame({"series": series, "time": day, "y": y, **experts})
    for days in range(DAYS - 5, DAYS - 1):  # so that the undo has a checkpoint to rebuild
        hr.combine(table.filter(pl.col("time") < days), levels=[90], state=STATE)
    table.filter(pl.col("time") >= DAYS - 4).write_csv("today.csv")
    JOBS["daily"][1](panel(ROUNDS)).write_csv("old.csv")
    state, files = STATE.read_bytes(), ["--state", str(STATE), "-o", str(OUTPUT)]
    return {
        "run": Victim(["combine", "today.csv", *files], state),
        "undo": Victim(["undo", str(STATE), "--runs", "2"], state),
        "upgrade": Victim(["combine", "old.csv", *files], (TESTS / "saved/v1/daily.npz").read_bytes()),
    }


def main(kills: int) -> int:
    multiprocessing.set_forkserver_preload(["__main__", "hedgerow.cli.running", "filelock"])
    rng = np.random.default_rng(0)
    jobs, outcomes = list(victims(rng).items()), Counter[str]()
    while (done := outcomes.total()) < kills:
        name, victim = jobs[done % 3]
        if victim.kill(done // 3 % 3, rng.random()):
            outcomes[f"{name}: {victim.aftermath()}"] += 1
    for outcome, times in sorted(outcomes.items()):
        print(f"{times:4}  {outcome}")
    return int(any("FAULT" in outcome for outcome in outcomes))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        status = main(int(sys.argv[1]) if len(sys.argv) > 1 else 200)
    sys.exit(status)
