"""Short cuts for single loads and stores on the host, which dominate loops that run one by one.

Each takes only the plainly correct case. Anything else goes the general way, which explains it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.memory import RANGE_BITS, Allocation
from workbench.interpreter.place import MemRef, Place, strided_view
from workbench.interpreter.site import Site
from workbench.interpreter.values import Undefined


def element_loader(op: Site) -> Callable[..., Any]:
    """`load(memref, *indices)`"""
    machine = op.machine

    def load(memref: MemRef, *indices: Any) -> Any:
        if machine.alone:
            allocation, view, notes = memref.direct or _direct(op, memref)
            try:
                if allocation.plain or (notes.base is allocation.undefined and not notes[indices]):
                    for index in indices:
                        if index < 0:
                            break
                    else:
                        return view[indices]
            except (IndexError, TypeError, AttributeError):
                pass
        return op.load(memref.at([op.defined(index) for index in indices]))

    return load


def element_storer(op: Site) -> Callable[..., None]:
    """`store(value, memref, *indices)`"""
    machine = op.machine

    def store(value: Any, memref: MemRef, *indices: Any) -> None:
        if machine.alone and type(value) is not Undefined:
            allocation, view, notes = memref.direct or _direct(op, memref)
            try:
                if allocation.plain or notes.base is allocation.undefined:
                    for index in indices:
                        if index < 0:
                            break
                    else:
                        view[indices] = value
                        if not allocation.plain:
                            notes[indices] = 0
                            allocation.note_written(1)
                        return
            except (IndexError, TypeError, AttributeError, ValueError):
                pass
        op.store(memref.at([op.defined(index) for index in indices]), value)

    return store


def pointer_loader(op: Site, dtype: np.dtype[Any], space: str | None) -> Callable[[Any], Any]:
    """`load(address)`, for one scalar."""

    def load(address: Any) -> Any:
        allocation, index = _element(op, address, dtype, space)
        if allocation and (allocation.undefined is None or not allocation.undefined[index]):
            return allocation.data[index]
        return op.load(Place(op.defined(address), dtype, space=space))

    return load


def pointer_storer(op: Site, dtype: np.dtype[Any], space: str | None) -> Callable[..., None]:
    """`store(value, address)`, for one scalar."""

    def store(value: Any, address: Any) -> None:
        allocation, index = _element(op, address, dtype, space)
        if allocation is None or allocation.constant or type(value) is Undefined:
            return op.store(Place(op.defined(address), dtype, space=space), value)
        allocation.data[index] = value
        if allocation.undefined is not None:
            allocation.undefined[index] = 0
            allocation.note_written(1)

    return store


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


def _direct(op: Site, memref: MemRef) -> tuple[Any, Any, Any]:
    """The allocation, with NumPy views of the memref's data and of the notes on it."""
    allocation, index = _element(op, memref.address, memref.dtype, memref.space)
    if allocation is None:
        return None, None, None  # not kept: an untyped buffer may have a type next time

    def view(array: Any) -> Any:
        byte = (index + memref.offset) * array.itemsize
        return strided_view(array, array.dtype, byte, memref.sizes, memref.strides)

    direct: tuple[Any, Any, Any] = (None, None, None)
    if not memref.cell and (data := view(allocation.data)) is not None:
        data.flags.writeable = not allocation.constant
        direct = (
            allocation,
            data,
            None if allocation.undefined is None else view(allocation.undefined),
        )
    memref.direct = direct
    return direct
