"""Elementary functions, and other ops of one float or integer."""

from functools import partial
from importlib import import_module
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.engine.definitions import Meaning, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.integers import read_as, signed, unsigned, width_of, wrap_integer
from workbench.interpreter.numeric.values import rank_of
from workbench.ir.types import dtype_of

_NUMPY_NAMES = """acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp exp2 expm1 log log10
    log1p log2 sin sinh tan tanh"""


def special(name: str) -> Meaning:
    """A function of `scipy.special`, which is slow to import and seldom needed."""
    return lambda *operands: getattr(import_module("scipy.special"), name)(*operands)


def _power(x: Any, y: Any) -> Any:
    halves = y == 0.5  # NumPy takes a square root then, which differs at -0 and -inf
    if halves is not np.False_ and np.any(halves):
        x = np.where(halves & (np.isinf(x) | (x == 0)), np.abs(x), x)
    return np.power(x, y)[()]


FUNCTIONS: dict[str, Meaning] = {
    **{name: getattr(np, name) for name in _NUMPY_NAMES.split()},
    "erf": special("erf"),
    "erfc": special("erfc"),
    "powf": _power,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "round": floats.round_half_away,
}
EXACT_FUNCTIONS: dict[str, Meaning] = {
    "absf": np.abs,
    "ceil": np.ceil,
    "copysign": np.copysign,
    "floor": np.floor,
    "roundeven": np.rint,
    "trunc": np.trunc,
    "isfinite": np.isfinite,
    "isinf": np.isinf,
    "isnan": np.isnan,
    "isnormal": lambda x: np.isfinite(x) & (np.abs(x) >= ml_dtypes.finfo(x.dtype).smallest_normal),
    "clampf": lambda x, low, high: floats.maximum(floats.minimum(x, high), low),
}


def in_double(function: Meaning, op: Site) -> Meaning:
    return floats.compute_in_double(function, op.dtype)


def _as_it_is(function: Meaning, op: Site) -> Meaning:
    return function


for _name, _function in FUNCTIONS.items():
    elementwise(f"math.{_name}", exact=_name == "round")(partial(in_double, _function))
for _name, _function in EXACT_FUNCTIONS.items():
    elementwise(f"math.{_name}", exact=True)(partial(_as_it_is, _function))
elementwise("math.sqrt")(partial(_as_it_is, np.sqrt))


@elementwise("math.fma", "vector.fma")
def fma(op: Site) -> Meaning:
    return fused_multiply_add


@elementwise("math.sincos")
def sincos(op: Site) -> Meaning:
    dtype = dtype_of(op.operand_types[0])
    sine, cosine = floats.compute_in_double(np.sin, dtype), floats.compute_in_double(np.cos, dtype)
    return lambda x: (sine(x), cosine(x))


@elementwise("math.fpowi")
def fpowi(op: Site) -> Meaning:
    power, width = floats.compute_in_double(np.power, op.dtype), width_of(op.operand_types[1])
    return lambda base, exponent: power(base, signed(exponent, width))


@elementwise("math.ipowi")
def ipowi(op: Site) -> Meaning:
    def power(base: Any, exponent: Any) -> Any:
        negative = exponent < 0
        text = "raises 0 to a negative power"
        op.fault_if(negative & (base == 0), "undefined", text, rank_of(op.type))
        result = np.power(base, np.where(negative, exponent & 1, exponent))
        return np.where(negative & (base != 1) & (base != -1), result.dtype.type(0), result)[()]

    return read_as(signed, power, op.type)


@elementwise("math.absi")
def absi(op: Site) -> Meaning:
    return read_as(signed, np.abs, op.type)


def _counting(count: Meaning, op: Site) -> Meaning:
    width = width_of(op.type)
    return lambda value: wrap_integer(count(value, width), op.type)


elementwise("math.ctlz")(partial(_counting, integers.leading_zeros))
elementwise("math.cttz")(partial(_counting, integers.trailing_zeros))
elementwise("math.ctpop")(partial(_counting, lambda x, width: np.bitwise_count(unsigned(x, width))))
