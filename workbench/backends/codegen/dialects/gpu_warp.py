"""`gpu.warp_execute_on_lane_0`: lane 0 has whole vectors, and each lane a piece."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.backends.codegen.dialects.gpu import of_lanes
from workbench.backends.codegen.dialects.lane_tables import warp_indices
from workbench.backends.codegen.emit import Root, Scalar, compare, size_of
from workbench.backends.codegen.flow import unravel, when
from workbench.backends.codegen.frame import BOTH, Frame, lowers
from workbench.backends.codegen.moves import copy, element, stored
from workbench.backends.codegen.target import MOST_THREADS, machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    as_tile,
    constant_tile,
    count_of,
    held_as,
)
from workbench.ir.model import Op, Value
from workbench.ir.types import Type, VectorType


def _shape(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, VectorType) else ()


def _picked(tile: Tile, flat_indices: Tile) -> Tile:
    return stored(tile.moved(flat_indices.shape, lambda p: unravel(flat_indices.at(p), tile.shape)))


def _assembled(value: Any, whole: Value, piece: Type) -> Any:
    if whole.type == piece:
        return value
    sources = np.argsort(warp_indices(whole, _shape(piece)), axis=None).reshape(_shape(whole.type))
    return _picked(of_lanes(value), constant_tile(sources, "i64"))


def _mailbox(type_: Type) -> StridedView:
    """Where lane 0 leaves a value for its subgroup."""
    if hasattr(type_, "shape") and not isinstance(type_, VectorType):
        raise Unlowerable(f"it hands a {type_} to the other lanes")
    here, held = machine(), held_as(type_)
    geometry, count = here.position.geometry, count_of(_shape(type_))
    subgroups = geometry.subgroups.known or MOST_THREADS // geometry.launch.lanes
    memory = here.shared(subgroups * (count.known or 0) * size_of(held))
    view = StridedView.dense(replace(memory, root=Root(holds_value=True)), held, _shape(type_))
    return replace(view, offset=here.position.subgroup * count)


def _piece(mailbox: StridedView, lane: Scalar, whole: Value, piece: Type) -> Scalar | Tile:
    if whole.type == piece:
        is_vector = isinstance(piece, VectorType)
        return stored(mailbox.tile()) if is_vector else element(mailbox.tile(), ())
    every = constant_tile(warp_indices(whole, _shape(piece)), "i64")
    mine = every.moved(every.shape[1:], lambda point: [lane % every.shape[0], *point])
    return _picked(mailbox.tile(), mine)


@lowers("gpu.warp_execute_on_lane_0", writes=BOTH)
def execute_on_lane_0(frame: Frame, op: Op, lane: Scalar, *given: Any) -> list[Scalar | Tile]:
    body = op.regions[0][0]
    inputs = zip(given, body.arguments, op.operands[1:], strict=True)
    wholes = [_assembled(value, whole, piece.type) for value, whole, piece in inputs]
    yielded = body.ops[-1].operands
    mailboxes = [_mailbox(value.type) for value in yielded]
    machine().subgroup_barrier()
    with when(compare("eq", lane, 0)):
        for value, mailbox in zip(frame.run(body, wholes), mailboxes, strict=True):
            copy(as_tile(value), mailbox)
    machine().subgroup_barrier()
    outputs = zip(mailboxes, yielded, op.results, strict=True)
    return [_piece(mailbox, lane, whole, piece.type) for mailbox, whole, piece in outputs]
