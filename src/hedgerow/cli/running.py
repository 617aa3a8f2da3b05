"""Runs a command: shows progress, and turns errors into one line."""

import functools
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import fields
from typing import Any

from hedgerow.cli import commands
from hedgerow.cli.outputs import Outputs, check_targets
from hedgerow.errors import HedgerowError
from hedgerow.watching import on_compile, on_progress

_NEEDS_A_PERSON = 3


def run(name: str, options: dict[str, Any]) -> int:
    """Run a command with the options that were given, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        if name == "inspect":  # which only reads its state
            check_targets({"table" if key == "state" else key: value for key, value in options.items()})
        elif name != "undo":
            check_targets(options)
        outputs = Outputs(**{f.name: options.pop(f.name) for f in fields(Outputs) if f.name in options})
        with _progress():
            summary, data = getattr(commands, name)(outputs, **options)
        outputs.say(summary, data)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again at exit
        return 141
    except (HedgerowError, OSError, MemoryError) as error:
        print(f"hedgerow: {' '.join(_words(error).splitlines())}", file=sys.stderr)
        return 1
    return _NEEDS_A_PERSON if options.get("check") and data["problems"] else 0


def _words(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return f"not enough memory for this table. {error}"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


@contextmanager
def _progress() -> Iterator[None]:
    """Say once that code is being compiled, and on a terminal show a bar for work that lasts."""
    with ExitStack() as stack:
        stack.callback(on_compile.clear)
        stack.callback(on_progress.clear)
        on_compile.append(_announce_compiling)
        if sys.stderr.isatty():
            bar = functools.cache(lambda: _open_bar(stack))
            on_progress.append(lambda done, total: bar()(done, total))
        yield


def _announce_compiling() -> None:
    on_compile.remove(_announce_compiling)
    print("hedgerow: compiling for this machine, which is needed only once...", file=sys.stderr, flush=True)


def _open_bar(stack: ExitStack) -> Callable[[int, int], None]:
    from rich.console import Console
    from rich.progress import Progress

    bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
    task = bar.add_task("Combining")
    return lambda done, total: bar.update(task, completed=done, total=total)
