"""Runs lanes code as plain NumPy, on the memory that compiled code would use."""

import ctypes
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.lanes.callbacks import c_function
from hedgerow.lanes.records import Kind, Record, address_of

_exported: list[object] = []  # a C function must outlive its address


def _memory(address: int, cells: int, item: type = float) -> NDArray[Any]:
    buffer = memoryview((ctypes.c_double * cells).from_address(address))
    return np.frombuffer(buffer, np.int64 if item is int else np.float64)


class _Pointer:
    """An `Outside` field as lanes code sees it: false if unset, and indexed by item whatever its shape."""

    def __init__(self, record: Record, name: str, kind: Kind) -> None:
        self.name, self.item, self.address = name, kind.item, record.address_in(name)
        self.width = kind.width or record.width + kind.extra
        self.cells = self.width if kind.item == "row" else 1
        if hasattr(kind.item, "fields"):
            self.cells = kind.item.size(self.width)
        owner = getattr(record, name)
        array = owner.data if isinstance(owner, Record) else owner
        self.length = math.inf if self.address else 0  # a copied record has the address but not the array
        if array is not None and address_of(array) == self.address:
            self.length = array.size // max(self.cells, 1)

    def __bool__(self) -> bool:
        return self.address != 0

    def _at(self, index: int) -> NDArray[Any]:
        if not 0 <= index < self.length:
            raise IndexError(f"index {index} is outside {self.name}, which has {self.length} items")
        return _memory(self.address + 8 * self.cells * operator.index(index), self.cells, self.item)

    def __getitem__(self, index: int) -> Any:
        if self.item in (float, int):
            return self._at(index)[0]
        return self._at(index) if self.item == "row" else _inside(self.item(self._at(index), self.width))

    def __setitem__(self, index: int, value: Any) -> None:
        self._at(index)[:] = value


@functools.cache
def _holders(record: Kind) -> dict[str, Kind]:
    """The fields that are or that contain an address."""
    return {
        name: kind for name, (kind, _) in record.item.fields.items() if any(k.outside for k in kind.within())
    }


def _inside(record: Record) -> Record:
    """A view of the same memory, in which addresses behave as they do in compiled code."""
    view = type(record)(record.data, record.width)
    for name, kind in _holders(Kind(type(record))).items():
        field = getattr(record, name)
        if kind.outside:
            view.__dict__[name] = _Pointer(record, name, kind)
        else:
            view.__dict__[name] = [_inside(item) for item in field] if kind.count else _inside(field)
    return view


def run(record: Record, name: str) -> float:
    with np.errstate(all="ignore"):
        return float(getattr(_inside(record), name)() or 0.0)


@functools.cache
def export(function: Callable[..., Any], kinds: tuple[Kind, ...]) -> int:
    """The address of a C function that interprets `function`, whose arguments are numbers and vectors."""

    def unpacked(*flat: Any) -> float:
        given = iter(flat)
        args = [
            np.array(next(given))[()] if k.is_scalar else _memory(next(given), next(given)) for k in kinds
        ]
        with np.errstate(all="ignore"):
            result = function(*args)
        return 0.0 if result is None else float(result)

    numbers: dict[type, list[Any]] = {float: [ctypes.c_double], int: [ctypes.c_int64]}
    parts = [part for kind in kinds for part in numbers.get(kind.item, numbers[int] * 2)]
    _exported.append(pointer := c_function(unpacked, parts))
    return ctypes.cast(pointer, ctypes.c_void_p).value or 0
