"""Moves NumPy arrays into the run's memory, and shows that memory as NumPy arrays."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.causes import NEVER_WRITTEN
from workbench.interpreter.memory.place import MemRef, strided_view
from workbench.ir.arrays import row_major
from workbench.ir.types import MemRefType, Type, VectorType
from workbench.runs.result import Buffer, Fault


def allocate_holding(op: Site, name: str, type_: MemRefType, array: Any) -> MemRef:
    """A new buffer of that type with the array's contents. The array is never written."""
    cell = len(type_.element.shape) if isinstance(type_.element, VectorType) else 0
    sizes = np.shape(array)[: np.ndim(array) - cell]
    memref = op.machine.memory.allocate_memref(op, name, type_, sizes, blank=False)
    allocation = allocation_of(op, memref)
    allocation.untyped = False
    fits = array.dtype == memref.dtype and array.nbytes == allocation.size > 0
    if fits and array.flags.c_contiguous and memref.strides == row_major(sizes):
        allocation.borrow(array)
    else:
        allocation.fill(0)
        view_of(allocation, memref)[...] = array
    return memref


def allocate_argument(op: Site, position: int, name: str, type_: Type, array: Any) -> MemRef:
    if isinstance(type_, MemRefType):
        memref = allocate_holding(op, name, type_, array)
        allocation = allocation_of(op, memref)
    else:
        buffer = Buffer(name, array.shape, array.dtype.name)
        allocation = op.machine.memory.allocate(op, buffer, array.dtype, blank=False)
        if array.size and array.flags.c_contiguous:
            allocation.borrow(array)
        elif array.size:
            allocation.fill(array)
        memref = MemRef(allocation.base, 0, (array.size,), (1,), array.dtype)
    allocation.buffer, allocation.heap = replace(allocation.buffer, argument=position), True
    return memref


def allocation_of(op: Site, memref: MemRef) -> Allocation:
    allocation = op.machine.memory.owner(op.uniform(memref.address, "the buffer"))
    if allocation is None:
        op.fault("out-of-bounds", "uses a memref that points into no buffer")
    return allocation


def view_of(allocation: Allocation, memref: MemRef) -> NDArray[Any]:
    """The memref's part of the allocation's data, without a copy or any check."""
    place = memref.whole()
    byte = memref.address - allocation.base + place.offset * memref.dtype.itemsize
    view = strided_view(allocation.bytes, memref.dtype, byte, place.shape, place.strides)
    return np.zeros(place.shape, memref.dtype) if view is None else view


def uninitialized_cause(allocation: Allocation) -> Fault | None:
    """Why the buffer holds something that was computed from memory that was never written."""
    if allocation.undefined is None:
        return None
    notes = np.flatnonzero(np.bincount(allocation.undefined)).tolist()
    causes = (allocation.causes[note] for note in notes if note > NEVER_WRITTEN)
    return next((cause for cause in causes if cause.kind == "uninitialized" and cause.buffer), None)
