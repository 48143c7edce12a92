"""How a NumPy array holds a value of an MLIR type."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.ir.types import IntegerType, Type, dtype_of, element_of


def row_major(sizes: Sequence[Any]) -> tuple[Any, ...]:
    """The strides, in elements, of a dense array of these sizes."""
    return tuple(math.prod(sizes[axis + 1 :]) for axis in range(len(sizes)))


def wrap(value: Any, type_: Type) -> Any:
    """Integers cut to the type's width, and sign-extended if it is narrower than their dtype."""
    element, dtype = element_of(type_), dtype_of(type_)
    assert isinstance(element, IntegerType)
    value = np.asarray(value)
    if element.width == 1:
        return (value if value.dtype.kind == "b" else (value & 1).astype(bool))[()]
    value = value.astype(dtype, copy=False)
    unused = 8 * dtype.itemsize - element.width
    return ((value << unused) >> unused if unused else value)[()]


def respell(value: Any, type_: Type) -> Any:
    """The array as the type holds it, after a conversion such as index to i32, or f8 to i8."""
    dtype = dtype_of(type_)
    if dtype == value.dtype:
        return value
    integers = (value.dtype.kind in "iub") + isinstance(element_of(type_), IntegerType)
    same_bits = integers == 1 and dtype.itemsize == value.dtype.itemsize
    return value.view(dtype) if same_bits else value.astype(dtype, copy=False)
