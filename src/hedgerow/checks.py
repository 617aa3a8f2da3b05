"""Checks on the parameters that users pass."""

import math
import numbers
import sys
from typing import Any

from hedgerow.errors import InputError


def number(name: str, value: Any, low: float, high: float = math.inf, ends: str = "()") -> float:
    """`value` as a float, if it lies in the interval whose brackets are `ends`."""
    is_real = isinstance(value, numbers.Real) and not isinstance(value, bool)
    is_real = is_real and not (isinstance(value, int) and abs(value) > sys.float_info.max)
    if is_real and (low < value < high or (value, ends[0]) == (low, "[") or (value, ends[1]) == (high, "]")):
        return float(value)
    floor = f"of at least {low:g}" if ends[0] == "[" else f"above {low:g}"
    span = floor if high == math.inf else f"in {ends[0]}{low:g}, {high:g}{ends[1]}"
    raise InputError(f"{name} must be a number {span}, not {value!r}")


def whole(name: str, value: Any, low: int, high: int = 2**53) -> int:
    """`value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, numbers.Integral) and not isinstance(value, bool) and low <= int(value) <= high:
        return int(value)
    span = (
        f"of at least {low}"
        if high == 2**53 and not (isinstance(value, int) and value > high)
        else f"from {low} to {high:,}"
    )
    raise InputError(f"{name} must be a whole number {span}, not {value!r}")
