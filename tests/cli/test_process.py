"""What only a real process shows: imports, terminals, signals and limits."""

import os
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import hedgerow as hr

pty = pytest.importorskip("pty")
pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hr.combine(hr.demo_table()[:100], "mlpoly", state="model.npz")
    hr.demo_table().write_csv("today.csv")
    return tmp_path


def start(line, before="", **streams):
    """Start a command, after running some code in its process."""
    code = f"import os, signal, sys\n{before}\nfrom hedgerow.cli import main\nsys.exit(main())"
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | streams
    return subprocess.Popen([sys.executable, "-c", code, *line.split()], text=True, **streams)


def test_help_imports_no_numpy():
    process = start("combine --help", "sys.modules['numpy'] = sys.modules['polars'] = None")
    assert "--state FILE" in process.communicate()[0]
    assert process.returncode == 0


@pytest.mark.parametrize("survived", [0, 1])
def test_a_job_killed_while_writing_is_simply_run_again(folder, survived):
    killer = (
        "real = os.replace\n"
        "def replace(source, target):\n"
        f"    if {survived}: real(source, target)\n"
        "    os.kill(os.getpid(), signal.SIGKILL)\n"
        "os.replace = replace"
    )
    saved, process = (
        (folder / "model.npz").read_bytes(),
        start("combine today.csv --state model.npz -o out.csv", killer),
    )
    process.communicate()
    assert process.returncode == -signal.SIGKILL
    assert (folder / "model.npz").read_bytes() == saved
    assert (folder / "out.csv").exists() == bool(survived)
    again = hr.combine("today.csv", state="model.npz").table
    assert again["combined"].to_list() == hr.combine("today.csv", "mlpoly").table["combined"].to_list()
    assert not list(folder.glob(".model.*partial*"))


@pytest.mark.parametrize(
    ("options", "name"), [("--state model.npz -o out.csv", "model.npz"), ("-o out.csv", "out.csv")]
)
def test_a_write_that_finds_no_room_names_its_file(folder, options, name):
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))"
    saved, process = (
        (folder / "model.npz").read_bytes(),
        start(f"combine today.csv {options}", limit),
    )
    (line,) = process.communicate()[1].splitlines()
    assert (process.returncode, name in line) == (1, True)
    assert "too large" in line or "disk I/O error" in line
    assert (folder / "model.npz").read_bytes() == saved
    assert not [*folder.glob("*partial*"), *folder.glob("out.csv")]


def test_a_closed_pipe_is_quiet_and_does_not_advance_the_state(folder):
    saved, (reader, writer) = (folder / "model.npz").read_bytes(), os.pipe()
    os.close(reader)
    process = start("combine today.csv --state model.npz -o -", stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 141)
    assert (folder / "model.npz").read_bytes() == saved


# Every run is watched, and its loop is held up until the watcher has had time to report.
SLOW = (
    "import time, hedgerow.engine.threads as threads\n"
    "from hedgerow.lanes import peek\n"
    "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    "bind, threads._BRIEF = threads.bind, 0\n"
    "def slow(job, *args, **options):\n"
    "    play = bind(job, *args, **options)\n"
    "    def held():\n"
    "        for _ in range({ticks}): time.sleep(0.0 if peek(job.stop_at) else 0.05)\n"
    "        return play()\n"
    "    return held\n"
    "threads.bind = slow"
)


def test_a_terminal_shows_progress_and_ctrl_c_writes_nothing(folder):
    terminal, line = pty.openpty()
    saved, shown = (folder / "model.npz").read_bytes(), b""
    before = "os.environ['TERM'] = 'xterm'\n" + SLOW.format(ticks=400)
    process = start("combine today.csv --state model.npz -o out.csv", before, stderr=line)
    os.close(line)
    while b"Combining" not in shown:
        shown += os.read(terminal, 4096)
    process.send_signal(signal.SIGINT)
    while b"hedgerow: interrupted" not in shown:
        shown += os.read(terminal, 4096)
    assert (process.communicate()[0], process.returncode) == ("", 130)
    os.close(terminal)
    assert b"Traceback" not in shown
    assert (folder / "model.npz").read_bytes() == saved
    assert not list(folder.glob("*out*"))


def test_a_pipe_shows_no_progress():
    process = start("combine today.csv --rule mlpoly -o out.csv", SLOW.format(ticks=5))
    errors = [line for line in process.communicate()[1].splitlines() if "compiling" not in line]
    assert (process.returncode, errors) == (0, [])
    assert np.isfinite(pl.read_csv("out.csv")["combined"].to_numpy()).all()
