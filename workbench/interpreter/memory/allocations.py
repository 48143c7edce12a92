"""Tracked allocations, and the addresses that lead to them.

An address is an int64. Each allocation sits in the middle of a wide range of its own, so an address
still names its allocation after any cast or arithmetic, and even when it is out of bounds.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
from numpy.typing import NDArray

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.interpreter.memory.causes import NEVER_WRITTEN, Causes
from workbench.interpreter.memory.place import MemRef, held_dtype, reach
from workbench.interpreter.numeric.values import intersect
from workbench.ir.arrays import row_major
from workbench.ir.gpu_types import space_of
from workbench.ir.types import MemRefType, VectorType
from workbench.runs.result import Actor, Buffer
from workbench.wording import times

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site

RANGE_BITS = 36
# Lowerings cut addresses of workgroup memory to 32 bits, so small buffers there get low ranges.
_LOW_RANGE_BITS = 22
_BOOKKEEPING_BYTES = 1024
_MOST_FREED_REMEMBERED = 2**17


class Allocation:
    """Bytes, with a note for each `unit` of them that says whether it is defined."""

    def __init__(
        self,
        buffer: Buffer,
        dtype: np.dtype[Any],
        base: int,
        copies: Any,
        blank: bool,
        causes: Causes,
    ) -> None:
        """One that is not `blank` is about to be filled, or to borrow an array."""
        self.buffer = buffer
        self.base = base
        self.size = math.prod(buffer.shape) * dtype.itemsize
        """In bytes, of one copy."""
        self.copy = np.arange(math.prod(copies)).reshape(copies) if math.prod(copies) > 1 else 0
        """Which copy each thread sees: workgroups and threads share an address, not the bytes."""
        self.bytes: NDArray[np.uint8] = (np.zeros if blank else np.empty)(
            self.size * math.prod(copies), np.uint8
        )
        self.item_bytes = self.unit = dtype.itemsize
        self.data = self.bytes.view(dtype)
        self.undefined: Any = np.full(self.data.size, NEVER_WRITTEN, np.uint8) if blank else None
        """0, `NEVER_WRITTEN` or a key of `causes`. `None` once all is defined."""
        self.causes = causes
        self.writes_until_recount: float = self.data.size
        self.untyped = False
        """Raw bytes, which take the type of their first access."""
        self.shared = True
        self._constant = False
        self.heap = False
        self.borrowed: Any = None
        """The array whose bytes it shows, until it is first written."""
        self.freed_by: Actor | None = None
        self._on_change: Callable[[Allocation], None] | None = None

    @property
    def constant(self) -> bool:
        return self._constant

    @constant.setter
    def constant(self, constant: bool) -> None:
        self._constant = constant
        self.note_change()

    def move_to(self, room: Any, notes: Any, on_change: Callable[[Allocation], None]) -> None:
        """Keeps its bytes in `room` from now on, and each unit's note at the same place in `notes`.

        `on_change` is called when it is freed, or when it holds its data or notes otherwise.
        """
        if not np.may_share_memory(self.bytes, room):
            room[...] = self.bytes
        if self.undefined is None or not np.may_share_memory(self.undefined, notes):
            if self._on_change:
                notes[...] = 0
            if self.undefined is not None:
                notes[:: self.unit] = self.undefined
        self.bytes, self.data, self.undefined = (
            room,
            room.view(self.data.dtype),
            notes[:: self.unit],
        )
        self.borrowed, self._on_change, self.writes_until_recount = None, on_change, math.inf

    def move_out(self) -> None:
        """Undoes `move_to`, so that nothing here keeps that room alive."""
        has_notes = self.undefined is not None and self.undefined.any()
        self.undefined, self._on_change = self.undefined.copy() if has_notes else None, None
        if self.borrowed is None:
            self.bytes = self.bytes.copy()
            self.data = self.bytes.view(self.data.dtype)

    def note_change(self) -> None:
        if self._on_change:
            self._on_change(self)

    def fill(self, values: Any) -> None:
        self.data.reshape(-1, *np.shape(values))[...] = values
        self.undefined = None
        self.note_change()

    def borrow(self, array: NDArray[Any]) -> None:
        """Takes the array's own bytes, read-only, until `own` is called."""
        self.bytes = array.reshape(-1).view(np.uint8)
        self.bytes.flags.writeable = False
        self.data, self.undefined, self.borrowed = self.bytes.view(self.data.dtype), None, array
        self.note_change()

    def own(self) -> None:
        """Makes its bytes writable, by copying them if they are borrowed."""
        if self.borrowed is not None:
            self.bytes = self.bytes.copy()
            self.data, self.borrowed = self.bytes.view(self.data.dtype), None

    def adapt(self, dtype: np.dtype[Any], alignment: int) -> None:
        """Makes `unit` divide an access of this type at a multiple of `alignment`."""
        size = dtype.itemsize
        if self.untyped and not (self.size % size or alignment % size):
            self.item_bytes = self.unit = size
            self.data = self.bytes.view(dtype)
            self.buffer = replace(self.buffer, shape=(self.size // size,), element=dtype.name)
            if self.undefined is not None:
                self.undefined = self.undefined[::size].copy()
            self.writes_until_recount = self.data.size
        if self.untyped:
            self.note_change()
        self.untyped = False
        unit = math.gcd(self.unit, size, alignment)
        if unit < self.unit:
            if self.undefined is not None:
                self.undefined = np.repeat(self.undefined, self.unit // unit)
            self.unit, self.data = unit, self.bytes.view(f"u{unit}")
            self.note_change()

    def note_written(self, units: int) -> None:
        self.writes_until_recount -= units
        if self.writes_until_recount <= 0:
            missing = np.count_nonzero(self.undefined)
            self.writes_until_recount = max(int(missing), self.undefined.size // 16)
            if not missing:
                self.undefined = None
                self.note_change()

    def expect_notes(self) -> None:
        """Prepares for the store of something undefined."""
        if self.undefined is None:
            self.undefined = np.zeros(self.data.size, np.uint8)
            self.note_change()

    def element_at(self, byte: int) -> tuple[int, ...]:
        """The index of the element that holds a byte. Its first entry may be out of range."""
        rest, index = int(byte) // self.item_bytes, []
        for stride in row_major(self.buffer.shape):
            index.append(rest // max(stride, 1))
            rest -= index[-1] * max(stride, 1)
        return tuple(index)


class Memory:
    def __init__(self) -> None:
        self.ranges: dict[int, Allocation] = {}
        self.causes = Causes()
        self.touched: list[Allocation] | None = None
        """While compiled code runs: the buffers that plain meanings have made or accessed."""
        self._numbers = count(1)
        self._low_numbers = list(range(2 ** (31 - _LOW_RANGE_BITS) - 1, 0, -1))
        self._live_bytes = 0
        self._freed: deque[int] = deque()

    def check_size(self, op: Site, shape: Sequence[Any], item_bytes: int) -> None:
        size = math.prod(map(int, shape)) * item_bytes
        if size > limits.ALLOCATION_BYTES:
            raise WorkbenchError(
                f"line {op.line}: {op.name} needs {size / 2**30:,.1f} GiB for {times(shape)} "
                f"elements. The limit is {limits.ALLOCATION_BYTES / 2**30:g} GiB "
                "(workbench.limits.ALLOCATION_BYTES).",
                op.line,
            )

    def allocate(
        self,
        op: Site,
        buffer: Buffer,
        dtype: np.dtype[Any],
        copies: tuple[int, ...] = (),
        blank: bool = True,
    ) -> Allocation:
        if any(size < 0 for size in buffer.shape):
            op.fault("undefined", f"allocates a buffer of shape {times(buffer.shape)}")
        self.check_size(op, [n for n in copies if n > 1] + list(buffer.shape), dtype.itemsize)
        size = math.prod(buffer.shape) * dtype.itemsize
        self._count_bytes(op, size * math.prod(copies) + _BOOKKEEPING_BYTES)
        if buffer.space == "workgroup" and size < 2 ** (_LOW_RANGE_BITS - 2) and self._low_numbers:
            base = (2 * self._low_numbers.pop() + 1) << (_LOW_RANGE_BITS - 1)
        else:
            base = (2 * next(self._numbers) + 1) << (RANGE_BITS - 1)
        allocation = self.ranges[_range_of(base)] = Allocation(
            buffer, dtype, base, copies, blank, self.causes
        )
        if self.touched is not None:
            self.touched.append(allocation)
        return allocation

    def allocate_memref(
        self,
        op: Site,
        name: str,
        type_: MemRefType,
        sizes: Sequence[int],
        copies: tuple[int, ...] = (),
        blank: bool = True,
    ) -> MemRef:
        """A new buffer with the strides and the offset that its type asks for."""
        strides: list[int] = []
        span = 1
        for size, fixed in reversed(
            list(zip(sizes, type_.strides or row_major(sizes), strict=True))
        ):
            strides.insert(0, span if fixed is None else fixed)
            span = max(span, abs(strides[0]) * size)
        below, above = reach(sizes, strides)
        offset = -below if type_.offset is None else type_.offset
        dense = not offset and tuple(strides) == row_major(sizes)
        shape = sizes if dense or 0 in sizes else [offset + above + 1]
        element = type_.element
        if isinstance(element, VectorType):
            shape, element = [*shape, *element.shape], element.element
        buffer = Buffer(
            name, tuple(shape), element.text, space_of(type_.space) or "global", op.line
        )
        allocation = self.allocate(op, buffer, held_dtype(type_.element), copies, blank)
        allocation.untyped = element.text == "i8" and len(shape) == 1
        return MemRef.of(type_, allocation.base, offset, sizes, strides)

    def free(self, allocation: Allocation, by: Actor) -> None:
        self._live_bytes -= allocation.bytes.size + _BOOKKEEPING_BYTES
        allocation.freed_by, allocation.undefined, allocation.borrowed = by, None, None
        allocation.note_change()
        allocation.bytes = allocation.data = np.zeros(0, np.uint8)
        if allocation.base < 2**RANGE_BITS:
            self._low_numbers.insert(0, allocation.base >> _LOW_RANGE_BITS)
            return
        self._freed.append(_range_of(allocation.base))
        if len(self._freed) > _MOST_FREED_REMEMBERED:
            del self.ranges[self._freed.popleft()]

    def release(self) -> None:
        self.ranges.clear()

    def owner(self, address: int) -> Allocation | None:
        return self.ranges.get(_range_of(address))

    def owners(self, address: Any, active: Any) -> Iterator[tuple[Allocation | None, Any]]:
        """Each allocation that the active addresses point into, with the mask of those that do."""
        if type(address) is int:
            yield self.owner(address), active
            return
        ranges = np.where(
            address >> RANGE_BITS, address >> RANGE_BITS, -(address >> _LOW_RANGE_BITS)
        )
        if (first := int(ranges.min())) == ranges.max():
            yield self.ranges.get(first), active
            return
        for number in np.unique(ranges).tolist():
            if np.any(mask := intersect(active, ranges == number)):
                yield self.ranges.get(number), mask

    def _count_bytes(self, op: Site, size: int) -> None:
        self._live_bytes += size
        if self._live_bytes > limits.ALLOCATION_BYTES:
            allowed = psutil.virtual_memory().total * limits.WORKER_MEMORY_SHARE
            if self._live_bytes > allowed:
                raise WorkbenchError(
                    f"line {op.line}: with this {op.name} the program's buffers take more than "
                    f"{allowed / 2**30:.1f} GiB (workbench.limits.WORKER_MEMORY_SHARE). "
                    "Is a dealloc missing?",
                    op.line,
                )


def _range_of(address: int) -> int:
    return address >> RANGE_BITS or -(address >> _LOW_RANGE_BITS)
