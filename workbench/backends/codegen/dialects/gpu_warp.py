"""`gpu.warp_execute_on_lane_0`: lane 0 has whole vectors, and each lane a piece."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.backends.codegen.cells import as_typed
from workbench.backends.codegen.dialects.gpu import of_lanes
from workbench.backends.codegen.dialects.lane_tables import warp_indices
from workbench.backends.codegen.emit import POINTER, Root, Scalar, cast, compare, size_of
from workbench.backends.codegen.flow import unravel, when
from workbench.backends.codegen.frame import BOTH, Frame, lowers
from workbench.backends.codegen.moves import copy, element, put, stored
from workbench.backends.codegen.target import MOST_THREADS, machine, words_of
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
from workbench.ir.types import MemRefType, Type, VectorType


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
    here, held, shape = machine(), held_as(type_), _shape(type_)
    if isinstance(type_, MemRefType) and type_.shape is not None:
        held, shape = "i64", (2 + 2 * len(type_.shape),)  # as `words_of` lists it
    elif hasattr(type_, "shape") and not isinstance(type_, VectorType):
        raise Unlowerable(f"it hands a {type_} to the other lanes")
    geometry, count = here.position.geometry, count_of(shape)
    subgroups = geometry.subgroups.known or MOST_THREADS // geometry.launch.lanes
    memory = here.shared(subgroups * (count.known or 0) * size_of(held))
    view = StridedView.dense(replace(memory, root=Root(holds_value=True)), held, shape)
    return replace(view, offset=here.position.subgroup * count)


def _send(value: Any, mailbox: StridedView) -> None:
    if not isinstance(value, StridedView):
        return copy(as_tile(value), mailbox)
    pointer, *numbers = words_of(value)
    for index, word in enumerate([cast("ptrtoint", pointer, "i64"), *numbers]):
        put(word, mailbox, [index])


def _received_view(mailbox: StridedView, sent: StridedView, type_: Type) -> Any:
    rank = len(sent.shape)
    address, offset, *rest = (element(mailbox.tile(), [index]) for index in range(2 + 2 * rank))
    pointer = replace(cast("inttoptr", address, POINTER), root=sent.pointer.root)
    shape, strides = tuple(rest[:rank]), tuple(rest[rank:])
    return as_typed(
        replace(sent, pointer=pointer, offset=offset, shape=shape, strides=strides), type_
    )


def _piece(mailbox: StridedView, sent: Any, lane: Scalar, whole: Value, piece: Type) -> Any:
    if isinstance(sent, StridedView):
        return _received_view(mailbox, sent, piece)
    if whole.type == piece:
        is_vector = isinstance(piece, VectorType)
        return stored(mailbox.tile()) if is_vector else element(mailbox.tile(), ())
    every = constant_tile(warp_indices(whole, _shape(piece)), "i64")
    mine = every.moved(every.shape[1:], lambda point: [lane % every.shape[0], *point])
    return _picked(mailbox.tile(), mine)


@lowers("gpu.warp_execute_on_lane_0", writes=BOTH)
def execute_on_lane_0(frame: Frame, op: Op, lane: Scalar, *given: Any) -> list[Any]:
    body = op.regions[0][0]
    inputs = zip(given, body.arguments, op.operands[1:], strict=True)
    wholes = [_assembled(value, whole, piece.type) for value, whole, piece in inputs]
    yielded = body.ops[-1].operands
    mailboxes = [_mailbox(value.type) for value in yielded]
    machine().subgroup_barrier()
    with when(compare("eq", lane, 0)):
        values = frame.run(body, wholes)
        for value, mailbox in zip(values, mailboxes, strict=True):
            _send(value, mailbox)
    machine().subgroup_barrier()
    outputs = zip(mailboxes, values, yielded, op.results, strict=True)
    return [_piece(box, sent, lane, whole, piece.type) for box, sent, whole, piece in outputs]
