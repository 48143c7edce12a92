"""Cuts a recorded access into messages, and says which subgroup and lane moves each element.

Code above lane level names no lanes, and workgroup-level code no subgroups. There the op's layout
says who gets what, so a kernel costs the same before and after it is distributed.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.interpreter.engine.threads import threads_per_workgroup
from workbench.ir.model import Op
from workbench.ir.types import VectorType
from workbench.layouts import Layout, find_layout
from workbench.runs.launch import Launch
from workbench.runs.result import MemoryAccess
from workbench.traffic.cost_model import CostModel

Ids = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class TouchedElements:
    """One entry for each element that a subgroup names. One that subgroups share has several."""

    offsets: Ids
    """Into the flattened buffer."""
    bytes: Ids
    live: NDArray[np.bool_]
    subgroups: Ids
    lanes: Ids
    """-1 where the subgroup moves a block as one, and no layout deals it out."""
    messages: Ids
    """Numbered from 0; -1 where it is masked off."""


@dataclass(frozen=True)
class MemoryTarget:
    """The hardware that a stage is for: its sizes, and how it cuts an access into messages."""

    model: CostModel
    split: Callable[[MemoryAccess, Op | None, Launch | None, CostModel], TouchedElements]


def elements_of(
    access: MemoryAccess, op: Op | None, launch: Launch | None, model: CostModel
) -> TouchedElements:
    threads, *shape = access.mask.shape
    position = np.arange(math.prod(shape))
    per_lane = launch is not None and threads_per_workgroup(launch)[1] > 1
    subgroups: Any
    lanes: Any
    instruction: Any
    subgroups, lanes = (
        np.full((threads, 1), absent) if ids is None else ids[:, None]
        for ids, absent in ((access.subgroups, 0), (access.lanes, -1))
    )
    is_block = access.block and (not per_lane or access.op.startswith("xegpu."))
    chunk = _chunk(access, op)
    address, within = np.divmod(position, chunk)
    instruction, sharers = np.zeros_like(position), np.zeros(1, np.int64)
    layout = _layout_of(op, tuple(shape)) if access.lanes is None else None
    if layout:
        instruction = layout.owners("instruction").first.ravel()
        if "lane" in layout.levels:
            lanes = layout.owners("lane").first.ravel()
        if access.subgroups is None:
            owners = layout.owners("subgroup")
            subgroups, sharers = owners.first.ravel(), owners.sharers.astype(np.int64)

    def each(array: Any) -> Any:
        return np.broadcast_to(array, (sharers.size, threads, position.size)).ravel()

    starts, live = each(access.bytes.reshape(threads, -1)), each(access.mask.reshape(threads, -1))
    subgroups = each(subgroups + sharers[:, None, None])
    sender = subgroups * (int(instruction.max()) + 1) + each(instruction)
    piece = each(within // max(1, model.lane_bytes // access.element_bytes))
    if is_block:
        order = _ranks(sender[live], starts[live])
        keys = [sender[live], order // max(1, model.block_bytes // access.element_bytes)]
    elif per_lane:
        keys = [key[live] for key in (sender, each(address), each(lanes) // model.message_lanes)]
        keys.append(piece[live])
    else:
        # A subgroup's own addresses, counted without those of the others.
        own = _ranks(sender, each(position)) // chunk
        keys = [key[live] for key in (sender, own // model.message_lanes, piece)]
        if launch and access.lanes is None and not (layout and "lane" in layout.levels):
            lanes = (own % model.message_lanes).reshape(sharers.size, threads, -1)
    messages = np.full(starts.size, -1)
    messages[live] = number_groups(keys)
    return TouchedElements(
        starts // access.item_bytes, starts, live, subgroups, each(lanes), messages
    )


def _chunk(access: MemoryAccess, op: Op | None) -> int:
    """How many elements follow each address."""
    shape = access.mask.shape[1:]
    if op and op.name in ("xegpu.load", "xegpu.store"):
        mask = op.operands[-1].type
        return max(
            1, math.prod(shape) // math.prod(mask.shape if isinstance(mask, VectorType) else ())
        )
    if not access.block or not shape:
        return 1
    is_contiguous = (np.diff(access.bytes, axis=-1) == access.element_bytes).all()
    return shape[-1] if is_contiguous else 1


def _layout_of(op: Op | None, shape: tuple[int, ...]) -> Layout | None:
    if op is None:
        return None
    texts = [op.attributes.get("layout"), *(value.type for value in op.operands)]
    # A transposed load's result has another layout than the block in memory.
    texts += [] if "transpose" in op.attributes else [op.attributes.get("layout_result_0")]
    with suppress(WorkbenchError):  # one that does not fit says nothing
        if attribute := find_layout(" ".join(map(str, texts))):
            return Layout(attribute, shape)
    return None


def _ranks(groups: Ids, by: Ids) -> Ids:
    """Each entry's place within its group."""
    order = np.lexsort((by, groups))
    ranks = np.empty_like(order)
    ranks[order] = np.arange(order.size) - np.searchsorted(groups[order], groups[order])
    return ranks


def number_groups(keys: list[Ids]) -> Ids:
    """Entries that agree in all keys get one number."""
    if not keys[0].size:
        return keys[0]
    joined = np.ravel_multi_index(keys, [int(key.max()) + 1 for key in keys])
    return np.unique(joined, return_inverse=True)[1]
