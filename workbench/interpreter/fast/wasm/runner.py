"""Runs a compiled loop: passes values in and out of the sandbox, and serves its hand-overs."""

from __future__ import annotations

import math
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from time import monotonic
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.engine.definitions import Meaning
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.interpreter.fast.wasm.code import Expr
from workbench.interpreter.fast.wasm.sandbox import (
    FUEL,
    PROGRESS,
    REQUEST,
    SUSPICION,
    Sandbox,
    compile_module,
)
from workbench.interpreter.fast.wasm.values import (
    Descriptor,
    Held,
    Lanes,
    Record,
    TensorRef,
    static_fields,
)
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import Aggregate, Undefined, has_any, split
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import dtype_of

STEPS_BETWEEN_TICKS = 2**21
Service = Callable[["LoopRunner"], None]
"""Something that compiled code asks Python to do, other than a `HandOver`."""


class ConflictSuspected(WorkbenchError):
    """Asks for the run to start again; see `rules/conflicts.py`."""


@dataclass(eq=False)
class CompiledLoop:
    """A loop's code, and where it keeps what. It refers to no run, so that all runs share it."""

    text: str
    inputs: dict[Value, Held]
    exits: list[tuple[Block | None, list[Held], dict[Value, Held]]]
    """For each way out: the next block, what is passed to it, and the values still needed."""
    services: list[Service | HandOver]
    constants: list[tuple[Lanes, Any]]
    tables: dict[int, Any]
    flags: list[int]
    visits: dict[Block, int]
    """The byte that is set when a block runs."""
    frees: list[tuple[int, Service]]
    """The flag that is set while a buffer is freed only in the table, and how to free it."""
    has_stamps: bool = False

    @cached_property
    def module(self) -> Any:
        return compile_module(self.text)


@dataclass(frozen=True, eq=False)
class HandOver:
    """Runs an op's plain meaning, or the one that `prepare` makes for it, on values in memory."""

    op: Op
    operands: Sequence[Held]
    results: Sequence[Held]
    prepare: Callable[[Site], Meaning] | None = None

    def link(self, runner: LoopRunner) -> Callable[[], None]:
        """Returns the function that runs it in this run."""
        op, compiler = self.op, runner.machine.compiler
        site, definition = compiler.sites[op], compiler.definitions[op]
        readers = list(map(runner.reader, self.operands))
        writers = list(map(runner.writer, self.results))
        meaning = (
            self.prepare(site)
            if self.prepare
            else guard_meaning(site, definition, compiler.meanings[op])
        )
        if writers and (self.prepare or definition.gives_one(op)):
            (write,) = writers
            return lambda: write(meaning(*[read() for read in readers]))

        def run() -> None:
            values = [read() for read in readers]
            if op.regions and not self.prepare:
                captured = iter(values[len(op.operands) :])
                regions = [compiler.closure(blocks, captured) for blocks in op.regions]
                results = meaning(*values[: len(op.operands)], regions=regions)
            else:
                results = meaning(*values)
            for write, result in zip(writers, results if writers else (), strict=False):
                write(result)

        return run


class LoopRunner:
    """A compiled loop that is linked to one run."""

    def __init__(self, loop: CompiledLoop, op: Op, machine: Machine, sandbox: Sandbox) -> None:
        self.machine, self.sandbox, self._loop, self._op = machine, sandbox, loop, op
        self.is_running = False
        self._objects: dict[Held, Any] = {}
        self._handles: list[MemRef] = []
        self._rooms: dict[Held, tuple[int, int]] = {}
        self._error: BaseException | None = None
        self._unvisited = dict(loop.visits)
        for lanes, value in loop.constants:
            self.write(lanes, value)
        for address, rows in loop.tables.items():
            sandbox.data[address : address + rows.nbytes] = rows.view(np.uint8).ravel()
        self._server = self._serve()
        next(self._server)
        self._function = sandbox.link(loop.module, self._server)

    def close(self) -> None:
        """Lets go of the sandbox."""
        self._server.close()
        vars(self).clear()

    def run(self, given: Mapping[Value, Any]) -> tuple[Block | None, list[Any], dict[Value, Any]]:
        """Returns the way out that was taken, as in `CompiledLoop.exits`."""
        loop, machine = self._loop, self.machine
        for value, held in loop.inputs.items():
            self.write(held, given[value])
        for flag in loop.flags:
            self.sandbox.words[flag // 8] = 0
        outer = machine.observers, machine.memory.touched
        if loop.has_stamps:
            machine.observers, machine.is_serial = [self.sandbox.stamp], False
        machine.memory.touched, self.is_running = [], True
        try:
            way = self._function()
        finally:
            machine.observers, machine.memory.touched = outer
            machine.is_serial, self.is_running = True, False
        self.count_steps()
        if self._error:
            raise self._error
        self._free()
        block, passed, needed = loop.exits[way]
        values = {value: self.read(held, copy=True) for value, held in needed.items()}
        return block, [self.read(held, copy=True) for held in passed], values

    def _serve(self) -> Generator[None, None, None]:
        sandbox, machine, frees = self.sandbox, self.machine, self._loop.frees
        request, link = sandbox.words[REQUEST // 8 :].data, cache(self._link)
        try:
            while True:
                yield
                if frees:
                    self._free()
                link(request[0] - 1)()
                while machine.memory.touched:
                    sandbox.admit(machine.memory.touched.pop())
                if monotonic() > machine.next_tick:
                    machine.tick(self._op)
                request[0] = 0  # any other number ends the compiled code
        except GeneratorExit:
            raise
        except BaseException as error:
            self._error = error
            yield

    def _link(self, number: int) -> Callable[[], None]:
        service = self._loop.services[number]
        return service.link(self) if isinstance(service, HandOver) else partial(service, self)

    def _free(self) -> None:
        """Catches up on what compiled code has freed."""
        for flag, free in self._loop.frees:
            if self.sandbox.words[flag // 8]:
                self.sandbox.words[flag // 8] = 0
                free(self)

    def count_steps(self) -> None:
        """Tells the machine how much has run since the last time, and which blocks."""
        if self.sandbox.words[SUSPICION // 8]:
            raise ConflictSuspected("Iterations of a parallel loop may conflict.")
        words, data = self.sandbox.words, self.sandbox.data
        self.machine.compiled_steps += STEPS_BETWEEN_TICKS - int(words[FUEL // 8])
        for block in [block for block, byte in self._unvisited.items() if data[byte]]:
            self.machine.compiled_blocks.add(block)
            del self._unvisited[block]

    def refuel(self) -> None:
        self.count_steps()
        if share := float(self.sandbox.typed(np.float64)[PROGRESS // 8]):
            self.machine.progress = share

    def make_room(self, pointer: Lanes, size: int) -> tuple[int, int]:
        """Grows the room for a tensor whose address is in this cell. Returns where and how large.

        The old room is not given back, since a live tensor may lie in it.
        """
        start, room = self._rooms.get(pointer, (0, -1))
        if size > room:
            room = max(size, 2 * room)
            room += -room % 64
            start, room = self._rooms[pointer] = self.sandbox.reserve(room), room
        self.sandbox.words[pointer.indices] = start
        return start, room

    def reader(self, held: Held) -> Callable[[], Any]:
        """Returns `read` for one place. It is quicker for a defined scalar."""
        read = partial(self.read, held)
        if not isinstance(held, Lanes) or held.shape:
            return read
        data, note = self._cell(held)
        return lambda: read() if note[0] else data[0]

    def writer(self, held: Held) -> Callable[[Any], None]:
        if not isinstance(held, Lanes) or held.shape:
            return partial(self.write, held)
        data, note = self._cell(held)

        def write(value: Any) -> None:
            if type(value) is Undefined:
                self.write(held, value)
            else:
                data[0], note[0] = value, 0

        return write

    def _cell(self, scalar: Lanes) -> tuple[Any, Any]:
        data = self.sandbox.typed(dtype_of(scalar.type))
        return data[scalar.indices :], self.sandbox.notes[scalar.addresses :].data

    def read(self, held: Held, copy: bool = False) -> Any:
        """Returns a value as the plain meanings hold it. Only a tensor is ever not a copy."""
        sandbox = self.sandbox
        if isinstance(held, Lanes):
            data = sandbox.typed(dtype_of(held.type))[held.indices]
            return self._mark(data, sandbox.notes[held.addresses])
        if isinstance(held, Expr):
            return dtype_of(held.type).type(held.constant)
        if isinstance(held, TensorRef):
            data, notes = self._tensor(held, *map(int, map(self.read, held.fields)))
            return self._mark(data.copy() if copy else data, notes)
        if isinstance(held, Descriptor):
            handle, address, offset, *rest = map(int, map(self.read, held.fields))
            if handle:
                return self._handles[handle - 1]
            return MemRef.of(held.type, address, offset, rest[: (n := len(rest) // 2)], rest[n:])
        if isinstance(held, Record):
            return held.type.assembled(lambda _, index: self.read(held.fields[index]))
        return self._objects[held]

    def write(self, held: Held, value: Any) -> None:
        sandbox = self.sandbox
        if isinstance(held, Lanes):
            sandbox.typed(dtype_of(held.type))[held.indices] = split(value)[0]
            sandbox.notes[held.addresses] = self._notes_of(value)
        elif isinstance(held, TensorRef):
            sizes = np.shape(split(value)[0])
            start, _ = self.make_room(
                held.fields[0], math.prod(sizes) * dtype_of(held.type).itemsize
            )
            data, notes = self._tensor(held, start, *sizes)
            data[...], notes[...] = split(value)[0], self._notes_of(value)
            self._write_numbers(held.sizes, sizes)
        elif isinstance(held, Descriptor):
            if is_regular(value, held.type):
                self._write_numbers(held.fields, _fields_of(value))
            else:
                self._handles.append(value)
                self._write_numbers(held.fields[:1], [len(self._handles)])
        elif isinstance(held, Record):
            for field, item in zip(held.fields, value.items, strict=True):
                self.write(field, item)
        else:
            self._objects[held] = value

    def _write_numbers(self, fields: Sequence[Held], numbers: Sequence[int]) -> None:
        for field, number in zip(fields, numbers, strict=True):
            if isinstance(field, Lanes):
                self.sandbox.words[field.indices] = (number + 2**63) % 2**64 - 2**63

    def _tensor(self, held: TensorRef, start: int, *sizes: int) -> tuple[Any, Any]:
        dtype = dtype_of(held.type)
        span = slice(start, start + math.prod(sizes) * dtype.itemsize)
        data, notes = self.sandbox.data[span].view(dtype), self.sandbox.notes[span]
        return data.reshape(sizes), notes[:: dtype.itemsize].reshape(sizes)

    def _notes_of(self, value: Any) -> Any:
        if type(value) is not Undefined:
            return 0
        return value.where * np.uint8(self.machine.memory.causes.note_for(value.cause))

    def _mark(self, data: Any, notes: Any) -> Any:
        if not (has_any(notes) if notes.ndim else notes):
            return data
        where = notes != 0
        cause = self.machine.memory.causes[int(notes.flat[np.argmax(where)])]
        return self.machine.mark_undefined(data, where, replace(cause))


def _fields_of(memref: MemRef) -> list[int]:
    return [0, memref.address, memref.offset, *memref.sizes, *memref.strides]


def is_regular(value: Any, type_: Any) -> bool:
    """Whether a value is defined, and a memref needs no handle."""
    if isinstance(value, Aggregate):
        return all(is_regular(item, None) for item in value.items)
    if not isinstance(value, MemRef) or getattr(type_, "strides", None) is None:
        return type(value) is not Undefined
    fields, fixed = _fields_of(value), static_fields(type_)
    agrees = all(static in (None, field) for static, field in zip(fixed, fields, strict=False))
    like = MemRef.of(type_, 0, 0, type_.shape and [0] * len(type_.shape))
    is_alike = (like.dtype, like.cell, len(fixed)) == (value.dtype, value.cell, len(fields))
    return agrees and is_alike and not value.overhang and value.space != "workgroup"
