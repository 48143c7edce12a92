"""Signless integers, read as signed or as unsigned numbers.

Those wider than 64 bits, which lowerings use for the high half of a product, are arrays of Python
ints. They can be computed with, but not stored or returned.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.values import bits, wrap
from workbench.ir.types import ComplexType, FloatType, IntegerType, Type, element_of

Binary = Callable[[Any, Any], Any]
Reader = Callable[[Any, int], Any]
"""`signed` or `unsigned`."""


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
    pattern = bits(value)
    return (pattern if width == 8 * pattern.itemsize else pattern & (2**width - 1))[()]


def wrapped(value: Any, type_: Type) -> Any:
    """As `values.wrap`, for Python ints and for any width."""
    width = width_of(type_)
    if isinstance(value, int) or value.dtype.kind == "O":
        value = np.asarray(value, object)
        if width > 64:
            return np.asarray((value + 2 ** (width - 1)) % 2**width - 2 ** (width - 1), object)
        value = np.asarray(value % 2**64, object).astype(np.uint64)
    return np.asarray(value).astype(object) if width > 64 else wrap(value, type_)


def reading(read: Reader, function: Callable[..., Any], type_: Type) -> Callable[..., Any]:
    """`function` on operands that are read as `signed` or `unsigned`, wrapped to the type."""
    width = width_of(type_)
    if read is signed and width in (8, 16, 32, 64):
        return function
    return lambda *operands: wrapped(function(*(read(x, width) for x in operands)), type_)


def overflows(read: Reader, function: Binary, a: Any, b: Any, result: Any, width: int) -> Any:
    """Whether `result` lost something of `function(a, b)`."""
    a, b, result = (read(x, width) for x in (a, b, result))
    if not result.ndim:
        return np.bool_(function(int(a), int(b)) != int(result))
    # Wrapping is off by a multiple of 2**width, far more than a float's own error.
    exact = function(a.astype(np.float64), b.astype(np.float64))
    return np.abs(exact - result.astype(np.float64)) >= 2.0 ** (width - 1)


def truncated_quotient(a: Any, b: Any) -> Any:
    quotient, rest = a // b, a % b
    return quotient + ((quotient < 0) & (rest != 0))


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
