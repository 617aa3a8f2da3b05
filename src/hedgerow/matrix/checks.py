"""Checks of parameters and arrays, with messages that name the cause and the place."""

import math
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import checks
from hedgerow.errors import InputError

Array = NDArray[Any]


def whole(value: object, name: str, most: int | None = None, advice: str = "") -> int:
    """Return `value` as an int from 1 to `most`."""
    count = checks.whole(name, value, 1)
    if most is not None and count > most:
        raise InputError(f"{name} is {count:,}, and the limit is {most:,}{advice}")
    return count


def positive(value: object, name: str, below: float = math.inf) -> float:
    """Return `value` as a float strictly between 0 and `below`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < below:
        allowed = "a positive, finite number" if below == math.inf else f"above 0 and below {below:g}"
        raise InputError(f"{name} must be {allowed}, not {value!r}")
    return float(value)


def numeric(value: object, name: str) -> Array:
    """View `value` as an array of numbers, copying only if it is not one already."""
    if np.ma.is_masked(value):
        raise InputError(f"{name} has masked entries: fill or drop them first")
    try:
        array = np.asarray(value)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be a rectangular array of numbers ({error})") from None
    if array.dtype.kind not in "biufc":
        raise InputError(f"{name} must hold numbers, not {array.dtype}")
    return array


def finite(array: Array, name: str) -> Array:
    """Return `array` in double precision, refusing NaN and infinity."""
    array = array.astype(np.complex128 if array.dtype.kind == "c" else np.float64, copy=False)
    if not np.isfinite(array).all():
        place = tuple(int(i) for i in np.argwhere(~np.isfinite(array))[0])
        raise InputError(f"{name} has {array[place]} at index {place}")
    return array
