"""Accesses through a tensor of pointers, made row by row where the pointers of a row are adjacent.

Bounds, races and the copy itself then cost one step for each row, and not for each element.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.access import resolve
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric.values import Undefined
from workbench.runs.result import Trap

_FEWEST_ELEMENTS = 2**12
_SHORTEST_ROW = 8
_MOST_LENGTHS = 2


@dataclass(frozen=True)
class Rows:
    op: Site
    axis: int
    """The axis along which the rows run, from the end."""
    shape: tuple[int, ...]
    """Of the whole access, with that axis last."""
    parts: list[tuple[Place, Any]]
    """For each length that the mask leaves of a row, the longest first: the rows, and which."""

    def load(self, padding: Any) -> Any:
        """`None` if something is undefined, which the plain path tracks."""
        loaded = [self.op.load(place, chosen) for place, chosen in self.parts]
        if any(isinstance(each, Undefined) for each in (*loaded, padding)):
            return None
        if self.parts[0][1] is None and loaded[0].shape[-1] == self.shape[-1]:
            return loaded[0].swapaxes(self.axis, -1)
        padding = 0 if padding is None else padding.swapaxes(self.axis, -1)
        value = np.empty(np.broadcast_shapes(self.shape, np.shape(padding)), loaded[0].dtype)
        value[...] = padding
        for (_, chosen), rows in zip(self.parts, loaded, strict=True):
            np.copyto(value[..., : rows.shape[-1]], rows, where=True if chosen is None else chosen)
        return value.swapaxes(self.axis, -1)

    def store(self, value: Any) -> None:
        for place, chosen in self.parts:
            self.op.store(place, value.swapaxes(self.axis, -1)[..., : place.shape[0]], chosen)


def find_rows(op: Site, place: Place, mask: Any) -> Rows | None:
    """The access as rows, for a place that has an address for each element.

    `None` if it is too small to gain, if it is no such rows, or if it would fault.
    """
    pointers, size = place.address, place.dtype.itemsize
    if np.size(pointers) < _FEWEST_ELEMENTS or op.machine.keeps_order():
        return None
    axes = (axis for axis in range(-1, -place.rank - 1, -1) if _starts_a_row(pointers, axis, size))
    if (axis := next(axes, None)) is None or not op.machine.request.fast_paths:
        return None
    pointers = pointers.swapaxes(axis, -1)
    if not (pointers[..., 1:] - pointers[..., :-1] == size).all():
        return None
    corners = replace(place, address=pointers[..., 0], rank=place.rank - 1, strides=(1,))
    mask = None if mask is None else mask.swapaxes(axis, -1)
    lengths = _group_by_length(mask, pointers.shape[-1])
    parts = [(replace(corners, shape=(length,)), chosen) for length, chosen in lengths]
    try:
        for rows, chosen in parts:
            list(resolve(op, "write", rows, chosen))
    except Trap:
        return None
    shape = np.broadcast_shapes(pointers.shape, np.shape(mask))
    return Rows(op, axis, shape, parts) if parts else None


def _starts_a_row(pointers: Any, axis: int, size: int) -> bool:
    if pointers.shape[axis] < _SHORTEST_ROW:
        return False
    first, second = pointers.swapaxes(axis, -1).flat[:2]
    return bool(second - first == size)


def _group_by_length(mask: Any, full: int) -> list[tuple[int, Any]]:
    """Empty unless the mask only cuts rows short, to a few lengths."""
    if mask is None or mask.all():
        return [(full, None)]
    if (mask[..., 1:] > mask[..., :-1]).any():
        return []
    lengths = np.where(mask[..., -1:], full, mask.argmin(-1, keepdims=True))
    distinct = np.unique(lengths[lengths > 0])[::-1].tolist()
    groups = ((length, lengths == length) for length in distinct[: _MOST_LENGTHS + 1])
    found = [(length, None if chosen.all() else chosen) for length, chosen in groups]
    return found if len(found) <= _MOST_LENGTHS else []
