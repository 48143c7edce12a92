"""XeGPU's scattered access: one offset for each lane, and a chunk of elements at each."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.memref.views import first_address
from workbench.interpreter.dialects.xegpu.block import BlockDesc, block_place
from workbench.interpreter.engine.data_movement import take_elements
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Position, Site
from workbench.interpreter.memory import atomics
from workbench.interpreter.memory.access_faults import name_element
from workbench.interpreter.memory.place import MemRef, Place, as_index
from workbench.interpreter.numeric.values import (
    Undefined,
    bits,
    expand,
    intersect,
    pick,
    rank_of,
    rearrange,
    reshape,
    select,
    split,
)
from workbench.ir.types import Type, dtype_of
from workbench.ir.xegpu_types import tensor_desc_type
from workbench.runs.result import Actor


@dataclass(frozen=True, eq=False)
class Scatter:
    """The value of a scattered `tensor_desc`."""

    source: Any
    offsets: Any
    rank: int

    def merged(self, mask: Any, other: "Scatter") -> "Scatter":
        source = select(mask, self.source, other.source, 0)
        return Scatter(source, select(mask, self.offsets, other.offsets, self.rank), self.rank)

    def shown(self) -> tuple[Any, int]:
        return split(self.offsets)[0], self.rank


@define("xegpu.create_tdesc", carries=True)
def create_tdesc(op: Site, source: Any, offsets: Any) -> Scatter:
    return Scatter(op.defined(source), offsets, rank_of(op.operand_types[1]))


@define("xegpu.update_offset")
def update_offset(op: Site, scatter: Scatter, steps: Any) -> Scatter:
    return Scatter(scatter.source, op.defined(scatter.offsets, scatter.rank) + steps, scatter.rank)


class _ByLanes(Site):
    """A subgroup's access with one offset for each lane, so that a fault can name the lane."""

    def actor(self, position: Position | None = None) -> Actor:
        actor, axes = super().actor(position), len(self.machine.shape)
        if position and len(position) > axes and actor.subgroup is not None and actor.lane is None:
            return replace(actor, lane=position[axes])
        return actor


@prepare("xegpu.load", "xegpu.store", effects=True, carries=True)
def scattered_access(op: Site) -> Meaning:
    has_lanes = getattr(op.operand_types[-1], "shape", ()) == (16,)
    site = _ByLanes(op.ir, op.machine) if has_lanes else op
    return partial(_load if op.result_types else _store, site)


def _load(op: Site, *operands: Any) -> Any:
    place, mask = _place(op, operands, op.operand_types, op.type)
    shape = getattr(op.type, "shape", ())
    value = op.load(place, expand(mask, len(place.shape)))
    return rearrange(value, lambda array: reshape(array, place.rank + len(place.shape), shape)[()])


def _store(op: Site, value: Any, *operands: Any) -> None:
    type_, *types = op.operand_types
    place, mask = _place(op, operands, types, type_)
    shape = np.shape(place.offset)[np.ndim(place.offset) - place.rank :] + place.shape
    value = rearrange(value, lambda array: reshape(array, rank_of(type_), shape))
    op.store(place, value, expand(mask, len(place.shape)))
    if math.prod(shape[: place.rank]) > 1 and not isinstance(value, Undefined):
        _check_lanes_agree(op, place, value, expand(mask, len(place.shape)))


@define("xegpu.atomic_rmw", effects=True, rounds=True)
def atomic_rmw(op: Site, desc: Scatter | BlockDesc, mask: Any, value: Any) -> Any:
    combine = atomics.atomic_kind(op.attributes["kind"])
    if isinstance(desc, BlockDesc):
        place = block_place(desc, tensor_desc_type(op.operand_types[0]))
        return atomics.update(op, place, combine, value, mask=mask)
    place, mask = _place(op, (desc, mask), op.operand_types[:2], op.type)
    return atomics.update(op, place, combine, value, mask=expand(mask, len(place.shape)))


def _place(op: Site, operands: Any, types: Any, value: Type) -> tuple[Place, Any]:
    """From `(descriptor, mask)` or `(source, offsets, mask)`. The mask goes with the offsets."""
    source, mask_rank = operands[0], rank_of(types[-1])
    mask, count = op.defined(operands[-1], mask_rank), math.prod(getattr(value, "shape", ()))
    if isinstance(source, Scatter):
        kind = tensor_desc_type(types[0])
        source, offsets, rank = source.source, source.offsets, source.rank
        space, lanes, is_one_lane = kind.space, kind.shape[:rank], count < kind.count
    else:
        offsets, rank, lanes = operands[1], rank_of(types[1]), getattr(types[1], "shape", ())
        space, is_one_lane = getattr(source, "space", None) or "global", count < math.prod(lanes)
    if is_one_lane:  # of a subgroup whose offsets are all given
        lane = np.asarray(op.machine.threads.lane_id if op.machine.threads else 0) % lanes[0]
        offsets, lanes, rank = take_elements(op.defined(offsets, rank), 1, [lane]), (), 0
        if mask_rank:
            mask, mask_rank = take_elements(mask, 1, [lane % np.shape(mask)[-1]]), 0
    mask = reshape(mask, mask_rank, lanes) if mask_rank else expand(mask, rank)
    offset = as_index(op.defined(offsets, rank, mask))
    address = first_address(source) if isinstance(source, MemRef) else as_index(op.defined(source))
    chunk = count // math.prod(lanes)
    shape, strides = ((chunk,), (1,)) if chunk > 1 else ((), ())
    return Place(expand(address, rank), dtype_of(value), offset, rank, shape, strides, space), mask


def _check_lanes_agree(op: Site, place: Place, value: Any, mask: Any) -> None:
    """The elements of one store belong to different lanes, which must not fight over a cell."""
    machine = op.machine
    if any(fault.line == op.line for fault in machine.faults):
        return
    with machine.pause_observers():
        lost = bits(split(op.load(place, mask))[0]) != bits(value)
    position = machine.find_first(intersect(lost, mask), place.rank + len(place.shape))
    if position is not None:
        place = place.scattered()
        address = int(pick(place.address, position))
        allocation = machine.memory.owner(address)
        assert allocation
        byte = address - allocation.base + pick(place.offset, position) * place.dtype.itemsize
        buffer, element = allocation.buffer, allocation.element_at(byte)
        thread = position[: len(machine.shape)]
        rivals = intersect(place.offset == pick(place.offset, position), mask)
        winner = (*thread, *np.argwhere(machine.of_thread(rivals, place.rank, thread))[-1].tolist())
        other = op.actor(winner).lane
        rival = "another lane" if other in (None, op.actor(position).lane) else f"lane {other}"
        target = f"{name_element(element)} of {buffer.name}"
        text = f"writes {target}, to which {rival} writes another value"
        facts: Any = {"buffer": buffer, "element": element, "other": op.actor(winner)}
        machine.report(op.describe("race", text, position, **facts))
