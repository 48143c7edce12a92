"""Loads and stores, with the checks that every one of them passes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.memory import access_faults
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.causes import NEVER_WRITTEN
from workbench.interpreter.memory.place import Place, as_index, count_along, reach
from workbench.interpreter.numeric.values import (
    Undefined,
    batch_shape,
    expand,
    intersect,
    pick,
    select,
    split,
)

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site


@dataclass(slots=True)
class Access:
    """The part of a place that lies in one allocation, counted in that allocation's units."""

    op: Site
    kind: str
    """`read`, `write` or `atomic`."""
    allocation: Allocation
    unit: int
    start: Any
    rank: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    active: Any
    """Goes with `start`; `None` if all of it is accessed."""
    place: Place

    @property
    def pieces(self) -> int:
        """How many units make one element. If several, they are the last axis of `shape`."""
        return self.place.dtype.itemsize // self.unit

    def offsets(self) -> Any:
        offsets, axes = expand(self.start, len(self.shape)), len(self.shape)
        for axis, (count, stride) in enumerate(zip(self.shape, self.strides, strict=True)):
            offsets = offsets + stride * count_along(count, axis, axes)
        return np.asarray(offsets)

    def get(self, array: NDArray[Any]) -> Any:
        """What this access covers of an array that has an entry for each unit."""
        if not self.shape:
            return array.take(self.start) if array.flags.c_contiguous else array[self.start]
        windows, index = self._windows(array)
        return (
            windows[index].copy()
            if type(index) is int and array.flags.writeable
            else windows[index]
        )

    def put(self, array: NDArray[Any], values: Any) -> None:
        windows, index = self._windows(array) if self.shape else (array, self.start)
        lead = batch_shape(values, len(self.shape))
        if self.active is not None or (lead and lead != np.shape(index)):
            lead = np.broadcast_shapes(lead, np.shape(index), np.shape(self.active))
            index = np.broadcast_to(index, lead)
        if self.active is not None:
            active = np.broadcast_to(self.active, lead)
            index, values = index[active], np.broadcast_to(values, lead + self.shape)[active]
        windows[index] = values

    def _windows(self, array: NDArray[Any]) -> tuple[NDArray[Any], Any]:
        """Every block that fits, so that one index for each thread fetches a whole block."""
        below, above = reach(self.shape, self.strides)
        item = array.strides[0]
        shape = (array.size - above + below, *self.shape)
        strides = (item, *(stride * item for stride in self.strides))
        if array.flags.c_contiguous:
            windows = np.ndarray(shape, array.dtype, array.view(np.uint8), -below * item, strides)
        else:  # the notes of a buffer that compiled code has used
            windows = np.lib.stride_tricks.as_strided(array[-below:], shape, strides)
        return windows, self.start + below if below else self.start


def load(op: Site, place: Place, mask: Any = None, padding: Any = None) -> Any:
    """Loads and checks the value at `place`. Masked-off elements get `padding`, or 0."""
    mask = _needed(intersect(mask, place.mask))
    value = None
    for access in resolve(op, "read", place, mask):
        for observer in op.machine.observers:
            observer(access, None)
        part = fetch(access)
        if value is not None:
            part = select(expand(access.active, len(access.place.shape)), part, value, 0)
        value = part
    if value is None:
        shape = np.broadcast_shapes(np.shape(place.address), np.shape(place.offset))
        value = np.zeros(shape[len(shape) - place.rank :] + place.shape, place.dtype)[()]
    if mask is None:
        return value
    return select(mask, value, np.zeros((), place.dtype) if padding is None else padding, 0)


def _data(access: Access) -> Any:
    allocation, dtype = access.allocation, access.place.dtype
    if access.pieces == 1:
        return access.get(allocation.bytes.view(dtype))
    return np.ascontiguousarray(access.get(allocation.data)).view(dtype)[..., 0][()]


def fetch(access: Access) -> Any:
    """The value that an access covers, marked where it is undefined."""
    allocation, data = access.allocation, _data(access)
    if allocation.undefined is None:
        return data
    notes = access.get(allocation.undefined)
    if not notes.any():
        return data
    axes = access.rank + len(access.shape)
    position = access.op.machine.find_first(
        intersect(notes != 0, expand(access.active, len(access.shape))), axes
    )
    if position is None:
        return data
    note = int(pick(notes, position))
    cause = (
        allocation.causes[note]
        if note != NEVER_WRITTEN
        else access_faults.describe_unwritten(access, position)
    )
    if cause.kind == "race":  # the mark of an asynchronous copy that is still in flight
        access.op.machine.report(access_faults.describe_early_read(access, position, cause))
        return data
    where = notes.any(axis=-1) if access.pieces > 1 else notes != 0
    return access.op.machine.mark_undefined(data, where, cause)


def store(op: Site, place: Place, value: Any, mask: Any = None) -> None:
    """Checks and stores a value, with the marks of its undefined elements."""
    mask = _needed(intersect(mask, place.mask))
    for access in resolve(op, "write", place, mask):
        notes: Any = 0
        if isinstance(value, Undefined):
            notes = value.where * np.uint8(access.allocation.causes.note_for(value.cause))
        commit(access, split(value)[0], notes)


def commit(access: Access, data: Any, notes: Any = 0) -> None:
    """Writes an access's data, and the notes on which of it is undefined."""
    allocation = access.allocation
    data = np.asarray(data, access.place.dtype)
    if access.pieces > 1:
        data = np.ascontiguousarray(data[..., None]).view(allocation.data.dtype)
        notes = expand(notes, 1)
    for observer in access.op.machine.observers:
        observer(access, data)
    allocation.own()
    access.put(allocation.bytes.view(data.dtype), data)
    if allocation.undefined is None and type(notes) is not int and np.any(notes):
        allocation.expect_notes()
    if allocation.undefined is not None:
        access.put(allocation.undefined, notes)
        allocation.note_written(np.size(access.start) * math.prod(access.shape))


def copy(op: Site, source: Place, target: Place) -> None:
    """Moves bytes without using them: what was never written stays merely that."""
    for reading in resolve(op, "read", source, None):
        for observer in op.machine.observers:
            observer(reading, None)
        data, origin = _data(reading), reading.allocation
        notes = 0 if origin.undefined is None else reading.get(origin.undefined)
        if reading.pieces > 1 and origin.undefined is not None:
            notes = np.max(notes, axis=-1)
        with op.machine.restrict_to(reading.active):
            for writing in resolve(op, "write", target, None):
                commit(writing, data, notes)


def resolve(op: Site, kind: str, place: Place, mask: Any) -> Iterator[Access]:
    """Checks the elements of `place` that `mask` and the running threads select."""
    axes = len(place.shape)
    if 0 in place.shape or not np.size(place.offset):
        return
    if place.outside is not None:
        position = op.machine.find_first(intersect(place.outside, mask), place.rank + axes)
        if position is not None:
            access_faults.raise_outside_view(op, kind, place, mask, position)
    varying_strides = any(type(stride) is np.ndarray for stride in place.strides)
    if axes and (varying_strides or math.prod(np.shape(mask)[-axes:]) > 1):
        place = place.scattered()
    elif mask is not None:
        mask = np.reshape(mask, batch_shape(mask, axes))
    active = intersect(mask, op.active(place.rank))
    if mask is not None and not active.any():
        return
    address = as_index(place.address)
    for allocation, chosen in op.machine.memory.owners(address, active):
        if allocation is None or allocation.freed_by or place.space or allocation.constant:
            access_faults.check_allocation(op, kind, place, allocation, chosen)
        assert allocation
        if (touched := op.machine.memory.touched) is not None and allocation not in touched[-4:]:
            touched.append(allocation)
        yield _locate(op, kind, place, allocation, address - allocation.base, chosen)


def _locate(
    op: Site, kind: str, place: Place, allocation: Allocation, byte: Any, active: Any
) -> Access:
    size = place.dtype.itemsize
    alignment = byte if type(byte) is int else int(np.bitwise_or.reduce(byte, axis=None))
    if size != allocation.unit or alignment % size or allocation.untyped:
        allocation.adapt(place.dtype, alignment & -alignment)
    unit, shape, strides = allocation.unit, place.shape, tuple(map(int, place.strides))
    start = as_index(place.offset)
    if (pieces := size // unit) > 1:
        shape, strides = (*shape, pieces), (*(stride * pieces for stride in strides), 1)
        start = start * pieces
    if alignment or type(byte) is not int:
        start = start + byte // unit
    access = Access(op, kind, allocation, unit, start, place.rank, shape, strides, active, place)
    below, above = reach(shape, strides)
    units = allocation.size // unit
    least, most = (start, start) if type(start) is int else (start.min(), start.max())
    if int(least) + below < 0 or int(most) + above >= units:
        wrong = np.logical_or(start < -below, start >= units - above)
        position = op.machine.find_first(intersect(wrong, active), place.rank)
        if position is not None:
            access_faults.raise_outside_allocation(access, position)
        access.start = np.where(wrong, -below, start)
    op.machine.note_use(allocation, active, place.rank)
    if type(allocation.copy) is not int:
        access.start = access.start + expand(allocation.copy * units, place.rank)
    return access


def _needed(mask: Any) -> Any:
    return None if mask is None or np.all(mask) else np.asarray(mask)
