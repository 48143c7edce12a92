"""Loads and stores of one element or vector, which take a `Window` where the host makes them.

Each takes only the plainly correct case. Anything else goes the general way, which explains it.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.allocations import RANGE_BITS, Allocation
from workbench.interpreter.memory.direct_views import SHUT, DirectViews
from workbench.interpreter.memory.place import MemRef, Place, strided_view
from workbench.interpreter.numeric.values import Undefined
from workbench.interpreter.pieces import LARGE_ELEMENTS

Shape = tuple[int, ...]
_UNFIT = (IndexError, TypeError, ValueError)
"""What an index that is undefined or too large raises, and a window that is shut or read-only."""


def element_loader(op: Site) -> Callable[..., Any]:
    """`load(memref, *indices)`"""

    def load(memref: MemRef, *indices: Any) -> Any:
        if op.machine.alone and (value := _read(_window(op, memref), indices)) is not None:
            return value
        return op.load(memref.at([op.defined(index) for index in indices]))

    return load


def element_storer(op: Site) -> Callable[..., None]:
    """`store(value, memref, *indices)`"""

    def store(value: Any, memref: MemRef, *indices: Any) -> None:
        if not (op.machine.alone and _wrote(_window(op, memref), indices, value)):
            op.store(memref.at([op.defined(index) for index in indices]), value)

    return store


def pointer_loader(op: Site, dtype: np.dtype[Any], space: str | None) -> Callable[[Any], Any]:
    """`load(address)`, for one scalar."""

    def load(address: Any) -> Any:
        if (value := _read(*_pointee(op, address, dtype, space))) is not None:
            return value
        return op.load(Place(op.defined(address), dtype, space=space))

    return load


def pointer_storer(op: Site, dtype: np.dtype[Any], space: str | None) -> Callable[..., None]:
    """`store(value, address)`, for one scalar."""

    def store(value: Any, address: Any) -> None:
        if not _wrote(*_pointee(op, address, dtype, space), value):
            op.store(Place(op.defined(address), dtype, space=space), value)

    return store


def read_vector(op: Site, memref: MemRef, starts: Sequence[Any], shape: Shape) -> Any:
    """The block along the last dimensions, or `None`."""
    window, box = _block(op, memref, starts, shape)
    if not box or (window.notes is not None and np.asarray(window.notes)[box].any()):
        return None
    return window.array[box].copy()


def wrote_vector(op: Site, memref: MemRef, starts: Sequence[Any], shape: Shape, value: Any) -> bool:
    window, box = _block(op, memref, starts, shape)
    if not box or type(value) is Undefined or not window.array.flags.writeable:
        return False
    window.array[box] = value
    if window.notes is not None:
        window.written_in(box)
    return True


def _block(
    op: Site, memref: MemRef, starts: Sequence[Any], shape: Shape
) -> tuple[DirectViews, tuple[Any, ...]]:
    """The index is empty unless all of the block lies in an open window."""
    lead = len(starts) - len(shape)
    if lead < 0 or not (shape and op.machine.alone) or Undefined in map(type, starts):
        return SHUT, ()
    if math.prod(shape) >= LARGE_ELEMENTS:  # the general way need not copy these
        return SHUT, ()
    box: list[Any] = []
    for dim, start in enumerate(map(int, starts)):
        count = 1 if dim < lead else shape[dim - lead]
        if not 0 <= start <= memref.sizes[dim] - count:
            return SHUT, ()
        box.append(start if dim < lead else slice(start, start + count))
    window = _window(op, memref)
    return window, tuple(box) if window.allocation else ()


def _read(window: DirectViews, indices: tuple[Any, ...]) -> Any:
    try:
        if min(indices, default=0) >= 0 and not (
            window.notes is not None and window.notes[indices]
        ):
            return window.array[indices]
    except _UNFIT:
        pass
    return None


def _wrote(window: DirectViews, indices: tuple[Any, ...], value: Any) -> bool:
    try:
        if type(value) is Undefined or min(indices, default=0) < 0:
            return False
        window.array[indices] = value
    except _UNFIT:
        return False
    if window.notes is not None and window.notes[indices]:
        window.written(indices)
    return True


def _element(
    op: Site, address: Any, dtype: np.dtype[Any], space: str | None
) -> tuple[Allocation | None, int]:
    if op.machine.alone and space != "workgroup" and type(address) is not Undefined:
        address = int(address)
        allocation = op.machine.memory.ranges.get(address >> RANGE_BITS)
        if allocation and allocation.data.dtype is dtype and not allocation.untyped:
            if allocation.borrowed is not None:
                allocation.own()
            index, rest = divmod(address - allocation.base, allocation.unit)
            if not rest and 0 <= index < allocation.data.size:
                return allocation, index
    return None, 0


def _pointee(
    op: Site, address: Any, dtype: np.dtype[Any], space: str | None
) -> tuple[DirectViews, tuple[int]]:
    allocation, index = _element(op, address, dtype, space)
    if allocation and not allocation.window.allocation:
        allocation.window = allocation.open_window(lambda array: array[...])
    return allocation.window if allocation else SHUT, (index,)


def _window(op: Site, memref: MemRef) -> DirectViews:
    if not (memref.window.allocation or memref.cell or memref.overhang):
        allocation, index = _element(op, memref.address, memref.dtype, memref.space)

        def view(array: Any) -> Any:
            byte = (index + memref.offset) * array.itemsize
            return strided_view(array, array.dtype, byte, memref.sizes, memref.strides)

        memref.window = allocation.open_window(view) if allocation else SHUT
    return memref.window
