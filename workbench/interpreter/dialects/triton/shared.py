"""Shared memory. A `!ttg.memdesc` is a memref, and its elements lie in row-major order.

Swizzling and padding change no value, so they are left to the views.
"""

import math
import re
from dataclasses import replace
from functools import cache
from typing import Any

from workbench.interpreter.dialects.triton import pointers
from workbench.interpreter.dialects.triton.in_flight import (
    AsyncDots,
    AsyncStores,
    report_unfinished,
)
from workbench.interpreter.dialects.triton.placement import Placement
from workbench.interpreter.dialects.triton.tensors import gather_indices
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.kernels import allocate_scoped, threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory import atomics
from workbench.interpreter.memory.async_copies import AsyncCopies, AsyncCopy
from workbench.interpreter.memory.buffers import allocation_of
from workbench.interpreter.memory.place import MemRef, Place, as_index
from workbench.interpreter.numeric.values import rank_of
from workbench.ir.arrays import row_major
from workbench.ir.types import MemRefType, TensorType, Type, dtype_of, scalar_type

_SHARED_SPACE = 3


@cache
def tensor_in(descriptor: Type) -> TensorType:
    """What a `!ttg.memdesc` holds, or the block of a `!tt.tensordesc`."""
    found = re.search(r"<((?:\d+x)*)(!|\w+)", descriptor.text.replace("<tensor<", "<"))
    assert found
    element = scalar_type("i64" if found[2] == "!" else found[2].lstrip("su"))
    return TensorType(descriptor.text, tuple(map(int, found[1].split("x")[:-1])), element)


def shape_in(descriptor: Type) -> tuple[int, ...]:
    return tuple(size or 0 for size in tensor_in(descriptor).shape or ())


def read_shared(op: Site, source: MemRef) -> Any:
    op.machine.state(Placement).check_read(op, source)
    return op.load(source.whole())


def write_shared(op: Site, target: MemRef, value: Any) -> None:
    _check_overwrite(op, target)
    op.store(target.whole(), report_unfinished(op, value, len(target.sizes)))


def start_copy(
    op: Site, target: MemRef, value: Any, queue: type[AsyncCopies] = AsyncCopies
) -> AsyncCopy:
    """Starts an asynchronous copy of what has been loaded from global memory."""
    _check_overwrite(op, target)
    return op.machine.state(queue).start(op, target.whole(), value)


def _check_overwrite(op: Site, target: MemRef) -> None:
    op.machine.state(Placement).note_write(op, target)
    for queue in (AsyncDots, AsyncStores):
        op.machine.state(queue).check_overwrite(op, target)


@define("ttg.local_alloc", effects=True, carries=True)
def allocate(op: Site, initial: Any = None) -> MemRef:
    if "#ttng.tensor_memory" in op.type.text:
        op.unsupported("tensor memory is not modelled")
    shape, element = shape_in(op.type), tensor_in(op.type).element
    type_ = MemRefType(op.type.text, shape, element, row_major(shape), 0, _SHARED_SPACE)
    buffer = allocate_scoped(op, op.ir, op.ir.results[0].name, type_, list(shape))
    allocation_of(op, buffer).shared = False  # a program is one thread here, so it has no rival
    op.machine.state(Placement).place(op, buffer, math.prod(shape) * buffer.dtype.itemsize)
    if initial is not None:
        write_shared(op, buffer, initial)
    return buffer


@define("ttg.local_dealloc")
def deallocate(op: Site, buffer: MemRef) -> None:
    """The programs that run together share one allocation, which lasts while any has use for it."""
    declared = threads_of(op).workgroup_memory
    if op.machine.mask is None:
        for owner in [key for key, each in declared.items() if each is buffer]:
            op.machine.memory.free(allocation_of(op, declared.pop(owner)), op.actor())


@define("ttg.memdesc_index")
def index(op: Site, buffer: MemRef, at: Any) -> MemRef:
    offset = buffer.offset + as_index(at) * buffer.strides[0]
    return replace(
        buffer, offset=offset, sizes=shape_in(op.type), strides=buffer.strides[1:] or (1,)
    )


@define("ttg.memdesc_subslice")
def subslice(op: Site, buffer: MemRef) -> MemRef:
    offset = buffer.offset + buffer.linear(op.attributes["offsets"])
    return replace(buffer, offset=offset, sizes=shape_in(op.type))


@define("ttg.memdesc_trans")
def transpose(op: Site, buffer: MemRef) -> MemRef:
    strides = tuple(buffer.strides[axis] for axis in op.attributes["order"])
    return replace(buffer, sizes=shape_in(op.type), strides=strides)


@define("ttg.memdesc_reshape", "ttg.memdesc_reinterpret")
def reshape(op: Site, buffer: MemRef) -> MemRef:
    if buffer.strides != row_major(buffer.sizes):
        op.unsupported("its operand is transposed or sliced")
    shape, dtype = shape_in(op.type), dtype_of(tensor_in(op.type))
    offset = buffer.offset * buffer.dtype.itemsize // dtype.itemsize
    return replace(buffer, offset=offset, sizes=shape, strides=row_major(shape), dtype=dtype)


@define("ttg.local_load", effects=True)
def load(op: Site, source: MemRef, token: None = None) -> Any:
    return read_shared(op, source)


@define("ttg.local_store", carries=True)
def store(op: Site, value: Any, target: MemRef) -> None:
    write_shared(op, target, value)


def _scattered(op: Site, buffer: MemRef, chosen: Any, type_: Any) -> Place:
    indices = gather_indices(type_.shape, op.attributes["axis"], chosen)
    return buffer.at(indices, rank_of(type_))


@define("ttg.local_gather", effects=True)
def gather(op: Site, source: MemRef, chosen: Any, token: None = None) -> Any:
    return op.load(_scattered(op, source, chosen, op.type))


@define("ttg.local_scatter")
def scatter(op: Site, target: MemRef, value: Any, chosen: Any, token: None = None) -> None:
    op.store(_scattered(op, target, chosen, op.operand_types[1]), value)


@define("ttg.local_atomic_scatter_rmw", effects=True, rounds=True)
def scatter_update(op: Site, target: MemRef, value: Any, chosen: Any, mask: Any = None) -> Any:
    place = _scattered(op, target, chosen, op.type)
    return atomics.update(op, place, pointers.update_kind(op), value, mask=mask)


@define("ttg.async_copy_global_to_local", effects=True, carries=True)
def copy_to_shared(
    op: Site, source: Any, target: MemRef, mask: Any = None, other: Any = None
) -> None:
    value = pointers.load_from(op, source, tensor_in(op.operand_types[1]), mask, other)
    start_copy(op, target, value)


@define("ttg.async_commit_group", effects=True)
def commit_copies(op: Site, *tokens: None) -> None:
    op.machine.state(AsyncCopies).commit(op)


@define("ttg.async_wait", effects=True)
def wait_for_copies(op: Site, *tokens: None) -> None:
    op.machine.state(AsyncCopies).wait(op, op.attributes["num"])
