"""`memref`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench.backends.codegen.cells import as_typed
from workbench.backends.codegen.emit import (
    Index,
    Root,
    Scalar,
    cast,
    compare,
    integer,
    known,
    scalar,
    select,
    size_of,
)
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import copy, element, put, updated
from workbench.backends.codegen.numbers import ATOMIC_KINDS, Combining, combine, convert
from workbench.backends.codegen.pointers import advance
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    count_of,
    dot,
    held_as,
    row_major,
)
from workbench.ir.gpu_types import space_of
from workbench.ir.model import Op
from workbench.ir.types import MemRefType, TensorType, Type, VectorType
from workbench.runs.entry import lookup


def is_shared(space: Any) -> bool:
    return space_of(space) == "workgroup"


def shape_of(type_: Type, dynamic: Sequence[Index] = ()) -> tuple[Index, ...]:
    """The type's shape, with `dynamic` in the gaps."""
    assert isinstance(type_, MemRefType | TensorType | VectorType)
    rest = iter(dynamic)
    return tuple(next(rest) if size is None else size for size in type_.shape or ())


def laid_out(pointer: Scalar, type_: Type, shape: Sequence[Index]) -> StridedView:
    """A view as its type says, and row-major where that is silent or has no strides."""
    assert isinstance(type_, MemRefType)
    vector = type_.element.shape if isinstance(type_.element, VectorType) else None
    view: StridedView = as_typed(
        StridedView(pointer, held_as(type_), tuple(shape), row_major(shape), 0, vector), type_
    )
    return view


def bytes_spanned(view: StridedView) -> Scalar:
    view = view.of_scalars()
    end = dot([size - 1 for size in view.shape], view.strides) + view.offset + 1
    return select(compare("eq", count_of(view.shape), 0), 0, end * size_of(view.type))


def allocate(
    type_: Type, dynamic: Sequence[Index] = (), on_stack: bool = False, shared: bool = False
) -> StridedView:
    assert isinstance(type_, MemRefType)
    view, here = laid_out(integer(0), type_, shape_of(type_, dynamic)), machine()
    size = bytes_spanned(view)
    if (shared or is_shared(type_.space)) and here.in_kernel:
        if size.known is None:
            raise Unlowerable("the size of shared memory must be a constant")
        return replace(view, pointer=replace(here.shared(size.known), root=Root()))
    if on_stack or is_shared(type_.space):
        return replace(view, pointer=here.buffer([size], "i8", Root()).pointer)
    return replace(view, pointer=replace(here.allocate(size), root=Root(on_heap=True)))


def outlives_its_turn(alloca: Op) -> bool:
    """Whether a loop may carry its buffer on, so that each time through needs a new one."""
    parent, reached = alloca.parent, set(alloca.results)
    if not parent or (parent.symbol and alloca.block is parent.regions[0][0]):
        return False
    for op in parent.walk():
        if not reached.isdisjoint(op.operands):
            if op.successors or op.name.endswith((".yield", ".condition")):
                return True
            reached.update(v for v in op.results if v.type.text.startswith(("memref", "!llvm")))
    return False


@lowers("memref.alloc", "memref.alloca")
def alloc(frame: Frame, op: Op, *_: Scalar) -> StridedView:
    on_stack = op.name == "memref.alloca" and not outlives_its_turn(op)
    return allocate(op.results[0].type, frame.groups(op)[0], on_stack)


@lowers("memref.dealloc", writes=["memory"])
def dealloc(frame: Frame, op: Op, view: StridedView) -> None:
    if view.root.on_heap and not is_shared(getattr(op.operands[-1].type, "space", None)):
        machine().free(view.pointer)


@lowers("memref.realloc", writes=["memory"])
def realloc(frame: Frame, op: Op, old: StridedView, *size: Scalar) -> StridedView:
    new = allocate(op.results[0].type, size)
    kept = [combine("minsi", scalar(old.shape[0]), scalar(new.shape[0]))]
    copy(old.window([0], kept).of_scalars().tile(), new.of_scalars())
    if old.root.on_heap:
        machine().free(old.pointer)
    return new


@lowers("memref.get_global")
def get_global(frame: Frame, op: Op) -> StridedView:
    definition = lookup(op, op.attributes["name"])
    assert definition
    here, type_ = machine(), definition.attributes["type"]
    if is_shared(type_.space) and here.in_kernel:
        return here.once(definition, lambda: allocate(type_))
    if definition not in frame.unit.globals:
        raise Unlowerable("the global is only declared, or has no data")
    return frame.unit.globals[definition]


def vector_at(view: StridedView, point: Sequence[Scalar]) -> StridedView:
    assert view.vector is not None
    return view.of_scalars().window([*point, *[0] * len(view.vector)], view.vector)


@lowers("memref.load")
def load(frame: Frame, op: Op, view: StridedView, *point: Scalar) -> Scalar | Tile:
    return element(view.tile(), point) if view.vector is None else vector_at(view, point).tile()


@lowers("memref.store", writes=["memory"])
def store(frame: Frame, op: Op, value: Scalar | Tile, view: StridedView, *point: Scalar) -> None:
    if isinstance(value, Tile):
        copy(value, vector_at(view, point))
    else:
        put(value, view, point)


@lowers("memref.copy", writes=["memory"])
def copy_(frame: Frame, op: Op, source: StridedView, target: StridedView) -> None:
    copy(source.of_scalars().tile(), target.of_scalars())


@lowers("memref.atomic_rmw", "memref.generic_atomic_rmw", writes=["memory"])
def atomic(frame: Frame, op: Op, *operands: Any) -> Scalar:
    if op.regions:
        view, *point = operands
        return updated(view, point, lambda old: frame.run(op.regions[0][0], [old])[0])
    value, view, *point = operands
    return updated(view, point, Combining(ATOMIC_KINDS[op.attributes["kind"]], value))


@lowers("memref.dim", "tensor.dim")
def dim(frame: Frame, op: Op, source: StridedView | Tile, axis: Scalar) -> Scalar:
    size = integer(0)
    for index, candidate in enumerate(source.shape):
        size = select(compare("eq", axis, index), candidate, size)
    return size


@lowers("memref.rank", "tensor.rank")
def rank(frame: Frame, op: Op, source: StridedView | Tile) -> Scalar:
    return integer(len(source.shape))


@lowers(
    "memref.cast", "memref.memory_space_cast", "memref.assume_alignment", "memref.distinct_objects"
)
def cast_(frame: Frame, op: Op, *views: StridedView) -> list[StridedView]:
    return [as_typed(view, result.type) for view, result in zip(views, op.results, strict=True)]


@lowers("memref.prefetch", "affine.prefetch")
def prefetch(*_: Any) -> None:
    pass


def slice_of(frame: Frame, op: Op) -> list[list[Index]]:
    """The offsets, sizes and strides of an op that ends in those."""
    names = ("static_offsets", "static_sizes", "static_strides")
    return [
        frame.mixed(op.attributes[name], given)
        for name, given in zip(names, frame.groups(op)[-3:], strict=True)
    ]


def kept_axes(op: Op, reduced: Type, strides: Sequence[int | None] | None = None) -> list[int]:
    """Which axes of a slice remain in its rank-reduced type. Strides tell unit axes apart."""
    sizes = op.attributes["static_sizes"]
    shape, wanted = getattr(reduced, "shape", ()), getattr(reduced, "strides", None)
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        may_drop = size == 1 and len(sizes) - axis > len(shape) - len(kept)
        fits = len(kept) < len(shape) and shape[len(kept)] == 1
        if fits and strides and wanted and strides[axis] != wanted[len(kept)]:
            fits = False
        if fits or not may_drop:
            kept.append(axis)
    return kept


def sliced(
    view: StridedView, slice_: Sequence[Sequence[Index]], kept: Sequence[int]
) -> StridedView:
    offsets, sizes, steps = slice_
    return replace(
        view,
        offset=dot(offsets, view.strides) + view.offset,
        shape=tuple(sizes[axis] for axis in kept),
        strides=tuple(view.strides[axis] * steps[axis] for axis in kept),
    )


@lowers("memref.subview")
def subview(frame: Frame, op: Op, view: StridedView, *_: Scalar) -> StridedView:
    slice_ = slice_of(frame, op)
    strides = [known(stride * step) for stride, step in zip(view.strides, slice_[2], strict=True)]
    return sliced(view, slice_, kept_axes(op, op.results[0].type, strides))


@lowers("memref.reinterpret_cast")
def reinterpret_cast(frame: Frame, op: Op, view: StridedView, *_: Scalar) -> StridedView:
    (offset,), sizes, strides = slice_of(frame, op)
    return replace(view, offset=offset, shape=tuple(sizes), strides=tuple(strides))


@lowers("memref.expand_shape")
def expand_shape(frame: Frame, op: Op, view: StridedView, *dynamic: Scalar) -> StridedView:
    shape = frame.mixed(op.attributes["static_output_shape"], dynamic)
    strides = [
        inner * stride
        for group, stride in zip(op.attributes["reassociation"], view.strides, strict=True)
        for inner in row_major([shape[axis] for axis in group])
    ]
    return replace(view, shape=tuple(shape), strides=tuple(strides or [1] * len(shape)))


@lowers("memref.collapse_shape")
def collapse_shape(frame: Frame, op: Op, view: StridedView) -> StridedView:
    shape, strides = [], []
    for group in op.attributes["reassociation"]:
        stride = view.strides[group[0]]
        for axis in group[1:]:  # the stride of an axis of size 1 means nothing
            stride = select(compare("eq", view.shape[axis], 1), stride, view.strides[axis])
        shape.append(count_of(view.shape[axis] for axis in group))
        strides.append(stride)
    collapsed: StridedView = as_typed(
        replace(view, shape=tuple(shape), strides=tuple(strides)), op.results[0].type
    )
    return collapsed


def sizes_in(shape: Tile) -> list[Scalar]:
    if (count := known(shape.shape[0])) is None:
        raise Unlowerable("the rank of its result is known only at run time")
    return [convert(element(shape, [axis]), "i64") for axis in range(count)]


@lowers("memref.reshape")
def reshape(frame: Frame, op: Op, view: StridedView, shape: StridedView) -> StridedView:
    return laid_out(view.pointer, op.results[0].type, sizes_in(shape.tile()))


@lowers("memref.transpose")
def transpose(frame: Frame, op: Op, view: StridedView) -> StridedView:
    order = op.attributes["permutation"]
    return replace(
        view, shape=tuple(order.evaluate(view.shape)), strides=tuple(order.evaluate(view.strides))
    )


@lowers("memref.view")
def view_(
    frame: Frame, op: Op, source: StridedView, shift: Scalar, *dynamic: Scalar
) -> StridedView:
    type_ = op.results[0].type
    return laid_out(advance(source.pointer, shift + source.offset), type_, shape_of(type_, dynamic))


@lowers("memref.extract_strided_metadata")
def metadata(frame: Frame, op: Op, view: StridedView) -> list[Any]:
    base = replace(view, offset=0, shape=(), strides=())
    return [base, *map(scalar, (view.offset, *view.shape, *view.strides))]


@lowers("memref.extract_aligned_pointer_as_index")
def pointer_as_index(frame: Frame, op: Op, view: StridedView) -> Scalar:
    return cast("ptrtoint", view.pointer, "i64")
