"""Launches a kernel: its workgroups run in batches whose values fit a bounded amount of memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Region
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.process import limit_blas_threads
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.threads import Threads, split_grid, threads_per_workgroup
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.memory.races import RaceDetector
from workbench.interpreter.numeric.values import intersect, rank_of
from workbench.ir.gpu_types import space_of
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, TensorType, Type, VectorType
from workbench.runs.entry import ops_run_by, own_signature
from workbench.runs.launch import Launch
from workbench.runs.result import Finished

# Larger batches leave the cache; smaller ones spend their time in Python.
BATCH_ELEMENTS = 2**20
_BATCH_THREADS = 2**16
_BATCH_BUFFER_ELEMENTS = 2**24


@dataclass
class DynamicSharedMemory:
    """How much shared memory the launch that is running asked for."""

    bytes: int = 0


def run_kernel(
    op: Site, kernel: Op, launch: Launch, body: Callable[[Threads], tuple[Any, ...]]
) -> list[Any]:
    """Calls `body` for each batch. Returns what the very first thread returned."""
    machine = op.machine
    if machine.shape:
        op.unsupported("a kernel cannot be launched from inside another")
    machine.launches.append(launch)
    machine.kernel_lines.append(kernel.line)
    threads_in_one = math.prod(threads_per_workgroup(launch))
    at_once = 1 if launch.in_turn else _workgroups_at_once(kernel, threads_in_one)
    batches: Iterable[Threads] = split_grid(launch, at_once)
    focused = machine.focus is not None and machine.focus[0] == len(machine.launches) - 1
    if machine.focus and focused:
        batches = [Threads(launch, machine.focus[1], (1, 1, 1))]
    results, done = None, 0
    # A kernel multiplies many small tiles. On a busy machine, waking BLAS's threads for each of
    # them takes tens of times as long as the work.
    with _on_the_device(machine, launch), limit_blas_threads():
        for threads in batches:
            machine.threads, machine.shape, machine.mask = threads, threads.shape, threads.exists
            depth = len(machine.stack)
            returned = body(threads)
            if results is None:
                first = (0,) * len(threads.shape)
                results = [
                    machine.of_thread(value, rank_of(own.type), first)
                    for value, own in zip(returned, _returned_by(kernel), strict=False)
                ]
            if not any(isinstance(result, MemRef) for result in results):
                machine.stack += threads.allocations
                machine.unwind(depth, op)
            done += math.prod(threads.workgroups)
            machine.progress = done / math.prod(launch.grid)
            machine.tick(op.ir)
    if focused:
        raise Finished
    return results or []


@contextmanager
def _on_the_device(machine: Machine, launch: Launch) -> Iterator[None]:
    outer = machine.is_serial, machine.observers
    machine.is_serial = False
    if math.prod(threads_per_workgroup(launch)) * math.prod(launch.grid) > 1:
        machine.races = races = RaceDetector(launch, machine.faults, machine.stage.source_map)
        machine.observers = [races.see, *machine.observers]
    try:
        yield
    finally:
        machine.threads, machine.shape, machine.mask, machine.progress = None, (), None, None
        machine.is_serial, machine.observers = outer
        machine.races = None


def launch_function(
    op: Site, kernel: Op, call: Region, launch: Launch, arguments: list[Any]
) -> list[Any]:
    extra = kernel.regions[0][0].arguments[len(arguments) :]
    return run_kernel(
        op, kernel, launch, lambda _: call(*arguments, *allocate_attributions(op, extra))
    )


def allocate_scoped(op: Site, owner: object, name: str, type_: Any, sizes: list[int]) -> MemRef:
    """Allocates a buffer that lasts for its function: one for each thread, or each workgroup."""
    machine = op.machine
    threads = machine.threads
    if threads and space_of(type_.space) == "workgroup":
        if owner not in threads.workgroup_memory:
            memref = machine.memory.allocate_memref(op, name, type_, sizes, threads.workgroups)
            threads.workgroup_memory[owner] = memref
            threads.allocations.append(machine.memory.owner(memref.address))
        shared: MemRef = threads.workgroup_memory[owner]
        return shared
    memref = machine.memory.allocate_memref(op, name, type_, sizes, machine.shape)
    allocation = machine.memory.owner(memref.address)
    assert allocation
    allocation.shared = threads is None
    machine.stack.append(allocation)
    return memref


def allocate_attributions(op: Site, arguments: list[Value]) -> list[MemRef]:
    """Allocates the workgroup and private buffers that a kernel has as extra block arguments."""
    types: list[Any] = [argument.type for argument in arguments]
    return [
        allocate_scoped(op, argument, argument.name, type_, list(type_.shape))
        for argument, type_ in zip(arguments, types, strict=True)
    ]


def threads_of(op: Site) -> Threads:
    if op.machine.threads is None:
        op.unsupported("it is used outside any kernel launch")
    return op.machine.threads


def run_barrier(op: Site) -> None:
    """Checks that all threads of a workgroup arrive, and orders what they did before."""
    machine, threads = op.machine, threads_of(op)
    arrived: Any = np.True_
    if machine.mask is not None:
        arrived = np.broadcast_to(machine.mask, machine.shape).any(axis=(-2, -1), keepdims=True)
        missing = np.broadcast_to(intersect(arrived & ~machine.mask, threads.exists), machine.shape)
        if missing.any():
            position = tuple(np.argwhere(missing)[0].tolist())
            text = "is reached by some threads of a workgroup, but not by this one"
            op.fault("barrier-divergence", text, position)
    if machine.races:
        machine.races.barrier(threads, arrived)
    for observer in machine.barrier_observers:
        observer(threads, arrived)


def require_all_lanes(op: Site, *uniform: Any) -> None:
    """Checks that all lanes of a subgroup run this op, and agree on its `uniform` operands."""
    machine = op.machine
    if machine.mask is not None and machine.mask is not threads_of(op).exists:
        running = np.broadcast_to(machine.mask, machine.shape)
        missing = intersect(running.any(axis=-1, keepdims=True) & ~running, threads_of(op).exists)
        if missing.any():
            text = "is reached by some lanes of a subgroup, but not by this one"
            machine.report(op.describe("undefined", text, tuple(np.argwhere(missing)[0].tolist())))
            return
    for number in uniform:
        if np.shape(number)[-1:] > (1,) and (
            position := machine.find_first(number != number[..., :1], 0)
        ):
            text = "names another block than lane 0 does, but a subgroup moves one block together"
            machine.report(op.describe("undefined", text, position))


def synchronize_lanes(op: Site) -> None:
    """Orders the accesses of a subgroup's lanes, which wait for each other to exchange values."""
    if op.machine.races:
        op.machine.races.lanes_meet()


def _returned_by(kernel: Op) -> list[Value]:
    return next((op.operands for op in kernel.children() if op.name.endswith(".return")), [])


def _workgroups_at_once(kernel: Op, threads: int) -> int:
    largest = 1
    declared = [argument.type for argument in kernel.regions[0][0].arguments]
    if any(map(_is_workgroup_memory, _given_to(kernel))):
        return 1  # each has it to itself, in turn
    buffers = sum(_count(t) for t in declared if isinstance(t, MemRefType) and t.space is not None)
    for op in ops_run_by(kernel):
        for type_ in (result.type for result in op.results):
            if isinstance(type_, VectorType | TensorType):
                largest = max(largest, _count(type_))
            elif isinstance(type_, MemRefType) and "alloc" in op.name:
                buffers += _count(type_) * (1 if space_of(type_.space) == "workgroup" else threads)
    return min(
        BATCH_ELEMENTS // (largest * threads),
        _BATCH_THREADS // threads,
        _BATCH_BUFFER_ELEMENTS // max(buffers, 1),
    )


def _given_to(kernel: Op) -> Iterable[Type]:
    """The types of what comes from the host: parameters, or the values that a launch captures."""
    if kernel.name != "gpu.launch":
        return own_signature(kernel).inputs
    inside = set(kernel.walk())
    used = (value for op in inside for value in op.operands)
    return [
        v.type
        for v in used
        if (v.owner if isinstance(v.owner, Op) else v.owner.parent) not in inside
    ]


def _is_workgroup_memory(type_: Type) -> bool:
    if isinstance(type_, MemRefType):
        return space_of(type_.space) == "workgroup"
    return type_.text == "!llvm.ptr<3>"


def _count(type_: VectorType | TensorType | MemRefType) -> int:
    return math.prod(size or 64 for size in type_.shape or ())
