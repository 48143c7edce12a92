"""Ops that apply a region of scalars to whole tensors. Regions are associative, so a tree does."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.triton.placement import Placement
from workbench.interpreter.engine.data_movement import move_elements, shape_of
from workbench.interpreter.engine.definitions import Region, define, define_yields
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import align_batches, rank_of, rearrange

define_yields("tt.reduce.return", "tt.scan.return", "tt.map_elementwise.return")
_SHORT_ROW = 16


def _stored_by_columns(array: Any) -> Any:
    """The same values. NumPy loops along memory, and is slow if that means a short row."""
    return np.moveaxis(np.ascontiguousarray(np.moveaxis(array, -1, 0)), 0, -1)


def _take(tensors: Sequence[Any], axis: int, part: slice | int) -> list[Any]:
    """A part of each tensor, along an axis that is counted from the end."""
    index = (..., part, *[slice(None)] * (-axis - 1))
    return [rearrange(tensor, lambda array: array[index][()]) for tensor in tensors]


def _apply(op: Site, region: Region, tensors: Sequence[Any]) -> list[Any]:
    return op.machine.map(region, tensors, shape_of(tensors[0], rank_of(op.operand_types[0])))


@define("tt.reduce", carries=True)
def reduce(op: Site, *given: Any, regions: Sequence[Region]) -> Sequence[Any]:
    op.machine.state(Placement).note_scratch(op)
    shape, tensors = op.operand_types[0].shape, list(given)
    axis, half = op.attributes["axis"] - len(shape), shape[op.attributes["axis"]] // 2
    while half:
        if half == _SHORT_ROW and axis == -1:
            tensors = [rearrange(each, _stored_by_columns) for each in tensors]
        halves = _take(tensors, axis, slice(half)) + _take(tensors, axis, slice(half, None))
        tensors, half = _apply(op, regions[0], halves), half // 2
    return _take(tensors, axis, 0)


@define("tt.scan", carries=True)
def scan(op: Site, *given: Any, regions: Sequence[Region]) -> Sequence[Any]:
    """After each round, an element sums up twice as many of those before it."""
    op.machine.state(Placement).note_scratch(op)
    shape = op.operand_types[0].shape
    axis, order = (
        op.attributes["axis"] - len(shape),
        slice(None, None, -1 if op.attributes["reverse"] else 1),
    )

    def concatenate(*parts: Any) -> Any:
        return np.concatenate(align_batches(parts, [len(shape)] * 2), axis)

    tensors, reach = _take(given, axis, order), 1
    while reach < shape[axis]:
        pairs = _take(tensors, axis, slice(-reach)) + _take(tensors, axis, slice(reach, None))
        finished, joined = _take(tensors, axis, slice(reach)), _apply(op, regions[0], pairs)
        tensors = list(map(partial(move_elements, concatenate), finished, joined))
        reach *= 2
    return _take(tensors, axis, order)


@define("tt.map_elementwise", carries=True)
def map_elementwise(op: Site, *tensors: Any, regions: Sequence[Region]) -> Sequence[Any]:
    """The region takes `pack` elements of each tensor at once, and gives as many."""
    pack = op.attributes["pack"]
    if op.type.shape[-1] % pack:
        op.unsupported(f"its rows are shorter than a pack of {pack}")

    def interleave(*parts: Any) -> Any:
        stacked = np.stack(np.broadcast_arrays(*parts), -1)
        return stacked.reshape(*stacked.shape[:-2], -1)

    parts = [_take([each], -1, slice(at, None, pack))[0] for each in tensors for at in range(pack)]
    mapped = _apply(op, regions[0], parts)
    return [
        move_elements(interleave, *mapped[at : at + pack]) for at in range(0, len(mapped), pack)
    ]
