"""Buffers: making, freeing, loading and storing. Views of them are in `memref_views`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, Region, define, define_yields, prepare
from workbench.interpreter.engine.kernels import allocate_scoped
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.uneven_sizes import group_by_sizes
from workbench.interpreter.memory import access, atomics
from workbench.interpreter.memory.alignment import aligned
from workbench.interpreter.memory.buffers import allocate_holding, allocation_of
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import select
from workbench.ir.attributes import Elements
from workbench.ir.gpu_types import space_of
from workbench.ir.model import Op
from workbench.runs.entry import lookup
from workbench.wording import times

define_yields("memref.alloca_scope.return", "memref.atomic_yield")


@define("memref.load", effects=True, carries=True)
def load(op: Site, memref: MemRef, *indices: Any) -> Any:
    return op.load(aligned(op, memref.at([op.defined(index) for index in indices])))


@define("memref.store", effects=True, carries=True)
def store(op: Site, value: Any, memref: MemRef, *indices: Any) -> None:
    op.store(aligned(op, memref.at([op.defined(index) for index in indices])), value)


class Globals(dict[Op, MemRef]):
    """The buffer of each `memref.global` or `llvm.mlir.global` that the run has used."""


def sizes_of(op: Site, dynamic: Sequence[Any]) -> list[int]:
    rest = iter(dynamic)
    return [op.uniform(next(rest), "a size") if n is None else n for n in op.type.shape]


def heap_memref(op: Site, sizes: list[int]) -> MemRef:
    machine, name = op.machine, op.ir.results[0].name
    if machine.threads and space_of(op.type.space) == "workgroup":
        return allocate_scoped(op, op.ir, name, op.type, sizes)
    memref = machine.memory.allocate_memref(op, name, op.type, sizes, machine.shape)
    allocation = allocation_of(op, memref)
    allocation.heap, allocation.shared = True, machine.threads is None
    if machine.threads:
        machine.threads.allocations.append(allocation)
    return memref


@define("memref.alloc", effects=True)
def alloc(op: Site, *operands: Any) -> MemRef:
    return heap_memref(op, sizes_of(op, operands))


@define("memref.alloca", effects=True)
def alloca(op: Site, *operands: Any) -> MemRef:
    return allocate_scoped(op, op.ir, op.ir.results[0].name, op.type, sizes_of(op, operands))


@define("memref.alloca_scope", effects=True)
def alloca_scope(op: Site, regions: Sequence[Region]) -> Sequence[Any]:
    depth = len(op.machine.stack)
    results = regions[0]()
    op.machine.unwind(depth, op)
    return results


@define("memref.dealloc")
def dealloc(op: Site, memref: MemRef) -> None:
    free(op, memref.address)


def free(op: Site, address: Any) -> None:
    """Frees the heap buffer at an address."""
    machine = op.machine
    for allocation, _ in machine.memory.owners(address, machine.mask):
        if allocation is None:
            op.fault("undefined", "frees a pointer that lies in no buffer")
        buffer, earlier = allocation.buffer, allocation.freed_by
        if earlier:
            text = f"frees {buffer.name} again, after {earlier}"
            op.fault("use-after-free", text, buffer=buffer, other=earlier)
        if machine.threads and (buffer.space == "workgroup" or machine.mask is not None):
            continue  # other threads may still need it; it ends with the workgroup
        if not allocation.heap:
            op.fault("undefined", f"frees {buffer.name}, which is not on the heap", buffer=buffer)
        if buffer.argument is not None:
            text = f"frees {buffer.name}, which belongs to the caller"
            machine.report(op.describe("freed-argument", text, buffer=buffer))
        machine.memory.free(allocation, op.actor())


@define("memref.realloc", effects=True)
def realloc(op: Site, old: MemRef, *size: Any) -> MemRef:
    new = heap_memref(op, sizes_of(op, size))
    kept = [min(old.sizes[0], new.sizes[0])]
    access.copy(op, old.block([0], kept), new.block([0], kept))
    free(op, old.address)
    return new


@prepare("memref.get_global", effects=True)
def get_global(op: Site) -> Meaning:
    machine, buffers = op.machine, op.machine.state(Globals)
    declaration = lookup(op.ir, op.attributes["name"])
    assert declaration
    name, type_ = f"@{declaration.symbol}", op.type
    initial = declaration.attributes.get("initial_value")
    values = initial.array() if isinstance(initial, Elements) else None

    def run() -> MemRef:
        if machine.threads and space_of(type_.space) == "workgroup":
            return allocate_scoped(op, declaration, name, type_, list(type_.shape))
        if declaration not in buffers:
            if values is None:
                memref = machine.memory.allocate_memref(op, name, type_, type_.shape)
            else:
                memref = allocate_holding(op, name, type_, values)
            allocation_of(op, memref).constant = "constant" in declaration.attributes
            buffers[declaration] = memref
        return buffers[declaration]

    return run


@prepare("memref.copy")
def copy_tiles(op: Site) -> Meaning:
    return group_by_sizes(op, partial(copy, op))


def copy(op: Site, source: MemRef, target: MemRef) -> None:
    shapes = [[op.uniform(size, "a size") for size in m.sizes] for m in (source, target)]
    if shapes[0] != shapes[1]:
        text = f"copies {times(shapes[0])} elements into a buffer of {times(shapes[1])}"
        op.fault("out-of-bounds", text)
    corner = [0] * len(source.sizes)
    access.copy(op, source.block(corner, shapes[0]), target.block(corner, shapes[0]))


@define("memref.atomic_rmw", effects=True, rounds=True)
def atomic_rmw(op: Site, value: Any, memref: MemRef, *indices: Any) -> Any:
    return atomics.update(op, memref.at(indices), atomics.atomic_kind(op.attributes["kind"]), value)


@define("memref.generic_atomic_rmw", effects=True)
def generic_atomic_rmw(op: Site, memref: MemRef, *indices: Any, regions: Sequence[Region]) -> Any:
    """The body may use each thread's own values, so threads that meet take it in turns."""
    machine, place = op.machine, memref.at(indices)
    target = np.broadcast_to(place.address + place.offset * memref.dtype.itemsize, machine.shape)
    waiting = np.broadcast_to(True if machine.mask is None else machine.mask, machine.shape).copy()
    result = None
    while waiting.any():
        threads = np.flatnonzero(waiting)
        turn = np.zeros_like(waiting)
        turn.flat[threads[np.unique(target.flat[threads], return_index=True)[1]]] = True
        with machine.restrict_to(turn[()]):
            old = atomics.update(op, place, lambda old: old)
            atomics.update(op, place, lambda _, new: new, op.defined(regions[0](old)[0]))
        result, waiting = select(turn, old, result, 0), waiting & ~turn
        machine.tick(op.ir)
    return [result]


@define("memref.prefetch")
def prefetch(op: Site, *operands: Any) -> None:
    """A hint, which may name any address."""
