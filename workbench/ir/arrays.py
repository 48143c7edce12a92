"""How a NumPy array holds a value of an MLIR type."""

import math
import sys
from collections.abc import Sequence
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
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


def as_array(given: Any) -> NDArray[Any]:
    """As `np.asarray`, and also for a torch tensor that has a gradient or a narrow float type."""
    if not hasattr(given, "data_ptr"):
        return np.asarray(given)
    if not given.is_cpu:
        raise WorkbenchError(f"A tensor on {given.device} cannot be read. Move it with .cpu().")
    narrow = getattr(ml_dtypes, str(given.dtype).removeprefix("torch."), None)
    if narrow is None:
        return np.asarray(given.detach())
    same_size = getattr(sys.modules["torch"], f"int{8 * given.element_size()}")
    return np.asarray(np.asarray(given.detach().view(same_size)).view(narrow))


def memory_behind(array: NDArray[Any]) -> NDArray[Any]:
    """What a pointer to the array's first element leads to.

    That is the array itself if it is row-major. For a transposed or sliced one it is the flat
    stretch of memory that it spans, since a kernel finds its way there by the strides it is given.
    """
    if array.flags.c_contiguous:
        return array
    if any(stride < 0 or stride % array.itemsize for stride in array.strides):
        raise WorkbenchError(
            "A pointer cannot lead to a reversed or unaligned view. Copy it first."
        )
    low, high = np.lib.array_utils.byte_bounds(array)
    as_bits = array.view(f"u{array.itemsize}")
    flat = np.lib.stride_tricks.as_strided(
        as_bits, [(high - low) // array.itemsize], [array.itemsize]
    )
    return flat.view(array.dtype)
