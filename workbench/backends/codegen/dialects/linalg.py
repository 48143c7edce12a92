"""`linalg`. Every structured op is its indexing maps and its region, so one lowering serves all."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from workbench.backends.codegen.dialects.affine import apply_map
from workbench.backends.codegen.dialects.arith import each
from workbench.backends.codegen.emit import Index, Scalar
from workbench.backends.codegen.flow import Point, nest
from workbench.backends.codegen.frame import BOTH, Frame, lowers
from workbench.backends.codegen.moves import apart_from, cheap, copy, masked, owning, readable
from workbench.backends.codegen.numbers import c_math, float_op, neutral
from workbench.backends.codegen.pointers import store
from workbench.backends.codegen.reduce import reduced
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    as_tile,
    derived,
    inside,
    splat,
)
from workbench.ir.affine import AffineMap
from workbench.ir.linalg_maps import indexing_maps
from workbench.ir.model import Op


def _loop_sizes(maps: Sequence[AffineMap], operands: Sequence[Any]) -> list[Index]:
    sizes: dict[int, Index] = {}
    for map_, operand in zip(maps, operands, strict=True):
        for result, size in zip(map_.results, getattr(operand, "shape", ()), strict=False):
            if result.kind == "dim" and not isinstance(sizes.get(result.value), int):
                sizes[result.value] = size
    return [sizes[axis] for axis in range(maps[0].dims)]


@lowers("linalg.*", writes=BOTH)
def structured(frame: Frame, op: Op, *operands: Any) -> list[Tile]:
    if not op.regions:
        raise Unlowerable("the compiled back ends have no lowering for it")
    maps, body = indexing_maps(op), op.regions[0][0]
    sizes, count = _loop_sizes(maps, operands), len(operands) - len(body.ops[-1].operands)
    outputs = [frame.writable(value, op) for value in op.operands[count:]]
    inputs = [
        cheap(apart_from(given, *(view.root for view in outputs)))
        if isinstance(given, Tile)
        else given
        for given in operands[:count]
    ]
    if any(isinstance(given, StridedView) and given.vector is not None for given in operands):
        raise Unlowerable("its memrefs hold vectors")

    def iterate(point: Point) -> None:
        frame.iteration = point
        indices = [apply_map(map_, point) for map_ in maps]
        elements = [
            given if isinstance(given, Scalar) else readable(given).at(index)
            for given, index in zip([*inputs, *outputs], indices, strict=True)
        ]
        results = frame.run(body, elements[: len(body.arguments)])
        for result, view, index in zip(results, outputs, indices[count:], strict=True):
            store(result, view.address(index))

    # Iterations that differ in an axis which indexes every output write different elements.
    free = [
        axis
        for axis in range(len(sizes))
        if all(any(r.kind == "dim" and r.value == axis for r in m.results) for m in maps[count:])
    ]
    if any(
        _carries_memory(given, map_, outputs, maps[count:])
        for given, map_ in zip(inputs, maps, strict=False)
    ):
        shared_out, order = [], list(range(len(sizes)))
    elif team().size > 1:
        shared_out, order = free, [axis for axis in range(len(sizes)) if axis not in free]
    else:  # a free axis innermost, which LLVM can vectorize
        shared_out, order = [], sorted(range(len(sizes)), key=lambda axis: [axis] == free[-1:])
    with (
        machine().touching_anything(),
        team().spread([sizes[axis] for axis in shared_out]) as outer,
        nest([sizes[axis] for axis in order]) as inner,
    ):
        along = dict(zip(shared_out + order, outer + inner, strict=True))
        iterate(tuple(along[axis] for axis in range(len(sizes))))
    return [owning(view) for view in outputs]


def _carries_memory(
    given: Any, map_: AffineMap, outputs: Sequence[StridedView], maps: Sequence[AffineMap]
) -> bool:
    """Whether one iteration may read from this input what another wrote."""
    return isinstance(given, StridedView) and any(
        given.root.overlaps(view.root) and (given is not view or map_ != own)
        for view, own in zip(outputs, maps, strict=True)
    )


@lowers("linalg.index")
def index(frame: Frame, op: Op) -> Scalar:
    position: Scalar = frame.iteration[op.attributes["dim"]]
    return position


def _into(frame: Frame, op: Op, tile: Tile) -> Tile | None:
    """Makes the tile the op's result, or the contents of its second operand."""
    target = frame.values[op.operands[1]]
    if isinstance(target, Tile):
        return tile
    copy(tile, target)
    return None


@lowers("linalg.softmax", writes=["memory"])
def softmax(frame: Frame, op: Op, given: Tile | StridedView, _: Any) -> Tile | None:
    source, axis = cheap(readable(given)), op.attributes["dimension"]
    others = [n for n in range(len(source.shape)) if n != axis]

    def across(kind: str, tile: Tile) -> Tile:
        start = splat(neutral(kind, tile.type), [tile.shape[n] for n in others])
        total = reduced(kind, start, tile.transposed([*others, axis]))
        return total.moved(tile.shape, lambda point: [point[n] for n in others])

    top = across("maxnumf", source)
    powers = each(lambda x, m: c_math("exp", float_op("fsub", x, m)), source.type, source, top)
    shares = each(partial(float_op, "fdiv"), source.type, powers, across("add", as_tile(powers)))
    return _into(frame, op, as_tile(shares))


def _packing(
    frame: Frame, op: Op, dynamic: Sequence[Scalar], rank: int
) -> tuple[Sequence[int], dict[int, Index]]:
    """The order of the outer axes, and the tile size of each axis that is cut."""
    sizes = frame.mixed(op.attributes["static_inner_tiles"], dynamic)
    tiles = dict(zip(op.attributes["inner_dims_pos"], sizes, strict=True))
    return op.attributes.get("outer_dims_perm") or range(rank), tiles


@lowers("linalg.pack", writes=["memory"])
def pack(frame: Frame, op: Op, *_: Any) -> Tile | None:
    (given,), (target,), padding, dynamic = frame.groups(op)
    source, rank = readable(given), len(given.shape)
    order, tiles = _packing(frame, op, dynamic, rank)

    def place(point: Point) -> list[Scalar]:
        outer, inner = (
            dict(zip(order, point, strict=False)),
            dict(zip(tiles, point[rank:], strict=True)),
        )
        return [outer[axis] * tiles.get(axis, 1) + inner.get(axis, 0) for axis in range(rank)]

    packed = source.moved(target.shape, place)
    if padding:
        within = derived(target.shape, "i1", lambda point: inside(place(point), source.shape))
        packed = masked(packed, within, splat(padding[0], target.shape))
    return _into(frame, op, packed)


@lowers("linalg.unpack", writes=["memory"])
def unpack(
    frame: Frame, op: Op, given: Tile | StridedView, target: Tile | StridedView, *dynamic: Scalar
) -> Tile | None:
    order, tiles = _packing(frame, op, dynamic, len(target.shape))

    def place(point: Point) -> list[Scalar]:
        outer = [point[axis] // tiles.get(axis, 1) for axis in order]
        return outer + [point[axis] % size for axis, size in tiles.items()]

    return _into(frame, op, readable(given).moved(target.shape, place))
