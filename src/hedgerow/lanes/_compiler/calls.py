"""Teaches Numba to call primitives, routines and methods."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.base import BaseContext
from numba.core.callconv import Status
from numba.core.imputils import lower_constant
from numba.core.typing import Signature
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import lower_builtin, register_model, typeof_impl

from hedgerow.lanes._compiler import guards, syntax, vectors
from hedgerow.lanes._compiler.arithmetic import DOUBLE, ELEMENTWISE, INTEGER, REDUCTIONS
from hedgerow.lanes._compiler.lowering import Lowered, lower
from hedgerow.lanes._compiler.staleness import Effects
from hedgerow.lanes._compiler.vectors import Expression, View
from hedgerow.lanes._compiler.vocabulary import NUMPY
from hedgerow.lanes.operations import Routine

_PEEKS = {"peek": DOUBLE, "peek_single": ir.FloatType()}
_VECTOR_METHODS = ("sum", "mean", "max", "min", "any", "all", "dot", "clip")
_WITHOUT_SHORT_CUTS = {"log": "np.log", "largest": "np.max", "smallest": "np.min"}


def _chosen(primitive: str) -> str:
    """Some primitives take short cuts that are wrong for odd values, so code with checks gets NumPy's."""
    return _WITHOUT_SHORT_CUTS.get(primitive, primitive) if guards.is_on() else primitive


def emit_call(
    context: BaseContext, builder: ir.IRBuilder, lowered: Lowered, args: Sequence[ir.Value]
) -> tuple[Status, ir.Value]:
    """The status and the result."""
    callee = context.declare_function(builder.module, lowered.fndesc)
    result, kinds = lowered.signature.return_type, lowered.signature.args
    return context.call_conv.call_function(builder, callee, result, kinds, args)  # type: ignore[no-any-return]


def _flat(builder: ir.IRBuilder, value: ir.Value) -> list[ir.Value]:
    """A value as C arguments."""
    is_view = isinstance(value.type, ir.LiteralStructType)
    return [builder.extract_value(value, i) for i in range(2)] if is_view else [value]


def _primitive_signature(name: str, args: Sequence[types.Type]) -> Signature | None:
    if name in ELEMENTWISE:
        return syntax.elementwise_signature(name, *args)
    if name == "np.dot":
        return syntax.dot_signature(*args)
    match name, args:
        case "np.max" | "np.min", [vector] if vectors.is_mask(vector):  # NumPy would give a truth value
            return None
        case _, [vector] if name in REDUCTIONS and vectors.has_lanes(vector):
            return (types.boolean if REDUCTIONS[name][0] == "b" else types.float64)(vector)
        case "head", [vector, types.Integer()] if vectors.is_stored(vector):
            return (syntax.slice_type(vector) if guards.is_on() else vector)(vector, types.int64)
        case "copy", [View() as target, View() as source] if syntax.fields(target):
            return types.none(*args) if syntax.fields(target) is syntax.fields(source) else None
        case "peek" | "peek_single", [types.Integer()]:
            return types.float64(types.int64)
        case "call", [types.Integer(), *rest]:
            is_valid = not any(isinstance(arg, Expression) or vectors.is_slice(arg) for arg in rest)
            return types.float64(*args) if is_valid else None
    return None


def _emit_primitive(
    name: str, context: BaseContext, builder: ir.IRBuilder, call: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    if name in ELEMENTWISE:
        return syntax.emit_elementwise(name, context, builder, call, args)
    if name in REDUCTIONS:
        return vectors.reduce(builder, name, call.args[0], args[0])
    if name == "np.dot":
        return syntax.emit_dot(context, builder, call, args)
    if name == "head" and guards.is_on():
        return syntax.sliced(builder, args[0], INTEGER(0), args[1])
    if name == "head":
        return builder.insert_value(args[0], args[1], 1)
    if name in _PEEKS:
        value = builder.load(builder.inttoptr(args[0], _PEEKS[name].as_pointer()), align=1)
        return builder.fpext(value, DOUBLE)
    vectors.require_one_width(builder, call.args, args)
    if name == "call":
        flat = [part for arg in args[1:] for part in _flat(builder, arg)]
        target = ir.FunctionType(DOUBLE, [part.type for part in flat])
        return builder.call(builder.inttoptr(args[0], target.as_pointer()), flat)
    cells = syntax.size_of(builder, call.args[0].kind, args[0])
    cgutils.raw_memmove(builder, *(builder.extract_value(arg, 0) for arg in args), cells, 8)
    return context.get_dummy_value()


class _Callee(types.Callable):  # type: ignore[misc]
    """A primitive or a routine; if it is a method, together with the type of its owner."""

    def __init__(self, target: Callable[..., object] | str, *bound: View | Expression) -> None:
        self.target, self.bound = target, bound
        super().__init__(f"{getattr(target, '__qualname__', target)}{next(vectors.SERIAL)}")

    @property
    def key(self) -> tuple[object, ...]:
        return self.target, self.bound

    def get_call_type(
        self, context: object, args: Sequence[types.Type], keywords: Mapping[str, types.Type]
    ) -> Signature | None:
        args = (*self.bound, *(types.unliteral(arg) for arg in args))
        if not isinstance(self.target, str):
            call = signature(lower(self.target, args).signature.return_type, *args)
        elif not (call := _primitive_signature(_chosen(self.target), args)):
            raise guards.Unsupported(f"`{self.target}` does not take {vectors.described(*args)}")
        return signature(call.return_type, *call.args[len(self.bound) :], recvr=self)

    def get_call_signatures(self) -> tuple[tuple[Any, ...], bool]:
        return (), True

    def get_impl_key(self, call: Signature) -> Any:
        return _Callee

    def effects(self, args: Sequence[types.Type]) -> Effects:
        if not isinstance(self.target, str):
            return lower(self.target, (*self.bound, *args)).effects
        if self.target in ("copy", "call"):
            return Effects(writes={(int(self.target == "call"),)} if len(args) > 1 else set())
        return Effects(returns={(i,) for i in range(len(self.bound) + len(args))})


def _invoke(
    context: BaseContext, builder: ir.IRBuilder, call: Signature, args: Sequence[ir.Value]
) -> ir.Value:
    callee, *given = call.args
    kinds, args = (*callee.bound, *given), args if callee.bound else args[1:]
    if isinstance(callee.target, str):
        return _emit_primitive(_chosen(callee.target), context, builder, call.return_type(*kinds), args)
    lowered = lower(callee.target, kinds)
    context.add_linking_libs([lowered.library])
    status, result = emit_call(context, builder, lowered, args)
    if lowered.can_fail:
        guards.frames[-1].can_fail = True
        with builder.if_then(status.is_error, likely=False):
            builder.ret(status.code)
    return result


class _Attributes(AttributeTemplate):  # type: ignore[misc]
    key = View

    def generic_resolve(self, owner: View | Expression, name: str) -> types.Type:
        if vectors.has_lanes(owner):
            if name in _VECTOR_METHODS:
                return _Callee(NUMPY[name], owner)
        elif not owner.kind.is_sequence and name not in syntax.fields(owner):
            if name == "width":
                return types.int64
            method = inspect.getattr_static(owner.kind.item, name, None)
            if isinstance(method, staticmethod):
                raise guards.Unsupported(f"call the static method `{name}` on its class")
            if inspect.isfunction(method):
                return _Callee(method, owner)
        return syntax.field_type(owner, name)


class _ExpressionAttributes(_Attributes):
    key = Expression  # type: ignore[assignment]


register_model(_Callee)(lambda models, c: models[c.bound[0]] if c.bound else vectors.ViewModel(models, c))
infer_getattr(_Attributes)
infer_getattr(_ExpressionAttributes)
typeof_impl.register(Routine)(lambda routine, _: _Callee(routine.primitive or routine.function))
lower_builtin(_Callee, _Callee, types.VarArg(types.Any))(_invoke)
lower_constant(_Callee)(lambda context, builder, callee, value: context.get_constant_null(callee))
