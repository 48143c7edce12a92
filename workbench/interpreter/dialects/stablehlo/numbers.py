"""Arithmetic on StableHLO's element types that NumPy does differently, or not at all."""

from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.numeric.floats import round_to
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import bits
from workbench.ir.arrays import wrap
from workbench.ir.types import ComplexType, FloatType, IntegerType, Type, dtype_of, element_of


def is_float(type_: Type) -> bool:
    return isinstance(element_of(type_), FloatType)


def is_integer(type_: Type) -> bool:
    return isinstance(element_of(type_), IntegerType)


def doubled(value: Any) -> Any:
    """In double precision, so that rounding the result once is all the error there is."""
    return np.asarray(value, np.complex128 if np.iscomplexobj(value) else np.float64)


def fitted(value: Any, type_: Type) -> Any:
    """Rounded or wrapped to the element type."""
    if is_integer(type_):
        return wrap(value, type_)
    if is_float(type_) and not np.iscomplexobj(value):
        return round_to(np.asarray(value), dtype_of(type_))[()]
    return np.asarray(value).astype(dtype_of(type_), copy=False)[()]


def converted(value: Any, type_: Type) -> Any:
    """A float saturates when it becomes an integer, and NaN becomes 0."""
    value, element = np.asarray(value), element_of(type_)
    if np.iscomplexobj(value) and not isinstance(element, ComplexType):
        value = value.real
    if not isinstance(element, IntegerType):
        foreign = not np.issubdtype(value.dtype, np.number) and value.dtype.kind != "b"
        return fitted(value.astype(np.float32) if foreign else value, type_)
    if element.width == 1:
        return (value != 0)[()]
    if value.dtype.kind in "iub":
        return wrap(value, type_)
    least = 0 if element.unsigned else -(2 ** (element.width - 1))
    past = least + 2**element.width
    whole, dtype = np.nan_to_num(np.trunc(doubled(value))), dtype_of(type_)
    inside = np.where(whole >= past, 0, np.maximum(whole, float(least))).astype(dtype)
    return np.where(whole >= past, dtype.type(past - 1), inside)[()]


def unsigned_bits(value: Any, type_: Type) -> Any:
    return bits(value).astype(np.uint64) & np.uint64(2 ** width_of(type_) - 1)


def total_order(value: Any) -> Any:
    """Integers that order as IEEE 754's `totalOrder` does: -NaN, -inf, -0, 0, inf, NaN."""
    value = np.asarray(value)
    magnitude = np.uint64(2 ** (ml_dtypes.finfo(value.dtype).bits - 1) - 1)
    pattern = bits(value).astype(np.uint64)
    size = (pattern & magnitude).astype(np.int64)
    return np.where(pattern > magnitude, ~size, size)
