"""Refuses an expression whose operands change between its making and its use.

NumPy computes an expression at once, and compiled code where it is used. They agree unless a store in
between reaches a vector that the expression reads. Each vector is known by its place: an argument, then
fields and indices. Whether places in two arguments are the same is left to the callers, who know.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from numba import types
from numba.core import ir, ir_utils

from hedgerow.lanes._compiler import guards
from hedgerow.lanes._compiler.syntax import fields
from hedgerow.lanes._compiler.vectors import Expression, View, is_stored
from hedgerow.lanes._compiler.vocabulary import instructions, live_on_entry
from hedgerow.lanes.cache import is_built_in
from hedgerow.lanes.refusals import Line

Place = tuple[int | str | None, ...]  # None is an index that may be any


@dataclass
class Effects:
    """The places that a function writes, those that its result is or reads, and pairs that must differ.

    With each pair go the line of the store, whether that line is a user's, and words for the expression.
    """

    writes: set[Place] = field(default_factory=set)
    returns: set[Place] = field(default_factory=set)
    apart: dict[tuple[Place, Place], tuple[Line, bool, str]] = field(default_factory=dict)


def _holds(kind: types.Type, families: tuple[type, ...]) -> bool:
    """Whether a value is of one of these families, or is a tuple, an iterator or a method that has one."""
    if isinstance(kind, types.Pair | types.IteratorType):
        return _holds(kind.first_type if isinstance(kind, types.Pair) else kind.yield_type, families)
    parts = kind if isinstance(kind, types.BaseTuple) else getattr(kind, "bound", ())
    return isinstance(kind, families) or any(_holds(part, families) for part in parts)


class _Function:
    def __init__(
        self, code: ir.FunctionIR, typemap: Mapping[str, types.Type], calltypes: Mapping[ir.Inst, types.Type]
    ) -> None:
        self.code, self.typemap, self.calltypes, self.effects = code, typemap, calltypes, Effects()
        self.places: dict[str, set[Place]] = defaultdict(set)
        assignments = [inst for inst in instructions(code) if isinstance(inst, ir.Assign)]
        assignments = [a for a in assignments if _holds(typemap[a.target.name], (View, Expression))]
        known = -1
        while known < (known := sum(map(len, self.places.values()))):
            for inst in assignments:
                self.places[inst.target.name] |= self._reached(inst.value)

    def _callee(self, call: ir.Inst) -> tuple[Effects, Sequence[ir.Var]]:
        """The effects of a call to lanes code, and the variables that its places start from."""
        callee = self.typemap[call.func.name] if getattr(call, "op", "") == "call" else None
        if not hasattr(callee, "effects") or callee is None:
            return Effects(returns={(i,) for i, _ in enumerate(call.list_vars())}), call.list_vars()
        return callee.effects(self.calltypes[call].args), [call.func] * len(callee.bound) + list(call.args)

    def _here(self, theirs: Iterable[Place], args: Sequence[ir.Var]) -> set[Place]:
        """A callee's places, in this function's terms."""
        return {(*ours, *rest) for i, *rest in theirs for ours in self.places[args[int(i or 0)].name]}

    def _within(self, owner: ir.Var, step: ir.Var | str) -> set[Place]:
        kind = self.typemap[owner.name]
        key = step if isinstance(step, str) else getattr(self.typemap[step.name], "literal_value", None)
        if key in fields(kind) or (isinstance(kind, View) and kind.kind.is_sequence):
            key = None if isinstance(key, int) and key < 0 else key
            return {(*place, key) for place in self.places[owner.name]}
        return self.places[owner.name]

    def _reached(self, value: ir.Inst) -> set[Place]:
        if isinstance(value, ir.Arg):
            return {(value.index,)}
        if not isinstance(value, ir.Expr):
            return self.places[value.name] if isinstance(value, ir.Var) else set()
        if value.op == "static_getitem":  # in `a, b, c, d = w, x, y, z`, each name gets its own
            made = ir_utils.guard(ir_utils.get_definition, self.code, value.value)
            if getattr(made, "op", "") == "exhaust_iter":
                made = ir_utils.guard(ir_utils.get_definition, self.code, made.value)
            if getattr(made, "op", "") == "build_tuple":
                return self.places[made.items[value.index].name]
        if value.op in ("getattr", "getitem"):
            return self._within(value.value, value.attr if value.op == "getattr" else value.index)
        if value.op == "inplace_binop" and is_stored(self.typemap[value.lhs.name]):
            return self.places[value.lhs.name]
        effects, args = self._callee(value)
        return self._here(effects.returns, args)

    def _keep_apart(self, reads: set[Place], writes: set[Place], blame: tuple[Line, bool, str]) -> None:
        for read, write in itertools.product(reads, writes):
            if read[0] != write[0]:
                self.effects.apart.setdefault((read, write), blame)
            elif all(a == b or None in (a, b) for a, b in zip(read, write, strict=False)):
                raise blame[0].error(
                    f"this changes a vector that {blame[2]} reads, and compiled code computes an expression"
                    " only where it is used, which is later: store it in a field first"
                )

    def visit(self, inst: ir.Inst, live: set[str]) -> None:
        """Take in an instruction, given the variables that outlive it."""
        function, value, writes = guards.frames[-1].function, getattr(inst, "value", None), set()
        here = Line(inst.loc.filename, inst.loc.line, function.__qualname__), not is_built_in(function)
        if isinstance(inst, ir.Return):
            self.effects.returns |= self.places[inst.value.name]
        elif isinstance(inst, ir.SetItem):
            writes = self._within(inst.target, inst.index)
        elif isinstance(value, ir.Expr) and value.op == "inplace_binop":
            writes = self.places[value.lhs.name] if is_stored(self.typemap[value.lhs.name]) else set()
        elif isinstance(value, ir.Expr) and value.op == "call":
            effects, args = self._callee(value)
            writes = self._here(effects.writes, args)
            for (read, write), blame in effects.apart.items():
                blame = (*here, "an expression") if here[1] and not blame[1] else blame
                self._keep_apart(self._here([read], args), self._here([write], args), blame)
        self.effects.writes |= writes
        for name in sorted(live) if writes else ():
            if _holds(self.typemap[name], (Expression,)):
                words = "an expression" if name.startswith("$") else f"`{name.partition('.')[0]}`"
                self._keep_apart(self.places[name], writes, (*here, words))


def effects_of(
    code: ir.FunctionIR, typemap: Mapping[str, types.Type], calltypes: Mapping[ir.Inst, types.Type]
) -> Effects:
    """The effects of a typed function. Raises RuleError if it may use a stale expression."""
    function, entering = _Function(code, typemap, calltypes), live_on_entry(code)
    for block in code.blocks.values():
        live = {name for label in block.terminator.get_targets() for name in entering[label]}
        for inst in reversed(block.body):
            used = [variable.name for variable in inst.list_vars()]
            if isinstance(inst, ir.Assign):
                live.discard(inst.target.name)
                used.remove(inst.target.name)
            function.visit(inst, live)
            live.update(used)
    return function.effects
