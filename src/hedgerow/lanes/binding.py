"""Makes lanes code callable, compiled or interpreted."""

import ctypes
import functools
from collections.abc import Callable, Sequence

from hedgerow.lanes import interpreter
from hedgerow.lanes.cache import is_built_in
from hedgerow.lanes.callbacks import last_failure
from hedgerow.lanes.modes import is_interpreting
from hedgerow.lanes.records import Kind, Record, address_of
from hedgerow.lanes.refusals import RuleError


def addresses(*functions: tuple[Callable[..., object], Sequence[object]]) -> list[int]:
    """For `call`, the lasting address of each function, which is given with its arguments' annotations."""
    entries = tuple((function, tuple(map(Kind.of, annotations))) for function, annotations in functions)
    if is_interpreting():
        return [interpreter.export(*entry) for entry in entries]
    from hedgerow.lanes._compiler.native import load

    return load(entries)


@functools.cache
def _compiled(record: Kind, name: str, tailored: bool) -> tuple[int, bool]:
    """The address of a method, and whether it is free of users' code, which alone has checks to fail."""
    from hedgerow.lanes._compiler.native import load

    (address,) = load(((getattr(record.item, name), (record,)),), tailored)
    return address, all(is_built_in(kind.item) for kind in record.within())


def bind(record: Record, name: str, hold_gil: bool = False, cells: int = 0) -> Callable[[], float]:
    """A record's method without arguments. Compiled, it releases the GIL, unless it is too brief to gain.

    `cells` is the size of the work, to set beside `Record.tailored_from`.
    """
    if is_interpreting():
        return functools.partial(interpreter.run, record, name)
    address, is_unchecked = _compiled(Kind(type(record)), name, cells >= record.tailored_from)
    prototype = (ctypes.PYFUNCTYPE if hold_gil else ctypes.CFUNCTYPE)(ctypes.c_double)
    pointer = ctypes.c_void_p(address_of(record.data))
    pointer.owner = record  # type: ignore[attr-defined]
    function = prototype(address)
    function.argtypes = None  # type: ignore[assignment]  # ready-made arguments need no conversion
    method = functools.partial(function, pointer, ctypes.c_int64(record.width))
    return method if is_unchecked else functools.partial(_raising, method)


def _raising(method: Callable[[], float]) -> float:
    result = method()
    if result != result and isinstance(failure := last_failure(), RuleError | KeyboardInterrupt):
        raise failure.with_traceback(None)
    return result
