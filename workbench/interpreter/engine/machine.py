"""The state of one run: who is running, on what memory, and what has been said so far."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.interpreter.engine.compiler import Compiler
from workbench.interpreter.engine.definitions import Definition, Meaning, Region, load_dialects
from workbench.interpreter.engine.in_place import find_updates
from workbench.interpreter.engine.site import Position, Site
from workbench.interpreter.engine.threads import AXES, ThreadIds, Threads
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.allocations import Allocation, Memory
from workbench.interpreter.memory.races import RaceDetector
from workbench.interpreter.numeric.values import (
    Undefined,
    batch_shape,
    expand,
    intersect,
    mark_undefined,
    rearrange,
)
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import TensorType, VectorType
from workbench.lowering.stage import Stage
from workbench.runs.launch import Launch
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Fault, Triple

if TYPE_CHECKING:
    from workbench.interpreter.engine.loops import Loop
    from workbench.interpreter.fast.hot_loops import HotLoops

_TICK_SECONDS = 0.05
_State = TypeVar("_State")

Observer = Callable[[Access, Any], None]
"""Sees each access before it happens, with the data if it is a write."""


class Machine:
    """The interpreter's state for one run: its threads, memory, output and faults."""

    def __init__(self, stage: Stage, request: RunRequest) -> None:
        load_dialects()
        self.stage = stage
        self.request = request
        self.memory = Memory()
        self.compiler = Compiler(self)
        self.hot_loops: HotLoops | None = None
        self.faults: list[Fault] = []
        """The faults so far after which the run went on."""
        self.launches: list[Launch] = []
        self.kernel_lines: list[int] = []
        self.loops: dict[Op, Loop] = {}
        self.updated_tensors: dict[Value, Any] = {}
        """The latest result of each update, by the tensor that it writes into; see `in_place`."""
        self.focus: tuple[int, Triple] | None = None
        """A launch and the one workgroup of it to run, after which the run ends."""
        self.watchers: dict[Value, Callable[[Any], None]] = {}
        self.instrument: Callable[[Site, Definition, Meaning], Meaning] | None = None
        """Wraps each op's meaning. Compiled code skips the wrappers, and fills in the next two."""
        self.compiled_blocks: set[Block] = set()
        self.compiled_steps = 0
        self.integer_spans: list[tuple[int, int]] = []
        """The parts of the output in which a number of digits alone is an integer."""
        self.observers: list[Observer] = []
        self.barrier_observers: list[Callable[[Threads, Any], None]] = []
        self.races: RaceDetector | None = None
        self.shape: tuple[int, ...] = ()
        """The axes of the batch. New ones join on the left, so that older values still fit."""
        self.mask: Any = None
        """Which threads of the batch are running; `None` if all are."""
        self.threads: Threads | None = None
        """The threads of the running kernel; `None` on the host."""
        self.is_serial = True
        """Whether one thread on the host is running, outside any batch and with no observer."""
        self.keeps_order: Callable[[], bool] = bool
        """Whether each access is being recorded just now, so that no fast path may merge any."""
        self.stack: list[Allocation] = []
        """The allocations that live until their function or scope ends."""
        self.progress: float | None = None
        self.next_tick = 0.0
        self.seconds = limits.RUN_SECONDS if request.timeout is None else request.timeout
        self._deadline = monotonic() + self.seconds
        self._states: dict[type, Any] = {}
        self._output: list[str] = []
        self._output_size = 0
        self._functions: dict[Op, Region] = {}
        self._pending: list[Op] = []

    def state(self, kind: type[_State]) -> _State:
        """The run's one instance of a dialect's state class, made when it is first asked for."""
        if kind not in self._states:
            self._states[kind] = kind()
        return cast(_State, self._states[kind])

    def function(self, function: Op) -> Region:
        """Returns a function of the module, which is callable once `compile_pending` has run."""
        if function not in self._functions and function not in self._pending:
            self._pending.append(function)
        return self.add_frame(function, self._functions.__getitem__)

    def add_frame(self, function: Op, body_of: Callable[[Op], Region]) -> Region:
        """Wraps a function's body in a call that frees what the body put on the stack."""
        updates = find_updates(function)

        def call(*arguments: Any) -> tuple[Any, ...]:
            for tensor in updates:
                self.updated_tensors.pop(tensor, None)
            depth = len(self.stack)
            results = body_of(function)(*arguments)
            if len(self.stack) > depth:
                self.unwind(depth, Site(function, self))
            if monotonic() > self.next_tick:
                self.tick(function)
            return results

        return call

    def compile_pending(self) -> None:
        """Prepares all that the entry can reach, so that nothing is refused halfway through."""
        for function in self._pending:
            self._functions[function] = self.compiler.region(function.regions[0])
        self._pending.clear()
        self.compiler.refuse_unknown_ops()
        self._deadline = monotonic() + self.seconds

    def prepare(self, op: Site, definition: Definition) -> Meaning:
        """Makes an op's meaning, or refuses the op with its line."""
        try:
            for type_ in op.result_types:
                if isinstance(type_, VectorType) and type_.scalable:
                    op.unsupported("scalable vectors have no fixed size")
                if isinstance(type_, VectorType | TensorType) and type_.shape:
                    shape = [size or 1 for size in type_.shape]
                    if math.prod(shape) * 16 > limits.ALLOCATION_BYTES:
                        op.check_size(shape, type_)
            meaning = definition.prepare(op)
            meaning = self.hot_loops.wrap(op, meaning) if self.hot_loops else meaning
            return self.instrument(op, definition, meaning) if self.instrument else meaning
        except WorkbenchError as error:
            if error.line is not None:
                raise
            message = f"line {op.line}: cannot run {op.name}: {error.message}"
            raise Unsupported(message, op.line) from None

    def release(self) -> None:
        """Frees the run's buffers, which the cycle of ops and their machine would keep alive."""
        self.memory.release()
        for part in (self.compiler, self):
            vars(part).clear()

    def report(self, fault: Fault) -> None:
        """Notes a fault after which the run goes on, once for each line."""
        if not any((known.kind, known.line) == (fault.kind, fault.line) for known in self.faults):
            self.faults.append(replace(fault, went_on=True))

    @contextmanager
    def pause_observers(self) -> Iterator[None]:
        """Hides accesses from the observers, for reads that are not the program's own."""
        observers, self.observers = self.observers, []
        try:
            yield
        finally:
            self.observers = observers

    def unwind(self, depth: int, by: Site) -> None:
        """Frees the stack's allocations down to `depth`."""
        while len(self.stack) > depth:
            if not (allocation := self.stack.pop()).freed_by:
                self.memory.free(allocation, by.actor())

    def tick(self, op: Op) -> None:
        """Ends a run that is out of time, and reports progress. Every loop calls it."""
        if (now := monotonic()) <= self.next_tick:
            return
        self.next_tick = now + _TICK_SECONDS
        if now > self._deadline:
            advice = "If the program does end, pass a larger timeout=."
            text = f"was still running after {self.seconds:g} s"
            Site(op, self).fault("timeout", text, advice=advice)
        if self.request.progress:
            self.request.progress(self.progress)

    def print(self, text: str, integers: bool = False) -> None:
        if integers:
            self.integer_spans.append((self._output_size, self._output_size + len(text)))
        self._output_size += len(text)
        if self._output_size > limits.OUTPUT_BYTES:
            raise WorkbenchError(
                f"The program printed more than {limits.OUTPUT_BYTES / 2**20:g} MiB, "
                "which is the limit (workbench.limits.OUTPUT_BYTES)."
            )
        self._output.append(text)

    @property
    def output(self) -> str:
        return "".join(self._output)

    def mark_undefined(self, data: Any, where: Any, cause: Fault) -> Any:
        """Marks elements of `data` as undefined, and makes ops look out for such values."""
        self.compiler.guard_meanings()
        return mark_undefined(data, where, cause)

    @contextmanager
    def restrict_to(self, condition: Any) -> Iterator[None]:
        """Runs only the threads for which `condition` holds."""
        outer = self.mask
        mask = intersect(outer, condition)
        self.mask = None if mask is None or mask.all() else mask
        try:
            yield
        finally:
            self.mask = outer

    @contextmanager
    def widen_batch(self, shape: Sequence[int]) -> Iterator[None]:
        """Adds axes on the left of the batch."""
        outer = self.shape, self.is_serial
        self.shape, self.is_serial = (*shape, *self.shape), False
        try:
            yield
        finally:
            self.shape, self.is_serial = outer

    def map(self, region: Region, arrays: Sequence[Any], shape: Sequence[int]) -> list[Any]:
        """Runs a region of scalars on all elements at once; the arrays broadcast to `shape`.

        Each array has `len(shape)` axes of its own, or none. The results broadcast to `shape`.
        """
        rank, outer = len(shape), len(self.shape)

        def rotated(array: Any, axes: int) -> Any:
            padded = np.reshape(array, (1,) * (rank + outer - np.ndim(array)) + np.shape(array))
            return padded.transpose(*range(axes, rank + outer), *range(axes))

        def rotate(value: Any, axes: int) -> Any:
            return rearrange(value, lambda array: rotated(array, axes))

        def fitted(value: Any) -> Any:
            return rearrange(
                value, lambda a: np.broadcast_to(a, (*batch_shape(a, rank), *shape))[()]
            )

        with self.widen_batch(shape):
            results = region(*(rotate(a, outer) if outer else a for a in arrays))
        return [fitted(rotate(result, rank) if outer else result) for result in results]

    def find_first(self, condition: Any, rank: int) -> Position | None:
        """Finds the first position at which `condition` holds for a running thread."""
        condition = np.asarray(intersect(condition, expand(self.mask, rank)))
        if not condition.any():
            return None
        axes = max(len(self.shape) + rank, condition.ndim)
        condition = condition.reshape((1,) * (axes - condition.ndim) + condition.shape)
        loops = len(self.shape) - (AXES if self.threads else 0)
        order = [*range(loops, len(self.shape)), *range(loops)[::-1], *range(len(self.shape), axes)]
        ordered = condition.transpose(order)
        found = np.unravel_index(np.argmax(ordered), ordered.shape)
        return tuple(int(found[order.index(axis)]) for axis in range(axes))

    def running_threads(self) -> Iterator[Position]:
        """Lists the position of each running thread, for work that cannot be batched."""
        mask = np.broadcast_to(True if self.mask is None else self.mask, self.shape)
        return (tuple(index) for index in np.argwhere(mask).tolist())

    @staticmethod
    def of_thread(value: Any, rank: int, position: Position) -> Any:
        """Returns one thread's part of a value that has `rank` axes of its own."""
        if isinstance(value, Undefined):
            return rearrange(value, lambda array: Machine.of_thread(array, rank, position))
        if hasattr(value, "of_thread"):
            return value.of_thread(position)
        if not isinstance(value, np.ndarray):
            return value
        lead = batch_shape(value, rank)
        own = position[len(position) - len(lead) :]
        return value[tuple(i if size > 1 else 0 for i, size in zip(own, lead, strict=True))]

    def thread_at(self, position: Position | None) -> ThreadIds:
        """Returns the workgroup, subgroup and lane at a position of the batch."""
        if self.threads is None:
            return None, None, None
        position = position or self.find_first(np.True_, 0) or (0,) * len(self.shape)
        return self.threads.ids_at(position[len(self.shape) - AXES : len(self.shape)])

    def grid_advice(self, position: Position, allocation: Allocation) -> str:
        """Suggests a smaller grid if the workgroup at `position`, which went out of bounds, lies
        wholly beyond the allocation, and the one before it has used the allocation. Otherwise a
        smaller grid would leave work undone."""
        workgroup = self.thread_at(position)[0]
        if self.threads is None or workgroup is None:
            return ""
        far = [(axis, id_) for axis, id_ in zip("xyz", workgroup, strict=True) if id_]
        is_global = allocation.buffer.space == "global"
        if len(far) != 1 or not is_global or not self.threads.is_first_spare(allocation, workgroup):
            return "Check the index, and the guard or mask that should keep it in bounds."
        axis, size = far[0]
        stay = "workgroup along {} stays" if size == 1 else "workgroups along {} stay"
        return f"The grid may be too large: {size} {stay.format(axis)} in bounds."

    def note_use(self, allocation: Allocation, active: Any, rank: int) -> None:
        """Notes which workgroups access a global buffer within its bounds, for `grid_advice`."""
        if self.threads and allocation.buffer.space == "global":
            self.threads.note_use(allocation, active, rank)
