"""Teaches Numba what operators, attributes and indexing mean for vectors and records."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate, infer_getattr, infer_global
from numba.extending import lower_builtin, lower_getattr_generic, lower_setattr_generic

from hedgerow.lanes.arithmetic import DOUBLE, ELEMENTWISE, INTEGER, apply
from hedgerow.lanes.records import Kind, element, measure
from hedgerow.lanes.vectors import (
    Expression,
    View,
    has_lanes,
    housed,
    is_stored,
    operand_type,
    pack,
    store,
    store_lane,
)

_NUMBERS = {float: types.float64, int: types.int64}
_VIEW = ir.LiteralStructType([DOUBLE.as_pointer(), INTEGER])


@dataclass
class _Integer:
    """An integer in generated code, with the operators that `measure` uses."""

    builder: Any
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


def numba_type(kind: Kind) -> Any:
    if kind.item in _NUMBERS and not kind.is_sequence:
        return _NUMBERS[kind.item]
    return View(replace(kind, width=0, extra=0))


def view(builder: Any, pointer: Any, width: Any) -> Any:
    return pack(builder, _VIEW, [builder.bitcast(pointer, DOUBLE.as_pointer()), width])


def size_of(builder: Any, kind: Kind, value: Any) -> Any:
    """The number of doubles in one item of this kind, at the width of the view `value`."""
    width = builder.extract_value(value, 1)
    return width if kind.item == "row" else _plain(measure(kind.extent(), _Integer(builder, width)))


def item_pointer(context: Any, builder: Any, sequence: View, value: Any, index: Any) -> Any:
    kind, data = element(sequence.kind), builder.extract_value(value, 0)
    if is_stored(sequence):
        return builder.gep(data, [index])
    if kind.item in _NUMBERS:
        return builder.gep(
            builder.bitcast(data, context.get_value_type(numba_type(kind)).as_pointer()), [index]
        )
    return builder.gep(data, [builder.mul(index, size_of(builder, kind, value))])


def _field_pointer(builder: Any, record: View, value: Any, name: str) -> Any:
    kind, offset = record.kind.item.fields[name]
    cells = _plain(measure(offset, _Integer(builder, builder.extract_value(value, 1))))
    pointer = builder.gep(builder.extract_value(value, 0), [cells])
    if kind.outside:
        return housed(
            builder, builder.load(builder.bitcast(pointer, DOUBLE.as_pointer().as_pointer())), record
        )
    return builder.bitcast(pointer, INTEGER.as_pointer()) if kind.item is int else pointer


def teach(function: Any, arity: int, result: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Define a built-in function for our types. `result` gives its signature, or None to decline."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, keywords: Any) -> Any:
            ours = len(args) == arity and any(isinstance(arg, View | Expression) for arg in args)
            return result(*args) if ours else None

    infer_global(function)(Template)
    for first in (View, Expression):
        lower_builtin(function, first, *[types.Any] * (arity - 1))(emit)
        if arity == 2:
            lower_builtin(function, types.float64, first)(emit)
            lower_builtin(function, types.boolean, first)(emit)


def elementwise_signature(name: str, *args: Any) -> Any:
    operands = tuple(operand_type(arg) for arg in args)
    if None in operands or len(operands) != len(ELEMENTWISE[name][0]):
        return None
    return (Expression(name, operands) if any(map(has_lanes, operands)) else types.float64)(*operands)


def emit_elementwise(name: str, context: Any, builder: Any, signature: Any, args: Any) -> Any:
    if isinstance(signature.return_type, Expression):
        return pack(builder, context.get_value_type(signature.return_type), args)
    return apply(builder, name, args)


def _teach_operator(name: str) -> None:
    teach(
        abs if name == "abs" else getattr(operator, name),
        len(ELEMENTWISE[name][0]),
        lambda *args: elementwise_signature(name, *args),
        lambda *args: emit_elementwise(name, *args),
    )


def _teach_update(name: str) -> None:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        expression = elementwise_signature(name, *signature.args)
        value = emit_elementwise(name, context, builder, expression, args)
        store(builder, signature.args[0], args[0], expression.return_type, value)
        return args[0]

    def result(target: Any, value: Any) -> Any:
        return target(target, operand_type(value)) if is_stored(target) and operand_type(value) else None

    teach(getattr(operator, f"i{name}"), 2, result, emit)


def _item_type(sequence: Any, index: Any) -> Any:
    if not isinstance(sequence, View) or not isinstance(index, types.Integer):
        return None
    if is_stored(sequence):
        return types.float64
    return numba_type(element(sequence.kind)) if sequence.kind.is_sequence else None


def _getitem_signature(sequence: Any, index: Any) -> Any:
    item = _item_type(sequence, index)
    return item and item(sequence, types.int64)


def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = item_pointer(context, builder, signature.args[0], *args)
    if isinstance(signature.return_type, View):
        return view(builder, pointer, builder.extract_value(args[0], 1))
    return housed(builder, builder.load(pointer), signature.args[0])


def _setitem_signature(target: Any, index: Any, value: Any) -> Any:
    if is_stored(target) and isinstance(index, types.SliceType) and operand_type(value):
        return types.none(target, index, operand_type(value))
    item = _item_type(target, index)
    return types.none(target, types.int64, item) if isinstance(item, types.Number) else None


def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    target, index, value = signature.args
    if isinstance(index, types.SliceType):
        store(builder, target, args[0], value, args[2])
    elif target.kind.item == "vector":
        store_lane(builder, target, *args)
    else:
        housed(
            builder, builder.store(args[2], item_pointer(context, builder, target, args[0], args[1])), target
        )
    return context.get_dummy_value()


def _is_set(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    pointer = builder.extract_value(args[0], 0)
    return builder.icmp_unsigned("!=", pointer, pointer.type(None))


def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    count = signature.args[0].kind.count
    return INTEGER(count) if count else builder.extract_value(args[0], 1)


def _fields(record: View) -> dict[str, Any]:
    return {} if record.kind.is_sequence else getattr(record.kind.item, "fields", {})


class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = View

    def generic_resolve(self, record: View, name: str) -> Any:
        if name in _fields(record):
            kind = _fields(record)[name][0]
            home = getattr(kind.item, "__name__", kind.item) if kind.outside else record.kind.home
            return numba_type(replace(kind, home=home))
        return types.int64 if name == "width" else None


def _getattr(context: Any, builder: Any, record: View, value: Any, name: str) -> Any:
    width = builder.extract_value(value, 1)
    if name not in _fields(record):
        return width if name == "width" else value  # a bound method is its record
    kind, pointer = _fields(record)[name][0], _field_pointer(builder, record, value, name)
    if isinstance(numba_type(kind), types.Number):
        return housed(builder, builder.load(pointer), record)
    return view(
        builder, pointer, INTEGER(kind.width) if kind.width else builder.add(width, INTEGER(kind.extra))
    )


def _setattr(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    record, field = signature.args
    if isinstance(field, types.Number):
        housed(builder, builder.store(args[1], _field_pointer(builder, record, args[0], name)), record)
        return
    if not is_stored(field):
        raise TypeError(f"{name} cannot be assigned: only numbers and vectors can")
    target = _getattr(context, builder, record, args[0], name)  # `v += e` ends by assigning v to itself
    with builder.if_then(
        builder.icmp_unsigned("!=", *(builder.extract_value(v, 0) for v in (target, args[1])))
    ):
        store(builder, field, target, field, args[1])


for _name in ELEMENTWISE:
    if hasattr(operator, _name):
        _teach_operator(_name)
for _name in ("add", "sub", "mul", "truediv"):
    _teach_update(_name)
teach(operator.getitem, 2, _getitem_signature, _getitem)
teach(operator.setitem, 3, _setitem_signature, _setitem)
for _truth in (bool, operator.truth):
    teach(_truth, 1, lambda v: types.boolean(v) if isinstance(v, View) and v.kind.outside else None, _is_set)
teach(
    len,
    1,
    lambda v: types.int64(v) if isinstance(v, View) and (is_stored(v) or v.kind.count) else None,
    _length,
)
infer_getattr(_Fields)
lower_getattr_generic(View)(_getattr)
lower_setattr_generic(View)(_setattr)
