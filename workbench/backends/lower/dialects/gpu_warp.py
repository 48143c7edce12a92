"""`gpu.warp_execute_on_lane_0`: lane 0 has whole vectors, and each lane a contiguous piece."""

from dataclasses import replace
from typing import Any

from workbench.backends.lower.code import Root, Scalar, compare, size_of
from workbench.backends.lower.data import Tile, Unlowerable, View, as_tile, count_of, held_as
from workbench.backends.lower.dialects.gpu import of_lanes
from workbench.backends.lower.flow import Point, linear, unravel, when
from workbench.backends.lower.frame import BOTH, Frame, lowers
from workbench.backends.lower.machine import MOST_THREADS, machine
from workbench.backends.lower.moves import copy, element, stored
from workbench.ir.model import Op
from workbench.ir.types import Type, VectorType


def _shape(type_: Type) -> tuple[int, ...]:
    return type_.shape if isinstance(type_, VectorType) else ()


def _counts(whole: Type, piece: Type) -> list[int]:
    """Of pieces along each axis."""
    return [all_ // one for all_, one in zip(_shape(whole), _shape(piece), strict=True)]


def _assembled(value: Any, whole: Type, piece: Type) -> Any:
    if whole == piece:
        return value

    def place(point: Point) -> list[Scalar]:
        pairs = list(zip(point, _shape(piece), strict=True))
        lane = linear([index // size for index, size in pairs], _counts(whole, piece))
        return [lane, *(index % size for index, size in pairs)]

    return stored(of_lanes(value).moved(_shape(whole), place))


def _mailbox(type_: Type) -> View:
    """Where lane 0 leaves a value for its subgroup."""
    if hasattr(type_, "shape") and not isinstance(type_, VectorType):
        raise Unlowerable(f"it hands a {type_} to the other lanes")
    here, held = machine(), held_as(type_)
    geometry, count = here.position.geometry, count_of(_shape(type_))
    subgroups = geometry.subgroups.known or MOST_THREADS // geometry.launch.lanes
    memory = here.shared(subgroups * (count.known or 0) * size_of(held))
    view = View.dense(replace(memory, root=Root(holds_value=True)), held, _shape(type_))
    return replace(view, offset=here.position.subgroup * count)


def _piece(mailbox: View, lane: Scalar, whole: Type, piece: Type) -> Scalar | Tile:
    if not isinstance(piece, VectorType):
        return element(mailbox.tile(), ())
    counts = _counts(whole, piece)
    which = unravel(lane % count_of(counts), counts)
    start = [index * size for index, size in zip(which, piece.shape, strict=True)]
    return stored(mailbox.window(start, piece.shape).tile())


@lowers("gpu.warp_execute_on_lane_0", writes=BOTH)
def execute_on_lane_0(frame: Frame, op: Op, lane: Scalar, *given: Any) -> list[Scalar | Tile]:
    body = op.regions[0][0]
    inputs = zip(given, body.arguments, op.operands[1:], strict=True)
    wholes = [_assembled(value, whole.type, piece.type) for value, whole, piece in inputs]
    yielded = [value.type for value in body.ops[-1].operands]
    mailboxes = list(map(_mailbox, yielded))
    machine().subgroup_barrier()
    with when(compare("eq", lane, 0)):
        for value, mailbox in zip(frame.run(body, wholes), mailboxes, strict=True):
            copy(as_tile(value), mailbox)
    machine().subgroup_barrier()
    outputs = zip(mailboxes, yielded, op.results, strict=True)
    return [_piece(mailbox, lane, whole, piece.type) for mailbox, whole, piece in outputs]
