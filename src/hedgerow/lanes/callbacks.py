"""Users' Python functions, made callable from compiled code."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable, Sequence
from typing import Any

from hedgerow.lanes.modes import is_interpreting

_thread = threading.local()


def c_function(function: Callable[..., float], arguments: Sequence[Any]) -> Any:
    """`function` behind a C pointer. What it raises becomes NaN, and waits for `last_failure`."""

    def guarded(*args: float) -> float:
        if not isinstance(getattr(_thread, "failure", None), Exception | None):
            return math.nan  # after Ctrl-C, fail until the caller hears of it
        try:
            return float(function(*args))
        except BaseException as error:  # it cannot cross the C frames
            _thread.failure = error
            return math.nan

    return ctypes.CFUNCTYPE(ctypes.c_double, *arguments)(guarded)


class Callback:
    """A C function of three doubles that calls `function` with the first `arity`. A failure gives NaN."""

    def __init__(self, function: Callable[..., float], arity: int, jit: bool) -> None:
        self._plain = c_function(lambda *args: function(*args[:arity]), [ctypes.c_double] * 3)
        self._fast = functools.cache(lambda: jit and _jitted(function, arity))

    @property
    def address(self) -> int:
        function = self._plain if is_interpreting() else self._fast() or self._plain
        return ctypes.cast(function, ctypes.c_void_p).value or 0


def last_failure() -> BaseException | None:
    """What a callback last raised in this thread, once."""
    failure: BaseException | None = _thread.__dict__.pop("failure", None)
    return failure


def _jitted(function: Callable[..., float], arity: int) -> Any:
    """The function as machine code, or None if it is beyond Numba."""
    import numba

    jit = functools.partial(numba.njit, error_model="numpy")

    def guarded(a: float, b: float, c: float) -> float:
        try:
            return inner(a) if arity == 1 else inner(a, b)  # type: ignore[no-any-return]
        except Exception:
            return math.nan

    try:
        inner = jit(getattr(function, "py_func", function))
        machine_code = numba.cfunc("f8(f8, f8, f8)")(guarded)
    except Exception:  # Numba rejects unsupported Python with many kinds of error
        return None
    pointer = machine_code.ctypes
    pointer.owner = machine_code
    return pointer
