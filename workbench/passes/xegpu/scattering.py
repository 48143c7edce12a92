"""Offset vectors, and the scattered loads and stores that use them."""

from collections.abc import Sequence
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.building import Index
from workbench.passes.xegpu.buffers import is_shared, stored_type


def offset_vector(shape: Sequence[int], strides: dict[int, Index], base: Index) -> Any:
    """`base + sum(index[axis] * strides[axis])`: step, multiply, shape_cast, broadcast and add."""
    steps = {axis: build.step(shape[axis]) for axis in strides}
    scaled = {
        axis: build.binary("arith.muli", step, build.broadcast(strides[axis], [shape[axis]]))
        for axis, step in steps.items()
    }
    thin = [
        build.reshape(term, [size if at == axis else 1 for at, size in enumerate(shape)])
        for axis, term in scaled.items()
    ]
    if not thin:
        return build.broadcast(base, shape)
    local = build.combined("arith.addi", [build.broadcast(term, shape) for term in thin])
    return shifted(local, base)


def shifted(offsets: Any, by: Index) -> Any:
    if isinstance(by, int) and by == 0:
        return offsets
    return build.binary("arith.addi", build.broadcast(by, build.shape_of(offsets)), offsets)


def descriptor(flat: Any, offsets: Any, element: Any, chunk: int = 1) -> Any:
    """`xegpu.create_tdesc`, for `chunk` neighbouring elements at each offset."""
    shape = [*build.shape_of(offsets), chunk] if chunk > 1 else build.shape_of(offsets)
    shared = isinstance(flat.type, ir.MemRefType) and is_shared(flat)
    encoding = f"memory_space = {'slm' if shared else 'global'}, chunk_size = {chunk}"
    contents = "x".join(map(str, [*shape, stored_type(element)]))
    type_ = ir.Type.parse(f"!xegpu.tensor_desc<{contents}, #xegpu.scatter_tdesc_attr<{encoding}>>")
    return build.emit("xegpu.create_tdesc", [flat, offsets], type_)


def load(address: Sequence[Any], mask: Any, shape: Sequence[int], element: Any) -> Any:
    """`address` is a descriptor, or a flat buffer and offsets."""
    stored = build.vector_type(shape, stored_type(element))
    return converted(build.emit("xegpu.load", [*address, mask], stored), element)


def store(value: Any, address: Sequence[Any], mask: Any) -> None:
    stored = converted(value, stored_type(value.type.element_type))
    build.emit("xegpu.store", [stored, *address, mask])


def converted(value: Any, element: Any) -> Any:
    if value.type.element_type == element:
        return value
    has_index = ir.IndexType.get() in (element, value.type.element_type)
    name = "arith.index_cast" if has_index else "arith.bitcast"
    return build.emit(name, [value], build.vector_type(build.shape_of(value), element))
