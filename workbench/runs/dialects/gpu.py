"""The level and launch of kernels in the gpu, nvvm, xegpu and xevm dialects.

Distribution erases the layouts that gave the number of subgroups, and some IR does not show its
level at all, so both are kept in the stage's record.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import VectorType
from workbench.ir.xegpu_types import tensor_desc_type
from workbench.lowering.stage import Stage
from workbench.runs.dialect import KernelDialect, Launch
from workbench.runs.entry import functions_in, ops_run_by, qualified
from workbench.runs.lane_layouts import LaneLayouts
from workbench.runs.record import RecordPart, recorded
from workbench.runs.result import Triple

_ALL_LAUNCHES = "gpu.launch"
_THREAD_IDS = re.compile(r"gpu\.(thread_id|global_id)|nvvm\.read\.ptx\.sreg\.tid")
_LANE_OPS = re.compile(r"gpu\.(lane_id|shuffle|rotate|subgroup_)|nv(gpu|vm)\.(w?mma|ldmatrix)")
_DEVICE_OPS = re.compile(
    r"(xegpu|xevm|nvvm|nvgpu)\."
    r"|gpu\.(\w+_(id|dim|size)$|num_subgroups|barrier|shuffle|warp_|subgroup_(?!mma_(const|elem)))"
)


@dataclass(frozen=True)
class KernelLevel:
    """What is known of one kernel's level and launch."""

    name: str | None = None
    """`workgroup`, `subgroup` or `lane`; `None` without XeGPU, where each thread runs it."""
    lanes: int | None = None
    subgroups: int | None = None
    thread_is_subgroup: bool = False
    lockstep: bool = False
    """It was distributed to lanes from code in which a subgroup acts as one."""
    reads_thread_ids: bool = False
    uses_lanes: bool = False
    grid: Triple | None = None
    block: Triple | None = None
    evidence: frozenset[str] = frozenset()
    """What its ops show: `subgroup` or `lane`; or, less surely, `single` for a mask of one element,
    `matrix` for a tile of a matrix descriptor, and `lane id`."""
    subgroup_ids: int = 0
    """How many of its ops ask for the subgroup's id."""
    distributed: bool = False
    """It was distributed to subgroups, so an `sg_layout` that was left behind means nothing."""
    range_starts: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class KernelLevels(RecordPart):
    key = "levels"

    kernels: dict[str, KernelLevel]
    """For each function and `gpu.launch`, and for all the `gpu.launch` ops together."""

    @classmethod
    def derive(cls, before: Self | None, module: Op) -> Self:
        launches = [op for op in module.walk() if op.name == "gpu.launch"]
        kernels = {_key_of(kernel): [kernel] for kernel in (*functions_in(module), *launches)}
        return cls(
            {
                key: _inherit(before._forerunner(key) if before else None, _read_level(ops))
                for key, ops in (kernels | {_ALL_LAUNCHES: launches}).items()
            }
        )

    def _forerunner(self, key: str) -> KernelLevel | None:
        """The same kernel in this earlier stage: by its name, or else as a `gpu.launch`."""
        if key in self.kernels and not key.startswith(_ALL_LAUNCHES):
            return self.kernels[key]
        symbol = key.rpartition("::")[2]
        moved = (level for name, level in self.kernels.items() if name.split("::")[-1] == symbol)
        together = self.kernels.get(_ALL_LAUNCHES)
        return together if key.startswith(_ALL_LAUNCHES) else next(moved, together)


def _key_of(kernel: Op) -> str:
    return qualified(kernel) if kernel.symbol else f"{_ALL_LAUNCHES} on line {kernel.line}"


def _is_kernel(function: Op) -> bool:
    """A GPU function or launch, or any function that uses device ops directly."""
    is_marked = {"gpu.kernel", "nvvm.kernel"} & function.attributes.keys()
    if is_marked or function.name in ("gpu.func", "gpu.launch"):
        return True
    return any(_DEVICE_OPS.match(op.name) for op in ops_run_by(function))


def _default_launch(stage: Stage, kernel: Op, level: str | None, lanes: int | None) -> Launch:
    found = recorded(stage, KernelLevels).kernels[_key_of(kernel)]
    lanes, level = found.lanes or lanes or 16, level or found.name
    counts_lanes = (level or found.uses_lanes) and not found.thread_is_subgroup
    asks_ids = found.reads_thread_ids or found.subgroup_ids > 0 or "lane id" in found.evidence
    return Launch(
        level or "lane",
        found.grid or (1, 1, 1),
        found.block or ((found.subgroups or 1) * (lanes if counts_lanes else 1), 1, 1),
        lanes,
        found.thread_is_subgroup,
        found.lockstep and level == "lane",
        found.range_starts,
        open_grid=found.grid is None,
        open_block=asks_ids and not (found.block or found.subgroups),
    )


def _inherited_name(before: KernelLevel, shown: KernelLevel) -> str | None:
    if before.name == "lane" and before.lockstep:
        return "lane"
    if shown.name != "lane" or "lane" in shown.evidence or before.name == "lane":
        return shown.name or before.name
    # A mask of one element is all that shows lanes, and a subgroup's tile may be that small too.
    lost, gained = before.evidence - shown.evidence, shown.evidence - before.evidence
    was_distributed = before.name == "subgroup" and ("subgroup" in lost or "lane id" in gained)
    return "lane" if was_distributed or (before.name is None and before.uses_lanes) else "subgroup"


def _inherit(before: KernelLevel | None, shown: KernelLevel) -> KernelLevel:
    if before is None:
        return shown
    was_split = before.name == "workgroup" and shown.subgroup_ids > before.subgroup_ids
    was_split = shown.name == "workgroup" and (was_split or before.distributed)
    if was_split:
        shown = replace(shown, name=_name_from(shown.evidence) or "subgroup")
    name = _inherited_name(before, shown)
    # A kernel written for single threads keeps their number when its vector ops become XeGPU ops.
    per_thread = before.name is None and before.reads_thread_ids and not before.uses_lanes
    whole = before.thread_is_subgroup or (per_thread and name == "subgroup")
    return KernelLevel(
        name,
        before.lanes or shown.lanes,
        shown.subgroups or before.subgroups,
        shown.thread_is_subgroup or (whole and name != "workgroup"),
        before.lockstep or before.name in ("workgroup", "subgroup"),
        shown.reads_thread_ids,
        before.uses_lanes or shown.uses_lanes,
        shown.grid or before.grid,
        shown.block or before.block,
        shown.evidence,
        shown.subgroup_ids,
        was_split,
        shown.range_starts,
    )


def _name_from(evidence: frozenset[str]) -> str | None:
    if evidence & {"lane", "single"}:
        return "lane"
    if evidence >= {"matrix", "lane id"} and "subgroup" not in evidence:
        return "lane"
    return "subgroup" if evidence & {"subgroup", "matrix"} else None


def _read_level(kernels: list[Op]) -> KernelLevel:
    """What the IR of these kernels shows by itself."""
    ops = [op for kernel in kernels for op in ops_run_by(kernel)]
    attributes = {name: value for kernel in kernels for name, value in kernel.attributes.items()}
    text = " ".join({str(part) for op in ops for part in _layout_carriers(op)})
    subgroups, lanes = (
        max((math.prod(integers_in(found)) for found in re.findall(pattern, text)), default=None)
        for pattern in (r"sg_layout = (\[.*?\])", r"lane_layout = (\[.*?\])")
    )
    ranges = [integers_in(r.text) for op in ops if (r := op.attributes.get("sg_id_range"))]
    subgroups = subgroups and max([subgroups, *(end for _, end in ranges)])
    whole = "VectorComputeFunctionINTEL" in attributes
    evidence = frozenset(filter(None, map(_level_of_op, ops)))
    launch_ids = {
        id_ for k in kernels if k.name == "gpu.launch" for id_ in k.regions[0][0].arguments[3:6]
    }
    widths = {width for op in ops if (width := _subgroup_size(op))}
    grid, block = (
        attributes.get(f"known_{what}_size") or attributes.get(f"gpu.known_{what}_size")
        for what in ("grid", "block")
    )
    return KernelLevel(
        "subgroup" if whole else "workgroup" if subgroups else _name_from(evidence),
        max(widths, default=lanes if lanes and lanes > 16 else None),
        subgroups,
        whole,
        False,
        any(_THREAD_IDS.match(op.name) or launch_ids.intersection(op.operands) for op in ops),
        any(_LANE_OPS.match(op.name) for op in ops),
        grid,
        block,
        evidence,
        sum(op.name == "gpu.subgroup_id" for op in ops),
        range_starts=tuple(sorted({0, *(start for start, _ in ranges)})),
    )


def _layout_carriers(op: Op) -> Iterator[Any]:
    yield from (value for value in op.attributes.values() if hasattr(value, "keywords"))
    if op.name.startswith("xegpu."):
        yield from (value.type for value in op.operands + op.results)


def _level_of_op(op: Op) -> str | None:
    if op.name.startswith("xevm.") or op.name == "gpu.warp_execute_on_lane_0":
        return "lane"
    if op.name == "gpu.lane_id":
        return "lane id"
    if not re.match(r"xegpu\.(load|store|atomic|dpas)", op.name):
        return None
    value = (op.results or op.operands)[0].type
    count = math.prod(value.shape) if isinstance(value, VectorType) else 1
    for operand in op.operands:
        if operand.type.text.startswith("!xegpu.tensor_desc"):
            kind = tensor_desc_type(operand.type)
            if count < kind.count:
                return "lane"
            return "single" if kind.scattered and kind.shape[0] == 1 else "subgroup"
    if op.name == "xegpu.dpas":
        return "lane" if isinstance(value, VectorType) and len(value.shape) == 1 else "subgroup"
    if op.name.endswith("_matrix"):
        return "matrix" if count > 1 else None
    mask = op.operands[-1].type
    return "subgroup" if isinstance(mask, VectorType) and math.prod(mask.shape) > 1 else "single"


def _subgroup_size(op: Op) -> int | None:
    if op.name == "gpu.warp_execute_on_lane_0":
        return int(op.attributes["warp_size"])
    span = 32 if op.name.startswith(("nvvm.", "nvgpu.", "gpu.subgroup_mma")) else None
    if op.name == "gpu.shuffle":
        span = _shuffle_width(op.operands[2])
    elif op.name == "gpu.rotate":
        span = op.attributes["width"]
    elif op.name == "gpu.subgroup_reduce":
        span = op.attributes.get("cluster_size", 1) * op.attributes.get("cluster_stride", 1)
    return None if span is None or span <= 16 else 32 if span <= 32 else 64


def _shuffle_width(width: Value) -> int | None:
    """A shuffle across the whole block is written for a warp of 32."""
    while isinstance(source := width.owner, Op) and source.name.startswith("arith.index_cast"):
        width = source.operands[0]
    if isinstance(source, Op):
        return 32 if source.name == "gpu.block_dim" else source.attributes.get("value")
    return 32 if source.parent.name == "gpu.launch" and width.index == 9 else None


DIALECT = KernelDialect(_is_kernel, _default_launch, (KernelLevels, LaneLayouts))
