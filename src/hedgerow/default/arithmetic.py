"""Arithmetic that the layers share."""

from hedgerow.lanes import compiled, rint, sqrt

LARGEST_TERM = 100.0  # of a regret or a residual in its unit, which keeps the panel's sums exact
RANGE = 15.0  # of a packed number
RESOLUTION = 2.0**-12
_PLACE = 2.0**17


@compiled
def clip(value: float, reach: float) -> float:
    return min(max(value, -reach), reach)


@compiled
def worth(delay: float) -> float:
    """How much of an independent round a row is, if `delay` others were learned while it waited."""
    root = sqrt(1.0 + delay)
    return float(1.0 / (root * sqrt(root)))


@compiled
def pack(first: float, second: float, third: float) -> float:
    """Three numbers in one double, each clipped to ±`RANGE` and rounded to a multiple of `RESOLUTION`."""
    return (_steps(first) * _PLACE + _steps(second)) * _PLACE + _steps(third)


@compiled
def unpack(packed: float) -> tuple[float, float, float]:
    first, both = rint(packed / (_PLACE * _PLACE)), rint(packed / _PLACE)
    return first * RESOLUTION, (both - first * _PLACE) * RESOLUTION, (packed - both * _PLACE) * RESOLUTION


@compiled
def _steps(value: float) -> float:
    return float(rint(clip(value, RANGE) / RESOLUTION))


@compiled
def inverse(size: float) -> float:
    """1 / `size`, or 0 if it has all but vanished."""
    return 1.0 / size if size > 1e-145 else 0.0
