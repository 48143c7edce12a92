"""Ops that work element by element."""

import operator
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.dialects import complex, math
from workbench.interpreter.dialects.stablehlo import numbers
from workbench.interpreter.dialects.stablehlo.numbers import doubled, fitted, is_integer
from workbench.interpreter.engine.definitions import Meaning, define, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import leading_zeros, width_of
from workbench.interpreter.numeric.other_library import as_in_library
from workbench.interpreter.numeric.values import bits, from_parts


def plain(name: str, function: Callable[..., Any], exact: bool = False) -> None:
    """An op that NumPy computes in the operands' own type."""
    elementwise(name, exact=exact)(lambda op: lambda *xs: fitted(function(*xs), op.type))


def in_double(name: str, function: Callable[..., Any], exact: bool = False) -> None:
    @elementwise(name, exact=exact)
    def prepared(op: Site) -> Meaning:
        def run(*operands: Any) -> Any:
            return fitted(function(*map(doubled, operands)), op.type)

        return run if exact else as_in_library(run, op.dtype)


def _maximum(a: Any, b: Any) -> Any:
    return np.maximum(a, b) if a.dtype.kind in "iubc" else floats.maximum(a, b)


def _minimum(a: Any, b: Any) -> Any:
    return np.minimum(a, b) if a.dtype.kind in "iubc" else floats.minimum(a, b)


def _real_or_complex(name: str, complex_name: str = "") -> Meaning:
    """The function of that name in the math dialect, or in the complex dialect."""
    real, other = math.FUNCTIONS[name], complex.FUNCTIONS[complex_name or name]
    return lambda *xs: (other if np.iscomplexobj(xs[0]) else real)(*xs)


_power = _real_or_complex("powf", "pow")

plain("stablehlo.add", np.add)
plain("stablehlo.subtract", np.subtract)
plain("stablehlo.multiply", np.multiply)
elementwise("stablehlo.fma")(math.fma)

_EXACT: dict[str, Callable[..., Any]] = {
    "negate": np.negative,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "maximum": _maximum,
    "minimum": _minimum,
    "clamp": lambda low, x, high: _minimum(_maximum(x, low), high),
    "is_finite": np.isfinite,
    "floor": np.floor,
    "ceil": np.ceil,
    "round_nearest_even": np.rint,
    "real": np.real,
    "imag": np.imag,
    "complex": from_parts,
}
for _name, _function in _EXACT.items():
    plain(f"stablehlo.{_name}", _function, exact=True)
plain("stablehlo.abs", lambda x: np.abs(doubled(x) if np.iscomplexobj(x) else x))
plain("stablehlo.sign", lambda x: np.where(x == 0, x, np.sign(x)))
in_double("stablehlo.round_nearest_afz", floats.round_half_away, exact=True)

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exponential": np.exp,
    "exponential_minus_one": np.expm1,
    "exp2": np.exp2,
    "log": np.log,
    "log2": np.log2,
    "log_plus_one": _real_or_complex("log1p"),
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "cbrt": lambda x: x ** (1 / 3) if np.iscomplexobj(x) else np.cbrt(x),
    "sine": np.sin,
    "cosine": np.cos,
    "tan": np.tan,
    "tanh": np.tanh,
    "atan2": _real_or_complex("atan2"),
}
for _name, _function in _FUNCTIONS.items():
    in_double(f"stablehlo.{_name}", _function)


@elementwise("stablehlo.divide")
def divide(op: Site) -> Meaning:
    def integers(a: Any, b: Any) -> Any:
        return fitted(np.where(b == 0, ~np.zeros_like(a), (a - np.fmod(a, b)) // b), op.type)

    return integers if is_integer(op.type) else lambda a, b: fitted(a / b, op.type)


@elementwise("stablehlo.remainder")
def remainder(op: Site) -> Meaning:
    if is_integer(op.type):
        return lambda a, b: fitted(np.where(b == 0, a, np.fmod(a, b)), op.type)
    if not numbers.is_float(op.type):
        op.unsupported("the remainder of complex numbers is not defined")
    return lambda a, b: fitted(np.fmod(doubled(a), doubled(b)), op.type)


@elementwise("stablehlo.power")
def power(op: Site) -> Meaning:
    def integers(base: Any, exponent: Any) -> Any:
        raised = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
        return fitted(np.where((exponent < 0) & (np.abs(base) != 1), 0, raised), op.type)

    if is_integer(op.type):
        return integers
    return lambda a, b: fitted(_power(doubled(a), doubled(b)), op.type)


@elementwise("stablehlo.shift_left", "stablehlo.shift_right_logical")
def shift(op: Site) -> Meaning:
    """NumPy, like XLA, gives 0 for a shift past the width."""
    move = np.left_shift if op.name.endswith("left") else np.right_shift
    return lambda *xs: fitted(move(*(numbers.unsigned_bits(x, op.type) for x in xs)), op.type)


@elementwise("stablehlo.shift_right_arithmetic")
def shift_right_arithmetic(op: Site) -> Meaning:
    spare = 64 - width_of(op.type)

    def shifted(x: Any, by: Any) -> Any:
        signed = (np.asarray(x).astype(np.int64) << spare) >> spare
        steps = np.minimum(numbers.unsigned_bits(by, op.type), 63).astype(np.int64)
        return fitted(signed >> steps, op.type)

    return shifted


@elementwise("stablehlo.popcnt")
def popcnt(op: Site) -> Meaning:
    return lambda x: fitted(np.bitwise_count(numbers.unsigned_bits(x, op.type)), op.type)


@elementwise("stablehlo.count_leading_zeros")
def count_leading_zeros(op: Site) -> Meaning:
    return lambda x: fitted(leading_zeros(x, width_of(op.type)), op.type)


@elementwise("stablehlo.compare")
def compare(op: Site) -> Meaning:
    holds: Meaning = getattr(operator, op.attributes["comparison_direction"].word.lower())
    kind = op.attributes.get("compare_type")
    if kind and kind.word == "TOTALORDER":
        return lambda a, b: holds(numbers.total_order(a), numbers.total_order(b))
    return holds


@define("stablehlo.select")
def select(op: Site, condition: Any, a: Any, b: Any) -> Any:
    return np.where(condition, a, b)[()]


@elementwise("stablehlo.convert")
def convert(op: Site) -> Meaning:
    return lambda x: numbers.converted(x, op.type)


@define("stablehlo.bitcast_convert")
def bitcast_convert(op: Site, x: Any) -> Any:
    """A wide element is a last axis of narrow ones, the least significant first."""
    before, after = width_of(op.operand_types[0]), width_of(op.type)
    if before == after and before >= 8:
        return np.asarray(x).view(op.dtype)[()]
    if max(before, after) > 64:
        op.unsupported("it splits or joins elements of more than 64 bits")
    pattern = numbers.unsigned_bits(x, op.operand_types[0])
    shifts = np.arange(0, max(before, after), min(before, after), dtype=np.uint64)
    if before > after:
        pattern = (pattern[..., None] >> shifts) & np.uint64(2**after - 1)
    elif before < after:
        pattern = np.bitwise_or.reduce(pattern << shifts, axis=-1)
    if is_integer(op.type):
        return fitted(pattern, op.type)
    return np.asarray(pattern).astype(f"u{op.dtype.itemsize}").view(op.dtype)[()]


@elementwise("stablehlo.reduce_precision")
def reduce_precision(op: Site) -> Meaning:
    own = ml_dtypes.finfo(op.dtype)
    dropped = own.nmant - op.attributes["mantissa_bits"]
    bias = 2 ** (op.attributes["exponent_bits"] - 1) - 1

    def reduced(x: Any) -> Any:
        pattern = bits(x)
        if dropped > 0:  # to the nearest, and on a tie to the even one
            pattern = pattern + (2 ** (dropped - 1) - 1) + ((pattern >> dropped) & 1)
            pattern = pattern >> dropped << dropped
        result = doubled(np.asarray(pattern).view(op.dtype))
        if op.attributes["exponent_bits"] < own.nexp:
            result = np.where(np.abs(result) >= 2.0 ** (bias + 1), result * np.inf, result)
            result = np.where(np.abs(result) < 2.0 ** (1 - bias), result * 0, result)
        return np.where(np.isnan(x), x, fitted(result, op.type))[()]

    return reduced
