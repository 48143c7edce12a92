"""Ops that make another view of a buffer, or ask about one. None of them touches its contents."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.data_movement import find_outside
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.alignment import check_alignment
from workbench.interpreter.memory.place import MemRef, as_index
from workbench.interpreter.numeric.values import expand
from workbench.ir.gpu_types import space_of
from workbench.wording import times


def index(value: Any) -> Any:
    return np.asarray(value, np.int64)[()]


def first_address(memref: MemRef) -> Any:
    """Of its first element. A memref of vectors counts its offset in vectors."""
    return memref.address + memref.offset * math.prod(memref.cell) * memref.dtype.itemsize


@define("memref.dim")
def dim(op: Site, memref: MemRef, axis: Any) -> Any:
    rank = len(memref.sizes)
    op.fault_if((axis < 0) | (axis >= rank), "undefined", f"asks past the rank, which is {rank}")
    return index(np.choose(axis, memref.sizes, mode="clip") if axis.ndim else memref.sizes[axis])


@define("memref.rank")
def rank(op: Site, memref: MemRef) -> Any:
    return index(len(memref.sizes))


@define("memref.extract_aligned_pointer_as_index")
def aligned_pointer(op: Site, memref: MemRef) -> Any:
    return index(memref.address)


@define("memref.extract_strided_metadata")
def strided_metadata(op: Site, memref: MemRef) -> Sequence[Any]:
    base = MemRef.of(op.type, memref.address, 0, ())
    return [base, *map(index, (memref.offset, *memref.sizes, *memref.strides))]


@define("memref.cast")
def cast(op: Site, memref: MemRef) -> MemRef:
    type_ = op.type
    if type_.shape is None:
        return memref
    wrong: Any = len(type_.shape) != len(memref.sizes)
    for static, size in zip(type_.shape, memref.sizes, strict=False):
        wrong = wrong | (static is not None and size != static)
    op.fault_if(wrong, "undefined", lambda at: f"casts {times(map(at, memref.sizes))} to {type_}")
    if type_.strides is not None:
        _check_layout(op, memref)
    return memref


def _check_layout(op: Site, memref: MemRef) -> None:
    """Lowered code trusts the strides and the offset that a type states."""
    type_ = op.type
    wrong: Any = type_.offset is not None and memref.offset != type_.offset
    for static, stride, size in zip(type_.strides, memref.strides, memref.sizes, strict=True):
        wrong = wrong | (static is not None and (stride != static) & (size > 1))

    def text(at: Any) -> str:
        strides = [int(at(stride)) for stride in memref.strides]
        return f"casts a view with strides {strides} and offset {at(memref.offset)} to {type_}"

    op.fault_if(wrong & (math.prod(memref.sizes) > 0), "undefined", text)


@define("memref.memory_space_cast")
def memory_space_cast(op: Site, memref: MemRef) -> MemRef:
    return replace(memref, space=space_of(op.type.space))


@define("memref.assume_alignment")
def assume_alignment(op: Site, memref: MemRef) -> MemRef:
    check_alignment(op, first_address(memref), op.attributes["alignment"])
    return memref


@define("memref.distinct_objects", variadic=True)
def distinct_objects(op: Site, *memrefs: MemRef) -> Sequence[MemRef]:
    return memrefs


def _offsets_sizes_strides(op: Site, operands: Sequence[Any]) -> list[list[Any]]:
    names = ("static_offsets", "static_sizes", "static_strides")
    groups = op.groups(operands)[1:]
    return [list(map(as_index, op.mixed(*pair))) for pair in zip(names, groups, strict=True)]


@define("memref.reinterpret_cast")
def reinterpret_cast(op: Site, *operands: Any) -> MemRef:
    (offset,), sizes, strides = _offsets_sizes_strides(op, operands)
    return MemRef.of(op.type, operands[0].address, offset, sizes, strides)


@prepare("memref.subview")
def subview(op: Site) -> Meaning:
    kept = kept_dimensions(op)

    def run(*operands: Any) -> MemRef:
        source, (offsets, sizes, steps) = operands[0], _offsets_sizes_strides(op, operands)
        offset = source.offset + source.linear(offsets)
        strides = [source.strides[dim] * steps[dim] for dim in kept]
        view = MemRef.of(op.type, source.address, offset, [sizes[dim] for dim in kept], strides)
        if source.overhang or not all(map(_lies_within, offsets, sizes, steps, source.sizes)):
            view.overhang = partial(_overhang, source, offsets, steps, kept)
        return view

    return run


def _lies_within(first: Any, count: Any, step: Any, size: Any) -> bool:
    last = first + (count - 1) * step
    inside = (first >= 0) & (first < size) & (last >= 0) & (last < size)
    return inside if type(inside) is bool else bool(inside.all())


def _overhang(
    source: MemRef, offsets: Any, steps: Any, kept: list[int], indices: Sequence[Any], rank: int
) -> Any:
    """To make such a view is harmless, as long as no access goes to that part of it."""
    theirs = [expand(offset, rank) for offset in offsets]
    for dim, index in zip(kept, indices, strict=True):
        theirs[dim] = theirs[dim] + index * expand(steps[dim], rank)
    wrong = find_outside(theirs, [expand(size, rank) for size in source.sizes])
    return wrong | source.overhang(theirs, rank) if source.overhang else wrong


def kept_dimensions(op: Site) -> list[int]:
    """A subview may drop dimensions of size 1. Which of several goes shows in the strides."""
    sizes, steps = op.attributes["static_sizes"], op.attributes["static_strides"]
    strides = op.operand_types[0].strides
    wanted = list(zip(op.type.shape, op.type.strides, strict=True))
    kept: list[int] = []
    for dim, size in enumerate(sizes):
        rest = wanted[len(kept) :]
        if size == 1 and len(sizes) - dim > len(rest):
            stride = None if strides[dim] is None or steps[dim] < 0 else strides[dim] * steps[dim]
            if not rest or rest[0] != (1, stride):
                continue
        kept.append(dim)
    return kept


@define("memref.view")
def view(op: Site, source: MemRef, shift: Any, *dynamic: Any) -> MemRef:
    rest = iter(dynamic)
    sizes = [next(rest) if size is None else size for size in op.type.shape]
    return MemRef.of(op.type, first_address(source) + shift, 0, sizes)


@define("memref.transpose")
def transpose(op: Site, source: MemRef) -> MemRef:
    order = op.attributes["permutation"]
    sizes, strides = order.evaluate(source.sizes), order.evaluate(source.strides)
    return MemRef.of(op.type, source.address, source.offset, sizes, strides)


@define("memref.expand_shape")
def expand_shape(op: Site, source: MemRef, *dynamic: Any) -> MemRef:
    sizes = op.mixed("static_output_shape", dynamic)
    strides = [1] * len(sizes)

    def text(at: Any) -> str:
        return f"expands {times(map(at, source.sizes))} elements to {times(map(at, sizes))}"

    groups = op.attributes["reassociation"]
    for group, size, stride in zip(groups, source.sizes, source.strides, strict=True):
        op.fault_if(math.prod(sizes[dim] for dim in group) != size, "undefined", text)
        for dim in group:
            strides[dim] = stride * math.prod(sizes[dim + 1 : group[-1] + 1])
    return MemRef.of(op.type, source.address, source.offset, sizes, strides)


@define("memref.collapse_shape")
def collapse_shape(op: Site, source: MemRef) -> MemRef:
    sizes, strides = [], []
    for group in op.attributes["reassociation"]:
        sizes.append(math.prod(source.sizes[dim] for dim in group))
        stride = source.strides[group[0]]
        for dim in group[1:]:  # the stride of a dimension of size 1 says nothing
            stride = np.where(source.sizes[dim] == 1, stride, source.strides[dim])
        strides.append(stride)
    fixed = op.type.strides or [None] * len(sizes)
    strides = [s if static is None else static for s, static in zip(strides, fixed, strict=True)]
    return MemRef.of(op.type, source.address, source.offset, sizes, strides)


@define("memref.reshape", effects=True)
def reshape(op: Site, source: MemRef, shape: MemRef) -> MemRef:
    sizes = np.moveaxis(op.defined(op.load(shape.whole()), 1), -1, 0)
    return MemRef.of(op.type, source.address, source.offset, list(sizes))
