"""`tensor` and `bufferization`."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

from workbench.backends.codegen.dialects.memref import (
    allocate,
    kept_axes,
    shape_of,
    sizes_in,
    slice_of,
    sliced,
)
from workbench.backends.codegen.emit import FALSE, TRUE, Index, Scalar, compare, constant
from workbench.backends.codegen.flow import Point, unravel, when
from workbench.backends.codegen.frame import BOTH, Frame, lowers
from workbench.backends.codegen.moves import (
    addresses,
    copy,
    element,
    masked,
    owning,
    put,
    readable,
    scatter,
    written,
)
from workbench.backends.codegen.numbers import convert
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import (
    HEAVY,
    StridedView,
    Tile,
    count_of,
    derived,
    held_as,
    inside,
    splat,
)
from workbench.ir.model import Op
from workbench.ir.types import Type


def _dynamic_sizes(type_: Type, shape: Sequence[Index]) -> list[Index]:
    static = getattr(type_, "shape", None) or ()
    return [size for size, fixed in zip(shape, static, strict=False) if fixed is None]


@lowers("tensor.empty")
def empty(frame: Frame, op: Op, *dynamic: Scalar) -> Tile:
    type_ = op.results[0].type
    return splat(constant(0, held_as(type_)), shape_of(type_, dynamic))


@lowers("bufferization.alloc_tensor")
def alloc_tensor(frame: Frame, op: Op, *_: Any) -> Any:
    dynamic, source, _hint = frame.groups(op)
    return source[0] if source else empty(frame, op, *dynamic)


@lowers("tensor.splat")
def splat_(frame: Frame, op: Op, value: Scalar, *dynamic: Scalar) -> Tile:
    return splat(value, shape_of(op.results[0].type, dynamic))


@lowers("tensor.cast")
def cast(frame: Frame, op: Op, source: Tile) -> Tile:
    return source


@lowers("tensor.extract")
def extract(frame: Frame, op: Op, source: Tile, *point: Scalar) -> Scalar:
    return element(source, point)


@lowers("tensor.insert", writes=["values"])
def insert(frame: Frame, op: Op, value: Scalar, _: Tile, *point: Scalar) -> Tile:
    view = frame.writable(op.operands[1], op)
    put(value, view, point)
    return owning(view)


@lowers("tensor.from_elements", "vector.from_elements")
def from_elements(frame: Frame, op: Op, *elements: Scalar) -> Tile:
    view = machine().buffer(shape_of(op.results[0].type), held_as(op.results[0].type))
    team().access(writes=[view.root])
    with team().leader():
        for position, value in enumerate(elements):
            put(value, view, unravel(position, view.shape))
    return owning(view)


@lowers("tensor.extract_slice")
def extract_slice(frame: Frame, op: Op, source: Tile, *_: Scalar) -> Tile:
    offsets, sizes, steps = slice_of(frame, op)
    kept = kept_axes(op, op.results[0].type)

    def place(point: Point) -> list[Index]:
        along = dict(zip(kept, point, strict=True))
        return [along.get(axis, 0) * steps[axis] + offset for axis, offset in enumerate(offsets)]

    return source.moved([sizes[axis] for axis in kept], place)


@lowers("tensor.insert_slice", "tensor.parallel_insert_slice", writes=["values"])
def insert_slice(frame: Frame, op: Op, source: Tile, target: Tile, *_: Scalar) -> Tile:
    view = frame.writable(op.operands[1], op) if op.results else target.buffer
    assert view
    copy(source, sliced(view, slice_of(frame, op), kept_axes(op, op.operands[0].type)))
    return owning(view)


def _in_slice(op: Op, coordinates: Tile, rank: int, point: Point) -> list[Scalar]:
    """Where a point of a gather's or scatter's slices lies in the whole tensor."""
    dims = op.attributes.get("gather_dims") or op.attributes["scatter_dims"]
    which, within = point[: len(coordinates.shape) - 1], point[len(coordinates.shape) - 1 :]
    axes = [axis for axis in range(rank) if len(within) == rank or axis not in dims]
    along = dict(zip(axes, within, strict=True))
    for position, axis in enumerate(dims):
        along[axis] = convert(coordinates.at([*which, position]), "i64")
    return [along[axis] for axis in range(rank)]


@lowers("tensor.gather")
def gather(frame: Frame, op: Op, source: Tile, coordinates: Tile) -> Tile:
    dims, which = op.attributes["gather_dims"], coordinates.shape[:-1]
    sizes = [1 if axis in dims else size for axis, size in enumerate(source.shape)]
    if len(getattr(op.results[0].type, "shape", ())) < len(which) + len(sizes):
        sizes = [size for axis, size in enumerate(sizes) if axis not in dims]
    place = partial(_in_slice, op, coordinates, len(source.shape))
    return derived(
        [*which, *sizes], source.type, lambda p: source.at(place(p)), source, coordinates
    )


@lowers("tensor.scatter", writes=["values"])
def scatter_(frame: Frame, op: Op, slices: Tile, _: Tile, coordinates: Tile) -> Tile:
    view = frame.writable(op.operands[1], op)
    place = partial(_in_slice, op, coordinates, len(view.shape))
    scatter(slices, addresses(view, slices.shape, place, coordinates), view.root)
    return owning(view)


@lowers("tensor.expand_shape")
def expand_shape(frame: Frame, op: Op, source: Tile, *dynamic: Scalar) -> Tile:
    return source.reshaped(frame.mixed(op.attributes["static_output_shape"], dynamic))


@lowers("tensor.collapse_shape")
def collapse_shape(frame: Frame, op: Op, source: Tile) -> Tile:
    groups = op.attributes["reassociation"]
    return source.reshaped([count_of(source.shape[axis] for axis in group) for group in groups])


@lowers("tensor.reshape")
def reshape(frame: Frame, op: Op, source: Tile, shape: Tile) -> Tile:
    return source.reshaped(sizes_in(shape))


@lowers("tensor.concat")
def concat(frame: Frame, op: Op, *parts: Tile) -> Tile:
    axis, shape = op.attributes["dim"], list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    view = machine().buffer(shape, parts[0].type)
    start: list[Index] = [0] * len(shape)
    for part in parts:
        copy(part, view.window(start, part.shape))
        start[axis] += part.shape[axis]
    return owning(view)


def _generated(
    frame: Frame, op: Op, shape: Sequence[Index], around: Callable[[Tile], Tile]
) -> Tile:
    """Stores `around` of the tile that the op's region describes."""
    type_ = held_as(op.results[0].type)
    described = Tile(tuple(shape), type_, lambda p: frame.run(op.regions[0][0], p)[0], cost=HEAVY)
    view = machine().buffer(shape, type_)
    with machine().touching_anything():
        copy(around(described), view)
    return owning(view)


@lowers("tensor.generate")
def generate(frame: Frame, op: Op, *dynamic: Scalar) -> Tile:
    return _generated(frame, op, shape_of(op.results[0].type, dynamic), lambda tile: tile)


@lowers("tensor.pad")
def pad(frame: Frame, op: Op, source: Tile, *_: Scalar) -> Tile:
    low, high = (
        frame.mixed(op.attributes[f"static_{side}"], given)
        for side, given in zip(("low", "high"), frame.groups(op)[1:], strict=True)
    )
    shape = [a + size + b for a, size, b in zip(low, source.shape, high, strict=True)]

    def place(point: Point) -> list[Scalar]:
        return [index - before for index, before in zip(point, low, strict=True)]

    within = derived(shape, "i1", lambda point: inside(place(point), source.shape))
    return _generated(
        frame, op, shape, lambda rest: masked(source.moved(shape, place), within, rest)
    )


@lowers("bufferization.to_tensor")
def to_tensor(frame: Frame, op: Op, view: StridedView) -> Tile:
    return view.tile()


@lowers("bufferization.to_buffer", "bufferization.clone")
def to_buffer(frame: Frame, op: Op, source: Tile | StridedView) -> StridedView:
    view = allocate(op.results[0].type, _dynamic_sizes(op.results[0].type, source.shape))
    copy(readable(source), view.of_scalars())
    return view


@lowers("bufferization.materialize_in_destination", writes=BOTH)
def materialize(frame: Frame, op: Op, source: Tile, target: Tile | StridedView) -> Tile | None:
    view = frame.writable(op.operands[1], op)
    copy(source, view)
    return written(target, view)


@lowers("bufferization.dealloc_tensor")
def dealloc_tensor(*_: Any) -> None:
    pass


@lowers("bufferization.dealloc", writes=["memory"])
def dealloc(frame: Frame, op: Op, *_: Any) -> list[Scalar]:
    """Frees each owned buffer once, unless it is retained; says which retained ones were owned."""
    buffers, conditions, retained = frame.groups(op)

    def is_among(
        view: StridedView, others: Sequence[StridedView], flags: Sequence[Scalar]
    ) -> Scalar:
        pairs = zip(others, flags, strict=False)
        same = (compare("eq", view.pointer, other.pointer) & flag for other, flag in pairs)
        return reduce(Scalar.__or__, same, FALSE)

    for index, (view, is_owned) in enumerate(zip(buffers, conditions, strict=True)):
        stays = is_among(view, [*retained, *buffers[:index]], [TRUE] * len(retained) + conditions)
        if view.root.on_heap:
            with when(is_owned & ~stays):
                machine().free(view.pointer)
    return [is_among(view, buffers, conditions) for view in retained]
