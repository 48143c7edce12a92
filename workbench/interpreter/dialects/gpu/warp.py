"""`gpu.warp_execute_on_lane_0`: lane 0 runs the body on vectors that the lanes share out."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.interpreter.dialects.xegpu.lanes import from_lane, over_lanes
from workbench.interpreter.engine import kernels
from workbench.interpreter.engine.definitions import Region, define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import Undefined, rank_of, rearrange, reshape
from workbench.ir.model import Value
from workbench.ir.types import Type, VectorType
from workbench.layouts import Layout
from workbench.runs.lane_layouts import layout_on


class _LaneIndices(dict[tuple[Value, VectorType], Any]):
    """The result of `_lane_indices` for each distributed value and the type of its pieces."""


@define("gpu.warp_execute_on_lane_0", effects=True, carries=True)
def warp_execute_on_lane_0(
    op: Site, lane: Any, *arguments: Any, regions: Sequence[Region]
) -> Sequence[Any]:
    block, lane = op.ir.regions[0][0], op.defined(lane)
    first = kernels.threads_of(op).lane_id - lane
    inputs = zip(arguments, op.operand_types[1:], block.arguments, strict=True)
    wholes = [_assembled(op, *each) for each in inputs]
    if op.machine.find_first(lane == 0, 0) is None:
        op.fault("undefined", "runs without its lane 0")
    kernels.synchronize_lanes(op)
    with op.machine.restrict_to(lane == 0):
        yielded = regions[0](*wholes)
    kernels.synchronize_lanes(op)
    outputs = zip(yielded, op.result_types, block.ops[-1].operands, strict=True)
    return [_piece(op, first, lane, *each) for each in outputs]


def _lane_indices(whole: Value, piece: Any) -> Any:
    """`[lanes, *piece.shape]` flat indices: as its layout says, else a contiguous piece each."""
    if (shares := _shares_of(whole, piece)) is not None:
        return shares
    shape, rank = getattr(whole.type, "shape", ()), len(piece.shape)
    pairs = zip(np.floor_divide(shape, piece.shape), piece.shape, strict=True)
    indices = np.arange(np.prod(shape)).reshape([size for pair in pairs for size in pair])
    order = [*range(0, 2 * rank, 2), *range(1, 2 * rank, 2)]
    return indices.transpose(order).reshape(-1, *piece.shape)


def _shares_of(whole: Value, piece: Type) -> NDArray[np.intp] | None:
    """For a vector that enters or leaves `gpu.warp_execute_on_lane_0`, each lane's flat indices.

    `None` where no layout says, and each lane has a contiguous piece.
    """
    attribute = layout_on(whole)
    if not (attribute and isinstance(whole.type, VectorType) and isinstance(piece, VectorType)):
        return None
    try:
        layout = Layout(attribute, whole.type.shape)
    except WorkbenchError:
        return None
    if layout.levels != ("lane",) or layout.sharing("lane") > 1:
        return None
    lanes = layout.owners("lane")
    if lanes.count * math.prod(piece.shape) != math.prod(layout.shape):
        return None
    return np.argsort(lanes.first, axis=None, kind="stable").reshape(lanes.count, *piece.shape)


def _known_indices(op: Site, whole: Value, piece: Any) -> Any:
    known = op.machine.state(_LaneIndices)
    if (whole, piece) not in known:
        known[whole, piece] = _lane_indices(whole, piece)
    return known[whole, piece]


def _assembled(op: Site, value: Any, piece: Any, whole: Value) -> Any:
    if piece == whole.type:
        return value
    rank, indices = rank_of(piece), _known_indices(op, whole, piece)
    sources = np.argsort(indices, axis=None).reshape(getattr(whole.type, "shape", ()))

    def assemble(array: Any) -> Any:
        array = over_lanes(op, array, rank).take(range(len(indices)), -rank - 1, mode="clip")
        return reshape(array, rank + 1, (1, indices.size)).take(sources, -1)

    return rearrange(value, assemble)


def _piece(op: Site, first: Any, lane: Any, value: Any, piece: Any, whole: Value) -> Any:
    rank = rank_of(whole.type)
    if isinstance(value, np.ndarray | np.generic | Undefined):
        value = from_lane(op, value, first, rank)
    if piece == whole.type:
        return value
    indices = _known_indices(op, whole, piece)
    mine = reshape(indices[lane % len(indices)], rank, (indices[0].size,))
    axes = len(op.machine.shape) + 1

    def cut(array: Any) -> Any:
        both = (reshape(array, rank, (indices.size,)), mine)
        flat, index = (np.array(each, ndmin=axes, copy=None) for each in both)
        return reshape(np.take_along_axis(flat, index, -1), 1, piece.shape)

    return rearrange(value, cut)
