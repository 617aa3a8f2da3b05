"""Runs a command: checks where it will write, shows progress, and turns errors into one line."""

import importlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hedgerow.errors import HedgerowError, InputError

_READ = ("table", "outcomes", "apply", "reference")
_WRITTEN = ("output", "weights", "report", "state")


@dataclass(frozen=True)
class Outputs:
    """Where a command's table, page and summary go."""

    output: str | None = None
    format: str | None = None
    report: str | None = None
    json: bool = False

    def write_table(self, table: Any) -> None:
        from hedgerow.files import write_table

        if self.output is not None:
            write_table(table, self.output, format=self.format)

    def say(self, summary: Any, data: dict[str, Any]) -> None:
        """Print the summary: on standard error, if the table has taken standard output."""
        wrote = [f"Wrote {path}" for path in (self.output, self.report) if path not in (None, "-")]
        text = (
            json.dumps(data, default=str, indent=1)
            if self.json
            else "\n".join([str(summary), *[""] * bool(wrote), *wrote])
        )
        print(text, file=sys.stderr if self.output == "-" else sys.stdout, flush=True)


def run(options: dict[str, Any]) -> int:
    name = options.pop("command")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        if name != "inspect":
            _check_targets(options)
        outputs = Outputs(**{key: options.pop(key) for key in Outputs.__annotations__ if key in options})
        command = getattr(importlib.import_module("hedgerow.cli.commands"), name)
        with _progress():
            summary, data = command(
                outputs, **{key: value for key, value in options.items() if value is not None}
            )
        outputs.say(summary, data)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 141
    except (HedgerowError, OSError, MemoryError) as error:
        print(f"hedgerow: {' '.join(_words(error).splitlines())}", file=sys.stderr)
        return 1
    return 0


def _words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"not enough memory for this table. {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def _check_targets(options: dict[str, Any]) -> None:
    """Refuse before any work an output that cannot be written, or that would replace another file in use."""
    from hedgerow.files import check_target

    used = {Path(options[key]).resolve(): key for key in _READ if options.get(key) not in (None, "-")}
    for key in (key for key in _WRITTEN if options.get(key) is not None):
        path = options[key]
        if path == "-" and key != "output":
            raise InputError(f"--{key} needs a file, not standard output")
        if not (key == "output" and options.get("scheduler")):
            check_target(path, format={"output": options.get("format"), "weights": None}.get(key, "csv"))
        if path != "-" and used.setdefault(Path(path).resolve(), key) != key:
            raise InputError(
                f"--{key} would overwrite {path}, which this command also uses: choose another file"
            )


@contextmanager
def _progress() -> Iterator[None]:
    """Say once that code is being compiled, and on a terminal show a bar for work that lasts."""
    from hedgerow.watching import on_compile, on_progress

    bars: list[Any] = []

    def compiling() -> None:
        on_compile.remove(compiling)
        print(
            "hedgerow: compiling for this machine, which is needed only once...", file=sys.stderr, flush=True
        )

    def advance(done: int, total: int) -> None:
        if not bars:
            from rich.console import Console
            from rich.progress import Progress

            bars.append(stack.enter_context(Progress(console=Console(stderr=True), transient=True)))
            bars.append(bars[0].add_task("Combining"))
        bars[0].update(bars[1], completed=done, total=total)

    with ExitStack() as stack:
        stack.callback(on_compile.clear)
        stack.callback(on_progress.clear)
        on_compile.append(compiling)
        on_progress.extend([advance] * sys.stderr.isatty())
        yield
