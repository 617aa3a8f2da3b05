"""Polars' threads do not survive a fork, so a child that used them would wait for ever. This notices."""

import os
import sys

from hedgerow.errors import HedgerowError

_THREADS = "/proc/self/task"
_has_started = False  # whether Polars is known to have started its threads, here or in a parent
_has_lost_them = False


def check_not_forked() -> None:
    """Call this before using Polars."""
    global _has_started
    if _has_lost_them:
        raise HedgerowError(
            "this process was forked after its parent had used Polars, and would hang. Start workers with "
            "multiprocessing.get_context('spawn'), or use threads"
        )
    _has_started = True


def _runs_pool() -> bool:
    """Whether other code has started Polars' pool, whose threads Linux lists as polars-0 and so on."""
    try:
        threads = os.listdir(_THREADS)
    except OSError:
        return False
    return any(_name(thread) == "polars-0" for thread in threads)


def _name(thread: str) -> str:
    try:
        with open(f"{_THREADS}/{thread}/comm", encoding="utf-8", errors="replace") as file:
            return file.read().strip()
    except OSError:  # it has just ended
        return ""


def _before_fork() -> None:
    global _has_started
    _has_started = _has_started or ("polars" in sys.modules and _runs_pool())


def _in_child() -> None:
    global _has_lost_them
    _has_lost_them = _has_started


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
