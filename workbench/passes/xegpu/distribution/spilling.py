"""Values that go through memory, which is upstream's one way to change who holds them."""

from math import prod
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.calls import kernel_of
from workbench.passes.xegpu import scattering
from workbench.passes.xegpu.buffers import SHARED_SPACE, stored_type


def reloaded(value: Any, user: Any) -> Any:
    """A whole value again, from a load of a private buffer; a layout can take a part of that."""
    shape = build.shape_of(value)
    with _after(value), user.location:
        buffer = _buffer_for(value, "memref.alloca", None)
        size = [prod(shape)]
        address = [buffer, build.step(*size)]
        scattering.store(build.reshape(value, size), address, build.all_true(size))
        address = [buffer, _row_major(shape)]
        return scattering.load(address, build.all_true(shape), shape, value.type.element_type)


def gather(value: Any, users: list[Any]) -> None:
    """Gives the users all of a value, through shared local memory, by a store for a layout."""
    shape = build.shape_of(value)
    with _after(value), users[0].location:
        buffer = _buffer_for(value, "memref.alloc", build.i64(SHARED_SPACE))
        scattering.store(value, [buffer, _row_major(shape)], build.all_true(shape))
        build.emit("gpu.barrier")
        flat = build.vector_type([prod(shape)], buffer.type.element_type)
        whole = build.reshape(
            build.emit("vector.load", [buffer, build.index_value(0)], flat), shape
        )
        whole = scattering.converted(whole, value.type.element_type)
        build.emit("gpu.barrier")  # before a later iteration or call stores again
    for user in users:
        for position, operand in enumerate(user.operands):
            if operand == value:
                user.operands[position] = whole


def _after(value: Any) -> Any:
    op = build.producer(value)
    return ir.InsertionPoint.after(op) if op else ir.InsertionPoint.at_block_begin(value.owner)


def _buffer_for(value: Any, allocator: str, space: Any) -> Any:
    element = stored_type(value.type.element_type)
    type_ = ir.MemRefType.get([prod(build.shape_of(value))], element, memory_space=space)
    buffer = build.emit_grouped(allocator, [[], []], type_)
    # Out of any loop, which would pile them up.
    first = kernel_of(buffer.owner).regions[0].blocks[0].operations[0]
    if first != buffer.owner:
        buffer.owner.move_before(first)
    return buffer


def _row_major(shape: tuple[int, ...]) -> Any:
    strides = {axis: prod(shape[axis + 1 :]) for axis in range(len(shape))}
    return scattering.offset_vector(shape, strides, 0)
