"""Numba types for views of memory and for lazy expressions, and the loops that evaluate them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from hedgerow.lanes.arithmetic import (
    BIT,
    BLOCK,
    DOUBLE,
    INDEX,
    INTEGER,
    REDUCTIONS,
    apply,
    convert,
    fold,
    intrinsic,
    spread,
)
from hedgerow.lanes.records import LANES, Kind

SERIAL = itertools.count()  # keeps the names of types distinct and short
_POSITIONS = ir.VectorType(INTEGER, LANES)(list(range(LANES)))


class View(types.Type):  # type: ignore[misc]
    """A pointer and a width: a vector, a record or a sequence of either."""

    mutable = True  # so that `+=` works in place

    def __init__(self, kind: Kind) -> None:
        self.kind = kind
        super().__init__(f"{getattr(kind.item, '__name__', kind.item)}{next(SERIAL)}")

    @property
    def key(self) -> Kind:
        return self.kind


class Expression(types.Type):  # type: ignore[misc]
    """An elementwise operation that has not run yet. Its value holds its operands."""

    def __init__(self, operation: str, operands: tuple[Any, ...]) -> None:
        self.operation, self.operands = operation, operands
        super().__init__(f"{operation}{next(SERIAL)}")

    @property
    def key(self) -> tuple[Any, ...]:
        return self.operation, self.operands


class ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: Any) -> None:
        super().__init__(manager, view, [("data", types.CPointer(types.float64)), ("width", types.int64)])


class _ExpressionModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, expression: Expression) -> None:
        super().__init__(manager, expression, [(f"a{i}", t) for i, t in enumerate(expression.operands)])


register_model(View)(ViewModel)
register_model(Expression)(_ExpressionModel)


def is_stored(value: Any) -> bool:
    """Whether the Numba type is a vector in memory."""
    return isinstance(value, View) and value.kind.item in ("vector", "row") and not value.kind.is_sequence


def has_lanes(value: Any) -> bool:
    return isinstance(value, Expression) or is_stored(value)


def operand_type(value: Any) -> Any:
    """The type under which a value enters an expression, or None if it cannot."""
    if isinstance(value, types.Boolean):
        return types.boolean
    if isinstance(value, types.Integer | types.Float):
        return types.float64
    return value if has_lanes(value) else None


def housed(builder: Any, access: Any, view: View) -> Any:
    """Tell LLVM which kind of array a load or store touches, so that it can keep the others in registers."""
    node = builder.module.add_metadata
    home = node([f"in {view.kind.home}", node(["lanes"]), INTEGER(0)])
    access.set_metadata("tbaa", node([home, home, INTEGER(0)]))
    return access


def pack(builder: Any, struct: Any, members: Sequence[Any]) -> Any:
    value = struct(ir.Undefined)
    for i, member in enumerate(members):
        value = builder.insert_value(value, member, i)
    return value


def _members(builder: Any, expression: Expression, value: Any) -> list[tuple[Any, Any]]:
    members = [(t, builder.extract_value(value, i)) for i, t in enumerate(expression.operands)]
    return [(t, builder.trunc(v, BIT) if t == types.boolean and v.type != BIT else v) for t, v in members]


def width_of(builder: Any, kind: Any, value: Any) -> Any:
    """The length of a vector; for an expression, that of its first vector."""
    if isinstance(kind, View):
        return builder.extract_value(value, 1)
    return next(width_of(builder, t, v) for t, v in _members(builder, kind, value) if has_lanes(t))


def _block_at(builder: Any, vector: Any, start: Any) -> Any:
    return builder.bitcast(builder.gep(builder.extract_value(vector, 0), [start]), BLOCK.as_pointer())


def _evaluate(builder: Any, kind: Any, value: Any, start: Any, mask: Any) -> Any:
    """One block of lanes of a number, a vector or an expression. `mask` is None unless it is the last."""
    if isinstance(kind, Expression):
        operands = [_evaluate(builder, t, v, start, mask) for t, v in _members(builder, kind, value)]
        return apply(builder, kind.operation, operands)
    if not isinstance(kind, View):
        return spread(builder, value)
    block = _block_at(builder, value, start)
    if mask is None or kind.kind.item == "vector":  # only a row has no padding to read
        return housed(builder, builder.load(block, align=8), kind)
    return intrinsic(builder, f"llvm.masked.load.v{LANES}f64.p0", BLOCK, block, INDEX(8), mask, BLOCK(0.0))


def _loop(builder: Any, width: Any, initial: Any, step: Callable[[Any, Any, Any], Any]) -> Any:
    """Run `carried = step(start, carried, mask)` for each block. Only the last has a mask of its lanes."""
    last = builder.sub(builder.and_(builder.add(width, INTEGER(LANES - 1)), INTEGER(-LANES)), INTEGER(LANES))
    before, test, body, after = builder.block, *(builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    start, carried = builder.phi(INTEGER), builder.phi(initial.type)
    builder.cbranch(builder.icmp_signed("<", start, last), body, after)
    builder.position_at_end(body)
    result, following = step(start, carried, None), builder.add(start, INTEGER(LANES), flags=["nsw"])
    for phi, first, later in ((start, INTEGER(0), following), (carried, initial, result)):
        phi.add_incoming(first, before)
        phi.add_incoming(later, body)
    builder.branch(test)
    builder.position_at_end(after)
    return step(
        last, carried, builder.icmp_signed("<", _POSITIONS, spread(builder, builder.sub(width, last)))
    )


def store(builder: Any, target_type: View, target: Any, kind: Any, value: Any) -> None:
    """`target[:] = value`. The padding of a vector receives garbage, which reductions ignore."""

    def step(start: Any, nothing: Any, mask: Any) -> Any:
        block = convert(builder, _evaluate(builder, kind, value, start, mask), "r")
        place = _block_at(builder, target, start)
        if mask is None or target_type.kind.item == "vector":
            access = builder.store(block, place, align=8)
        else:
            access = intrinsic(
                builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), block, place, INDEX(8), mask
            )
        housed(builder, access, target_type)
        return nothing

    _loop(builder, width_of(builder, target_type, target), BIT(0), step)


def store_lane(builder: Any, kind: View, vector: Any, index: Any, value: Any) -> None:
    """`vector[index] = value`, as a whole block: a narrow store would stall the next wide load."""
    place = _block_at(builder, vector, builder.and_(index, INTEGER(-LANES)))
    chosen = builder.icmp_signed("==", _POSITIONS, spread(builder, builder.and_(index, INTEGER(LANES - 1))))
    block = builder.select(
        chosen, spread(builder, value), housed(builder, builder.load(place, align=8), kind)
    )
    housed(builder, builder.store(block, place, align=8), kind)


def reduce(builder: Any, name: str, kind: Any, value: Any) -> Any:
    result, combine, neutral = REDUCTIONS[name]
    blank = ir.VectorType(BIT if result == "b" else DOUBLE, LANES)(neutral)
    width = width_of(builder, kind, value)

    def step(start: Any, carried: Any, mask: Any) -> Any:
        block = convert(builder, _evaluate(builder, kind, value, start, mask), result)
        return combine(builder, block if mask is None else builder.select(mask, block, blank), carried)

    lanes = _loop(builder, width, blank, step)
    if result == "b":
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(LANES)(0))
    return fold(builder, combine, lanes)
