"""How NumPy values lie in the bytes that compiled code is given and gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.launcher.archive import dtype_named
from workbench.backends.launcher.cuda import Bytes as Bytes
from workbench.ir.arrays import row_major
from workbench.ir.types import VectorType, dtype_of, scalar_type

Word = tuple[str | None, int]
"""A 64-bit input: a buffer's name and a byte offset into it, or `None` and the bits themselves."""
RECORD_HEADER = 2
"""Words that start a record in a kernel's log: its site, and its size in bytes."""
_OTHER_DTYPES = {"!llvm.ptr": "int64", "complex<f32>": "complex64", "complex<f64>": "complex128"}


@dataclass(frozen=True)
class Placement:
    """A strided array inside a buffer. Offset and strides count elements."""

    buffer: str
    dtype: str
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int

    @classmethod
    def of(cls, buffer: str, type_: Any, shape: Sequence[int]) -> "Placement":
        """As the type says. Strides that it leaves open are the smallest that do not overlap."""
        vector = type_.element.shape if isinstance(type_.element, VectorType) else ()
        strides = list(row_major(vector))
        declared, unit = getattr(type_, "strides", None) or [None] * len(shape), prod(vector)
        least = unit
        for size, stride in zip(shape[::-1], declared[::-1], strict=True):
            strides.insert(0, least if stride is None else stride * unit)
            least = max(least, abs(strides[0]) * size)
        placed = cls(buffer, dtype_of(type_).name, (*shape, *vector), tuple(strides), 0)
        offset = getattr(type_, "offset", 0)
        return replace(placed, offset=-placed.extent[0] if offset is None else offset * unit)

    @classmethod
    def dense(cls, buffer: str, array: NDArray[Any]) -> "Placement":
        return cls(buffer, array.dtype.name, array.shape, row_major(array.shape), 0)

    @property
    def extent(self) -> tuple[int, int]:
        """The lowest element's position, and one past the highest's."""
        if 0 in self.shape:
            return self.offset, self.offset
        reaches = [(size - 1) * step for size, step in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches)
        return self.offset + low, self.offset + high + 1

    @property
    def size(self) -> int:
        """Of its buffer, in bytes."""
        return self.extent[1] * dtype_named(self.dtype).itemsize

    def within(self, data: Any) -> NDArray[Any]:
        dtype = dtype_named(self.dtype)
        strides = [stride * dtype.itemsize for stride in self.strides]
        return np.ndarray(self.shape, dtype, data, self.offset * dtype.itemsize, strides)

    def pack(self, array: Any) -> Bytes:
        data = np.zeros(self.size, np.uint8)
        if array is not None:
            self.within(data)[...] = array
        return data


@dataclass(frozen=True)
class Passed:
    """A view that compiled code handed over: its elements, and how they lay in memory."""

    array: NDArray[Any]
    strides: tuple[int, ...]
    offset: int


def decoded(
    kinds: Sequence[Sequence[Any]],
    words: NDArray[np.int64],
    fetch: Callable[[int, Placement], NDArray[Any]],
) -> Iterator[Any]:
    """Undoes `machine.words_of`. `fetch(pointer, placement)` gives the elements of a view."""
    for type_, rank in kinds:
        dtype = np.dtype(_OTHER_DTYPES.get(type_) or dtype_of(scalar_type(type_)))
        if rank is None:
            yield words[:1].view(dtype)[0]
        else:
            pointer, offset, *sizes = words[: words_for(rank)].tolist()
            placement = Placement("", dtype.name, tuple(sizes[:rank]), tuple(sizes[rank:]), offset)
            yield Passed(fetch(pointer, placement), placement.strides, offset)
        words = words[words_for(rank) :]


def word_count(kinds: Sequence[Sequence[Any]]) -> int:
    return sum(words_for(rank) for _, rank in kinds)


def words_for(rank: int | None) -> int:
    """One for a scalar. A view has its pointer, offset, sizes and strides."""
    return 1 if rank is None else 2 + 2 * rank
