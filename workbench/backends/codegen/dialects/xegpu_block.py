"""XeGPU's block access, through `create_nd_tdesc`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.codegen.dialects.lane_tables import block_positions
from workbench.backends.codegen.dialects.xegpu import (
    NEWER_FORM,
    ElementAddresses,
    is_per_lane,
    offsets_of,
    start_of,
)
from workbench.backends.codegen.emit import Index, Scalar
from workbench.backends.codegen.flow import Point
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import addresses
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    constant_tile,
    derived,
    held_as,
    inside,
    padded,
    row_major,
)
from workbench.ir.model import Op
from workbench.ir.types import Type
from workbench.ir.xegpu_types import tensor_desc_type
from workbench.runs.lane_layouts import as_distributed


@dataclass(frozen=True, eq=False)
class BlockDescriptor:
    surface: StridedView
    origin: tuple[Scalar, ...]


def _moved(descriptor: BlockDescriptor, offsets: Sequence[Index]) -> BlockDescriptor:
    steps = padded(offsets, len(descriptor.origin))
    return replace(
        descriptor, origin=tuple(a + b for a, b in zip(descriptor.origin, steps, strict=True))
    )


@lowers("xegpu.create_nd_tdesc")
def create_nd_tdesc(
    frame: Frame, op: Op, source: StridedView | Scalar, *_: Scalar
) -> BlockDescriptor:
    offsets, sizes, steps = frame.groups(op)[1:]
    shape: Sequence[Index] = frame.mixed(op.attributes.get("const_shape", ()), sizes)
    strides: Sequence[Index] = frame.mixed(op.attributes.get("const_strides", ()), steps)
    if isinstance(source, StridedView):
        shape, strides = shape or source.shape, strides or source.strides
    type_ = held_as(tensor_desc_type(op.results[0].type).element)
    surface = StridedView(start_of(source), type_, tuple(shape), tuple(strides or row_major(shape)))
    return BlockDescriptor(surface, tuple(padded(offsets_of(frame, op, offsets), len(shape))))


@lowers("xegpu.update_nd_offset")
def update_nd_offset(
    frame: Frame, op: Op, descriptor: BlockDescriptor, *dynamic: Scalar
) -> BlockDescriptor:
    return _moved(descriptor, offsets_of(frame, op, dynamic))


def _block(
    frame: Frame, op: Op, descriptor: BlockDescriptor, type_: Type, moved: Any
) -> ElementAddresses:
    """The descriptor's blocks, which lie side by side, in the order of their vector."""
    described, surface = tensor_desc_type(type_), descriptor.surface
    shape, rank = (described.number("array_length"), *described.shape), len(described.shape)
    is_stacked = "packed" in op.attributes and shape[0] > 1 and len(moved.shape) == 3
    if is_stacked or len(op.attributes.get("transpose", ())) > 2:
        raise Unlowerable(NEWER_FORM)
    is_transposed = op.attributes.get("transpose") == (1, 0)
    lanes = described.count // prod(moved.shape)
    if is_share := lanes > 1:
        if described.shape[0 if is_transposed else -1] > lanes:
            described = as_distributed(frame.unit.stage, op, described)
        positions = block_positions(described, lanes, is_transposed, "packed" in op.attributes)
        shape, tables = (prod(moved.shape),), [_of_this_lane(table) for table in positions]

    def index(point: Point) -> list[Scalar]:
        if is_share:
            steps = [table.at(point) for table in tables]
        else:
            steps = [*point[1:-1], point[0] * shape[-1] + point[-1]]
        return list(_moved(descriptor, steps).origin)

    within = derived(shape, "i1", lambda point: inside(index(point)[-rank:], surface.shape[-rank:]))
    is_checked = described.options.get("boundary_check") != "false"
    access = ElementAddresses(
        addresses(surface, shape, index), surface, within if is_checked else None
    )
    if is_transposed and not is_share:
        access = access.mapped(lambda tile: tile.transposed([0, 2, 1]))
    if op.attributes.get("packed") and rank == 2 and len(moved.shape) > 2:
        split = [shape[0], moved.shape[-3], moved.shape[-1], moved.shape[-2]]
        return access.mapped(lambda tile: tile.reshaped(split).transposed([0, 1, 3, 2]))
    return access


def _of_this_lane(table: NDArray[Any]) -> Tile:
    """This lane's row of a table of indices."""
    if not is_per_lane():
        raise Unlowerable("it is lane-level code, and is not being run at lane level")
    lane = machine().position.lane % len(table)
    rows = constant_tile(table.astype(np.int64), "i64")
    return rows.moved(table.shape[1:], lambda point: [lane, *point])


@lowers("xegpu.load_nd")
def load_nd(frame: Frame, op: Op, descriptor: BlockDescriptor, *dynamic: Scalar) -> Tile | Scalar:
    descriptor, type_ = _moved(descriptor, offsets_of(frame, op, dynamic)), op.results[0].type
    return _block(frame, op, descriptor, op.operands[0].type, type_).load(type_)


@lowers("xegpu.store_nd", writes=["memory"])
def store_nd(
    frame: Frame, op: Op, value: Tile, descriptor: BlockDescriptor, *dynamic: Scalar
) -> None:
    descriptor = _moved(descriptor, offsets_of(frame, op, dynamic))
    _block(frame, op, descriptor, op.operands[1].type, op.operands[0].type).store(op, value)
