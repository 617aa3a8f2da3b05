"""The small language that compiled code is written in: records of state, and arithmetic on vectors.

It is a subset of NumPy, so the same source runs as plain Python for debugging. Numba compiles it to
SIMD loops that allocate nothing. Importing this package does not import Numba.
"""

from hedgerow.lanes.operations import (
    anyof,
    call,
    compiled,
    copy,
    exp,
    head,
    largest,
    log,
    maximum,
    minimum,
    peek,
    peek_single,
    rint,
    smallest,
    sqrt,
    total,
    where,
)
from hedgerow.lanes.records import (
    Count,
    Doubles,
    Extra,
    Integers,
    Outside,
    Record,
    Rows,
    Square,
    Vector,
    Width,
)

__all__ = [
    "Count",
    "Doubles",
    "Extra",
    "Integers",
    "Outside",
    "Record",
    "Rows",
    "Square",
    "Vector",
    "Width",
    "anyof",
    "call",
    "compiled",
    "copy",
    "exp",
    "head",
    "largest",
    "log",
    "maximum",
    "minimum",
    "peek",
    "peek_single",
    "rint",
    "smallest",
    "sqrt",
    "total",
    "where",
]
