"""Finds two iterations of a parallel loop that touch one element, of which one writes it.

The iterations run in order, so each element needs only two stamps: of the first iteration that
touched it, and of the last that wrote it. A stamp packs a clock, which ticks at each iteration,
with the op. The clock never goes back, so stamps from an earlier run of a loop need no clearing.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.access_faults import VERBS, element_of_access, name_element
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.numeric.values import bits, expand, intersect, pick
from workbench.ir.model import Op
from workbench.ir.types import DialectType, MemRefType
from workbench.runs.result import Actor

TICK = 2**24
"""One step of the clock. The bits below it number the op."""
_READERS = ("load", "transfer_read", "gather", ".dim", "view", "cast", "_shape", "getelementptr")
_OWN_SPACES = {"#gpu.block": ("workgroup", "private"), "#gpu.": ("private",)}
"""The memory of which each iteration will have its own, once a loop is mapped to these ids."""


def may_write_memory(loop: Op) -> bool:
    """Whether an op in the loop's body could write to a buffer."""
    return any(
        "callee" in op.attributes
        or op.name.endswith(("call", "call_indirect"))
        or (
            any(isinstance(value.type, MemRefType | DialectType) for value in op.operands)
            and not (op.results and op.name.endswith(_READERS))
        )
        for op in loop.walk()
        if op is not loop
    )


@dataclass
class Shadow:
    """The stamps of each unit of an allocation."""

    first: NDArray[np.int64]
    """Of the first plain access."""
    wrote: NDArray[np.int64]
    """Of the last plain write, or of the first atomic."""


@dataclass
class IterationWatch:
    """Watches the parallel loops at one depth of nesting, one after the other."""

    loop: Site
    ranges: Sequence[range] = ()
    """The loop's counters, if all threads have the same."""
    began: int = TICK
    """The clock of the loop's first iteration."""
    current: int = 0
    """The clock of the running iteration."""
    exempt: Callable[[Allocation], bool] = bool
    _shadows: dict[Allocation, Shadow] = field(default_factory=dict)
    _accesses: dict[tuple[Site, str], int] = field(default_factory=dict)

    def next_iteration(self) -> None:
        self.current += TICK

    def number_of(self, op: Site, kind: str) -> int:
        """What an access adds to the clock to make its stamp."""
        return self._accesses.setdefault((op, kind), len(self._accesses))

    def shadow_of(self, allocation: Allocation) -> Shadow:
        units = allocation.data.size
        if (shadow := self._shadows.get(allocation)) is None:
            if len(self._shadows).bit_count() == 1:  # rarely enough to take linear time
                self._shadows = {a: known for a, known in self._shadows.items() if not a.freed_by}
            shadow = Shadow(np.zeros(units, np.int64), np.zeros(units, np.int64))
            self._shadows[allocation] = shadow
        elif shadow.first.size != units:  # it is now accessed in pieces of another size
            old = np.arange(units) * shadow.first.size // units
            shadow.first, shadow.wrote = shadow.first[old], shadow.wrote[old]
        return shadow

    def see(self, access: Access, data: Any) -> None:
        """An observer of the machine's."""
        if self.exempt(access.allocation):
            return
        shadow, stamp = self.shadow_of(access.allocation), self.current
        stamp += self.number_of(access.op, access.kind)
        first, wrote = access.get(shadow.first), access.get(shadow.wrote)
        if access.kind == "atomic" or access.op.attributes.get("ordering"):
            if data is not None:
                self._check(access, first)
                access.put(shadow.wrote, np.where(wrote < self.began, stamp, wrote))
            return
        if data is None:
            self._check(access, wrote)
        else:
            if np.any(self._is_earlier(first) | self._is_earlier(wrote)):
                # Iterations that store the same value give one answer in any order.
                old = access.get(access.allocation.data)
                changes = (wrote < self.began) | (bits(old) != bits(data))
                self._check(access, np.where(self._is_earlier(wrote), wrote, first) * changes)
            access.put(shadow.wrote, stamp)
        if np.any(is_new := first < self.began):
            access.put(shadow.first, np.where(is_new, stamp, first))

    def _is_earlier(self, stamps: Any) -> Any:
        return (stamps >= self.began) & (stamps < self.current)

    def _check(self, access: Access, stamps: Any) -> None:
        """Reports a race if the access meets one of these stamps from an earlier iteration."""
        if not (earlier := self._is_earlier(stamps)).any():
            return
        op, axes = access.op, len(access.shape)
        position = op.machine.find_first(
            intersect(earlier, expand(access.active, axes)), access.rank + axes
        )
        if position is None:
            return
        clock, number = divmod(int(pick(stamps, position)), TICK)
        site, kind = list(self._accesses)[number]
        if any(fault.kind == "race" and fault.line == op.line for fault in op.machine.faults):
            return
        element, buffer = element_of_access(access, position), access.allocation.buffer
        other = replace(op.actor(position), op=site.name, line=site.line)
        iterations = (self._iteration(each) for each in (self.current // TICK, clock))
        text = conflict_text(
            self.loop,
            f"{VERBS[access.kind]} {name_element(element)} of {buffer.name}",
            f"{Actor(site.name, site.line)} {VERBS[kind]}",
            *iterations,
        )
        facts = {"buffer": buffer, "element": element, "other": other}
        op.machine.report(op.describe("race", text, position, "", **facts))

    def _iteration(self, clock: int) -> tuple[int, ...]:
        number, counters = clock - self.began // TICK, []
        for trips in reversed(self.ranges):
            number, rest = divmod(number, -((trips.start - trips.stop) // trips.step))
            counters.append(trips[rest])
        return tuple(reversed(counters)) or (number,)


def conflict_text(
    loop: Site, access: str, other: str, mine: tuple[int, ...], theirs: tuple[int, ...]
) -> str:
    """The words of a race between two iterations, given their counters."""
    now, before = (each[0] if len(each) == 1 else each for each in (mine, theirs))
    return (
        f"{access} in iteration {now} of the {loop.name} at line {loop.line}, and {other} it in "
        f"iteration {before}. Nothing orders the iterations of a parallel loop"
    )


@dataclass
class IterationWatches:
    """A run's watches, outermost first, of which the first `depth` have a loop that is running."""

    watches: list[IterationWatch] = field(default_factory=list)
    depth: int = 0
    reduced: tuple[Allocation | None, ...] = ()
    """The variables that the next loop reduces into, as `omp.wsloop` declares them."""

    @contextmanager
    def watching(self, loop: Site, ranges: Sequence[range] = ()) -> Iterator[IterationWatch]:
        """Checks each access while the loop runs. The caller calls `next_iteration`."""
        machine = loop.machine
        if self.depth == len(self.watches):
            self.watches.append(IterationWatch(loop))
        watch, outer = self.watches[self.depth], (machine.observers, machine.is_serial)
        watch.loop, watch.ranges, watch.began = loop, ranges, watch.current + TICK
        watch.exempt = _exemption(loop.ir, self.reduced)
        machine.observers, machine.is_serial = [watch.see, *machine.observers], False
        self.depth += 1
        try:
            yield watch
        finally:
            machine.observers, machine.is_serial = outer
            self.depth -= 1


def _exemption(loop: Op, reduced: Sequence[Allocation | None]) -> Callable[[Allocation], bool]:
    """Tells the buffers that iterations only seem to share."""
    mapping = str(loop.attributes.get("mapping", ""))
    spaces = next((own for ids, own in _OWN_SPACES.items() if ids in mapping), ())
    own_lines = {op.line for op in loop.walk() if "alloc" in op.name}

    def is_exempt(allocation: Allocation) -> bool:
        buffer = allocation.buffer
        return buffer.line in own_lines or buffer.space in spaces or allocation in reduced

    return is_exempt
