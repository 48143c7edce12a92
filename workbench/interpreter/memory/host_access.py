"""Blocks that the host loads or stores where no further check is needed, as NumPy views."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.interpreter import recycling
from workbench.interpreter.memory.allocations import RANGE_BITS, Allocation
from workbench.interpreter.memory.place import Place, strided_view
from workbench.interpreter.numeric.values import Undefined, has_any

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site

Box = tuple[slice, ...]


def load(op: Site, place: Place, mask: Any, padding: Any) -> Any:
    """`None` if it has to go the general way."""
    allocation = _plain_allocation(op, place, mask)
    if allocation is None or type(padding) is Undefined:
        return None
    box, inner = _around(mask, place.shape)
    if (view := _view(allocation, place, box)) is None:
        return None
    if allocation.undefined is not None and has_any(_notes(allocation, place)):
        return None
    if mask is None:
        return (view if allocation.borrowed is not None else view.copy())[()]
    value = recycling.empty(place.shape, place.dtype)
    padding = np.broadcast_to(
        np.zeros((), place.dtype) if padding is None else padding, value.shape
    )
    for axis, part in enumerate(box):
        for rim in (slice(part.start), slice(part.stop, None)):
            value[*box[:axis], rim] = padding[*box[:axis], rim]
    value[box] = view if inner is None else np.where(inner, view, padding[box])
    return value


def stored(op: Site, place: Place, value: Any, mask: Any) -> bool:
    allocation = _plain_allocation(op, place, mask)
    if allocation is None or allocation.constant or type(value) is Undefined:
        return False
    if mask is None and allocation.may_borrow and np.size(value) == allocation.data.size:
        return False
    if allocation.borrowed is not None:
        allocation.own()
    box, inner = _around(mask, place.shape)
    if (view := _view(allocation, place, box)) is None:
        return False
    part = value if mask is None else np.broadcast_to(value, place.shape)[box]
    np.copyto(view, part, "unsafe", True if inner is None else inner)
    if allocation.undefined is not None:
        _notes(allocation, place)[...] = 0
        allocation.note_written(view.size)
    return True


def _plain_allocation(op: Site, place: Place, mask: Any) -> Allocation | None:
    is_simple = isinstance(place.address, int | np.int64) and type(place.offset) is int
    if not (is_simple and op.machine.alone and place.outside is None) or place.space == "workgroup":
        return None
    if mask is not None and not (mask.ndim <= len(place.shape) and mask.any()):
        return None
    allocation = op.machine.memory.ranges.get(int(place.address) >> RANGE_BITS)
    if allocation is None or allocation.freed_by or allocation.unit != allocation.item_bytes:
        return None
    if allocation.undefined is None:
        return allocation
    is_aligned = not (int(place.address) - allocation.base) % allocation.unit
    has_own_notes = (
        is_aligned and place.dtype.itemsize == allocation.unit and not allocation.untyped
    )
    return allocation if has_own_notes and mask is None else None


def _notes(allocation: Allocation, place: Place) -> Any:
    first = (int(place.address) - allocation.base) // allocation.unit + place.offset
    notes = allocation.undefined
    return strided_view(notes, notes.dtype, first, place.shape, list(map(int, place.strides)))


def _around(mask: Any, shape: tuple[int, ...]) -> tuple[Box, Any]:
    """The least box that holds all of the mask, and the mask within it unless that is full."""
    if mask is None:
        return (), None
    mask, box = np.broadcast_to(mask, shape), []
    for axis in range(len(shape)):
        used = np.flatnonzero(mask.any(tuple(a for a in range(len(shape)) if a != axis)))
        box.append(slice(int(used[0]), int(used[-1]) + 1))
    inner = mask[*box]
    return tuple(box), None if inner.all() else inner


def _view(allocation: Allocation, place: Place, box: Box) -> Any:
    strides = list(map(int, place.strides))
    offset = place.offset + sum(p.start * step for p, step in zip(box, strides, strict=False))
    shape = [part.stop - part.start for part in box] or place.shape
    byte = int(place.address) - allocation.base + offset * place.dtype.itemsize
    return strided_view(allocation.bytes, place.dtype, byte, shape, strides)
