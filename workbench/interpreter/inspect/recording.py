"""Observers that note memory accesses for the views: all of one workgroup's, and last writers."""

import math
from typing import Any

import numpy as np

from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads, threads_per_workgroup, visible_ids
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.numeric.values import expand, intersect, pick
from workbench.runs.launch import Launch
from workbench.runs.result import Actor, Finished, MemoryAccess, Triple

_MOST_ACCESSES = 20_000
_MOST_ELEMENTS = 2**24
_THREAD_BITS = 40


class Recorder:
    """Notes the accesses of one workgroup of one launch; or of the host, if `launch` is None."""

    def __init__(self, machine: Machine, launch: int | None, workgroup: Triple) -> None:
        self.accesses: list[MemoryAccess] = []
        self.complete = True
        self._machine, self._launch, self._workgroup = machine, launch, workgroup
        self._epoch = self._elements = 0
        machine.observers.append(self._see)
        machine.barrier_observers.append(self._barrier)
        machine.is_serial = launch is not None
        machine.keeps_order = lambda: self._index() is not None

    def _index(self) -> tuple[int, ...] | None:
        threads = self._machine.threads
        if self._launch is None:
            return ()
        ours = threads and len(self._machine.launches) - 1 == self._launch
        return threads.index_of(self._workgroup) if threads and ours else None

    def _barrier(self, threads: Threads, arrived: Any) -> None:
        if index := self._index():
            self._epoch += bool(pick(arrived, (*index, 0, 0)))

    def _see(self, access: Access, data: Any) -> None:
        if (index := self._index()) is None:
            return
        machine, op, allocation = self._machine, access.op, access.allocation
        place = access.place.scattered()
        byte = place.address - allocation.base + place.offset * place.dtype.itemsize
        mask = expand(intersect(np.True_, access.active), len(access.place.shape))
        own = np.broadcast_shapes(np.shape(byte), np.shape(mask), machine.shape + (1,) * place.rank)
        running = np.broadcast_to(intersect(np.True_, machine.mask), machine.shape)
        at = (slice(None),) * (len(machine.shape) - 5 if index else 0) + index
        ids = np.nonzero(running[at]) if machine.shape else None
        offsets, mask = (np.broadcast_to(a, own)[at][ids] for a in (byte, mask))
        if not len(offsets):
            return
        self._elements += offsets.size
        if len(self.accesses) >= _MOST_ACCESSES or self._elements > _MOST_ELEMENTS:
            self.complete = False
            raise Finished
        level = machine.threads.launch.level if machine.threads else "workgroup"
        moved = op.ir.results if access.kind != "write" else op.ir.operands
        self.accesses.append(
            MemoryAccess(
                op.name,
                op.line,
                access.kind,
                allocation.buffer,
                self._epoch,
                offsets,
                allocation.item_bytes,
                np.array(mask),
                ids[-2] if ids and level != "workgroup" else None,
                ids[-1] if ids and level == "lane" else None,
                place.dtype.itemsize,
                place.is_block or place.collective,
                moved[0].name if moved else None,
            )
        )


class WriterLog:
    """For each unit of memory, the op and thread that wrote it. A plain copy keeps the source's."""

    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self._events: dict[tuple[Site, Launch | None], int] = {}
        self._stamps: dict[Allocation, Any] = {}
        self._copied: Any = 0
        machine.observers.append(self._see)
        machine.is_serial = False

    def _of(self, allocation: Allocation) -> Any:
        if (stamps := self._stamps.get(allocation)) is None:
            self._stamps = {a: s for a, s in self._stamps.items() if not a.freed_by}
            stamps = np.zeros(allocation.data.size, np.int64)
        elif stamps.size != allocation.data.size:
            stamps = np.repeat(stamps, allocation.data.size // stamps.size)
        self._stamps[allocation] = stamps
        return stamps

    def _see(self, access: Access, data: Any) -> None:
        copying = access.op.name.endswith((".copy", ".memcpy"))
        if data is None:
            self._copied = access.get(self._of(access.allocation)) if copying else 0
            return
        threads = self._machine.threads
        number: Any = 0
        if threads:
            subgroups, lanes = threads.shape[3:]
            number = (threads.workgroup_number * subgroups + threads.subgroup_id) * lanes
            number = expand(number + threads.lane_id, access.rank + len(access.shape))
        key = (access.op, threads.launch if threads else None)
        stamps = (self._events.setdefault(key, len(self._events)) + 1 << _THREAD_BITS) + number
        if copying and np.shape(self._copied) == np.shape(data):
            stamps = np.where(self._copied, self._copied, stamps)
        access.put(self._of(access.allocation), stamps)

    def actor(self, allocation: Allocation, byte: int) -> Actor | None:
        event, number = divmod(int(self._of(allocation)[byte // allocation.unit]), 2**_THREAD_BITS)
        if not event:
            return None
        op, launch = list(self._events)[event - 1]
        if launch is None:
            return Actor(op.name, op.line)
        shape = (*launch.grid[::-1], *threads_per_workgroup(launch))
        z, y, x, subgroup, lane = map(int, np.unravel_index(number % math.prod(shape), shape))
        return Actor(op.name, op.line, *visible_ids(launch, (x, y, z), subgroup, lane))
