"""Hopper's tensor copies between global and shared memory, and the mbarriers that await them."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from workbench.interpreter.dialects.triton.descriptors import TensorDescriptor, reduce_into
from workbench.interpreter.dialects.triton.in_flight import AsyncStores
from workbench.interpreter.dialects.triton.shared import (
    read_shared,
    shape_in,
    start_copy,
    tensor_in,
)
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.kernels import allocate_scoped
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.async_copies import AsyncCopies, AsyncCopy
from workbench.interpreter.memory.place import MemRef, Place
from workbench.ir.types import MemRefType, Type, dtype_of, scalar_type
from workbench.layouts.triton.encoding import read_encoded
from workbench.layouts.triton.tiling import cluster_of

_WORD = np.dtype(np.int64)
_FIELD_BITS = 20


@define("ttg.global_scratch_alloc", effects=True)
def allocate_scratch(op: Site) -> Any:
    words = -(-op.attributes["nbytes"] // _WORD.itemsize)
    type_ = MemRefType(op.type.text, (words,), scalar_type("i64"), (1,), 0)
    return np.int64(allocate_scoped(op, op.ir, op.ir.results[0].name, type_, [words]).address)


def _words_at(address: Any, count: int) -> Place:
    return Place(address, _WORD, shape=(count,), strides=(1,))


@define("ttng.tensormap_create")
def create_tensor_map(op: Site, *operands: Any) -> None:
    """The hardware's format is opaque, so this keeps the fields as words: the base, the padding,
    the sizes, and the strides in bytes. The op lists them from the innermost axis out."""
    (address,), (base,), _, sizes, strides, _ = op.groups(operands)
    fields = [base, op.attributes["fill_mode"], *sizes[::-1], *strides[::-1]]
    words = np.stack(np.broadcast_arrays(*fields), -1).astype(_WORD)
    with op.machine.pause_observers():
        op.store(_words_at(address, len(fields)), words)


@define("ttng.reinterpret_tensor_descriptor", effects=True)
def read_tensor_map(op: Site, address: Any) -> TensorDescriptor:
    rank, size = len(shape_in(op.type)), dtype_of(tensor_in(op.type)).itemsize
    with op.machine.pause_observers():
        words = op.defined(op.load(_words_at(address, 2 * rank + 1)), 1)
    base, padding, *numbers = (_shared_if_equal(each) for each in np.moveaxis(words, -1, 0))
    strides = [*(stride // size for stride in numbers[rank:]), 1]
    return TensorDescriptor.of(op.type, base, numbers[:rank], strides, padding != 0)


def _shared_if_equal(numbers: Any) -> Any:
    return numbers.flat[0] if (numbers == numbers.flat[0]).all() else numbers


class _Barrier(NamedTuple):
    """An mbarrier's state. Its phase ends once no arrival and no byte is outstanding."""

    phase: Any
    count: Any
    arrivals: Any
    bytes: Any


def _read_barrier(op: Site, barrier: MemRef) -> _Barrier:
    with op.machine.pause_observers():
        word = op.defined(op.load(barrier.flat(0)))
    field = (1 << _FIELD_BITS) - 1
    rest = word >> 1
    return _Barrier(word & 1, rest & field, rest >> _FIELD_BITS & field, rest >> 2 * _FIELD_BITS)


def _write_barrier(op: Site, barrier: MemRef, state: _Barrier) -> None:
    rest = (state.bytes << _FIELD_BITS | state.arrivals) << _FIELD_BITS | state.count
    with op.machine.pause_observers():
        op.store(barrier.flat(0), rest << 1 | state.phase)


def _advance(op: Site, barrier: MemRef, arrivals: int, bytes_: int) -> None:
    phase, count, missing, outstanding = _read_barrier(op, barrier)
    op.fault_if(missing < arrivals, "undefined", "arrives at a barrier that expects no more")
    missing, outstanding = missing - arrivals, outstanding + bytes_
    ends = (missing == 0) & (outstanding == 0)
    _write_barrier(op, barrier, _Barrier(phase ^ ends, count, missing + ends * count, outstanding))


@define("ttng.init_barrier")
def init_barrier(op: Site, barrier: MemRef) -> None:
    _write_barrier(op, barrier, _Barrier(0, op.attributes["count"], op.attributes["count"], 0))


@define("ttng.inval_barrier")
def invalidate_barrier(op: Site, barrier: MemRef) -> None:
    _write_barrier(op, barrier, _Barrier(0, 0, 0, 0))


@define("ttng.barrier_expect", "ttng.arrive_barrier")
def arrive(op: Site, barrier: MemRef, predicate: Any = np.True_) -> None:
    with op.machine.restrict_to(predicate):
        _advance(op, barrier, op.attributes.get("count", 1), op.attributes.get("size", 0))


class _TensorCopies(AsyncCopies):
    def __init__(self) -> None:
        super().__init__()
        self.barriers: dict[AsyncCopy, MemRef] = {}


@define("ttng.async_tma_copy_global_to_local")
def copy_to_shared(op: Site, *operands: Any) -> None:
    (descriptor,), starts, offsets, (barrier,), (target,), (predicate,) = op.groups(operands)
    if offsets:
        op.unsupported("im2col is not modelled")
    with op.machine.restrict_to(predicate):
        value = descriptor.read(op, descriptor.block_at(op, starts), target.sizes)
        copy = start_copy(op, target, value, _TensorCopies)
        op.machine.state(_TensorCopies).barriers[copy] = barrier
        _advance(op, barrier, 0, -_bytes_per_block(op.ir.operand_groups()[4][0].type))


@cache
def _bytes_per_block(buffer: Type) -> int:
    """With `num_ctas`, each thread block of a program copies its own part, and counts only that."""
    shape = shape_in(buffer)
    parts = cluster_of(read_encoded(buffer.text).encoding, len(shape)).covered
    return math.prod(shape) // math.prod(parts) * dtype_of(tensor_in(buffer)).itemsize


@define("ttng.wait_barrier")
def wait_for_barrier(op: Site, *operands: Any) -> None:
    """Every copy has arrived by now, so a phase that is still open would never end."""
    (barrier,), (phase,), predicate, _ = op.groups(operands)
    copies = op.machine.state(_TensorCopies)
    with op.machine.restrict_to(predicate[0] if predicate else None):
        is_open = _read_barrier(op, barrier).phase == phase & 1
        op.fault_if(is_open, "barrier-divergence", "waits for a phase that nothing completes")
        for copy, own in copies.barriers.items():
            is_own = np.equal(own.address, barrier.address) & (own.offset == barrier.offset)
            with op.machine.restrict_to(is_own):
                copies.finish(op, [copy])
    copies.barriers = {copy: own for copy, own in copies.barriers.items() if copy.waiting.any()}


@define("ttng.async_tma_copy_local_to_global", "ttng.async_tma_reduce")
def copy_to_global(op: Site, descriptor: TensorDescriptor, *operands: Any) -> None:
    *starts, source = operands
    block = descriptor.shaped_as_block(read_shared(op, source), len(source.sizes))
    if "kind" in op.attributes:
        reduce_into(op, descriptor, starts, op.defined(block, len(descriptor.block)))
    else:
        op.store(descriptor.block_at(op, starts), block)
    op.machine.state(AsyncStores).start(op, [source])


@define("ttng.async_tma_store_wait")
def wait_for_stores(op: Site) -> None:
    op.machine.state(AsyncStores).wait(op, op.attributes["pendings"])
