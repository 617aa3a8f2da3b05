"""Compiles functions with Numba into one piece of machine code that does not need Numba to run.

Numba types each function and lowers it to LLVM. It would then optimise every function on its own, and
again inside each caller; collecting the modules and optimising once is several times faster.
"""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, compiler
from numba.core.codegen import CodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.imputils import lower_constant
from numba.core.registry import cpu_target
from numba.core.typing.templates import AttributeTemplate, infer_getattr, signature
from numba.extending import lower_builtin, register_model, typeof_impl

from hedgerow.lanes import syntax, vectors
from hedgerow.lanes.arithmetic import DOUBLE, ELEMENTWISE, INTEGER, REDUCTIONS
from hedgerow.lanes.operations import Routine
from hedgerow.lanes.records import LANES, Kind
from hedgerow.lanes.vectors import View

_TAILORED_BLOCKS = 2
_PEEKS = {"peek": DOUBLE, "peek_single": ir.FloatType()}


class _Modules(CodeLibrary):  # type: ignore[misc]
    """Holds a function's LLVM text and the libraries that it calls, and does nothing with them."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "hedgerow")
        self.texts: list[str] = []
        self.callees: list[Any] = []

    def create_ir_module(self, name: str) -> Any:
        return self.codegen._create_empty_module(name)

    def add_ir_module(self, module: Any) -> None:
        self.texts.append(str(module))

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def get_llvm_str(self) -> str:
        return self.texts[0]

    finalize = get_function = get_asm_str = None


@functools.cache
def _lower(function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt, flags.error_model = False, "numpy"
    contexts = cpu_target.typing_context, cpu_target.target_context
    return compiler.compile_extra(*contexts, function, args, None, flags, {}, library=_Modules())


def _emit_call(context: Any, builder: Any, lowered: Any, args: Sequence[Any]) -> Any:
    callee = context.declare_function(builder.module, lowered.fndesc)
    result, kinds = lowered.signature.return_type, lowered.signature.args
    return context.call_conv.call_function(builder, callee, result, kinds, args)[1]


def _flat(builder: Any, value: Any) -> list[Any]:
    """A value as C arguments."""
    is_view = isinstance(value.type, ir.LiteralStructType)
    return [builder.extract_value(value, i) for i in range(2)] if is_view else [value]


def _primitive_signature(name: str, args: Sequence[Any]) -> Any:
    if name in ELEMENTWISE:
        return syntax.elementwise_signature(name, *args)
    if name in REDUCTIONS:
        result = types.boolean if name == "anyof" else types.float64
        return result(*args) if len(args) == 1 and vectors.has_lanes(args[0]) else None
    return {"copy": types.none, "head": args[0]}.get(name, types.float64)(*args)


def _emit_primitive(name: str, context: Any, builder: Any, call: Any, args: Sequence[Any]) -> Any:
    if name in ELEMENTWISE:
        return syntax.emit_elementwise(name, context, builder, call, args)
    if name in REDUCTIONS:
        return vectors.reduce(builder, name, call.args[0], args[0])
    if name == "call":
        flat = [part for arg in args[1:] for part in _flat(builder, arg)]
        target = ir.FunctionType(DOUBLE, [part.type for part in flat])
        return builder.call(builder.inttoptr(args[0], target.as_pointer()), flat)
    if name == "head":
        return builder.insert_value(args[0], args[1], 1)
    if name in _PEEKS:
        value = builder.load(builder.inttoptr(args[0], _PEEKS[name].as_pointer()), align=1)
        return builder.fpext(value, DOUBLE)
    cells = syntax.size_of(builder, call.args[0].kind, args[0])
    cgutils.raw_memmove(builder, *(builder.extract_value(arg, 0) for arg in args), cells, 8)
    return context.get_dummy_value()


class _Callee(types.Callable):  # type: ignore[misc]
    """A routine, or a method together with the type of its record."""

    def __init__(self, function: Callable[..., Any], primitive: bool, owner: View | None) -> None:
        self.function, self.primitive = function, primitive
        self.bound = () if owner is None else (owner,)
        super().__init__(f"{function.__qualname__}{next(vectors.SERIAL)}")

    @property
    def key(self) -> tuple[Any, ...]:
        return self.function, self.bound

    def get_call_type(self, context: Any, args: Sequence[Any], keywords: Mapping[str, Any]) -> Any:
        if keywords:
            raise TypeError(f"compiled code passes arguments to {self.function.__name__} by position")
        args = tuple(types.unliteral(arg) for arg in args)
        if self.primitive:
            call = _primitive_signature(self.function.__name__, args)
            return call and signature(call.return_type, *call.args, recvr=self)
        return signature(_lower(self.function, self.bound + args).signature.return_type, *args, recvr=self)

    def get_call_signatures(self) -> tuple[tuple[Any, ...], bool]:
        return (), True

    def get_impl_key(self, call: Any) -> Any:
        return _Callee


def _invoke(context: Any, builder: Any, call: Any, args: Sequence[Any]) -> Any:
    callee, *kinds = call.args
    if callee.primitive:
        return _emit_primitive(callee.function.__name__, context, builder, call.return_type(*kinds), args[1:])
    lowered = _lower(callee.function, (*callee.bound, *kinds))
    context.add_linking_libs([lowered.library])
    return _emit_call(context, builder, lowered, args if callee.bound else args[1:])


class _Methods(AttributeTemplate):  # type: ignore[misc]
    key = View

    def generic_resolve(self, record: View, name: str) -> Any:
        method = None if record.kind.is_sequence else getattr(record.kind.item, name, None)
        return _Callee(method, False, record) if inspect.isfunction(method) else None


register_model(_Callee)(vectors.ViewModel)
infer_getattr(_Methods)
typeof_impl.register(Routine)(lambda routine, _: _Callee(routine.function, routine.primitive, None))
lower_builtin(_Callee, _Callee, types.VarArg(types.Any))(_invoke)
lower_constant(_Callee)(lambda context, builder, callee, value: context.get_constant_null(callee))


def _export(module: Any, symbol: str, lowered: Any, tailored: bool) -> None:
    """Add a C function that returns a double, and takes a pointer and a width for each view."""
    context = cpu_target.target_context
    parts = [getattr(t, "elements", [t]) for t in map(context.get_value_type, lowered.signature.args)]
    function = ir.Function(module, ir.FunctionType(DOUBLE, [t for part in parts for t in part]), symbol)
    builder, given = ir.IRBuilder(function.append_basic_block()), iter(function.args)
    args = [syntax.view(builder, next(given), next(given)) if len(p) == 2 else next(given) for p in parts]
    kind = lowered.signature.return_type

    def call_and_return(args: Sequence[Any]) -> None:
        result = _emit_call(context, builder, lowered, args)
        builder.ret(DOUBLE(0.0) if kind == types.none else context.cast(builder, result, kind, types.float64))

    for blocks in range(1, _TAILORED_BLOCKS * tailored + 1):
        with builder.if_then(builder.icmp_signed("<=", function.args[1], INTEGER(LANES * blocks))):
            # The same width, in a form from which LLVM can tell every offset and trip count.
            last = builder.and_(builder.sub(function.args[1], INTEGER(1)), INTEGER(LANES - 1))
            width = builder.add(builder.or_(last, INTEGER(LANES * (blocks - 1))), INTEGER(1))
            call_and_return([builder.insert_value(args[0], width, 1)])
    call_and_return(args)


def optimised(
    entries: Mapping[str, tuple[Callable[..., Any], Sequence[Any]]], machine: Any, tailored: bool
) -> Any:
    """An LLVM module that exports each function, given with its arguments' annotations, under its key."""
    with global_compiler_lock:
        root = _Modules()
        exports = root.create_ir_module("exports")
        for symbol, (function, annotations) in entries.items():
            lowered = _lower(function, tuple(syntax.numba_type(Kind.of(a)) for a in annotations))
            _export(exports, symbol, lowered, tailored)
            root.add_linking_library(lowered.library)
        module, libraries = binding.parse_assembly(str(exports)), list(dict.fromkeys(root.callees))
        for library in libraries:
            module.link_in(binding.parse_assembly(library.get_llvm_str()))
            libraries += [c for c in dict.fromkeys(getattr(library, "callees", ())) if c not in libraries]
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name not in entries:
                value.linkage = "internal"
                if value.is_function and tailored:  # else LLVM chooses, and compiles far less
                    value.add_function_attribute("alwaysinline")
        options = binding.PipelineTuningOptions(speed_level=2)
        options.loop_vectorization = options.slp_vectorization = False
        options.loop_unrolling = tailored
        passes = binding.create_pass_builder(machine, options)
        for _ in range(1 + tailored):  # once loops are unrolled, a second run keeps vectors in registers
            passes.getModulePassManager().run(module, passes)
        return module
