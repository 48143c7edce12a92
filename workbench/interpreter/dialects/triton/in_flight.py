"""Asynchronous ops that read shared memory: until their wait, nothing may overwrite what they
read, and nothing may use what they compute."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.place import MemRef, reach
from workbench.interpreter.numeric.values import Undefined, expand, intersect, mark_undefined
from workbench.runs.result import Actor, Fault


@dataclass(eq=False)
class _Reader:
    sources: Sequence[MemRef]
    cause: Fault
    """Marks its result, and names it in a fault."""
    waiting: Any
    """The programs that started it and have not waited for it."""
    number: Any
    """How many each program had started before."""


class AsyncReaders:
    """One queue of such ops, for `Machine.state`."""

    def __init__(self) -> None:
        self._threads: Threads | None = None
        self._pending: list[_Reader] = []
        self._started: Any = np.int64(0)

    def start(self, op: Site, sources: Sequence[MemRef]) -> Fault:
        """Gives the cause with which to mark its result as unfinished."""
        running, cause = self._running(op), op.describe("race", "has not been waited for")
        self._pending.append(_Reader(sources, cause, running, self._started))
        self._started = self._started + running
        return cause

    def wait(self, op: Site, pending: int) -> None:
        """Finishes all but the latest `pending`."""
        running = self._running(op)
        for reader in self._pending:
            reader.waiting = reader.waiting & ~(running & (reader.number < self._started - pending))
        self._pending = [reader for reader in self._pending if reader.waiting.any()]

    def as_far_as_finished(self, value: Any, rank: int) -> Any:
        """A result without its mark, for the programs that have waited for it."""
        if not is_unfinished(value):
            return value
        waiting = next((each.waiting for each in self._pending if each.cause is value.cause), None)
        if waiting is None:
            return value.data
        return (
            value
            if waiting.all()
            else mark_undefined(value.data, expand(waiting, rank), value.cause)
        )

    def check_overwrite(self, op: Site, target: MemRef) -> None:
        """It is a race to write what one of them may still be reading."""
        self._running(op)
        for reader in self._pending:
            for source in reader.sources:
                clash = reader.waiting & _overlap(source, target)
                if clash.any() and (position := op.machine.find_first(clash, 0)) is not None:
                    text = (
                        f"overwrites shared memory that the {reader.cause.op} on line "
                        f"{reader.cause.line} reads, before the wait for it"
                    )
                    op.machine.report(op.describe("race", text, position))

    def _running(self, op: Site) -> Any:
        if op.machine.threads is not self._threads:
            self._threads, self._pending, self._started = op.machine.threads, [], np.int64(0)
        return intersect(np.True_, op.machine.mask)


class AsyncDots(AsyncReaders):
    """The `ttng.warp_group_dot` ops in flight."""


class AsyncStores(AsyncReaders):
    """The tensor copies from shared to global memory in flight."""


def is_unfinished(value: Any) -> bool:
    """Whether it was computed from the result of a dot that has not been waited for."""
    return isinstance(value, Undefined) and value.cause.op == "ttng.warp_group_dot"


def report_unfinished(op: Site, value: Any, rank: int) -> Any:
    """For a value that is about to be stored. The run goes on as if the dot had finished."""
    if not is_unfinished(value):
        return value
    if (position := op.machine.find_first(value.where, rank)) is not None:
        dot = Actor(value.cause.op, value.cause.line)
        text = f"stores what the {dot.op} on line {dot.line} computes, before the wait for it"
        op.machine.report(op.describe("race", text, position, other=dot))
    return value.data


def _overlap(first: MemRef, second: MemRef) -> Any:
    ends = [each.offset + reach(each.sizes, each.strides)[1] for each in (first, second)]
    same = np.equal(first.address, second.address)
    return same & (first.offset <= ends[1]) & (second.offset <= ends[0])
