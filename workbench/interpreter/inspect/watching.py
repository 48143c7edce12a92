"""Finds a value by its name, and keeps what it held each time it was computed."""

import difflib
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads
from workbench.interpreter.memory.allocations import RANGE_BITS
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import Aggregate, batch_shape, rank_of, split
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import dtype_of, element_of, pointee_of
from workbench.runs.result import Trap, Triple

_MOST_KEPT_BYTES = 64 * 2**20


def owner_of(value: Value) -> Op:
    return value.owner.parent if isinstance(value.owner, Block) else value.owner


def values_named(module: Op, name: str) -> list[Value]:
    """`%19` may name a value in each region; `%19@42` is the one defined or used on line 42."""
    bare, _, line = str(name).strip().partition("@")
    bare = bare if bare.startswith("%") else f"%{bare}"
    lines: dict[Value, set[int]] = {}
    names = set()
    for op in module.walk():
        blocks = [block for region in op.regions for block in region]
        mentions = [(value, op.line) for value in op.results + op.operands]
        for block in blocks:
            heads = {_header_line(block), _line_of_arguments(block)}
            mentions += [(value, at) for value in block.arguments for at in heads]
        for value, at in mentions:
            names.add(value.name)
            if value.name == bare or value.name == f"{bare}#0":
                lines.setdefault(value, set()).add(at)
    found = [value for value, at in lines.items() if not line or line in map(str, at)]
    if found:
        return found
    if lines:
        raise WorkbenchError(f"Line {line} does not mention {bare}. Try {choices(list(lines))}.")
    close = ", ".join(difflib.get_close_matches(bare, sorted(names), 4))
    raise WorkbenchError(
        f"This stage has no value {bare}. Names are as in its .text, where MLIR renumbers them."
        + (f" Close: {close}." if close else "")
    )


def choices(values: list[Value]) -> str:
    def line(owner: Op | Block) -> int:
        return owner.line if isinstance(owner, Op) else _line_of_arguments(owner)

    return " or ".join(f"{value.name}@{line(value.owner)}" for value in values[:6])


def _header_line(block: Block) -> int:
    return block.ops[0].line - 1 if block.ops else block.parent.line


def _line_of_arguments(block: Block) -> int:
    """An op's first block may have its arguments spelled in the op's own line."""
    is_first = block is next(region[0] for region in block.parent.regions if region)
    return block.parent.line if is_first else _header_line(block)


@dataclass(frozen=True)
class Sample:
    """One execution of an op by a batch."""

    threads: Threads | None
    shape: tuple[int, ...]
    mask: Any
    data: Any
    rank: int


def sample(machine: Machine, value: Value, held: Any) -> Sample:
    """A memref shows its contents, a descriptor or pointer its offsets, a struct its numbers."""
    data, rank = split(held)[0], rank_of(value.type)
    if isinstance(data, MemRef):
        place, data = data.whole(), None
        with machine.pause_observers(), suppress(Trap):
            data, rank = split(Site(owner_of(value), machine).load(place))[0], len(place.shape)
    elif hasattr(data, "shown"):
        data, rank = data.shown()
    elif pointee := pointee_of(element_of(value.type)):
        data = (data % 2**RANGE_BITS - 2 ** (RANGE_BITS - 1)) // dtype_of(pointee).itemsize
    # A region that runs on whole arrays gives its scalars axes that the batch has not.
    shape = np.broadcast_shapes(machine.shape, batch_shape(data, rank) if _is_array(data) else ())
    return Sample(machine.threads, shape, machine.mask, data, rank)


def _is_array(data: Any) -> bool:
    return isinstance(data, np.ndarray | np.generic)


class History:
    """Every sample of one value, as long as they fit."""

    def __init__(self, machine: Machine, value: Value) -> None:
        self.samples: list[Sample] = []
        self.complete = True
        self._machine: Machine | None = machine
        self._value, self._bytes = value, 0

    def __call__(self, held: Any) -> None:
        if self.complete and self._machine:
            self.samples.append(sample(self._machine, self._value, held))
            self._bytes += 400 + getattr(self.samples[-1].data, "nbytes", 0)
            if self._bytes > _MOST_KEPT_BYTES:
                self.samples, self.complete = self.samples[:1], False

    def close(self) -> None:
        """Lets go of the run's memory."""
        self._machine = None


class Pick:
    """Of the samples that it is shown, keeps one execution by one thread."""

    def __init__(self, workgroup: Triple, subgroup: int, lane: int, iteration: int) -> None:
        self.count = 0
        self._workgroup, self._ids, self._iteration = workgroup, (subgroup, lane), iteration
        self._kept: deque[tuple[Sample, tuple[int, ...]]] = deque(maxlen=max(-iteration, 1))

    @property
    def found(self) -> bool:
        return -self.count <= self._iteration < self.count

    def see(self, sample: Sample) -> None:
        thread: tuple[int, ...] = ()
        if sample.threads:
            box = sample.threads.index_of(self._workgroup)
            # Code that runs once for several threads gives them all the same value.
            sizes = sample.threads.shape[3:]
            ids = [id_ if size > 1 else 0 for id_, size in zip(self._ids, sizes, strict=True)]
            if box is None or any(id_ >= size for id_, size in zip(ids, sizes, strict=True)):
                return
            thread = (*box, *ids)
        mask: Any = np.broadcast_to(True if sample.mask is None else sample.mask, sample.shape)
        points = np.argwhere(mask[..., *thread])  # several where a region runs on a whole array
        at = self._iteration - self.count
        wanted = slice(self._iteration, None) if self._iteration < 0 else slice(at, at + 1)
        for point in points[wanted] if self._iteration < 0 or at >= 0 else ():
            self._kept.append((sample, (*point.tolist(), *thread)))
        self.count += len(points)

    def value(self) -> Any:
        sample, position = self._kept[0]
        return _plain(sample.data, sample.rank, position)


def _plain(data: Any, rank: int, position: tuple[int, ...]) -> Any:
    if isinstance(data, Aggregate):
        pairs = zip(data.items, data.ranks, strict=True)
        return tuple(_plain(split(item)[0], own, position) for item, own in pairs)
    if not _is_array(data):
        raise WorkbenchError("This value holds no numbers that could be shown.")
    return np.array(Machine.of_thread(data, rank, position))[()]
