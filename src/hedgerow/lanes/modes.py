"""Whether lanes code is compiled or runs as plain NumPy."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

_chosen: ContextVar[bool | None] = ContextVar("interpreting", default=None)


def is_interpreting() -> bool:
    """What `interpreting` chose, or else whether HEDGEROW_INTERPRET is set."""
    chosen = _chosen.get()
    return os.environ.get("HEDGEROW_INTERPRET", "") not in ("", "0") if chosen is None else chosen


@contextlib.contextmanager
def interpreting(chosen: bool = True) -> Iterator[None]:
    """Choose the mode of whatever this thread binds in the block. What is bound keeps its mode."""
    token = _chosen.set(chosen)
    try:
        yield
    finally:
        _chosen.reset(token)
