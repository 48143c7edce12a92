"""The boundary between tensors and buffers. A tensor is a value, so crossing it copies."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.memref import ops as memref
from workbench.interpreter.dialects.tensor import ops as tensor
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.buffers import allocation_of
from workbench.interpreter.memory.place import MemRef
from workbench.wording import times


@define("bufferization.alloc_tensor", carries=True)
def alloc_tensor(op: Site, *operands: Any) -> Any:
    sizes, copy, _ = op.groups(operands)
    return copy[0] if copy else tensor.empty(op, *sizes)


@define("bufferization.dealloc_tensor", carries=True)
def dealloc_tensor(op: Site, value: Any) -> None:
    """A tensor has no memory of its own to free."""


def _new_buffer(op: Site, sizes: Sequence[int]) -> MemRef:
    type_ = op.type if op.type.shape is not None else replace(op.type, shape=tuple(sizes), offset=0)
    name = op.ir.results[0].name
    buffer = op.machine.memory.allocate_memref(op, name, type_, sizes, op.machine.shape)
    allocation = allocation_of(op, buffer)
    allocation.heap, allocation.shared = True, op.machine.threads is None
    return buffer


@define("bufferization.to_buffer", effects=True, carries=True)
def to_buffer(op: Site, value: Any) -> MemRef:
    buffer = _new_buffer(op, tensor.sizes_of(value, op.operand_types[0]))
    op.store(buffer.whole(), value)
    return buffer


@define("bufferization.to_tensor", effects=True)
def to_tensor(op: Site, buffer: MemRef) -> Any:
    return op.load(buffer.whole())


@define("bufferization.clone", effects=True)
def clone(op: Site, source: MemRef) -> MemRef:
    buffer = _new_buffer(op, [op.uniform(size, "a size") for size in source.sizes])
    memref.copy(op, source, buffer)
    return buffer


@define("bufferization.materialize_in_destination", effects=True, carries=True)
def materialize_in_destination(op: Site, value: Any, target: Any) -> Any:
    shape, is_buffer = tensor.sizes_of(value, op.operand_types[0]), isinstance(target, MemRef)
    room = target.whole().shape if is_buffer else tensor.sizes_of(target, op.operand_types[1])
    if shape != room:
        op.fault("out-of-bounds", f"writes {times(shape)} elements to a place for {times(room)}")
    return op.store(target.whole(), value) if is_buffer else value


@define("bufferization.dealloc", effects=True, variadic=True)
def dealloc(op: Site, *operands: Any) -> Sequence[Any]:
    """Frees each owned buffer once, unless it is retained; says which retained ones were owned."""
    buffers, conditions, retained = op.groups(operands)
    owned = {
        op.uniform(buffer.address, "a buffer")
        for buffer, condition in zip(buffers, conditions, strict=True)
        if op.uniform(condition, "a condition")
    }
    kept = [op.uniform(buffer.address, "a buffer") for buffer in retained]
    for address in sorted(owned.difference(kept)):
        memref.free(op, address)
    return [np.bool_(address in owned) for address in kept]
