"""Compiles functions with Numba into one piece of machine code that does not need Numba to run.

Numba types each function and lowers it to LLVM. It would then optimise every function on its own, and
again inside each caller; collecting the modules and optimising once is several times faster.
"""

import ctypes
from collections.abc import Mapping, Sequence

from llvmlite import binding, ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target

from hedgerow.lanes._compiler import calls, guards, syntax
from hedgerow.lanes._compiler.arithmetic import DOUBLE, INTEGER
from hedgerow.lanes._compiler.lowering import Lowered, Modules, lower
from hedgerow.lanes.cache import Entry
from hedgerow.lanes.callbacks import c_function
from hedgerow.lanes.records import LANES

_TAILORED_BLOCKS = 2
_REPORT = c_function(guards.report, [ctypes.c_int32])


def _export(module: ir.Module, symbol: str, lowered: Lowered, tailored: bool) -> None:
    """Add a C function that returns a double, and takes a pointer and a width for each view."""
    context = cpu_target.target_context
    parts = [getattr(t, "elements", [t]) for t in map(context.get_value_type, lowered.signature.args)]
    function = ir.Function(module, ir.FunctionType(DOUBLE, [t for part in parts for t in part]), symbol)
    builder, given = ir.IRBuilder(function.append_basic_block()), iter(function.args)
    args = [syntax.view(builder, next(given), next(given)) if len(p) == 2 else next(given) for p in parts]
    kind = lowered.signature.return_type

    def call_and_return(args: Sequence[ir.Value]) -> None:
        status, result = calls.emit_call(context, builder, lowered, args)
        if lowered.can_fail:  # such code is a user's, and never cached, so it may hold an address
            with builder.if_then(status.is_error, likely=False):
                report = INTEGER(ctypes.cast(_REPORT, ctypes.c_void_p).value)
                prototype = ir.FunctionType(DOUBLE, [status.code.type]).as_pointer()
                builder.ret(builder.call(builder.inttoptr(report, prototype), [status.code]))
        builder.ret(DOUBLE(0.0) if kind == types.none else context.cast(builder, result, kind, types.float64))

    for blocks in range(1, _TAILORED_BLOCKS * tailored + 1):
        with builder.if_then(builder.icmp_signed("<=", function.args[1], INTEGER(LANES * blocks))):
            # The same width, in a form from which LLVM can tell every offset and trip count.
            last = builder.and_(builder.sub(function.args[1], INTEGER(1)), INTEGER(LANES - 1))
            width = builder.add(builder.or_(last, INTEGER(LANES * (blocks - 1))), INTEGER(1))
            call_and_return([builder.insert_value(args[0], width, 1)])
    call_and_return(args)


def optimised(
    entries: Mapping[str, Entry], machine: binding.TargetMachine, tailored: bool
) -> binding.ModuleRef:
    """An LLVM module that exports each entry under its key."""
    with global_compiler_lock:
        root = Modules()
        exports = root.create_ir_module("exports")
        for symbol, (function, kinds) in entries.items():
            lowered = lower(
                getattr(function, "function", function),
                tuple(map(syntax.numba_type, kinds)),
            )
            _export(exports, symbol, lowered, tailored)
            root.add_linking_library(lowered.library)
        module, libraries = binding.parse_assembly(str(exports)), list(dict.fromkeys(root._linking_libraries))
        for library in libraries:
            module.link_in(binding.parse_assembly(library.get_llvm_str()))
            libraries += [c for c in dict.fromkeys(library._linking_libraries) if c not in libraries]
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
