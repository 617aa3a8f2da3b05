"""The functions that compiled code may call, each with its meaning in NumPy.

Elementwise functions and the operators `+ - * / < <= > >= == != & | ~ abs` take numbers or vectors.
Compiled, an expression on vectors is lazy: it runs as one fused loop where it is stored (`v[:] = e`,
`v += e`) or reduced. A name bound to an expression therefore sees later changes to its operands.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class Routine:
    """A Python function that compiled code may call. A primitive one has machine code of its own."""

    def __init__(self, function: Callable[..., Any], primitive: bool) -> None:
        functools.update_wrapper(self, function)
        self.function, self.primitive = function, primitive

    def __call__(self, *args: Any) -> Any:
        return self.function(*args)


def compiled(function: Function) -> Function:
    """Let compiled code call `function`. Methods of records need no decorator."""
    return cast(Function, Routine(function, primitive=False))


def _primitive(function: Function) -> Function:
    return cast(Function, Routine(function, primitive=True))


@_primitive
def maximum(a: Any, b: Any) -> Any:
    """The larger of `a` and `b`; `b` where either is NaN."""
    return np.where(a > b, a, b)


@_primitive
def minimum(a: Any, b: Any) -> Any:
    """The smaller of `a` and `b`; `b` where either is NaN."""
    return np.where(a < b, a, b)


@_primitive
def where(condition: Any, a: Any, b: Any) -> Any:
    """`a` where `condition` holds, else `b`."""
    return np.where(condition, a, b)


@_primitive
def sqrt(x: Any) -> Any:
    """The square root."""
    return np.sqrt(x)


@_primitive
def rint(x: Any) -> Any:
    """The nearest whole number."""
    return np.rint(x)


@_primitive
def exp(x: Any) -> Any:
    """The exponential. Below −600 it is 0, so that slow subnormal numbers never arise."""
    return np.where(x > -600.0, np.exp(np.minimum(x, 709.0)), 0.0)


@_primitive
def log(x: Any) -> Any:
    """The natural logarithm of a positive number."""
    return np.log(x)


@_primitive
def total(x: Any) -> float:
    """The sum of a vector, or the number of lanes in which a condition holds."""
    return float(np.sum(x))


@_primitive
def largest(x: Any) -> float:
    """The largest entry of a vector that holds no NaN."""
    return float(np.max(x))


@_primitive
def smallest(x: Any) -> float:
    """The smallest entry of a vector that holds no NaN."""
    return float(np.min(x))


@_primitive
def anyof(condition: Any) -> bool:
    """Whether a condition holds in any lane."""
    return bool(np.any(condition))


@_primitive
def head(vector: Any, length: int) -> Any:
    """The first lanes of a vector. Storing to them spoils the lanes that follow, so write those after."""
    return vector[:length]


@_primitive
def copy(target: Any, source: Any) -> None:
    """Overwrite one record with another of the same class and width."""
    target.data[...] = source.data


@_primitive
def peek(address: int) -> float:
    """The float64 at an address, read afresh each time."""
    return ctypes.c_double.from_address(int(address)).value


@_primitive
def peek_single(address: int) -> float:
    """The float32 at an address."""
    return ctypes.c_float.from_address(int(address)).value


@_primitive
def call(address: int, *args: Any) -> float:
    """Call the C function at `address`. It returns a double; a vector is a pointer and a length."""
    raise TypeError("only compiled code can call an address")
