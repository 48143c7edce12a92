"""`xegpu`, at all three levels.

Layouts only say who computes what and cannot change a value, so above lane level none is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.lower.code import (
    POINTER,
    Index,
    Scalar,
    advance,
    cast,
    compare,
    constant,
    scalar,
    store,
)
from workbench.backends.lower.data import (
    Tile,
    Unlowerable,
    View,
    as_tile,
    constant_tile,
    count_of,
    derived,
    held_as,
    inside,
    padded,
    row_major,
    splat,
)
from workbench.backends.lower.dialects.arith import each
from workbench.backends.lower.dialects.gpu import of_lanes
from workbench.backends.lower.dialects.memref import shape_of
from workbench.backends.lower.flow import Point, unravel, when
from workbench.backends.lower.frame import Frame, lowers
from workbench.backends.lower.machine import UNSUPPORTED, machine, team
from workbench.backends.lower.moves import (
    addresses,
    apart_from,
    element,
    gather,
    lasting,
    masked,
    owning,
    scatter,
    stored,
)
from workbench.backends.lower.numbers import ATOMIC_KINDS, combine, convert
from workbench.backends.lower.reduce import matrix_product
from workbench.interpreter import lanes
from workbench.interpreter.dialects.xegpu_block import LaneShare
from workbench.interpreter.dialects.xegpu_matrix import position_in
from workbench.interpreter.site import Site
from workbench.interpreter.tensor_desc import tensor_desc_type
from workbench.ir.model import Op
from workbench.ir.types import Type, VectorType, dtype_of, element_of

NO_MACHINE: Any = None


@dataclass(frozen=True, eq=False)
class BlockDescriptor:
    surface: View
    origin: tuple[Scalar, ...]


@dataclass(frozen=True, eq=False)
class ScatterDescriptor:
    base: Scalar
    offsets: Tile


@dataclass(frozen=True)
class Access:
    """The address of each element, and which of them take part."""

    places: Tile
    base: View
    mask: Tile | None = None

    def mapped(self, change: Any) -> "Access":
        return replace(self, places=change(self.places), mask=self.mask and change(self.mask))

    def load(self, type_: Type) -> Tile | Scalar:
        held = held_as(type_)
        tile = masked(
            gather(self.places, self.base.root, held), self.mask, splat(constant(0, held), ())
        )
        return (
            tile.reshaped(type_.shape)
            if isinstance(type_, VectorType)
            else element(tile.reshaped(()), ())
        )

    def store(self, op: Op, value: Tile | Scalar) -> None:
        here, root = machine(), self.base.root
        tile = apart_from(as_tile(value).reshaped(self.places.shape), root)
        access = self.mapped(lambda part: apart_from(part, root))
        # Lanes that were distributed from one subgroup still count on moving as one.
        together = _is_per_lane() and here.position.geometry.launch.lockstep
        together = together and not any(outer.name == "scf.if" for outer in op.ancestors())
        if together:
            here.subgroup_barrier()
        scatter(tile, access.places, root, access.mask)
        if together:
            here.subgroup_barrier()


def _is_per_lane() -> bool:
    return machine().in_kernel and machine().position.geometry.launch.level == "lane"


def _start_of(source: View | Scalar) -> Scalar:
    if isinstance(source, View):
        return advance(source.pointer, source.offset, source.type)
    return cast("inttoptr", convert(source, "i64", signed=False), POINTER)


def _moved(descriptor: BlockDescriptor, offsets: Sequence[Index]) -> BlockDescriptor:
    steps = padded(offsets, len(descriptor.origin))
    return replace(
        descriptor, origin=tuple(a + b for a, b in zip(descriptor.origin, steps, strict=True))
    )


def _offsets(frame: Frame, op: Op, dynamic: Sequence[Scalar]) -> list[Index]:
    return frame.mixed(op.attributes.get("const_offsets", ()), dynamic)


@lowers("xegpu.create_nd_tdesc")
def create_nd_tdesc(frame: Frame, op: Op, source: View | Scalar, *_: Scalar) -> BlockDescriptor:
    offsets, sizes, steps = frame.groups(op)[1:]
    shape: Sequence[Index] = frame.mixed(op.attributes.get("const_shape", ()), sizes)
    strides: Sequence[Index] = frame.mixed(op.attributes.get("const_strides", ()), steps)
    if isinstance(source, View):
        shape, strides = shape or source.shape, strides or source.strides
    type_ = held_as(tensor_desc_type(op.results[0].type).element)
    surface = View(_start_of(source), type_, tuple(shape), tuple(strides or row_major(shape)))
    return BlockDescriptor(surface, tuple(padded(_offsets(frame, op, offsets), len(shape))))


@lowers("xegpu.update_nd_offset")
def update_nd_offset(
    frame: Frame, op: Op, descriptor: BlockDescriptor, *dynamic: Scalar
) -> BlockDescriptor:
    return _moved(descriptor, _offsets(frame, op, dynamic))


def _block(op: Op, descriptor: BlockDescriptor, type_: Type, moved: Any) -> Access:
    """The descriptor's blocks, which lie side by side, in the order of their vector."""
    described, surface = tensor_desc_type(type_), descriptor.surface
    shape, rank = (described.number("array_length"), *described.shape), len(described.shape)
    is_transposed = op.attributes.get("transpose") == (1, 0)
    share = LaneShare.of(Site(op, NO_MACHINE), described, moved, is_transposed)
    if share:
        shape, tables = (prod(moved.shape),), [_of_this_lane(t) for t in share.positions]

    def index(point: Point) -> list[Scalar]:
        if share:
            steps = [table.at(point) for table in tables]
        else:
            steps = [*point[1:-1], point[0] * shape[-1] + point[-1]]
        return list(_moved(descriptor, steps).origin)

    within = derived(shape, "i1", lambda point: inside(index(point)[-rank:], surface.shape[-rank:]))
    is_checked = described.options.get("boundary_check") != "false"
    access = Access(addresses(surface, shape, index), surface, within if is_checked else None)
    if is_transposed and not share:
        access = access.mapped(lambda tile: tile.transposed([0, 2, 1]))
    if op.attributes.get("packed") and rank == 2 and len(moved.shape) > 2:
        split = [shape[0], moved.shape[-3], moved.shape[-1], moved.shape[-2]]
        return access.mapped(lambda tile: tile.reshaped(split).transposed([0, 1, 3, 2]))
    return access


def _of_this_lane(table: NDArray[Any]) -> Tile:
    """This lane's row of a table of indices."""
    if not _is_per_lane():
        raise Unlowerable("it is lane-level code, and is not being run at lane level")
    lane = machine().position.lane % len(table)
    rows = constant_tile(table.astype(np.int64), "i64")
    return rows.moved(table.shape[1:], lambda point: [lane, *point])


@lowers("xegpu.load_nd")
def load_nd(frame: Frame, op: Op, descriptor: BlockDescriptor, *dynamic: Scalar) -> Tile | Scalar:
    descriptor, type_ = _moved(descriptor, _offsets(frame, op, dynamic)), op.results[0].type
    return _block(op, descriptor, op.operands[0].type, type_).load(type_)


@lowers("xegpu.store_nd", writes=["memory"])
def store_nd(
    frame: Frame, op: Op, value: Tile, descriptor: BlockDescriptor, *dynamic: Scalar
) -> None:
    descriptor = _moved(descriptor, _offsets(frame, op, dynamic))
    _block(op, descriptor, op.operands[1].type, op.operands[0].type).store(op, value)


@lowers("xegpu.prefetch", "xegpu.prefetch_nd", "xegpu.alloc_nbarrier")
def hint(*_: Any) -> None:
    pass


@lowers("xegpu.init_nbarrier")
def init_named_barrier(frame: Frame, op: Op, number: Scalar, participants: Scalar) -> Scalar:
    return convert(participants, "i64", signed=False)


@lowers("xegpu.nbarrier_arrive", "xegpu.nbarrier_wait", writes=["memory"])
def named_barrier(frame: Frame, op: Op, participants: Scalar) -> None:
    """Waiting on arrival is stricter than asked, and right when every subgroup takes part."""
    here = machine()
    if op.name.endswith("arrive"):
        is_partial = compare("ne", participants, here.position.geometry.subgroups)
        here.fail_if(
            is_partial, UNSUPPORTED, "A named barrier for only some subgroups is not supported."
        )
        here.barrier()


@lowers("xegpu.fence", writes=["memory"])
def fence(frame: Frame, op: Op) -> None:
    machine().fence()


@lowers("xegpu.convert_layout")
def convert_layout(frame: Frame, op: Op, value: Tile) -> Tile:
    return value


@lowers("xegpu.create_tdesc")
def create_tdesc(frame: Frame, op: Op, source: View | Scalar, offsets: Tile) -> ScatterDescriptor:
    return ScatterDescriptor(_start_of(source), lasting(as_tile(offsets)))


@lowers("xegpu.update_offset")
def update_offset(
    frame: Frame, op: Op, descriptor: ScatterDescriptor, steps: Tile
) -> ScatterDescriptor:
    return replace(
        descriptor, offsets=lasting(as_tile(each(Scalar.__add__, "i64", descriptor.offsets, steps)))
    )


def _one_lane(tile: Tile, lane: Scalar) -> Tile:
    return tile.moved((), lambda _: [lane % size for size in tile.shape])


def _scattered(source: Any, rest: Sequence[Any], moved: Type) -> Access:
    """`rest` is the offsets, unless the source is a descriptor, and then the mask."""
    is_descriptor = isinstance(source, ScatterDescriptor)
    offsets, mask = as_tile(source.offsets if is_descriptor else rest[0]), as_tile(rest[-1])
    base = View(source.base if is_descriptor else _start_of(source), held_as(moved), (), (1,))
    if prod(getattr(moved, "shape", ())) < (count_of(offsets.shape).known or 0):
        # One lane's share of a descriptor that describes the whole subgroup.
        lane = machine().position.lane
        offsets, mask = (_one_lane(tile, lane) for tile in (offsets, mask))
    mask = mask if mask.shape else mask.moved(offsets.shape, lambda _: ())
    chunk = count_of(getattr(moved, "shape", ())) // count_of(offsets.shape)
    mask = mask.reshaped(offsets.shape)
    if chunk.known == 1:
        return Access(
            addresses(base, offsets.shape, lambda p: [convert(offsets.at(p), "i64")], offsets),
            base,
            mask,
        )
    shape = (*offsets.shape, chunk)
    places = addresses(base, shape, lambda p: [convert(offsets.at(p[:-1]), "i64") + p[-1]], offsets)
    return Access(places, base, mask.moved(shape, lambda point: point[:-1]))


@lowers("xegpu.load")
def load(frame: Frame, op: Op, source: Any, *rest: Any) -> Tile | Scalar:
    return _scattered(source, rest, op.results[0].type).load(op.results[0].type)


@lowers("xegpu.store", writes=["memory"])
def store_(frame: Frame, op: Op, value: Tile | Scalar, target: Any, *rest: Any) -> None:
    _scattered(target, rest, op.operands[0].type).store(op, value)


@lowers("xegpu.atomic_rmw", writes=["memory"])
def atomic_rmw(
    frame: Frame, op: Op, descriptor: ScatterDescriptor, mask: Tile, value: Tile
) -> Tile:
    access, kind = (
        _scattered(descriptor, [mask], op.operands[2].type),
        ATOMIC_KINDS[op.attributes["kind"]],
    )
    access = access.mapped(lambda tile: apart_from(tile.reshaped(value.shape), access.base.root))
    value = apart_from(value, access.base.root)
    old = stored(splat(constant(0, value.type), value.shape)).buffer
    assert old and access.mask
    with (
        machine().touching_anything(),
        team().leader(),
        team().spread(value.shape) as point,
        when(access.mask.at(point)),
    ):
        operand = value.at(point)
        before = machine().atomically(
            access.places.at(point), value.type, lambda x: combine(kind, x, operand)
        )
        store(before, old.address(point))
    return owning(old)


def _static_shapes(op: Op) -> list[Any]:
    return [shape_of(value.type) for value in (*op.results, *op.operands[:2])]


@lowers("xegpu.dpas")
def dpas(frame: Frame, op: Op, left: Tile, right: Tile, initial: Tile | None = None) -> Tile:
    type_ = op.results[0].type
    shape, signed = (
        shape_of(type_),
        [not getattr(element_of(v.type), "unsigned", False) for v in op.operands],
    )
    initial = initial or splat(constant(0, held_as(type_)), shape)
    if len(shape) == 1:  # a lane has one column of B and of the result, and a share of A
        shares, (rows,), (share,), (depth,) = of_lanes(left), *_static_shapes(op)
        width = rows * depth // share
        message = f"xegpu.dpas needs a subgroup of {width} lanes."
        machine().fail_if(compare("ne", shares.shape[0], width), "undefined", message)
        run = lanes.run_length(dtype_of(op.operands[0].type), depth, width)
        numbers = np.arange(width * share, dtype=np.int64).reshape(width, share)
        source = constant_tile(lanes.collected(numbers, rows, depth, run), "i64")
        left = shares.moved(source.shape, lambda point: unravel(source.at(point), [width, share]))
        column = right.reshaped([depth, 1]), initial.reshaped([rows, 1])
        return stored(matrix_product(left, *column, signed).reshaped(shape))
    left = left.reshaped([shape[0], count_of(left.shape[1:])])
    if len(right.shape) == 3:
        right = right.transposed([0, 2, 1]).reshaped([left.shape[1], shape[1]])
    return matrix_product(left, right, initial, signed)


@lowers("xegpu.create_mem_desc")
def create_mem_desc(frame: Frame, op: Op, source: View) -> Scalar:
    return _start_of(source)


def _matrix(pointer: Scalar, type_: Type, start: Sequence[Index], op: Op, moved: Type) -> Access:
    described, shape = tensor_desc_type(type_), getattr(moved, "shape", ()) or (1,)
    base = View(pointer, held_as(described.element), (), (1,))

    def offset(point: Point) -> list[Scalar]:
        steps = list(point)
        if "subgroup_block_io" in op.attributes and _is_per_lane():  # lanes take turns along a run
            position = machine().position
            steps[-1] = steps[-1] * position.geometry.launch.lanes + position.lane
        if len(steps) < len(start):  # a run that is contiguous in memory
            return [sum(steps, start=scalar(position_in(described, start)))]
        return [position_in(described, [a + b for a, b in zip(steps, start, strict=True)])]

    return Access(addresses(base, shape, offset), base)


@lowers("xegpu.load_matrix")
def load_matrix(frame: Frame, op: Op, pointer: Scalar, *dynamic: Scalar) -> Tile | Scalar:
    type_ = op.results[0].type
    return _matrix(pointer, op.operands[0].type, _offsets(frame, op, dynamic), op, type_).load(
        type_
    )


@lowers("xegpu.store_matrix", writes=["memory"])
def store_matrix(
    frame: Frame, op: Op, value: Tile | Scalar, pointer: Scalar, *dynamic: Scalar
) -> None:
    _matrix(
        pointer, op.operands[1].type, _offsets(frame, op, dynamic), op, op.operands[0].type
    ).store(op, value)
