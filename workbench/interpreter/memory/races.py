"""Finds two threads that touch the same bytes, one of them writing, with no barrier between them.

Each allocation remembers two readers and two writers for every cell, as stamps that pack the op and
the thread into an int64. A cell is as wide as the accesses allow, often a whole row of a tile, and
reads are only listed until something writes to their allocation.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.access_faults import VERBS, name_element
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.place import Place
from workbench.interpreter.memory.stamps import Stamps
from workbench.interpreter.numeric.values import bits, expand
from workbench.lowering.source_map import SourceLines, cite_python
from workbench.runs.launch import Launch
from workbench.runs.result import Fault

_MOST_LISTED_BYTES = 16 * 2**20
_MOST_EQUAL_WRITES = 2**15
_WIDEST_CELL = 2**16
_MOST_RACES = 20
_NO_PLACE = Place(0, np.dtype(np.uint8))
_ROLES = ("writer", "other writer", "reader", "other reader")


@dataclass
class _History:
    cell_bytes: int
    cells: dict[str, NDArray[np.int64]] = field(default_factory=dict)
    listed: list[tuple[Access, Any]] = field(default_factory=list)
    listed_bytes: int = 0
    equal_writes: list[tuple[Any, Any]] | None = field(default_factory=list)
    """The cells and stamps of this batch's unordered writes of one value; `None` if too many."""

    def note_equal(self, cells: Any, stamps: Any) -> None:
        if self.equal_writes is not None and cells.size:
            self.equal_writes.append((cells, stamps))
            if sum(256 + cells.size for cells, _ in self.equal_writes) > _MOST_EQUAL_WRITES:
                self.equal_writes = None

    def narrow(self, cell_bytes: int) -> None:
        if cell_bytes < self.cell_bytes:
            factor, self.cell_bytes = self.cell_bytes // cell_bytes, cell_bytes
            self.cells = {role: np.repeat(stamps, factor) for role, stamps in self.cells.items()}
            if self.equal_writes:
                self.equal_writes = None

    def stamps(self, role: str, allocation: Allocation) -> NDArray[np.int64]:
        if role not in self.cells:
            self.cells[role] = np.zeros(-(-allocation.bytes.size // self.cell_bytes), np.int64)
        return self.cells[role]


class RaceDetector:
    def __init__(self, launch: Launch, faults: list[Fault], source_map: SourceLines) -> None:
        self._stamps = Stamps(launch)
        self._faults, self._source_map = faults, source_map
        self._histories: dict[Allocation, _History] = {}
        self._reported: set[tuple[int, int]] = set()
        self._threads: Threads | None = None

    def barrier(self, threads: Threads, arrived: Any) -> None:
        self._stamps.barrier(threads, arrived)

    def arrive(self, threads: Threads, barrier: int, subgroups: Any) -> None:
        if threads is not self._threads:
            self._begin_batch(threads)
        self._stamps.arrive(threads, barrier, subgroups)

    def wait(self, barrier: int, subgroups: Any) -> None:
        if self._stamps.clocks:
            self._stamps.clocks.wait(barrier, subgroups)

    def lanes_meet(self) -> None:
        self._stamps.lanes_meet()

    def synchronize(self, workgroups: Any, acquires: bool, releases: bool) -> None:
        """The workgroups of these numbers made an atomic access that orders their other ones."""
        self._stamps.synchronize(workgroups, acquires, releases)

    def see(self, access: Access, data: Any) -> None:
        allocation, threads = access.allocation, access.op.machine.threads
        if not allocation.shared or threads is None or len(self._reported) >= _MOST_RACES:
            return
        if access.op.name == "llvm.cmpxchg" or (
            access.op.attributes.get("ordering") and access.kind != "atomic"
        ):
            return  # made to be used beside other threads' plain loads and atomics
        if threads is not self._threads:
            self._begin_batch(threads)
        if (history := self._histories.get(allocation)) is None:
            history = self._histories[allocation] = _History(_WIDEST_CELL)
        stamps = self._stamps.of(access, threads)
        if data is None and "writer" not in history.cells:
            history.listed.append((replace(access, place=_NO_PLACE), stamps))
            history.listed_bytes += 500 + 8 * np.size(access.start) + np.size(access.active)
            if history.listed_bytes > _MOST_LISTED_BYTES:
                self._enter_listed(history)
        elif data is None:
            self._read(history, access, stamps)
        else:
            self._enter_listed(history)
            self._write(history, access, stamps, data)

    def _begin_batch(self, threads: Threads) -> None:
        self._threads, self._stamps.clocks = threads, None
        self._histories = {
            allocation: replace(history, equal_writes=[])
            for allocation, history in self._histories.items()
            if not allocation.freed_by and allocation.buffer.space != "workgroup"
        }

    def _enter_listed(self, history: _History) -> None:
        for access, stamps in history.listed:
            self._read(history, access, stamps)
        history.listed, history.listed_bytes = [], 0

    def _read(self, history: _History, access: Access, stamps: tuple[Any, int]) -> None:
        for active, extreme in _extreme_readers(access, stamps[0] + stamps[1]):
            cells, mine = _cells(history, replace(access, active=active), extreme)
            if "writer" in history.cells:
                writers = history.cells["writer"][cells]
                racing = self._stamps.concurrent(writers, mine)
                if racing.any() and "other writer" in history.cells:
                    racing &= ~self._has_seen_the_value(history, cells, mine)
                self._report(history, access, racing, cells, mine, writers)
            last = history.stamps("reader", access.allocation)
            displaced = last[cells]
            last[cells] = mine
            now = last[cells]
            for others in (displaced, mine):
                if (keep := (others != 0) & self._stamps.other_thread(others, now)).any():
                    second = history.stamps("other reader", access.allocation)
                    # No barrier orders another workgroup's read, so that one is never forgotten.
                    held = second[cells]
                    keep &= (held == 0) | ~self._stamps.other_workgroup(held, now)
                    second[cells[keep]] = others[keep]

    def _has_seen_the_value(self, history: _History, cells: Any, mine: Any) -> Any:
        """Where several threads wrote one value, a reader need only follow one of them."""
        equal = history.cells["other writer"][cells] != 0
        if history.equal_writes is None or not equal.any():
            return equal
        if not history.equal_writes:
            return np.False_
        earlier = map(np.concatenate, zip(*history.equal_writes, strict=True))
        return equal & self._stamps.follows_any(cells, mine, *earlier)

    def _write(self, history: _History, access: Access, stamps: tuple[Any, int], data: Any) -> None:
        allocation = access.allocation
        threads = expand(stamps[0] + stamps[1], access.rank)
        cells, mine = _cells(history, access, threads)
        last = history.stamps("writer", allocation)
        earlier = {role: history.cells[role][cells] for role in _ROLES if role in history.cells}
        racing = {role: self._stamps.concurrent(them, mine) for role, them in earlier.items()}
        last[cells] = order = np.arange(cells.size)
        winner = last[cells]
        last[cells] = earlier["writer"]
        shared = np.zeros(cells.size, bool)
        if access.kind != "atomic" and (winner != order).any():
            shared = self._stamps.other_thread(mine[winner], mine)
        if not (shared.any() or any(found.any() for found in racing.values())):
            last[cells] = mine
            if "other writer" in history.cells:
                history.cells["other writer"][cells] = 0
            return
        if history.cell_bytes > access.unit:
            history.narrow(access.unit)
            return self._write(history, access, stamps, data)
        new = _flattened(access, threads, bits(data))
        changes = new != bits(allocation.data)[cells]
        changes |= (earlier["writer"] == 0) | (access.kind == "atomic")
        for role, found in racing.items():
            self._report(history, access, found & changes, cells, mine, earlier[role], role)
        self._report(history, access, shared & (new != new[winner]), cells, mine, mine[winner])
        last[cells] = mine
        second = history.stamps("other writer", allocation)
        second[cells] = np.where(racing["writer"], earlier["writer"], second[cells] * ~changes)
        second[cells[shared]] = mine[shared]
        equal = second[cells] != 0
        history.note_equal(cells[equal], mine[equal])
        history.note_equal(cells[racing["writer"]], earlier["writer"][racing["writer"]])

    def _report(
        self,
        history: _History,
        access: Access,
        racing: Any,
        cells: Any,
        mine: Any,
        theirs: Any,
        role: str = "writer",
    ) -> None:
        if not racing.any():
            return
        at = int(np.argmax(racing))
        actor, other = self._stamps.actor(int(mine[at])), self._stamps.actor(int(theirs[at]))
        if (lines := (min(actor.line, other.line), max(actor.line, other.line))) in self._reported:
            return
        self._reported.add(lines)
        allocation = access.allocation
        element = allocation.element_at(int(cells[at]) * history.cell_bytes % allocation.size)
        same_workgroup = actor.workgroup == other.workgroup
        message = (
            f"line {actor.line}: {actor.op} {VERBS[access.kind]} {name_element(element)} of "
            f"{allocation.buffer.name} ({actor.thread}), which {other} "
            f"{'reads' if 'reader' in role else 'writes'}"
            + (
                " with no barrier between them."
                if same_workgroup
                else ". Nothing orders workgroups."
            )
        )
        message += cite_python(self._source_map, actor.line, other.line)
        ids = (actor.workgroup, actor.subgroup, actor.lane)
        facts = (allocation.buffer, element, other)
        self._faults.append(
            Fault("race", message, actor.line, actor.op, *ids, *facts, went_on=True)
        )


def _extreme_readers(access: Access, stamps: Any) -> list[tuple[Any, Any]]:
    """Of threads that read the same place, the first and the last stand for all: masks, stamps."""
    stamps = np.asarray(expand(stamps, access.rank))
    shape = np.broadcast_shapes(stamps.shape, np.shape(access.start), np.shape(access.active))
    starts = (1,) * (len(shape) - np.ndim(access.start)) + np.shape(access.start)
    axes = tuple(axis for axis, size in enumerate(shape) if size > starts[axis])
    if not axes:
        return [(access.active, stamps)]
    active = True if access.active is None else access.active
    lead = np.broadcast_shapes(stamps.shape, np.shape(active), (1,) * len(shape))
    stamps = np.broadcast_to(stamps, lead)
    last = stamps.max(axes, keepdims=True, initial=0, where=active)
    first = stamps.min(axes, keepdims=True, initial=np.iinfo(np.int64).max, where=active)
    reading = None if access.active is None else last != 0
    return [(reading, first), (reading, last)]


def _cells(history: _History, access: Access, stamps: Any) -> tuple[Any, Any]:
    """The cells that the access touches and who touches each, as flat arrays."""
    rows = bool(access.shape) and access.strides[-1] == 1
    pattern = int(np.bitwise_or.reduce(access.start, axis=None)) | (access.shape[-1] if rows else 1)
    for stride in access.strides[: -1 if rows else None]:
        pattern |= stride
    history.narrow((pattern & -pattern) * access.unit)
    if history.cell_bytes < access.unit:
        pieces = access.unit // history.cell_bytes
        strides = (*(stride * pieces for stride in access.strides), 1)
        shape, start = (*access.shape, pieces), access.start * pieces
    else:
        units = history.cell_bytes // access.unit
        shape, strides, start = access.shape, access.strides, access.start // units
        if units > 1:
            shape = (*shape[:-1], shape[-1] // units)
            strides = (*(stride // units for stride in strides[:-1]), 1)
    access = replace(access, start=start, shape=shape, strides=strides)
    each = expand(np.asarray(stamps), len(shape))
    return _flattened(access, stamps, access.offsets()), _flattened(access, stamps, each)


def _flattened(access: Access, stamps: Any, values: Any) -> Any:
    lead = np.broadcast_shapes(np.shape(access.start), np.shape(stamps), np.shape(access.active))
    extra = np.ndim(values) - len(lead) - len(access.shape)
    lead = (1,) * max(extra, 0) + lead
    values = np.broadcast_to(values, lead + access.shape)
    return (
        values if access.active is None else values[np.broadcast_to(access.active, lead)]
    ).ravel()
