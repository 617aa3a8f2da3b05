"""Teaches Numba what operators, attributes and indexing mean for vectors and records."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.core.utils import OPERATORS_TO_BUILTINS
from numba.extending import lower_builtin, lower_getattr_generic

from hedgerow.lanes._compiler import guards
from hedgerow.lanes._compiler.arithmetic import BIT, DOUBLE, ELEMENTWISE, INTEGER, apply
from hedgerow.lanes._compiler.guards import Unsupported
from hedgerow.lanes._compiler.vectors import (
    Expression,
    View,
    described,
    has_lanes,
    housed,
    is_mask,
    is_stored,
    operand_type,
    pack,
    reduce,
    require_one_width,
    store,
    store_lane,
    width_of,
)
from hedgerow.lanes.records import Kind, element, measure

_NUMBERS = {float: types.float64, int: types.int64}
_VIEW = ir.LiteralStructType([DOUBLE.as_pointer(), INTEGER])


@dataclass
class _Integer:
    """An integer in generated code, with the operators that `measure` uses."""

    builder: ir.IRBuilder
    value: Any

    def _combine(self, instruction: Any, other: Any) -> "_Integer":
        return _Integer(self.builder, instruction(self.value, _plain(other)))

    def __add__(self, other: Any) -> "_Integer":
        return self._combine(self.builder.add, other)

    def __mul__(self, other: Any) -> "_Integer":
        return self._combine(self.builder.mul, other)

    def __and__(self, other: Any) -> "_Integer":
        return self._combine(self.builder.and_, other)


def _plain(number: Any) -> Any:
    return number.value if isinstance(number, _Integer) else INTEGER(number)


def numba_type(kind: Kind) -> types.Type:
    if kind.item in _NUMBERS and not kind.is_sequence:
        return _NUMBERS[kind.item]
    return View(replace(kind, width=0, extra=0))


def view(builder: ir.IRBuilder, pointer: ir.Value, width: ir.Value) -> ir.Value:
    return pack(builder, _VIEW, [builder.bitcast(pointer, DOUBLE.as_pointer()), width])


def size_of(builder: ir.IRBuilder, kind: Kind, value: ir.Value) -> ir.Value:
    """The number of doubles in one item of this kind, at the width of the view `value`."""
    width = builder.extract_value(value, 1)
    return width if kind.item == "row" else _plain(measure(kind.extent(), _Integer(builder, width)))


def item_pointer(
    context: BaseContext, builder: ir.IRBuilder, sequence: View, value: ir.Value, index: ir.Value
) -> ir.Value:
    kind, data = element(sequence.kind), builder.extract_value(value, 0)
    if is_stored(sequence):
        return builder.gep(data, [index])
    if kind.item in _NUMBERS:
        return builder.gep(
            builder.bitcast(data, context.get_value_type(numba_type(kind)).as_pointer()), [index]
        )
    return builder.gep(data, [builder.mul(index, size_of(builder, kind, value))])


def _field_pointer(builder: ir.IRBuilder, record: View, value: ir.Value, name: str) -> ir.Value:
    kind, offset = record.kind.item.fields[name]
    cells = _plain(measure(offset, _Integer(builder, builder.extract_value(value, 1))))
    pointer = builder.gep(builder.extract_value(value, 0), [cells])
    if kind.outside:
        return housed(
            builder, builder.load(builder.bitcast(pointer, DOUBLE.as_pointer().as_pointer())), record
        )
    return builder.bitcast(pointer, INTEGER.as_pointer()) if kind.item is int else pointer


def teach(function: Any, arity: int, result: Callable[..., Any], emit: Any, advice: str = "") -> None:
    """Define a built-in function for our types. `result` gives its signature, or None to refuse."""
    name = {"getitem": "indexing", "setitem": "assignment", "truth": "a condition"}.get(function.__name__)
    name = name or f"`{OPERATORS_TO_BUILTINS.get(function, function.__name__)}`"

    class Template(AbstractTemplate):  # type: ignore[misc]
        prefer_literal = True

        def generic(self, args: Sequence[types.Type], keywords: object) -> Signature | None:
            if len(args) != arity or not any(isinstance(arg, View | Expression) for arg in args):
                return None
            if signature := result(*args):
                return signature
            raise Unsupported(f"{name} does not take {described(*args)}{advice}")

    infer_global(function)(Template)
    for first in (View, Expression):
        lower_builtin(function, first, *[types.Any] * (arity - 1))(emit)
        if arity == 2:
            lower_builtin(function, types.float64, first)(emit)
            lower_builtin(function, types.boolean, first)(emit)


def elementwise_signature(name: str, *args: types.Type) -> Signature | None:
    """None where NumPy would refuse the operands, or would not treat truth values as 0 and 1."""
    operands = tuple(operand_type(arg) for arg in args)
    if name == "mul" and all(map(is_mask, operands)):
        name = "and_"
    wanted, result, _ = ELEMENTWISE[name]
    if None in operands or len(operands) != len(wanted):
        return None
    numbers = [operand for operand, kind in zip(operands, wanted, strict=True) if kind == "r"]
    if (result == "r" and all(map(is_mask, numbers))) or not (numbers or all(map(is_mask, operands))):
        return None
    if any(map(has_lanes, operands)):
        return Expression(name, operands)(*operands)
    return (types.float64 if result == "r" else types.boolean)(*operands)


def emit_elementwise(
    name: str, context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if isinstance(signature.return_type, Expression):
        require_one_width(builder, signature.args, args)
        return pack(builder, context.get_value_type(signature.return_type), args)
    return apply(builder, name, args)


def _combined(
    context: BaseContext,
    builder: ir.IRBuilder,
    name: str,
    kinds: Sequence[types.Type],
    args: Sequence[ir.Value],
) -> tuple[types.Type, ir.Value]:
    """The type and the value of an expression."""
    signature: Signature = elementwise_signature(name, *kinds)
    return signature.return_type, emit_elementwise(name, context, builder, signature, args)


def dot_signature(*args: types.Type) -> Signature | None:
    is_valid = len(args) == 2 and all(map(has_lanes, args)) and not all(map(is_mask, args))
    return types.float64(*args) if is_valid else None


def emit_dot(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    return reduce(builder, "total", *_combined(context, builder, "mul", signature.args, args))


def _teach_operator(name: str) -> None:
    teach(
        abs if name == "abs" else getattr(operator, name),
        len(ELEMENTWISE[name][0]),
        lambda *args: elementwise_signature(name, *args),
        lambda *args: emit_elementwise(name, *args),
        "; a comparison makes a mask, and `1.0 * mask` makes numbers",
    )


def _teach_update(name: str) -> None:
    def emit(
        context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
    ) -> ir.Value:
        store(builder, signature.args[0], args[0], *_combined(context, builder, name, signature.args, args))
        return args[0]

    def result(target: types.Type, value: types.Type) -> Signature | None:
        return target(target, operand_type(value)) if is_stored(target) and operand_type(value) else None

    teach(getattr(operator, f"i{name}"), 2, result, emit, "; only a stored vector changes in place")


def slice_type(vector: View) -> View:
    return View(replace(vector.kind, item="slice"))


def sliced(builder: ir.IRBuilder, vector: ir.Value, start: ir.Value, stop: ir.Value) -> ir.Value:
    """`vector[start:stop]`, with the ends clipped as in Python."""
    width, zero = builder.extract_value(vector, 1), INTEGER(0)

    def clipped(end: ir.Value, least: ir.Value) -> ir.Value:
        end = builder.select(builder.icmp_signed("<", end, zero), builder.add(end, width), end)
        end = builder.select(builder.icmp_signed("<", end, least), least, end)
        return builder.select(builder.icmp_signed(">", end, width), width, end)

    start = clipped(start, zero)
    first = builder.gep(builder.extract_value(vector, 0), [start])
    return view(builder, first, builder.sub(clipped(stop, start), start))


def _getitem_signature(sequence: types.Type, index: types.Type) -> Signature | None:
    if is_stored(sequence) and index in (types.ellipsis, types.slice2_type):
        return (sequence if index == types.ellipsis else slice_type(sequence))(sequence, index)
    if not isinstance(sequence, View) or not isinstance(index, types.Integer):
        return None
    index = index if getattr(index, "literal_value", 0) < 0 else types.int64
    if is_stored(sequence):
        return types.float64(sequence, index)
    return numba_type(element(sequence.kind))(sequence, index) if sequence.kind.is_sequence else None


def _length(builder: ir.IRBuilder, sequence: types.Type, value: ir.Value) -> ir.Value:
    count = isinstance(sequence, View) and sequence.kind.count
    return INTEGER(count) if count else width_of(builder, sequence, value)


def _position(builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]) -> ir.Value:
    """An index, counted from the start. Built-in code counts from the end only with a constant."""
    sequence, (value, index) = signature.args[0], args[:2]
    is_negative = builder.icmp_signed("<", index, INTEGER(0))
    if sequence.kind.outside:
        if guards.is_on():
            guards.require(
                builder, builder.and_(_is_set(builder, value), builder.not_(is_negative)), guards.INDEX
            )
    elif guards.is_on() or isinstance(signature.args[1], types.Literal):
        length = _length(builder, sequence, value)
        index = builder.select(is_negative, builder.add(index, length), index)
        guards.require(builder, builder.icmp_unsigned("<", index, length), guards.INDEX)
    return index


def _getitem(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    sequence, index = signature.args[:2]
    if index == types.ellipsis:
        return args[0]
    if index == types.slice2_type:
        return sliced(builder, args[0], *(builder.extract_value(args[1], i) for i in range(2)))
    pointer = item_pointer(context, builder, sequence, args[0], _position(builder, signature, args))
    if isinstance(signature.return_type, View):
        return view(builder, pointer, builder.extract_value(args[0], 1))
    return housed(builder, builder.load(pointer), sequence)


def _setitem_signature(target: types.Type, index: types.Type, value: types.Type) -> Signature | None:
    """`record.name = value` arrives here too, as `record["name"] = value`."""
    if is_stored(target) and isinstance(index, Expression) and is_mask(index):
        is_number = operand_type(value) and not has_lanes(value)
        return types.none(target, index, types.float64) if is_number else None
    if isinstance(index, types.StringLiteral):
        place = field_type(target, index.literal_value)
    elif signature := _getitem_signature(target, index):
        place, index = signature.return_type, signature.args[1]
    else:
        return None
    if not operand_type(value) or not (is_stored(place) or isinstance(place, types.Number)):
        return None
    if is_stored(place):
        return types.none(target, index, operand_type(value))
    if has_lanes(value):
        raise Unsupported(f"a number cannot hold {described(value)}")
    if place == types.int64 and isinstance(value, types.Float) and guards.is_on():
        raise Unsupported("an int cannot hold a float: write int(...)")
    return types.none(target, index, place)


def _setitem(
    context: BaseContext, builder: ir.IRBuilder, signature: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    target, index, kind = signature.args
    item: Signature = _getitem_signature(target, index)
    if isinstance(index, Expression):
        chosen = _combined(context, builder, "where", (index, kind, target), (args[1], args[2], args[0]))
        store(builder, target, args[0], *chosen)
    elif isinstance(index, types.StringLiteral):
        _set_field(context, builder, target, args[0], index.literal_value, kind, args[2])
    elif is_stored(item.return_type):
        store(builder, item.return_type, _getitem(context, builder, item, args), kind, args[2])
    elif target.kind.item == "vector":
        store_lane(builder, target, args[0], _position(builder, signature, args), args[2])
    else:
        pointer = item_pointer(context, builder, target, args[0], _position(builder, signature, args))
        housed(builder, builder.store(args[2], pointer), target)
    return context.get_dummy_value()


def _is_set(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    pointer = builder.extract_value(value, 0)
    return builder.icmp_unsigned("!=", pointer, pointer.type(None))


def fields(record: Any) -> dict[str, Any]:
    is_single = isinstance(record, View) and not record.kind.is_sequence
    return getattr(record.kind.item, "fields", {}) if is_single else {}


def field_type(record: types.Type, name: str) -> types.Type:
    if name not in fields(record):
        guess = "".join(f"; did you mean `{near}`?" for near in get_close_matches(name, fields(record), 1))
        raise Unsupported(f"{described(record)} has no `{name}` in compiled code{guess}")
    kind = fields(record)[name][0]
    home = getattr(kind.item, "__name__", kind.item) if kind.outside else record.kind.home
    return numba_type(replace(kind, home=home))


def _getattr(
    context: BaseContext, builder: ir.IRBuilder, record: types.Type, value: ir.Value, name: str
) -> ir.Value:
    if name not in fields(record):
        return builder.extract_value(value, 1) if name == "width" else value  # a bound method is its owner
    kind, pointer = fields(record)[name][0], _field_pointer(builder, record, value, name)
    if isinstance(numba_type(kind), types.Number):
        return housed(builder, builder.load(pointer), record)
    width = builder.add(builder.extract_value(value, 1), INTEGER(kind.extra))
    return view(builder, pointer, INTEGER(kind.width) if kind.width else width)


def _set_field(
    context: BaseContext,
    builder: ir.IRBuilder,
    record: View,
    owner: ir.Value,
    name: str,
    kind: types.Type,
    value: ir.Value,
) -> None:
    field = field_type(record, name)
    if isinstance(field, types.Number):
        housed(builder, builder.store(value, _field_pointer(builder, record, owner, name)), record)
        return
    target, is_other = _getattr(context, builder, record, owner, name), BIT(1)
    if kind == field:  # `v += e` ends by assigning v to itself
        is_other = builder.icmp_unsigned("!=", *(builder.extract_value(v, 0) for v in (target, value)))
    with builder.if_then(is_other):
        store(builder, field, target, kind, value)


for _name in ELEMENTWISE:
    if hasattr(operator, _name):
        _teach_operator(_name)
for _name in ("add", "sub", "mul", "truediv", "pow"):
    _teach_update(_name)
for _function in (operator.floordiv, operator.mod):
    teach(_function, 2, lambda *args: None, None, "; use np.floor")
teach(operator.matmul, 2, dot_signature, emit_dot)
teach(
    operator.getitem,
    2,
    _getitem_signature,
    _getitem,
    "; a stored vector takes an int, or a slice without a step",
)
teach(operator.setitem, 3, _setitem_signature, _setitem)
for _truth in (bool, operator.truth):
    teach(
        _truth,
        1,
        lambda v: types.boolean(v) if isinstance(v, View) and v.kind.outside else None,
        lambda context, builder, signature, args: _is_set(builder, args[0]),
        "; use .any() or .all()",
    )
teach(
    len,
    1,
    lambda v: types.int64(v) if has_lanes(v) or v.kind.count or v.kind.square else None,
    lambda context, builder, signature, args: _length(builder, signature.args[0], args[0]),
)
for _family in (View, Expression):
    lower_getattr_generic(_family)(_getattr)
