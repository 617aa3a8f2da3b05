"""LLVM instructions for each elementwise operation, on one double or on a block of lanes."""

import math
from collections.abc import Callable, Sequence

from llvmlite import ir

from hedgerow.lanes.records import LANES

DOUBLE, INTEGER, INDEX, BIT = ir.DoubleType(), ir.IntType(64), ir.IntType(32), ir.IntType(1)
BLOCK = ir.VectorType(DOUBLE, LANES)
_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits


def shaped(like: ir.Value, element: ir.Type) -> ir.Type:
    """The type that has `element` in each of the lanes of the value `like`."""
    return ir.VectorType(element, LANES) if isinstance(like.type, ir.VectorType) else element


def intrinsic(builder: ir.IRBuilder, name: str, result: ir.Type, *args: ir.Value) -> ir.Value:
    function = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(result, [arg.type for arg in args]), name
    )
    return builder.call(function, args)


def spread(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    """`value` in every lane."""
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, INDEX(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(INDEX, LANES), None))


def fold(builder: ir.IRBuilder, combine: Callable[..., ir.Value], block: ir.Value) -> ir.Value:
    """Reduce the lanes pairwise, in an order that is the same on every processor."""
    while (half := block.type.count // 2) > 0:
        picks = [ir.VectorType(INDEX, half)(list(range(start, start + half))) for start in (0, half)]
        block = combine(builder, *(builder.shuffle_vector(block, block, pick) for pick in picks))
    return builder.extract_element(block, INDEX(0))


def _llvm(name: str, *assumptions: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, *args: ir.Value) -> ir.Value:
        suffix = f"v{args[0].type.count}f64" if isinstance(args[0].type, ir.VectorType) else "f64"
        call = intrinsic(builder, f"llvm.{name}.{suffix}", args[0].type, *args)
        call.fastmath.update(assumptions)
        return call

    return emit


def _pick(comparison: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _compare(comparison: str) -> Callable[..., ir.Value]:
    return lambda builder, a, b: builder.fcmp_ordered(comparison, a, b)


_multiply_add, _maximum, _minimum = _llvm("fmuladd"), _pick(">"), _pick("<")


def _polynomial(builder: ir.IRBuilder, x: ir.Value, coefficients: Sequence[float]) -> ir.Value:
    """Estrin's scheme, whose chain of dependent steps is logarithmic in the degree."""
    terms = [x.type(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [_multiply_add(builder, terms[i + 1], x, terms[i]) for i in range(0, len(terms) - 1, 2)]
        terms, x = pairs + terms[2 * len(pairs) :], builder.fmul(x, x)
    return terms[0]


def _exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """exp(x) = 2^k exp(r), with |r| ≤ ln 2 / 2 and a Taylor series for exp(r)."""
    real, whole = x.type, shaped(x, INTEGER)
    safe = _minimum(builder, _maximum(builder, x, real(-600.0)), real(709.0))
    rounded = _multiply_add(builder, safe, real(1 / math.log(2)), real(_ROUNDER))
    k = builder.fsub(rounded, real(_ROUNDER))
    r = _multiply_add(builder, k, real(-_LN2_LOW), _multiply_add(builder, k, real(-_LN2_HIGH), safe))
    power = builder.shl(builder.add(builder.bitcast(rounded, whole), whole(1023)), whole(52))
    scale = builder.select(
        builder.fcmp_ordered(">", x, real(-600.0)), builder.bitcast(power, real), real(0.0)
    )
    return builder.fmul(_polynomial(builder, r, [1 / math.factorial(n) for n in range(14)]), scale)


def _log(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """log(2^k m) = k ln 2 + 2 atanh((m − 1)/(m + 1)), with m between √½ and √2."""
    real, whole = x.type, shaped(x, INTEGER)
    bits = builder.bitcast(x, whole)
    k = builder.ashr(builder.sub(bits, whole(0x3FE6A09E667F3BCD)), whole(52))  # the bits of √½
    m = builder.bitcast(builder.sub(bits, builder.shl(k, whole(52))), real)
    z = builder.fdiv(builder.fsub(m, real(1.0)), builder.fadd(m, real(1.0)))
    series = builder.fmul(z, _polynomial(builder, builder.fmul(z, z), [2 / (2 * n + 1) for n in range(11)]))
    return _multiply_add(builder, builder.sitofp(k, real), real(math.log(2)), series)


def _whole_exp(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """NumPy's exp: the square of exp(x/2) reaches from 0 to inf."""
    root = _exp(builder, builder.fmul(x, x.type(0.5)))
    return builder.select(_is_nan(builder, x), x, builder.fmul(root, root))


def _whole_log(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    """NumPy's log, also of subnormal numbers, 0, inf, NaN and negative numbers."""
    real, is_tiny = x.type, builder.fcmp_ordered("<", x, x.type(1e-300))
    scaled = _log(builder, builder.select(is_tiny, builder.fmul(x, real(2.0**64)), x))
    result = builder.fsub(scaled, builder.select(is_tiny, real(64 * math.log(2)), real(0.0)))
    for comparison, edge, value in (("==", 0.0, -math.inf), ("==", math.inf, math.inf), ("<", 0.0, math.nan)):
        result = builder.select(builder.fcmp_unordered(comparison, x, real(edge)), real(value), result)
    return result


def _from_libm(name: str) -> Callable[..., ir.Value]:
    def emit(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
        if x.type == DOUBLE:
            return intrinsic(builder, name, DOUBLE, x)
        for lane in map(INDEX, range(LANES)):
            x = builder.insert_element(x, emit(builder, builder.extract_element(x, lane)), lane)
        return x

    return emit


def _is_nan(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.fcmp_unordered("uno", x, x)


def _is_finite(builder: ir.IRBuilder, x: ir.Value) -> ir.Value:
    return builder.fcmp_ordered("<", _llvm("fabs")(builder, x), x.type(math.inf))


def _keeping_nan(pick: Callable[..., ir.Value]) -> Callable[..., ir.Value]:
    return lambda builder, a, b: builder.select(_is_nan(builder, a), a, pick(builder, a, b))


_larger, _smaller = _keeping_nan(_maximum), _keeping_nan(_minimum)

# name: (the operands, the result, how to emit it), where "r" is a real number and "b" a truth value
ELEMENTWISE: dict[str, tuple[str, str, Callable[..., ir.Value]]] = {
    "add": ("rr", "r", ir.IRBuilder.fadd),
    "sub": ("rr", "r", ir.IRBuilder.fsub),
    "mul": ("rr", "r", ir.IRBuilder.fmul),
    "truediv": ("rr", "r", ir.IRBuilder.fdiv),
    "pow": ("rr", "r", _llvm("pow")),
    "neg": ("r", "r", ir.IRBuilder.fneg),
    "abs": ("r", "r", _llvm("fabs")),
    "lt": ("rr", "b", _compare("<")),
    "le": ("rr", "b", _compare("<=")),
    "gt": ("rr", "b", _compare(">")),
    "ge": ("rr", "b", _compare(">=")),
    "eq": ("rr", "b", _compare("==")),
    "ne": ("rr", "b", lambda builder, a, b: builder.fcmp_unordered("!=", a, b)),
    "and_": ("bb", "b", ir.IRBuilder.and_),
    "or_": ("bb", "b", ir.IRBuilder.or_),
    "xor": ("bb", "b", ir.IRBuilder.xor),
    "invert": ("b", "b", lambda builder, a: builder.xor(a, a.type(1))),
    "maximum": ("rr", "r", _maximum),
    "minimum": ("rr", "r", _minimum),
    "where": ("brr", "r", ir.IRBuilder.select),
    "sqrt": ("r", "r", _llvm("sqrt")),
    "rint": ("r", "r", _llvm("rint")),
    "exp": ("r", "r", _exp),
    "log": ("r", "r", _log),
    "np.maximum": ("rr", "r", _larger),
    "np.minimum": ("rr", "r", _smaller),
    "np.clip": ("rrr", "r", lambda builder, x, low, high: _smaller(builder, _larger(builder, x, low), high)),
    "np.square": ("r", "r", lambda builder, x: builder.fmul(x, x)),
    "np.exp": ("r", "r", _whole_exp),
    "np.log": ("r", "r", _whole_log),
    "np.isnan": ("r", "b", _is_nan),
    "np.isfinite": ("r", "b", _is_finite),
    **{f"np.{name}": ("r", "r", _llvm(name)) for name in ("floor", "ceil")},
    **{f"np.{name}": ("r", "r", _from_libm(name)) for name in ("log1p", "expm1", "tanh")},
}

# name: (the result, how to combine two lanes, the neutral value)
REDUCTIONS: dict[str, tuple[str, Callable[..., ir.Value], float]] = {
    "total": ("r", ir.IRBuilder.fadd, -0.0),
    "largest": ("r", _llvm("maxnum", "nnan", "nsz"), -math.inf),
    "smallest": ("r", _llvm("minnum", "nnan", "nsz"), math.inf),
    "anyof": ("b", ir.IRBuilder.or_, False),
    "np.all": ("b", ir.IRBuilder.and_, True),
    "np.max": ("r", _larger, -math.inf),
    "np.min": ("r", _smaller, math.inf),
    "np.mean": ("r", ir.IRBuilder.fadd, -0.0),
}


def convert(builder: ir.IRBuilder, value: ir.Value, wanted: str) -> ir.Value:
    """A real number as a truth value, or the reverse, as NumPy would."""
    is_truth = value.type == shaped(value, BIT)
    if is_truth == (wanted == "b"):
        return value
    if is_truth:
        return builder.select(value, shaped(value, DOUBLE)(1.0), shaped(value, DOUBLE)(0.0))
    return builder.fcmp_unordered("!=", value, value.type(0.0))


def apply(builder: ir.IRBuilder, name: str, operands: Sequence[ir.Value]) -> ir.Value:
    wanted, _, emit = ELEMENTWISE[name]
    return emit(builder, *(convert(builder, v, w) for v, w in zip(operands, wanted, strict=True)))
