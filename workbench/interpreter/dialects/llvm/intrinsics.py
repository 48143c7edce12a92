"""Intrinsics that compute with numbers and vectors, and those that are only hints."""

import operator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.dialects import math
from workbench.interpreter.dialects.arith.ops import alias, poisoned
from workbench.interpreter.dialects.vector import ops as vector
from workbench.interpreter.dialects.vector.reductions import reduced
from workbench.interpreter.engine.data_movement import copy_for_writing, define_move
from workbench.interpreter.engine.definitions import (
    DEFINITIONS,
    Meaning,
    define,
    elementwise,
    prepare,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.contraction import sum_of_products
from workbench.interpreter.numeric.integers import (
    Binary,
    Reader,
    signed,
    unsigned,
    width_of,
    wrap_integer,
)
from workbench.interpreter.numeric.reductions import combiner
from workbench.interpreter.numeric.values import (
    Aggregate,
    align_batches,
    batch_shape,
    bits,
    expand,
    rank_of,
    reshape,
    transpose,
)

_AS_IN_MATH = """acos asin atan atan2 ceil copysign cos cosh ctpop exp exp2 floor fma log log10 log2
    round roundeven sin sinh sqrt tan tanh trunc"""
alias("llvm.intr", "math", **{name: name for name in _AS_IN_MATH.split()})
alias("llvm.intr", "math", fabs="absf", pow="powf", fmuladd="fma", rint="roundeven")
alias("llvm.intr", "math", nearbyint="roundeven")
alias("llvm.intr", "arith", smax="maxsi", smin="minsi", umax="maxui", umin="minui")
alias("llvm.intr", "arith", **{n: f"{n}f" for n in ("maximum", "minimum", "maxnum", "minnum")})
alias("llvm.intr", "vector", stepvector="step")
alias("llvm.intr.vector", "vector", interleave2="interleave")
elementwise("llvm.intr.exp10")(partial(math.in_double, partial(np.power, 10.0)))


def _named(names: str) -> list[str]:
    return [f"llvm.intr.{name}" for name in names.split()]


@define(
    *_named("dbg.declare dbg.label dbg.value lifetime.start lifetime.end prefetch var.annotation"),
    *_named("invariant.start invariant.end experimental.noalias.scope.decl"),
    "llvm.fence",
    carries=True,
)
def hint(op: Site, *operands: Any) -> Any:
    return np.int64(0)


@define(
    *_named("expect expect.with.probability ssa.copy annotation ptr.annotation"),
    *_named("launder.invariant.group strip.invariant.group threadlocal.address"),
    carries=True,
)
def first_operand(op: Site, value: Any, *others: Any) -> Any:
    return value


@define("llvm.intr.is.constant", carries=True)
def is_constant(op: Site, value: Any) -> Any:
    return np.False_


@define("llvm.intr.assume")
def assume(op: Site, condition: Any, *bundles: Any) -> None:
    op.fault_if(~condition, "undefined", "assumes something false")


@define(*_named("trap debugtrap ubsantrap"))
def trap(op: Site) -> None:
    op.fault("assertion", "stops the program")


elementwise("llvm.intr.ptrmask", exact=True)(lambda op: operator.and_)


def _partial_function(name: str, flag: str, op: Site) -> Meaning:
    """With its flag set, the op gives poison for 0, or for the least integer."""
    meaning = DEFINITIONS[f"math.{name}"].prepare(op)
    if not op.attributes[flag]:
        return meaning
    bad = wrap_integer(2 ** (width_of(op.type) - 1) if name == "absi" else 0, op.type)
    return lambda x: poisoned(op, meaning(x), x == bad, f"is given {bad} and has {flag} set")


elementwise("llvm.intr.abs")(partial(_partial_function, "absi", "is_int_min_poison"))
elementwise("llvm.intr.ctlz")(partial(_partial_function, "ctlz", "is_zero_poison"))
elementwise("llvm.intr.cttz")(partial(_partial_function, "cttz", "is_zero_poison"))


@prepare("llvm.intr.powi", rounds=True)
def powi(op: Site) -> Meaning:
    power = math.fpowi(op)
    return lambda base, exponent: power(base, expand(exponent, rank_of(op.type)))


@elementwise("llvm.intr.ldexp")
def ldexp(op: Site) -> Meaning:
    return lambda x, power: floats.round_to(np.ldexp(x.astype(np.float64), power), op.dtype)


def _to_integer(whole: Meaning, op: Site) -> Meaning:
    convert = DEFINITIONS["arith.fptosi"].prepare(op)
    return lambda x: convert(whole(x.astype(np.float64)))


elementwise(*_named("lrint llrint"))(partial(_to_integer, np.rint))
elementwise(*_named("lround llround"))(partial(_to_integer, floats.round_half_away))


def _pair(name: str, function: Meaning) -> None:
    """Defines an intrinsic for which `function(op, *operands)` gives the fields of a struct."""

    def prepared(op: Site) -> Meaning:
        ranks = (min(rank_of(op.operand_types[0]), 1),) * 2
        return lambda *given: Aggregate(
            tuple(propagate_undefined(partial(function, op), *given)), ranks
        )

    prepare(f"llvm.intr.{name}", carries=True, rounds=True)(prepared)


def _with_overflow(read: Reader, function: Binary, op: Site, a: Any, b: Any) -> tuple[Any, Any]:
    type_, width = op.operand_types[0], width_of(op.operand_types[0])
    result = integers.read_as(signed, function, type_)(a, b)
    return result, integers.overflows(read, function, a, b, result, width)


def _exactly(read: Reader, function: Meaning, op: Site, saturates: bool = False) -> Meaning:
    """In Python's integers, for rare ops whose intermediate values do not fit."""
    width = width_of(op.operand_types[0])
    least = -(2 ** (width - 1)) if read is signed else 0

    def one(*numbers: int) -> int:
        result: int = function(*numbers, width)
        return min(max(result, least), least + 2**width - 1) if saturates else result

    each = np.frompyfunc(one, len(op.operand_types), 1)
    return lambda *xs: wrap_integer(
        each(*(np.asarray(read(x, width)).astype(object) for x in xs)), op.type
    )


def _reversed_bits(number: int, width: int, group: int) -> int:
    places = range(0, width, group)
    return sum((number >> at) % 2**group << (width - group - at) for at in places)


for _sign, _read in (("s", signed), ("u", unsigned)):
    for _name in ("add", "sub", "mul"):
        _function = partial(_with_overflow, _read, getattr(operator, _name))
        _pair(f"{_sign}{_name}.with.overflow", _function)
    for _name, _exact in {
        "add": lambda a, b, _: a + b,
        "sub": lambda a, b, _: a - b,
        "shl": lambda a, b, width: a << b % width,
    }.items():
        _prepare = partial(_exactly, _read, _exact, saturates=True)
        elementwise(f"llvm.intr.{_sign}{_name}.sat")(_prepare)
    elementwise(f"llvm.intr.{_sign}cmp")(
        partial(_exactly, _read, lambda a, b, _: (a > b) - (a < b))
    )
_BIT_OPS: dict[str, Meaning] = {
    "fshl": lambda high, low, by, width: (high << width | low) << by % width >> width,
    "fshr": lambda high, low, by, width: (high << width | low) >> by % width,
    "bswap": partial(_reversed_bits, group=8),
    "bitreverse": partial(_reversed_bits, group=1),
}
for _name, _exact in _BIT_OPS.items():
    elementwise(f"llvm.intr.{_name}")(partial(_exactly, unsigned, _exact))

_pair("frexp", lambda op, x: np.frexp(x))
_pair("sincos", lambda op, x: math.sincos(op)(x))
_pair("vector.deinterleave2", vector.deinterleave)


@elementwise("llvm.intr.is.fpclass")
def is_fpclass(op: Site) -> Meaning:
    """Bits 0 and 1 are NaNs, and the rest go from -inf through the subnormals and zeros to inf."""

    def run(x: Any) -> Any:
        info, size = ml_dtypes.finfo(x.dtype), np.abs(x)
        steps = (size > 0).astype(int) + (size >= info.smallest_normal) + np.isinf(x)
        is_quiet = bits(x) >> (info.nmant - 1) & 1
        place = np.where(np.isnan(x), is_quiet, np.where(np.signbit(x), 5 - steps, 6 + steps))
        return (op.attributes["bit"] >> place.astype(int) & 1).astype(bool)[()]

    return run


REDUCTIONS = {
    **{name: name for name in ("add", "mul", "and", "or", "xor")},
    **{"smax": "maxsi", "smin": "minsi", "umax": "maxui", "umin": "minui"},
    **{"fadd": "add", "fmul": "mul", "fmax": "maxnumf", "fmin": "minnumf"},
    **{"fmaximum": "maximumf", "fminimum": "minimumf"},
}


@define(*(f"llvm.intr.vector.reduce.{name}" for name in REDUCTIONS), carries=True, rounds=True)
def reduce(op: Site, *operands: Any) -> Any:
    combine = combiner(REDUCTIONS[op.name.rpartition(".")[2]], op.type)
    start = operands[0] if len(operands) == 2 else combine.identity
    return reduced(combine, operands[-1], [-1], start, None)


@define("llvm.intr.get.active.lane.mask")
def active_lane_mask(op: Site, base: Any, end: Any) -> Any:
    first, last = (expand(unsigned(x, width_of(op.operand_types[0])), 1) for x in (base, end))
    return (first < last) & (np.arange(op.type.shape[0]) < last - first)


@define_move("llvm.intr.vector.extract")
def extract(op: Site, source: Any) -> Any:
    return source[..., op.attributes["pos"] : op.attributes["pos"] + op.type.shape[0]]


@define_move("llvm.intr.vector.insert")
def insert(op: Site, target: Any, part: Any) -> Any:
    result, first = copy_for_writing(target, 1, batch_shape(part, 1)), op.attributes["pos"]
    result[..., first : first + part.shape[-1]] = part
    return result


@define_move("llvm.intr.matrix.transpose")
def matrix_transpose(op: Site, matrix: Any) -> Any:
    """A matrix is held column by column."""
    columns = reshape(matrix, 1, (op.attributes["columns"], op.attributes["rows"]))
    return reshape(transpose(columns, (1, 0)), 2, op.type.shape)


@define("llvm.intr.matrix.multiply", rounds=True)
def matrix_multiply(op: Site, left: Any, right: Any) -> Any:
    names = ("lhs_rows", "lhs_columns", "rhs_columns")
    rows, inner, columns = (op.attributes[name] for name in names)
    a, b = align_batches(
        [reshape(left, 1, (1, inner, rows)), reshape(right, 1, (columns, inner, 1))], [3, 3]
    )
    start, tick = combiner("add", op.type).identity, partial(op.machine.tick, op.ir)
    return reshape(sum_of_products(a, b, [-2], start, op.type, tick), 3, op.type.shape)
