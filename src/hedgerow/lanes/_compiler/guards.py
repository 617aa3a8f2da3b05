"""Checks that users' code makes as it runs, and the way from a failed one back to its line.

A function that fails a check returns the reason as its status. The nearest user's function adds the line,
and every caller passes the status on. Built-in code makes checks only when a user's code calls it.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from llvmlite import ir
from numba.core.errors import TypingError
from numba.core.ir import Loc

from hedgerow.lanes._compiler.arithmetic import INDEX as STATUS
from hedgerow.lanes.refusals import Line

RAISED, INDEX, WIDTHS, OVERLAP, EMPTY, NOT_WHOLE = range(1, 7)  # Numba's own exceptions have status 1
_REASONS = {
    RAISED: "this line raised an exception; HEDGEROW_INTERPRET=1 shows it in full",
    INDEX: "the index is out of range",
    WIDTHS: "the vectors have different lengths",
    OVERLAP: "the target overlaps an earlier slice that the expression reads: store it elsewhere first",
    EMPTY: "an empty vector has no largest or smallest entry",
    NOT_WHOLE: "the number is NaN, or too large for an int",
}
_PER_LINE = 8
_lines: list[Line] = []


class Unsupported(TypingError):  # type: ignore[misc, unused-ignore]
    """Refuses an operation. Numba adds the place, and buries the reason in a report: hence the marks."""

    def __init__(self, reason: str, place: Loc | None = None) -> None:
        super().__init__(f"«{reason}»", place)


@dataclass
class Frame:
    """A function that is being compiled."""

    function: Callable[..., object]
    is_checked: bool
    can_fail: bool
    line: int = 0  # the one being lowered, once types are known
    hooks: list[Callable[..., object]] = field(default_factory=list)  # the users' functions that it calls


frames: list[Frame] = []  # callers first; Numba's lock lets one thread compile at a time


def is_on() -> bool:
    return bool(frames) and frames[-1].is_checked


def require(builder: ir.IRBuilder, condition: ir.Value, reason: int) -> None:
    if is_on():
        with builder.if_then(builder.not_(condition), likely=False):
            builder.ret(STATUS(reason))


def add_line(block: ir.Block, line: Line) -> None:
    """Make a block that returns a failure return this line with it, unless the failure has one."""
    _lines.append(line)
    status, block.terminator = block.instructions.pop().return_value, None
    builder = ir.IRBuilder(block)
    placed = builder.add(status, STATUS(_PER_LINE * len(_lines)))
    builder.ret(builder.select(builder.icmp_signed("<", status, STATUS(_PER_LINE)), placed, status))


def report(status: int) -> NoReturn:
    raise _lines[status // _PER_LINE - 1].error(_REASONS[status % _PER_LINE])
