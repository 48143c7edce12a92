"""Copies that a thread starts, and whose target it may read only after it has waited for them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric.values import intersect, split


@dataclass(eq=False)
class AsyncCopy:
    place: Place
    value: Any
    mask: Any
    waiting: Any
    """The threads that started it and have not waited for it."""
    group: Any
    """How many groups each thread had committed before."""


class AsyncCopies:
    """One queue of copies in flight, for `Machine.state`. All acts for the running threads only.

    A copy's target holds the new data at once, marked so that to load it is a race. The wait stores
    it again without the mark, so other threads need a barrier after the wait.
    """

    def __init__(self) -> None:
        self._threads: Threads | None = None
        self._pending: list[AsyncCopy] = []
        self._groups: Any = np.int64(0)

    def start(self, op: Site, place: Place, value: Any, mask: Any = None) -> AsyncCopy:
        """Starts to store `value`, which was loaded from the source already."""
        running = self._running(op)
        op.store(
            place, op.machine.mark_undefined(split(value)[0], True, op.describe("race", "")), mask
        )
        self._pending.append(AsyncCopy(place, value, mask, running, self._groups))
        return self._pending[-1]

    def commit(self, op: Site) -> None:
        """Closes the group of the copies that were started since the last one."""
        running = self._running(op)
        self._groups = self._groups + running

    def wait(self, op: Site, pending: Any = 0) -> None:
        """Finishes all committed groups but the latest `pending`."""
        running = self._running(op)
        for copy in list(self._pending):
            self._finish(op, copy, running & (copy.group < self._groups - pending))

    def finish(self, op: Site, copies: Iterable[AsyncCopy]) -> None:
        """Finishes these copies, whatever their groups."""
        for copy in list(copies):
            self._finish(op, copy, self._running(op))

    def _running(self, op: Site) -> Any:
        """The mask of running threads. A new batch of workgroups starts with an empty queue."""
        if op.machine.threads is not self._threads:
            self._threads, self._pending, self._groups = op.machine.threads, [], np.int64(0)
        return intersect(np.True_, op.machine.mask)

    def _finish(self, op: Site, copy: AsyncCopy, threads: Any) -> None:
        machine, finishing = op.machine, copy.waiting & threads
        if not finishing.any():
            return
        # Whoever records the traffic has seen this store already, when it started.
        with machine.restrict_to(finishing), machine.pause_observers():
            machine.observers = [machine.races.see] if machine.races else []
            op.store(copy.place, copy.value, copy.mask)
        copy.waiting = copy.waiting & ~finishing
        if not copy.waiting.any():
            self._pending.remove(copy)
