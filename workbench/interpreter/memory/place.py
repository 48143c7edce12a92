"""Memrefs, and the places in memory that a load or a store names."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.interpreter.numeric.values import Aggregate, expand, intersect, pick, select
from workbench.ir.arrays import row_major
from workbench.ir.gpu_types import space_of
from workbench.ir.types import MemRefType, Type, VectorType, dtype_of


def as_index(value: Any) -> Any:
    """Converts to a Python int if all threads share the value, and to an int64 array otherwise."""
    if type(value) is np.ndarray and value.ndim:
        return value.astype(np.int64, copy=False)
    return int(value)


def count_along(count: int, axis: int, rank: int) -> Any:
    """0, 1, ... `count - 1` along one of `rank` axes."""
    return np.arange(count).reshape((-1,) + (1,) * (rank - 1 - axis))


@dataclass(slots=True)
class Place:
    """Elements of `dtype` at `address + offset * itemsize`, each the corner of a strided block.

    The value there has the shape `[..., *last rank axes of offset, *shape]`.
    """

    address: Any
    dtype: np.dtype[Any]
    offset: Any = 0
    rank: int = 0
    """How many trailing axes of `offset` (and of `address`, if an array) are the value's own."""
    shape: tuple[int, ...] = ()
    strides: tuple[Any, ...] = ()
    space: str | None = None
    """The address space that the access claims; `None` suits any."""
    mask: Any = None
    """False for elements that a boundary check skips."""
    outside: Any = None
    """True for elements whose indices do not fit `view`."""
    view: MemRef | None = None
    indices: Callable[[], list[Any]] | None = None
    """Each element's indices into `view`, for messages."""
    is_block: bool = False
    """It was named as a whole, by its corner."""
    collective: bool = False
    """The lanes of a subgroup make this access as one."""

    def scattered(self) -> Place:
        """The same elements, each with an offset of its own."""
        axes = len(self.shape)
        offset = expand(self.offset, axes)
        for axis, (count, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            offset = offset + expand(stride, self.rank + axes) * count_along(count, axis, axes)
        address, rank = expand(self.address, axes), self.rank + axes
        return replace(self, address=address, offset=offset, rank=rank, shape=(), strides=())


@dataclass(eq=False, slots=True)
class MemRef:
    """A strided view of an allocation. A field is an int, or an array if threads differ in it."""

    address: Any
    offset: Any
    sizes: tuple[Any, ...]
    strides: tuple[Any, ...]
    dtype: np.dtype[Any]
    space: str | None = None
    cell: tuple[int, ...] = ()
    """The shape of one element, for a memref of vectors."""
    overhang: Callable[[Sequence[Any], int], Any] | None = None
    """For a subview that reaches past its source: which indices, of that rank, lie out there."""

    @classmethod
    def of(
        cls,
        type_: MemRefType,
        address: Any,
        offset: Any,
        sizes: Sequence[Any],
        strides: Sequence[Any] | None = None,
    ) -> MemRef:
        sizes = tuple(map(as_index, sizes))
        strides = row_major(sizes) if strides is None else tuple(map(as_index, strides))
        cell = type_.element.shape if isinstance(type_.element, VectorType) else ()
        dtype, space = held_dtype(type_.element), space_of(type_.space)
        return cls(as_index(address), as_index(offset), sizes, strides, dtype, space, cell)

    def descriptor(self) -> Aggregate:
        """LLVM's struct: two pointers, the offset, and (above rank 0) the sizes and strides."""

        def row(*numbers: Any) -> tuple[Any, ...]:
            return tuple(np.asarray(number, np.int64)[()] for number in numbers)

        items = row(self.address, self.address, self.offset)
        if rank := len(self.sizes):
            items += tuple(Aggregate(row(*n), (0,) * rank) for n in (self.sizes, self.strides))
        return Aggregate(items, (0,) * len(items))

    def merged(self, mask: Any, other: MemRef) -> MemRef:
        def merge(mine: Any, theirs: Any) -> Any:
            same = type(mine) is type(theirs) is int and mine == theirs
            return mine if same else as_index(select(mask, mine, theirs, 0))

        sizes = tuple(map(merge, self.sizes, other.sizes))
        strides = tuple(map(merge, self.strides, other.strides))
        address, offset = merge(self.address, other.address), merge(self.offset, other.offset)
        return MemRef(address, offset, sizes, strides, self.dtype, self.space, self.cell)

    def of_thread(self, position: tuple[int, ...]) -> MemRef:
        def own(*numbers: Any) -> tuple[int, ...]:
            return tuple(int(pick(number, position)) for number in numbers)

        (address, offset), sizes = own(self.address, self.offset), own(*self.sizes)
        return MemRef(address, offset, sizes, own(*self.strides), self.dtype, self.space, self.cell)

    def linear(self, indices: Sequence[Any], rank: int = 0) -> Any:
        """How far the element at `indices` lies from the first, in elements."""
        total: Any = 0
        for index, stride in zip(indices, self.strides, strict=True):
            step = as_index(index)
            if type(stride) is not int or stride != 1:
                step = step * expand(stride, rank)
            total = step if type(total) is int and not total else total + step
        return total

    def flat(self, offsets: Any, rank: int = 0) -> Place:
        """Elements at `offsets` from the first one. Only the allocation's bounds apply."""
        address, offset = expand(self.address, rank), as_index(offsets)
        if type(self.offset) is not int or self.offset:
            offset = offset + expand(self.offset, rank)
        if not self.cell:
            return Place(address, self.dtype, offset, rank, space=self.space)
        offset, strides = offset * math.prod(self.cell), row_major(self.cell)
        return Place(address, self.dtype, offset, rank, self.cell, strides, self.space)

    def at(self, indices: Sequence[Any], rank: int = 0, clip: Collection[int] = ()) -> Place:
        """Elements by index; each index has `rank` axes of its own, or is a plain number.

        Going past a dimension is a fault, except that along those in `clip` it masks.
        """
        indices = list(map(as_index, indices))
        place = self.flat(self.linear(indices, rank), rank)
        extra = len(self.cell)
        place.view, place.indices = self, lambda: [expand(index, extra) for index in indices]
        sizes = [expand(size, rank) for size in self.sizes]
        self._check(place, list(map(_fits, indices, indices, sizes)), rank + extra, clip)
        return place

    def block(
        self,
        starts: Sequence[Any],
        shape: Sequence[int],
        dims: Sequence[int | None] | None = None,
        clip: Collection[int] = (),
    ) -> Place:
        """A block whose axes run along `dims`: by default the last ones; `None` broadcasts."""
        starts = list(map(as_index, starts))
        runs = list(range(len(starts) - len(shape), len(starts)) if dims is None else dims)
        rank, cell = len(shape) + len(self.cell), math.prod(self.cell)
        place = self.flat(self.linear(starts))
        steps = (0 if dim is None else self.strides[dim] * cell for dim in runs)
        place.shape, place.strides = (*shape, *self.cell), (*steps, *place.strides)
        lasts = list(starts)
        for count, dim in zip(shape, runs, strict=True):
            if dim is not None:
                lasts[dim] = lasts[dim] + (count - 1)

        def each_index() -> list[Any]:
            each = [expand(start, rank) for start in starts]
            for axis, dim in enumerate(runs):
                if dim is not None:
                    each[dim] = each[dim] + count_along(shape[axis], axis, rank)
            return each

        place.view, place.indices, place.is_block = self, each_index, True
        self._check(place, list(map(_fits, starts, lasts, self.sizes)), rank, clip)
        return place

    def whole(self) -> Place:
        """All of it. Its sizes must be the same for all threads."""
        return self.block([0] * len(self.sizes), [int(np.max(size)) for size in self.sizes])

    def _check(self, place: Place, fits: list[bool], rank: int, clip: Collection[int]) -> None:
        if all(fits) and not self.overhang:
            return
        assert place.indices
        if self.overhang:
            place.outside = self.overhang(place.indices(), rank)
        for dim, index in enumerate(place.indices()):
            if not fits[dim]:
                inside = np.logical_and(index >= 0, index < expand(self.sizes[dim], rank))
                if dim in clip:
                    place.mask = intersect(place.mask, inside)
                else:
                    place.outside = ~inside if place.outside is None else place.outside | ~inside


def reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """How far a block extends below and above its first element."""
    below = above = 0
    for count, stride in zip(shape, strides, strict=True):
        if stride < 0:
            below += (count - 1) * stride
        else:
            above += (count - 1) * stride
    return below, above


def strided_view(
    array: Any, dtype: np.dtype[Any], byte: int, shape: Sequence[int], strides: Sequence[int]
) -> Any:
    """A view of an array's bytes, or `None` if it would reach outside them or be empty."""
    size = dtype.itemsize
    below, above = reach(shape, strides)
    if (
        min(shape, default=1) < 1
        or byte + below * size < 0
        or byte + (above + 1) * size > array.nbytes
    ):
        return None
    steps = [
        stride * size if count > 1 else 0 for count, stride in zip(shape, strides, strict=True)
    ]
    return np.ndarray(shape, dtype, array, byte, steps)


def held_dtype(type_: Type) -> np.dtype[Any]:
    """As `dtype_of`, and a pointer is an int64."""
    return np.dtype(np.int64) if type_.text.startswith("!llvm.ptr") else dtype_of(type_)


def _fits(first: Any, last: Any, size: Any) -> bool:
    if type(first) is type(size) is int:
        return bool(first >= 0 and last < size)
    if type(size) is int:
        return not first.size or bool(first.min() >= 0 and last.max() < size)
    return bool(np.all((first >= 0) & (last < size)))
