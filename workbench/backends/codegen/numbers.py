"""Arithmetic on scalars of any type. Narrow floats are computed in f32 and rounded back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from workbench.backends.codegen.emit import (
    Scalar,
    binary,
    call,
    cast,
    compare,
    constant,
    integer,
    part_type,
    pure,
    resize,
    select,
    size_of,
    spelled,
)
from workbench.backends.codegen.pointers import advance, load, table
from workbench.backends.codegen.target import machine
from workbench.ir.types import FLOAT_DTYPES

# fmt: off
C_MATH = dict.fromkeys((
    "acos", "acosh", "asin", "asinh", "atan", "atanh", "cbrt", "ceil", "cos", "cosh", "erf", "erfc",
    "exp", "exp2", "expm1", "fabs", "floor", "log", "log10", "log1p", "log2", "rint", "round",
    "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
), 1) | dict.fromkeys(("atan2", "copysign", "fmax", "fmin", "fmod", "hypot", "pow"), 2) | {"fma": 3}
"""The C library's math functions, and how many arguments each takes."""
ATOMIC_KINDS = (
    "add", "add", "and", "assign", "maximumf", "maxnumf", "maxsi", "maxui", "minimumf", "minnumf",
    "minsi", "minui", "mul", "mul", "or", "xor",
)
"""`arith::AtomicRMWKind` by number, as kinds for `combine`."""
# fmt: on
_F64_DIGITS = 53


def is_float(type_: str) -> bool:
    return type_ in FLOAT_DTYPES


def wide_type(type_: str) -> str:
    return "f32" if is_float(type_) and type_ != "f64" else type_


def widen(value: Scalar) -> Scalar:
    if value.type == wide_type(value.type):
        return value
    if value.type == "f16":
        return cast("fpext", value, "f32")
    if value.type == "bf16":
        return cast("bitcast", binary("shl", cast("zext", bits_of(value), "i32"), 16), "f32")
    every = np.arange(256, dtype=np.uint8).view(FLOAT_DTYPES[value.type]).astype(np.float32)
    return load(advance(table(every), cast("zext", bits_of(value), "i64"), "f32"), "f32")


def bits_of(value: Scalar) -> Scalar:
    return cast("bitcast", value, f"i{8 * size_of(value.type)}") if is_float(value.type) else value


def to_float(value: Scalar, type_: str) -> Scalar:
    """A float in another float type, rounded to nearest even."""
    if value.type == type_:
        return value
    value = widen(value)
    if type_ in ("f32", "f64"):
        return cast("fpext" if type_ == "f64" else "fptrunc", value, type_)
    if value.type == "f64":
        value = _rounded_to_odd(value)
    if type_ == "f16":
        return cast("fptrunc", value, "f16")
    bits = bits_of(value)
    high = binary("lshr", bits, 16)
    if type_ != "bf16":  # the high half decides, with its last bit set if the low half has any
        every = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32)
        with np.errstate(all="ignore"):
            nearest = table(every.astype(FLOAT_DTYPES[type_]))
        index = high | cast("zext", compare("ne", bits & 0xFFFF, 0), "i32")
        return load(advance(nearest, cast("zext", index, "i64")), type_)
    rounded = binary("lshr", bits + 0x7FFF + (high & 1), 16)
    result = select(compare_floats("uno", value, value), high | 0x40, rounded)
    return cast("bitcast", cast("trunc", result, "i16"), "bf16")


def _rounded_to_odd(value: Scalar) -> Scalar:
    """An f64 as an f32 that can be rounded further without the error of rounding twice."""
    near = cast("fptrunc", value, "f32")
    back, bits = cast("fpext", near, "f64"), bits_of(near)
    grew = compare_floats("ogt", intrinsic("fabs", back), intrinsic("fabs", value))
    odd = (bits - cast("zext", grew, "i32")) | 1
    return cast("bitcast", select(compare_floats("one", back, value), odd, bits), "f32")


def convert(value: Scalar, type_: str, signed: bool = True) -> Scalar:
    """The same number in another type."""
    sign = "si" if signed else "ui"
    if is_float(value.type):
        return (
            to_float(value, type_) if is_float(type_) else cast(f"fpto{sign}", widen(value), type_)
        )
    if not is_float(type_):
        return resize(value, type_, signed)
    if type_ in ("f32", "f64"):
        return cast(f"{sign}tofp", value, type_)
    if int(value.type[1:]) > _F64_DIGITS:
        value = _fitted_to_f64(resize(value, "i64", signed), signed)
    return to_float(cast(f"{sign}tofp", value, "f64"), type_)


def _fitted_to_f64(value: Scalar, signed: bool) -> Scalar:
    """An i64 rounded to odd, so that an f64 holds it and rounding that further is rounding once."""
    limit, unit = 2**_F64_DIGITS, 2 ** (64 - _F64_DIGITS)
    fits = compare("ult", value + limit, 2 * limit) if signed else compare("ult", value, limit)
    is_exact = fits | compare("eq", value & (unit - 1), 0)
    return select(is_exact, value, value & -unit | unit)


def parts_of(number: Scalar) -> tuple[Scalar, Scalar]:
    """Of a complex number."""
    real, imaginary = (
        pure(part_type(number.type), f"llvm.extractvalue %s[{n}] : {spelled(number.type)}", number)
        for n in range(2)
    )
    return real, imaginary


def from_parts(real: Scalar, imaginary: Scalar) -> Scalar:
    type_ = f"complex<{real.type}>"
    number = pure(type_, f"llvm.mlir.poison : {spelled(type_)}")
    for n, part in enumerate((real, imaginary)):
        number = pure(type_, f"llvm.insertvalue %s, %s[{n}] : {spelled(type_)}", part, number)
    return number


def on_floats(function: Callable[..., Scalar], *operands: Scalar) -> Scalar:
    return to_float(function(*map(widen, operands)), operands[0].type)


def float_op(name: str, left: Scalar, right: Scalar) -> Scalar:
    return on_floats(lambda a, b: binary(name, a, b), left, right)


def negated(value: Scalar) -> Scalar:
    return float_op("fsub", constant(-0.0, value.type), value)


def compare_floats(predicate: str, left: Scalar, right: Scalar) -> Scalar:
    a, b = widen(left), widen(right)
    return pure("i1", f'llvm.fcmp "{predicate}" %s, %s : {a.type}', a, b)


def intrinsic(name: str, *operands: Scalar) -> Scalar:
    def apply(*values: Scalar) -> Scalar:
        type_, count = values[0].type, len(values)
        text = f"llvm.intr.{name}({', '.join(['%s'] * count)}) : ({', '.join([type_] * count)})"
        return pure(type_, f"{text} -> {type_}", *values)

    return on_floats(apply, *operands) if is_float(operands[0].type) else apply(*operands)


def c_math(name: str, *operands: Scalar) -> Scalar:
    """A function of the C library, or of libdevice on a GPU."""

    def apply(*values: Scalar) -> Scalar:
        suffix = "f" if values[0].type == "f32" else ""
        return call(machine().math_name(name + suffix), values[0].type, *values)

    return on_floats(apply, *operands)


def combine(kind: str, left: Scalar, right: Scalar) -> Scalar:
    """`kind` is one of `vector.kind`'s, or `assign`."""
    if kind == "assign":
        return right
    if is_float(left.type):
        if kind in ("add", "mul"):
            return float_op(f"f{kind}", left, right)
        extreme = intrinsic(f"{kind[:3]}imum", left, right)
        if "num" not in kind:
            return extreme
        # Not LLVM's minnum: version 22 vectorizes a reduction by it and then skips the remainder.
        left_is_nan, right_is_nan = (compare_floats("uno", side, side) for side in (left, right))
        return select(left_is_nan, right, select(right_is_nan, left, extreme))
    if kind[:3] in ("min", "max"):
        return select(
            compare(kind[3] + ("lt" if kind[:3] == "min" else "gt"), left, right), left, right
        )
    return binary(kind, left, right)


@dataclass(frozen=True)
class Combining:
    """An atomic update by `combine`, for which hardware may have an instruction."""

    kind: str
    operand: Scalar

    def __call__(self, old: Scalar) -> Scalar:
        return combine(self.kind, old, self.operand)


def neutral(kind: str, type_: str) -> Scalar:
    if kind[:3] not in ("min", "max"):
        return constant({"add": -0.0, "mul": 1, "and": -1}.get(kind, 0), type_)
    if is_float(type_):
        return constant(
            np.nan if "num" in kind else np.inf if kind[:3] == "min" else -np.inf, type_
        )
    half = 1 << (int(type_[1:]) - 1)
    return integer({"minui": -1, "maxui": 0, "minsi": half - 1, "maxsi": -half}[kind], type_)


def floor_divide(left: Scalar, right: Scalar) -> Scalar:
    if left.known is not None and right.known:
        return integer(left.known // right.known, left.type)
    quotient, rest = binary("sdiv", left, right), binary("srem", left, right)
    is_over = compare("ne", rest, 0) & compare("slt", binary("xor", rest, right), 0)
    return select(is_over, quotient - 1, quotient)


def ceiling_divide(left: Scalar, right: Scalar) -> Scalar:
    floor = floor_divide(left, right)
    return select(compare("eq", floor * right, left), floor, floor + 1)
