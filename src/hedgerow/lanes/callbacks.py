"""Users' Python functions, made callable from compiled code."""

import ctypes
import functools
import math
import threading
from collections.abc import Callable
from typing import Any

_SIGNATURE = ctypes.CFUNCTYPE(*[ctypes.c_double] * 4)
_thread = threading.local()


class Callback:
    """A C function of three doubles that calls `function` with the first `arity`. A failure gives NaN."""

    def __init__(self, function: Callable[..., float], arity: int, jit: bool) -> None:
        @_SIGNATURE  # type: ignore[untyped-decorator]
        def interpreted(*args: float) -> float:
            if not isinstance(getattr(_thread, "failure", None), Exception | None):
                return math.nan  # after Ctrl-C, fail until the caller hears of it
            try:
                return float(function(*args[:arity]))
            except BaseException as error:  # it cannot cross the C frames, so it waits for the caller
                _thread.failure = error
                return math.nan

        self._function = (jit and _jitted(function, arity)) or interpreted
        self.address = ctypes.cast(self._function, ctypes.c_void_p).value or 0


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
