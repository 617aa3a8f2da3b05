"""Takes one function through Numba to LLVM text, and turns whatever goes wrong into a `RuleError`."""

import functools
import inspect
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import llvmlite.ir as llvm
from numba import types
from numba.core import compiler, ir, lowering, typed_passes
from numba.core.codegen import CodeLibrary
from numba.core.compiler_machinery import register_pass
from numba.core.funcdesc import FunctionDescriptor
from numba.core.registry import cpu_target
from numba.core.typing import Signature

from hedgerow.lanes._compiler import guards, vocabulary
from hedgerow.lanes._compiler.arithmetic import DOUBLE, apply
from hedgerow.lanes._compiler.staleness import Effects, effects_of
from hedgerow.lanes.cache import is_built_in
from hedgerow.lanes.refusals import Line, RuleError


class Modules(CodeLibrary):  # type: ignore[misc]
    """Holds a function's LLVM text and the libraries that it calls, and does nothing with them."""

    def __init__(self) -> None:
        super().__init__(cpu_target.target_context.codegen(), "hedgerow")
        self.texts: list[str] = []
        self._linking_libraries: list[CodeLibrary] = []  # as in the libraries of Numba's own routines

    def create_ir_module(self, name: str) -> llvm.Module:
        return self.codegen._create_empty_module(name)

    def add_ir_module(self, module: llvm.Module) -> None:
        self.texts.append(str(module))

    def add_linking_library(self, library: CodeLibrary) -> None:
        self._linking_libraries.append(library)

    def get_llvm_str(self) -> str:
        return self.texts[0]

    finalize = get_function = get_asm_str = None


@dataclass(frozen=True)
class Lowered:
    signature: Signature
    fndesc: FunctionDescriptor
    library: Modules
    effects: Effects
    can_fail: bool


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_inst(self, inst: ir.Inst) -> None:
        """Any way out of a user's function but `return` is a failure of the line that is running."""
        function, first, known = guards.frames[-1].function, self.builder.block, len(self.function.blocks)
        guards.frames[-1].line = inst.loc.line
        super().lower_inst(inst)
        if not is_built_in(function) and not isinstance(inst, ir.Return):
            for block in (first, *self.function.blocks[known:]):
                if isinstance(block.terminator, llvm.Ret):
                    guards.add_line(block, _line(function, inst.loc.line))

    def lower_call(self, result: types.Type, call: ir.Expr) -> llvm.Value:
        callee, args = self.typeof(call.func.name), [self.typeof(arg.name) for arg in call.args]
        is_rounding = isinstance(result, types.Integer) and args == [types.float64]
        if is_rounding and guards.is_on() and not hasattr(callee, "effects"):
            size = apply(self.builder, "abs", [self.loadvar(call.args[0].name)])
            guards.require(self.builder, apply(self.builder, "lt", [size, DOUBLE(2.0**63)]), guards.NOT_WHOLE)
        return super().lower_call(result, call)


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name, lowering_class = "lanes_lowering", _Lower

    def run_pass(self, state: Any) -> Any:
        vocabulary.check_types(state.func_ir, state.typemap)
        state.metadata["effects"] = effects_of(state.func_ir, state.typemap, state.calltypes)
        return super().run_pass(state)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        manager.passes = [
            (_Lowering if p is typed_passes.NativeLowering else p, n) for p, n in manager.passes
        ]
        manager.finalize()
        return [manager]


def lower(function: Callable[..., object], args: tuple[types.Type, ...]) -> Lowered:
    """`function` for these arguments. It has checks if it is a user's, or if its caller has them."""
    if any(frame.function is function for frame in guards.frames):
        raise guards.Unsupported("compiled code has no recursion")
    names = inspect.getargs(function.__code__)
    if len(args) != len(names.args) or names.varargs or names.varkw:
        reason = f"`{function.__name__}` is given {len(args)} arguments, and needs a plain parameter for each"
        raise guards.Unsupported(reason) if guards.is_on() else _line(function).error(reason)
    if guards.frames and not is_built_in(function):
        guards.frames[-1].hooks.append(function)
    return _lower(function, args, guards.is_on() or not is_built_in(function))


@functools.cache
def _lower(function: Callable[..., object], args: tuple[types.Type, ...], is_checked: bool) -> Lowered:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = flags.no_rewrites = True
    flags.nrt, flags.error_model = False, "numpy"
    guards.frames.append(frame := guards.Frame(function, is_checked, can_fail=is_checked))
    try:
        vocabulary.translate(code := compiler.run_frontend(function))
        contexts = cpu_target.typing_context, cpu_target.target_context
        made = _Pipeline(*contexts, Modules(), args, None, flags, {}).compile_ir(code)
        return Lowered(made.signature, made.fndesc, made.library, made.metadata["effects"], frame.can_fail)
    except RuleError:
        raise
    except Exception as error:  # Numba rejects unsupported Python with many kinds of error
        raise _explained(error, frame) from None
    finally:
        guards.frames.pop()


def _line(function: Callable[..., object], number: int = 0) -> Line:
    """A line of a function; by default, its first."""
    return Line(
        function.__code__.co_filename, number or function.__code__.co_firstlineno, function.__qualname__
    )


def _explained(error: Exception, frame: guards.Frame) -> Exception:
    """An error for the user's line that is nearest to the cause."""
    report, function = str(error), frame.function
    if marked := re.search("«(.*?)»", report):
        reason = marked[1]
    elif "unify" in report:
        reason = "a name or result differs in kind from path to path: store vectors in a field"
    else:
        reason = "compiled code cannot do this; HEDGEROW_INTERPRET=1 runs it as plain Python"
    numbers = [frame.line, *re.findall(r"(?:line |\.py[ :(]+)(\d+)", report)]
    line = _line(function, error.loc.line if getattr(error, "loc", None) else int(numbers[-1]))  # type: ignore[attr-defined]
    if frame.is_checked and is_built_in(function):
        return guards.Unsupported(f"in `{function.__name__}`, {reason}")
    for hook in frame.hooks if is_built_in(function) else ():
        if f"{hook.__name__}(" in line.source:
            return _line(hook).error(f"its result cannot be used: {reason}")
    return line.error(reason)
