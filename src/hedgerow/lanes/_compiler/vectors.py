"""Numba types for views of memory and for lazy expressions, and the loops that evaluate them."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from hedgerow.lanes._compiler import guards
from hedgerow.lanes._compiler.arithmetic import (
    BIT,
    BLOCK,
    DOUBLE,
    ELEMENTWISE,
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


_WORDS = (
    (View, "a vector"),
    (types.Boolean, "a truth value"),
    (types.Integer, "an int"),
    (types.Float, "a float"),
    (types.BaseTuple, "a tuple"),
    (types.SliceType, "a slice"),
    (types.StringLiteral, "a field's name"),
    (types.EllipsisType, "`:`"),
    (types.Optional, "what may be None"),
    (types.NoneType, "None"),
)


class ViewModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, view: Any) -> None:
        super().__init__(manager, view, [("data", types.CPointer(types.float64)), ("width", types.int64)])


class _ExpressionModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, expression: Expression) -> None:
        super().__init__(manager, expression, [(f"a{i}", t) for i, t in enumerate(expression.operands)])


register_model(View)(ViewModel)
register_model(Expression)(_ExpressionModel)


def is_stored(value: types.Type) -> bool:
    """Whether the Numba type is a vector in memory."""
    return (
        isinstance(value, View)
        and value.kind.item in ("vector", "row", "slice")
        and not value.kind.is_sequence
    )


def has_lanes(value: types.Type) -> bool:
    return isinstance(value, Expression) or is_stored(value)


def is_slice(value: types.Type) -> bool:
    return isinstance(value, View) and value.kind.item == "slice"


def is_mask(value: types.Type) -> bool:
    """Whether the Numba type is a truth value, or a vector of them."""
    if isinstance(value, Expression):
        return ELEMENTWISE[value.operation][1] == "b"
    return isinstance(value, types.Boolean)


def described(*kinds: types.Type) -> str:
    """Numba types in a user's words."""

    def words(kind: types.Type) -> str:
        if isinstance(kind, Expression):
            return "a mask" if is_mask(kind) else "an expression"
        if isinstance(kind, View) and not is_stored(kind):
            return "a sequence" if kind.kind.is_sequence else f"a {kind.kind.item.__name__}"
        return next((text for family, text in _WORDS if isinstance(kind, family)), "something else")

    return " and ".join(map(words, kinds)) or "nothing"


def operand_type(value: types.Type) -> types.Type | None:
    """The type under which a value enters an expression, or None if it cannot."""
    if isinstance(value, types.Boolean):
        return types.boolean
    if isinstance(value, types.Integer | types.Float):
        return types.float64
    return value if has_lanes(value) else None


def housed(builder: ir.IRBuilder, access: ir.Value, view: View) -> ir.Value:
    """Tell LLVM which kind of array a load or store touches, so that it can keep the others in registers."""
    node = builder.module.add_metadata
    home = node([f"in {view.kind.home}", node(["lanes"]), INTEGER(0)])
    access.set_metadata("tbaa", node([home, home, INTEGER(0)]))
    return access


def pack(builder: ir.IRBuilder, struct: ir.Type, members: Sequence[ir.Value]) -> ir.Value:
    value = struct(ir.Undefined)
    for i, member in enumerate(members):
        value = builder.insert_value(value, member, i)
    return value


def _members(
    builder: ir.IRBuilder, expression: Expression, value: ir.Value
) -> list[tuple[types.Type, ir.Value]]:
    members = [(t, builder.extract_value(value, i)) for i, t in enumerate(expression.operands)]
    return [(t, builder.trunc(v, BIT) if t == types.boolean and v.type != BIT else v) for t, v in members]


def _leaves(builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> list[tuple[View, ir.Value]]:
    """The stored vectors that a number, a vector or an expression reads."""
    if isinstance(kind, Expression):
        return [leaf for member in _members(builder, kind, value) for leaf in _leaves(builder, *member)]
    return [(kind, value)] if isinstance(kind, View) else []


def width_of(builder: ir.IRBuilder, kind: types.Type, value: ir.Value) -> ir.Value:
    """The length of a vector; for an expression, that of its first vector."""
    if isinstance(kind, View):
        return builder.extract_value(value, 1)
    return next(width_of(builder, t, v) for t, v in _members(builder, kind, value) if has_lanes(t))


def require_one_width(builder: ir.IRBuilder, kinds: Sequence[types.Type], values: Sequence[ir.Value]) -> None:
    if guards.is_on():
        given = zip(kinds, values, strict=True)
        widths = [width_of(builder, t, v) for t, v in given if isinstance(t, View | Expression)]
        for pair in itertools.pairwise(widths):
            guards.require(builder, builder.icmp_signed("==", *pair), guards.WIDTHS)


def _block_at(builder: ir.IRBuilder, vector: ir.Value, start: ir.Value) -> ir.Value:
    return builder.bitcast(builder.gep(builder.extract_value(vector, 0), [start]), BLOCK.as_pointer())


def _evaluate(
    builder: ir.IRBuilder, kind: types.Type, value: ir.Value, start: ir.Value, mask: ir.Value
) -> ir.Value:
    """One block of lanes of a number, a vector or an expression. `mask` is None unless it is the last."""
    if isinstance(kind, Expression):
        operands = [_evaluate(builder, t, v, start, mask) for t, v in _members(builder, kind, value)]
        return apply(builder, kind.operation, operands)
    if not isinstance(kind, View):
        return spread(builder, value)
    block = _block_at(builder, value, start)
    if mask is None or kind.kind.item == "vector":  # a row or a slice has no padding to read
        return housed(builder, builder.load(block, align=8), kind)
    return intrinsic(builder, f"llvm.masked.load.v{LANES}f64.p0", BLOCK, block, INDEX(8), mask, BLOCK(0.0))


def _loop(
    builder: ir.IRBuilder,
    vector: tuple[types.Type, ir.Value],
    initial: ir.Value,
    step: Callable[[ir.Value, ir.Value, ir.Value], ir.Value],
) -> ir.Value:
    """Run `carried = step(start, carried, mask)` for each block. Only the last has a mask of its lanes."""
    width = width_of(builder, *vector)
    last = builder.sub(builder.and_(builder.add(width, INTEGER(LANES - 1)), INTEGER(-LANES)), INTEGER(LANES))
    if is_slice(_leaves(builder, *vector)[0][0]):  # it may be empty
        last = builder.select(builder.icmp_signed("<", last, INTEGER(0)), INTEGER(0), last)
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


def store(
    builder: ir.IRBuilder, target_type: View, target: ir.Value, kind: types.Type, value: ir.Value
) -> None:
    """`target[:] = value`. The padding of a vector receives garbage, which reductions ignore."""
    require_one_width(builder, (target_type, kind), (target, value))
    first, width = (builder.extract_value(target, i) for i in range(2))
    for leaf, operand in _leaves(builder, kind, value):
        if is_slice(target_type) and leaf is kind:
            cgutils.raw_memmove(builder, first, builder.extract_value(value, 0), width, 8)
            return
        if is_slice(target_type) and guards.is_on():  # the loop must not read a lane that it has written
            source = builder.extract_value(operand, 0)
            is_ahead = builder.icmp_unsigned(">=", source, first)
            is_apart = builder.icmp_unsigned("<=", builder.gep(source, [width]), first)
            guards.require(builder, builder.or_(is_ahead, is_apart), guards.OVERLAP)

    def step(start: ir.Value, nothing: ir.Value, mask: ir.Value) -> ir.Value:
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

    _loop(builder, (target_type, target), BIT(0), step)


def store_lane(builder: ir.IRBuilder, kind: View, vector: ir.Value, index: ir.Value, value: ir.Value) -> None:
    """`vector[index] = value`, as a whole block: a narrow store would stall the next wide load."""
    place = _block_at(builder, vector, builder.and_(index, INTEGER(-LANES)))
    chosen = builder.icmp_signed("==", _POSITIONS, spread(builder, builder.and_(index, INTEGER(LANES - 1))))
    block = builder.select(
        chosen, spread(builder, value), housed(builder, builder.load(place, align=8), kind)
    )
    housed(builder, builder.store(block, place, align=8), kind)


def reduce(builder: ir.IRBuilder, name: str, kind: types.Type, value: ir.Value) -> ir.Value:
    result, combine, neutral = REDUCTIONS[name]
    blank = ir.VectorType(BIT if result == "b" else DOUBLE, LANES)(neutral)
    width = width_of(builder, kind, value)
    if name in ("np.max", "np.min") and guards.is_on():
        guards.require(builder, builder.icmp_signed(">", width, INTEGER(0)), guards.EMPTY)

    def step(start: ir.Value, carried: ir.Value, mask: ir.Value) -> ir.Value:
        block = convert(builder, _evaluate(builder, kind, value, start, mask), result)
        return combine(builder, block if mask is None else builder.select(mask, block, blank), carried)

    lanes = _loop(builder, (kind, value), blank, step)
    if name == "anyof":
        return builder.icmp_unsigned("!=", builder.bitcast(lanes, ir.IntType(LANES)), ir.IntType(LANES)(0))
    folded = fold(builder, combine, lanes)
    return builder.fdiv(folded, builder.sitofp(width, DOUBLE)) if name == "np.mean" else folded
