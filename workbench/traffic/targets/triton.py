"""Triton's accesses on NVIDIA's and AMD's GPUs: a message is one instruction of one warp."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.ir.types import TensorType
from workbench.layouts.linear import LinearOwnership
from workbench.layouts.shared_memory import SharedPlacement
from workbench.layouts.triton.family import read_triton_layout
from workbench.runs.entry import functions_in
from workbench.runs.launch import Launch
from workbench.runs.result import MemoryAccess
from workbench.traffic.cost_model import Cost, CostModel
from workbench.traffic.messages import Ids, MemoryTarget, TouchedElements, number_groups


class SectorCost(Cost):
    __slots__ = ()

    @property
    def line_noun(self) -> str:
        return "sector"

    @property
    def sectors(self) -> int:
        """NVIDIA's word for `lines`."""
        return self.lines


@dataclass(frozen=True, repr=False)
class WarpCostModel(CostModel):
    @property
    def no_cost(self) -> Cost:
        return SectorCost()

    def __str__(self) -> str:
        return (
            f"A message is one instruction of a warp, in which each of {self.message_lanes} lanes "
            f"moves up to {self.lane_bytes} bytes that lie together and are aligned. Global memory "
            f"is fetched in sectors of {self.line_bytes} bytes; every buffer starts on one. The "
            f"program has a {self.cache_ways}-way cache of {self.cache_bytes:,} bytes to itself. "
            f"Shared memory has {self.banks} banks of {self.bank_bytes}-byte words, and a message "
            "there has as many lanes as those can serve at once: a bank conflict is one more turn "
            "that it needs. A tensor with no layout yet has one element in each lane in turn."
        )


def find_target(module: Op) -> MemoryTarget | None:
    kernel = next((each for each in functions_in(module) if each.name == "tt.func"), None)
    if kernel is None or kernel.parent is None:
        return None
    attributes = kernel.parent.attributes
    name, lanes = attributes.get("ttg.target", ""), attributes.get("ttg.threads-per-warp", 32)
    sizes = {"line_bytes": 32, "banks": 32, "cache_bytes": 128 * 1024}
    if name.startswith("hip:"):
        sizes = {
            "line_bytes": 64 if name.startswith("hip:gfx90") else 128,
            "banks": 64 if name == "hip:gfx950" else 32,
            "cache_bytes": 32 * 1024,
        }
    return MemoryTarget(WarpCostModel(message_lanes=lanes, lane_bytes=16, **sizes), _split)


def _split(
    access: MemoryAccess, op: Op | None, launch: Launch | None, model: CostModel
) -> TouchedElements:
    assert launch
    logical, mask, size = access.bytes.ravel(), access.mask.ravel(), access.element_bytes
    is_shared = access.buffer.space == "workgroup"
    placed = _place_in_shared(logical, access, op) if op and is_shared else logical
    layout = _layout_moved_by(op, access.mask.shape[1:]) if op else None
    keys: list[Any]
    if layout is None and access.block:  # a copy engine or a tensor core moves it, in order
        cells = np.argsort(placed, kind="stable")
        warps, lanes = np.zeros_like(cells), np.full_like(cells, -1)
        keys = [np.arange(cells.size) * size // model.block_bytes]
    elif layout is None:
        cells = np.arange(logical.size)
        warps, lanes = cells // launch.lanes % launch.subgroups, cells % launch.lanes
        keys = [cells // model.message_lanes]
    else:
        table, width = _vectorize(layout.cells[0], placed, mask, size, model.lane_bytes)
        # Every holder of an element loads it, but only one stores it.
        kept = np.unique(table, return_index=True)[1] if access.kind != "read" else ...
        cells = table.ravel()[kept]
        warps, lanes, registers = (each.ravel()[kept] for each in np.indices(table.shape))
        at_once = model.message_lanes
        if is_shared:
            at_once = max(model.banks * model.bank_bytes // max(width * size, model.bank_bytes), 1)
        keys = [warps, registers // width, lanes // at_once]
    live, messages = mask[cells], np.full(cells.size, -1)
    messages[live] = number_groups([key[live] for key in keys])
    offsets = logical[cells] // access.item_bytes
    return TouchedElements(offsets, placed[cells], live, warps, lanes, messages)


def _layout_moved_by(op: Op, shape: tuple[int, ...]) -> LinearOwnership | None:
    """That of the registers which the op loads or stores."""
    for type_ in (value.type for value in op.operands + op.results):
        if isinstance(type_, TensorType) and type_.shape == shape and "dot" not in op.name:
            with suppress(WorkbenchError):  # it has no layout, or one that is not modelled
                if isinstance(layout := read_triton_layout(type_.text), LinearOwnership):
                    return layout
    return None


def _vectorize(table: Any, starts: Ids, mask: Any, size: int, most_bytes: int) -> tuple[Any, int]:
    """Orders the registers so that those which move together are neighbours, and counts those.

    `table` holds the cell at `[warp, lane, register]`.
    """
    width = 1
    while 2 * width * size <= most_bytes:
        registers = np.arange(table.shape[-1])
        for step in (
            1 << bit for bit in range(width.bit_length() - 1, registers.size.bit_length() - 1)
        ):
            # Exchanges the bits `width` and `step` of each register's number.
            differ = (registers & width > 0) != (registers & step > 0)
            ordered = table[..., registers ^ differ * (width ^ step)]
            groups = ordered.reshape(-1, 2 * width)
            first, live = starts[groups[:, :1]], mask[groups]
            fits = (starts[groups] == first + size * np.arange(2 * width)) & (
                first % (2 * width * size) == 0
            )
            if (live == live[:, :1]).all() and fits[live].all():
                table, width = ordered, 2 * width
                break
        else:
            break
    return table, width


def _place_in_shared(logical: Ids, access: MemoryAccess, op: Op) -> Ids:
    """A run keeps a buffer in row-major order. This is where its layout puts each byte."""
    *_, module = op.ancestors()
    declared = next(
        each for each in module.walk() if each.line == access.buffer.line and each.results
    )
    with suppress(WorkbenchError):
        if isinstance(layout := read_triton_layout(declared.results[0].type.text), SharedPlacement):
            cells, within = np.divmod(logical, access.item_bytes)
            stage, cell = np.divmod(cells, layout.offsets.size)
            offsets = stage * layout.count("offset") + layout.offsets.ravel()[cell]
            return np.asarray(offsets * access.item_bytes + within)
    return logical
