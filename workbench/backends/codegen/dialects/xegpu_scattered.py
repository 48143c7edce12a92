"""XeGPU's scattered access: one offset for each lane, and a chunk of elements at each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

from workbench.backends.codegen.dialects.arith import each
from workbench.backends.codegen.dialects.xegpu import ElementAddresses, start_of
from workbench.backends.codegen.emit import Scalar, constant
from workbench.backends.codegen.flow import when
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import addresses, apart_from, lasting, owning, stored
from workbench.backends.codegen.numbers import ATOMIC_KINDS, Combining, convert
from workbench.backends.codegen.pointers import store
from workbench.backends.codegen.target import machine, team
from workbench.backends.codegen.tiles import StridedView, Tile, as_tile, count_of, held_as, splat
from workbench.ir.model import Op
from workbench.ir.types import Type


@dataclass(frozen=True, eq=False)
class ScatterDescriptor:
    base: Scalar
    offsets: Tile


@lowers("xegpu.create_tdesc")
def create_tdesc(
    frame: Frame, op: Op, source: StridedView | Scalar, offsets: Tile
) -> ScatterDescriptor:
    return ScatterDescriptor(start_of(source), lasting(as_tile(offsets)))


@lowers("xegpu.update_offset")
def update_offset(
    frame: Frame, op: Op, descriptor: ScatterDescriptor, steps: Tile
) -> ScatterDescriptor:
    return replace(
        descriptor, offsets=lasting(as_tile(each(Scalar.__add__, "i64", descriptor.offsets, steps)))
    )


def _one_lane(tile: Tile, lane: Scalar) -> Tile:
    return tile.moved((), lambda _: [lane % size for size in tile.shape])


def _scattered(source: Any, rest: Sequence[Any], moved: Type) -> ElementAddresses:
    """`rest` is the offsets, unless the source is a descriptor, and then the mask."""
    is_descriptor = isinstance(source, ScatterDescriptor)
    offsets, mask = as_tile(source.offsets if is_descriptor else rest[0]), as_tile(rest[-1])
    base = StridedView(source.base if is_descriptor else start_of(source), held_as(moved), (), (1,))
    if prod(getattr(moved, "shape", ())) < (count_of(offsets.shape).known or 0):
        # One lane's share of a descriptor that describes the whole subgroup.
        lane = machine().position.lane
        offsets, mask = (_one_lane(tile, lane) for tile in (offsets, mask))
    mask = mask if mask.shape else mask.moved(offsets.shape, lambda _: ())
    chunk = count_of(getattr(moved, "shape", ())) // count_of(offsets.shape)
    mask = mask.reshaped(offsets.shape)
    if chunk.known == 1:
        return ElementAddresses(
            addresses(base, offsets.shape, lambda p: [convert(offsets.at(p), "i64")], offsets),
            base,
            mask,
        )
    shape = (*offsets.shape, chunk)
    places = addresses(base, shape, lambda p: [convert(offsets.at(p[:-1]), "i64") + p[-1]], offsets)
    return ElementAddresses(places, base, mask.moved(shape, lambda point: point[:-1]))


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
        update = Combining(kind, value.at(point))
        before = machine().atomically(access.places.at(point), value.type, update)
        store(before, old.address(point))
    return owning(old)
