"""Offset vectors, and the scattered loads and stores that use them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.diagnostics import Diagnostic
from workbench.passes import building as build
from workbench.passes.base import remark
from workbench.passes.buffers import is_shared, stored_type
from workbench.passes.building import Index, LeftAlone

_THREAD_IDS = {"gpu.thread_id", "gpu.global_id"}
SUBGROUP_SIZE = 16
KERNELS = ("gpu.func", "gpu.launch", "func.func")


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
    return _converted(build.emit("xegpu.load", [*address, mask], stored), element)


def store(value: Any, address: Sequence[Any], mask: Any) -> None:
    stored = _converted(value, stored_type(value.type.element_type))
    build.emit("xegpu.store", [stored, *address, mask])


def _converted(value: Any, element: Any) -> Any:
    if value.type.element_type == element:
        return value
    has_index = ir.IndexType.get() in (element, value.type.element_type)
    name = "arith.index_cast" if has_index else "arith.bitcast"
    return build.emit(name, [value], build.vector_type(build.shape_of(value), element))


def kernel_of(op: Any) -> Any:
    """The launch or function whose threads run the op, or None."""
    return next((parent for parent in build.ancestors(op) if parent.name in KERNELS), None)


def lower_each(ops: Sequence[Any], lower: Callable[[Any], None]) -> Iterator[Diagnostic]:
    """Lowers each op to XeGPU, and yields a remark for each that raises `LeftAlone`."""
    kernels = [kernel_of(op) for op in ops]
    per_thread = {kernel for kernel in set(kernels) - {None} if _runs_per_thread(kernel)}
    for op, kernel in zip(ops, kernels, strict=True):
        try:
            lower(op)
        except LeftAlone as reason:
            yield remark(op, f"left as it is, because {reason}")
            continue
        if kernel in per_thread:
            # An XeGPU access is a whole subgroup's, so each thread must now be a subgroup.
            kernel.attributes["VectorComputeFunctionINTEL"] = ir.UnitAttr.get()


def ops_of(kernel: Any) -> list[Any]:
    """The ops that its threads run, which are not those inside a launch that it makes."""
    return [op for op in build.nested_ops(kernel) if kernel_of(op) == kernel]


def tells_threads_apart(kernel: Any) -> bool:
    if kernel.name == "gpu.launch":
        thread_ids = list(kernel.regions[0].blocks[0].arguments)[3:6]
        if any(True for thread_id in thread_ids for _ in thread_id.uses):
            return True
    return any(op.name in _THREAD_IDS and build.is_used(op) for op in ops_of(kernel))


def _runs_per_thread(kernel: Any) -> bool:
    """Whether it tells its threads apart, and has as yet no notion of subgroups."""
    names = {op.name for op in ops_of(kernel)}
    knows_subgroups = "gpu.subgroup_id" in names or any(n.startswith("xegpu.") for n in names)
    return tells_threads_apart(kernel) and not knows_subgroups
