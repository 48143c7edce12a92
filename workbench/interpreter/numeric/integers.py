"""Signless integers, read as signed or as unsigned numbers.

Those wider than 64 bits, which lowerings use for the high half of a product, are arrays of Python
ints. They can be computed with, but not stored or returned.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.numeric.values import bits
from workbench.ir.arrays import wrap
from workbench.ir.types import ComplexType, FloatType, IntegerType, Type, dtype_of, element_of

Binary = Callable[[Any, Any], Any]
Reader = Callable[[Any, int], Any]
"""`signed` or `unsigned`."""

_UNSIGNED = {1: np.uint8, 2: np.uint16, 4: np.uint32, 8: np.uint64}
_WORTH_BOUNDING = 2**12


def width_of(type_: Type) -> int:
    """Of one element, in bits. A pointer has 64."""
    element = element_of(type_)
    if isinstance(element, ComplexType):
        return 2 * width_of(element.part)
    return element.width if isinstance(element, IntegerType | FloatType) else 64


def signed(value: Any, width: int) -> Any:
    """The values as signed numbers; a true `i1` is -1."""
    if width == 1:
        return -value.astype(np.int8)
    return value.astype(f"i{value.itemsize}") if value.dtype.kind == "u" else value


def unsigned(value: Any, width: int) -> Any:
    if width > 64:
        return np.asarray(value % 2**width, object)
    if isinstance(value, np.integer):
        return _UNSIGNED[value.itemsize](int(value) & (1 << width) - 1)
    pattern = bits(value)
    return (pattern if width == 8 * pattern.itemsize else pattern & (2**width - 1))[()]


def wrap_integer(value: Any, type_: Type) -> Any:
    """Cuts integers to the type's width, as `wrap` does, but also Python ints of any width."""
    width = width_of(type_)
    if isinstance(value, int) or value.dtype.kind == "O":
        value = np.asarray(value, object)
        if width > 64:
            return np.asarray((value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1), object)
        value = np.asarray(value % 2**64, object).astype(np.uint64)
    return np.asarray(value).astype(object) if width > 64 else wrap(value, type_)


def make_wrapper(type_: Type) -> Callable[[Any], Any]:
    """Specializes `wrap_integer` for one type, so that it is quick on scalars."""
    width = width_of(type_)
    if not 1 < width <= 64:
        return partial(wrap_integer, type_=type_)
    make, mask = dtype_of(type_).type, 2**width - 1
    half = 0 if dtype_of(type_).kind == "u" else 2 ** (width - 1)

    def wrap_one(value: Any) -> Any:
        if isinstance(value, np.generic):
            return make((int(value) + half & mask) - half)
        return wrap_integer(value, type_)

    return wrap_one


def read_as(read: Reader, function: Callable[..., Any], type_: Type) -> Callable[..., Any]:
    """`function` on operands that are read as `signed` or `unsigned`, wrapped to the type."""
    width = width_of(type_)
    if read is signed and width in (8, 16, 32, 64):
        return function
    fitted = make_wrapper(type_)
    return lambda *operands: fitted(function(*[read(x, width) for x in operands]))


def overflows(read: Reader, function: Binary, a: Any, b: Any, result: Any, width: int) -> Any:
    """Whether `result` lost something of `function(a, b)`."""
    a, b, result = (read(x, width) for x in (a, b, result))
    if not result.ndim:
        return np.bool_(function(int(a), int(b)) != int(result))
    if result.size > _WORTH_BOUNDING:
        first, second = ([int(x.min()), int(x.max())] for x in (a, b))
        ends = [function(x, y) for x in first for y in second]
        least = -(2 ** (width - 1)) if read is signed else 0
        if least <= min(ends) and max(ends) < least + 2**width:
            return np.False_
    # Wrapping is off by a multiple of 2**width, far more than a float's own error.
    exact = function(a.astype(np.float64), b.astype(np.float64))
    return np.abs(exact - result.astype(np.float64)) >= 2.0 ** (width - 1)


def truncated_quotient(a: Any, b: Any) -> Any:
    return a // b if _are_natural(a, b) else (a - remainder(a, b)) // b


def remainder(a: Any, b: Any) -> Any:
    """With the sign of `a`."""
    if a.dtype.kind == "O":
        return np.sign(a) * (abs(a) % abs(b))
    return np.fmod(a, b) if a.ndim or b.ndim or a < 0 or b < 0 else a % b


def _are_natural(*numbers: Any) -> bool:
    return all((x.min(initial=0) if x.ndim else x) >= 0 for x in numbers)


def ceiling_quotient(a: Any, b: Any) -> Any:
    return a // b + (a % b != 0)


def high_product(a: Any, b: Any, width: int) -> Any:
    """The upper half of the product of two numbers that are both signed or both unsigned."""
    if width <= 32:
        wide = np.int64 if a.dtype.kind == "i" else np.uint64
        return a.astype(wide) * b.astype(wide) >> wide(width)
    return np.asarray(np.asarray(a).astype(object) * np.asarray(b).astype(object) >> width, object)


def leading_zeros(value: Any, width: int) -> Any:
    smeared = unsigned(value, width).astype(np.uint64)
    for shift in (1, 2, 4, 8, 16, 32):
        smeared = smeared | smeared >> np.uint64(shift)
    return width - np.bitwise_count(smeared)


def trailing_zeros(value: Any, width: int) -> Any:
    number = unsigned(value, width).astype(np.uint64)
    return np.minimum(np.bitwise_count(~number & (number - np.uint64(1))), width)


def to_bits(value: Any, width: int) -> Any:
    """A new last axis with each element's bits, lowest first."""
    if width > 64:
        return (np.asarray(value)[..., None] >> np.arange(width).astype(object) & 1).astype(bool)
    raw = np.ascontiguousarray(np.asarray(value)[..., None]).view(np.uint8)
    return np.unpackbits(raw, axis=-1, count=width, bitorder="little")


def from_bits(digits: Any) -> Any:
    """The reverse of `to_bits`, as unsigned numbers."""
    width = digits.shape[-1]
    powers = np.array([1 << place for place in range(width)], object if width > 64 else np.uint64)
    return np.asarray(digits.astype(powers.dtype) @ powers, powers.dtype)
