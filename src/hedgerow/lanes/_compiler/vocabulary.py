"""What compiled code may write. The rest is refused before Numba gives it a meaning other than NumPy's."""

import inspect
import math
import operator
from collections.abc import Iterator, Mapping

import numpy as np
from numba import types
from numba.core import analysis, ir, ir_utils

from hedgerow.lanes._compiler import guards
from hedgerow.lanes._compiler.guards import Unsupported
from hedgerow.lanes._compiler.vectors import Expression, View
from hedgerow.lanes.operations import Routine
from hedgerow.lanes.records import Record

NUMPY = {name: f"np.{name}" for name in ("maximum", "minimum", "clip", "square", "exp", "log", "log1p")}
NUMPY |= {name: f"np.{name}" for name in ("expm1", "tanh", "floor", "ceil", "isnan", "isfinite")}
NUMPY |= {name: f"np.{name}" for name in ("max", "min", "mean", "all", "dot")}
NUMPY |= {name: name for name in ("where", "sqrt", "rint", "abs")}
NUMPY |= {"sum": "total", "any": "anyof", "power": "pow"}
_ROUTINES = {getattr(np, name): Routine(getattr(np, name), primitive) for name, primitive in NUMPY.items()}
_NUMBAS = {abs, bool, divmod, enumerate, float, int, len, max, min, range, round, slice, zip}
_NUMBAS |= {np.float64, np.int64, *filter(callable, vars(math).values())}
_STATEMENTS = (ir.Assign, ir.SetItem, ir.SetAttr, ir.Branch, ir.Jump, ir.Return, ir.StaticRaise)
_CONTAINERS = ("build_list", "build_set", "build_map", "make_function")
_VALUES = (View, Expression, types.Integer, types.Float, types.Boolean, types.NoneType, types.BaseTuple)
_MEANS = (types.Callable, types.Module, types.IterableType, types.Pair, types.SliceType, types.EllipsisType)
_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.neg, operator.invert)
_UNKNOWN = object()


def instructions(code: ir.FunctionIR) -> Iterator[ir.Inst]:
    return (inst for block in code.blocks.values() for inst in block.body)


def live_on_entry(code: ir.FunctionIR) -> Mapping[int, set[str]]:
    """For each block, the variables whose values may yet be used."""
    names, known = analysis.compute_use_defs(code.blocks), -1
    live: dict[int, set[str]] = names.usemap
    while known < (known := sum(map(len, live.values()))):
        for label, block in reversed(code.blocks.items()):
            for target in block.terminator.get_targets():
                live[label] |= live[target] - names.defmap[label]
    return live


def _constant(code: ir.FunctionIR, value: object) -> object:
    """What a constant, a global or an attribute of a module or a class stands for."""
    if isinstance(value, ir.Var):
        return _constant(code, ir_utils.guard(ir_utils.get_definition, code, value))
    if isinstance(value, ir.Const | ir.Global | ir.FreeVar):
        return value.value
    if isinstance(value, ir.Expr) and value.op == "getattr":
        owner = _constant(code, value.value)
        if inspect.ismodule(owner) or inspect.isclass(owner):
            found = getattr(owner, value.attr, ir.UNDEFINED)
            return Routine(found) if inspect.isclass(owner) and inspect.isfunction(found) else found
    return _UNKNOWN


def _translated(code: ir.FunctionIR, value: ir.Inst) -> ir.Inst:
    """The right side of an assignment, with NumPy's functions as primitives and `[:]` as `[...]`."""
    place, operation = value.loc, getattr(value, "op", "")
    if operation in _CONTAINERS or isinstance(value, ir.Yield):
        raise Unsupported("compiled code has no lists, sets, dicts, generators or inner functions", place)
    if operation == "call":
        if value.kws or value.vararg or value.varkwarg:
            raise Unsupported("compiled code passes arguments one by one, by position", place)
        if _constant(code, value.func) is slice and all(_constant(code, a) is None for a in value.args):
            return ir.Const(..., value.loc)
    found = _UNKNOWN if isinstance(value, ir.Var) else _constant(code, value)
    if found is _UNKNOWN or isinstance(value, ir.Const):
        return value
    name = value.attr if operation else value.name
    if found is ir.UNDEFINED:
        raise Unsupported(f"`{name}` is not defined", place)
    if inspect.isclass(found) and issubclass(found, Record):  # only its attributes are of use
        return ir.Const(None, value.loc)
    if callable(found) and not isinstance(found, Routine) and found not in _NUMBAS:
        if found not in _ROUTINES:
            raise Unsupported(_cannot_call(name, found), place)
        found = _ROUTINES[found]
    return ir.Global(name, found, value.loc)


def _cannot_call(name: str, function: object) -> str:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    if function in (print, breakpoint) or package == "pdb":
        return f"compiled code cannot call `{name}`: set HEDGEROW_INTERPRET=1 to run it as plain Python"
    if package == "numba":
        return "compiled code has no `try`"
    if inspect.isfunction(function) and package != "numpy":
        return f"to call `{name}`, mark it with @hedgerow.lanes.compiled"
    if function is super:
        return "compiled code has no `super`: write Parent.method(self, ...)"
    return f"compiled code cannot call `{name}`; of NumPy it has {', '.join(sorted(NUMPY))}"


def translate(code: ir.FunctionIR) -> None:
    """Check a function before it is typed, and put it in the form that `syntax` and `calls` expect."""
    for block in code.blocks.values():
        if isinstance(end := block.terminator, ir.Raise):  # it only reports its line, so it needs no message
            if not guards.is_on():
                raise Unsupported(
                    "built-in code cannot raise; a rule must define this method itself", end.loc
                )
            block.body = [inst for inst in block.body if isinstance(getattr(inst, "value", None), ir.Arg)]
            block.body.append(ir.StaticRaise(RuntimeError, None, end.loc))
    code._definitions = ir_utils.build_definitions(code.blocks)
    unassigned = {name for name in live_on_entry(code)[min(code.blocks)] if not name.startswith("$")}
    for block in code.blocks.values():
        body, block.body = block.body, []
        for inst in body:
            if not isinstance(inst, (*_STATEMENTS, ir.PopBlock)):
                raise Unsupported("compiled code does not have this statement", inst.loc)
            if isinstance(inst, ir.Assign):
                inst.value = _translated(code, inst.value)
            elif isinstance(inst, ir.SetAttr):
                name = block.scope.make_temp(inst.loc)
                block.body.append(ir.Assign(ir.Const(inst.attr, inst.loc), name, inst.loc))
                inst = ir.SetItem(inst.target, name, inst.value, inst.loc)
            block.body.append(inst)
    for inst in reversed(list(instructions(code))):
        for name in unassigned.intersection(variable.name for variable in inst.list_vars()):
            raise Unsupported(f"`{name}` may be used before it has a value", inst.loc)
    code._definitions = ir_utils.build_definitions(code.blocks)


def check_types(code: ir.FunctionIR, typemap: Mapping[str, types.Type]) -> None:
    """Refuse the values that have no checks, and the arithmetic on which Numba, NumPy and Python differ."""
    for inst in instructions(code):
        if not isinstance(inst, ir.Assign):
            continue
        kind, place = typemap[inst.target.name], inst.loc
        is_array = isinstance(kind, types.Array | types.UnicodeType)
        if is_array or not isinstance(kind, (*_VALUES, *_MEANS, types.StringLiteral)):
            raise Unsupported(
                "a value must be a number, a field, an expression or a tuple, on every path", place
            )
        ends = (
            inst.value.list_vars()
            if isinstance(kind, types.SliceType) and isinstance(inst.value, ir.Expr)
            else ()
        )
        if any(isinstance(typemap[end.name], types.Float) for end in ends):
            raise Unsupported("the ends of a slice must be ints", place)
        if getattr(inst.value, "op", "") not in ("binop", "inplace_binop", "unary"):
            continue
        function = inst.value.immutable_fn if inst.value.op == "inplace_binop" else inst.value.fn
        operands = [typemap[variable.name] for variable in inst.value.list_vars()]
        if function in _ARITHMETIC and all(isinstance(operand, types.Boolean) for operand in operands):
            raise Unsupported("truth values need `and`, `or` and `not`, or int(...) for arithmetic", place)
        if function in (operator.is_, operator.is_not):
            raise Unsupported("compiled code has no `is`", place)
        is_whole_power = function is operator.pow and isinstance(kind, types.Integer)
        if is_whole_power and getattr(typemap[inst.value.rhs.name], "literal_value", -1) < 0:
            raise Unsupported(
                "the power of an int needs a constant exponent of at least 0: use a float", place
            )
