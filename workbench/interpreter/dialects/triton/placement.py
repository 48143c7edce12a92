"""Where Triton's allocator has put each buffer of shared memory.

In a run every buffer has bytes of its own. On the device those at overlapping `allocation.offset`s
share theirs, so a write to one spoils the other, which is a fault if that is read afterwards.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.buffers import allocation_of
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import intersect
from workbench.ir.model import Op


@dataclass
class _Extent:
    function: Op
    """Its offset counts from the start of this function's part."""
    start: int
    end: int
    is_spoiled: Any = np.False_
    """For each program."""
    spoiled_by: str = ""


class Placement:
    """For `Machine.state`."""

    def __init__(self) -> None:
        self._extents: dict[Allocation, _Extent] = {}

    def place(self, op: Site, buffer: MemRef, size: int) -> None:
        if extent := _extent_of(op, size):
            self._extents = {key: each for key, each in self._extents.items() if not key.freed_by}
            self._extents[allocation_of(op, buffer)] = extent

    def note_write(self, op: Site, buffer: MemRef) -> None:
        if extent := self._extent_holding(op, buffer):
            self._spoil(op, extent)
            extent.is_spoiled = extent.is_spoiled & ~intersect(np.True_, op.machine.mask)

    def note_scratch(self, op: Site) -> None:
        """For an op that moves data between warps through a buffer of its own."""
        if self._extents and (extent := _extent_of(op, op.attributes.get("allocation.size", 0))):
            self._spoil(op, extent)

    def check_read(self, op: Site, buffer: MemRef) -> None:
        extent = self._extent_holding(op, buffer)
        if extent and (position := op.machine.find_first(extent.is_spoiled, 0)) is not None:
            name = allocation_of(op, buffer).buffer.name
            text = f"reads {name}, which {extent.spoiled_by} overwrote"
            advice = "Their places in shared memory overlap."
            op.machine.report(op.describe("race", text, position, advice))

    def _extent_holding(self, op: Site, buffer: MemRef) -> _Extent | None:
        is_one = self._extents and not np.ndim(buffer.address)
        return self._extents.get(allocation_of(op, buffer)) if is_one else None

    def _spoil(self, op: Site, written: _Extent) -> None:
        for other in self._extents.values():
            overlaps = max(other.start, written.start) < min(other.end, written.end)
            if overlaps and other is not written and other.function is written.function:
                other.is_spoiled = other.is_spoiled | intersect(np.True_, op.machine.mask)
                other.spoiled_by = f"the {op.name} on line {op.line}"


def _extent_of(op: Site, size: int) -> _Extent | None:
    """`None` before allocation, and where a buffer is split among the workgroups of a cluster."""
    start = op.attributes.get("allocation.offset")
    *_, function, module = op.ir.ancestors()
    if start is None or module.attributes.get("ttg.num-ctas", 1) > 1:
        return None
    return _Extent(function, start, start + size)
