"""The level at which a kernel runs, and its launch. Both belong to the stage.

Distribution erases the layouts that gave the number of subgroups, and some IR does not show its
level at all, so a stage inherits from the stages before it.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import VectorType
from workbench.ir.xegpu_types import tensor_desc_type
from workbench.lowering.stage import Stage
from workbench.runs.entry import callee_of, earlier_modules, functions_in
from workbench.runs.result import Triple

LEVELS = ("workgroup", "subgroup", "lane")
MOST_THREADS = 2**14
"""In one workgroup. Hardware allows 1,024."""

_THREAD_IDS = re.compile(r"gpu\.(thread_id|global_id)|nvvm\.read\.ptx\.sreg\.tid")
_LANE_OPS = re.compile(r"gpu\.(lane_id|shuffle|rotate|subgroup_)")
_DEVICE_OPS = re.compile(
    r"(xegpu|xevm|nvvm)\.|gpu\.(\w+_(id|dim|size)$|num_subgroups|barrier|shuffle|subgroup_|warp_)"
)


@dataclass(frozen=True)
class Level:
    name: str | None = None
    """One of `LEVELS`; `None` for a kernel without XeGPU, which runs once for each thread."""
    lanes: int | None = None
    subgroups: int | None = None
    thread_is_subgroup: bool = False
    lockstep: bool = False
    """It was distributed to lanes from code in which a subgroup acts as one."""
    reads_thread_ids: bool = False
    uses_lanes: bool = False
    grid: Triple | None = None
    block: Triple | None = None
    evidence: frozenset[str | None] = frozenset()
    """What its ops show: `subgroup` or `lane`; or, less surely, `single` for a mask of one element,
    `matrix` for a tile of a matrix descriptor, and `lane id`."""
    subgroup_ids: int = 0
    """How many of its ops ask for the subgroup's id."""
    dealt_to_subgroups: bool = False
    """It was distributed to subgroups, so an `sg_layout` that was left behind means nothing."""
    teams: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class Launch:
    level: str
    """The code runs once for each `workgroup`, `subgroup` or `lane`."""
    grid: Triple
    block: Triple
    lanes: int = 16
    """In a subgroup."""
    thread_is_subgroup: bool = False
    """`block` counts subgroups. Otherwise it counts lanes, and code that runs once for a subgroup
    sees the thread id of its first lane."""
    lockstep: bool = False
    """The lanes of a subgroup need no barrier between them."""
    teams: tuple[int, ...] = (0,)
    """The first subgroup of each `sg_id_range`. Workgroup-level code runs once for each."""

    @property
    def has_teams(self) -> bool:
        return self.level == "workgroup" and len(self.teams) > 1

    @property
    def subgroups(self) -> int:
        threads = math.prod(self.block)
        return threads if self.thread_is_subgroup else -(-threads // self.lanes)


def is_in_team(op: Op) -> bool:
    return any("sg_id_range" in outer.attributes for outer in op.ancestors())


def is_kernel(function: Op) -> bool:
    """Whether it has to be launched: a GPU function, or any that uses device ops directly."""
    if function.name == "gpu.func" or {"gpu.kernel", "nvvm.kernel"} & function.attributes.keys():
        return True
    return any(_DEVICE_OPS.match(op.name) for op in ops_run_by(function))


def launch_of(
    stage: Stage,
    kernel: Op,
    grid: Sequence[int] | None = None,
    block: Sequence[int] | None = None,
    level: str | None = None,
    lanes: int | None = None,
) -> Launch:
    """For a function or `gpu.launch` op of this stage. What is given overrides what the IR says."""
    if level is not None and level not in LEVELS:
        raise WorkbenchError(f"level must be workgroup, subgroup or lane, not {level!r}.")
    found = level_of(stage, kernel)
    lanes, level = found.lanes or lanes or 16, level or found.name
    whole = found.thread_is_subgroup
    threads = (found.subgroups or 1) * (lanes if (level or found.uses_lanes) and not whole else 1)
    return Launch(
        level or "lane",
        _triple("grid", found.grid or (1,) if grid is None else grid, limits.WORKGROUPS),
        _triple("block", found.block or (threads,) if block is None else block, MOST_THREADS),
        lanes,
        found.thread_is_subgroup,
        found.lockstep and level == "lane",
        found.teams,
    )


_levels: WeakKeyDictionary[Stage, dict[Op, Level]] = WeakKeyDictionary()
_shown: WeakKeyDictionary[Stage, dict[str | None, Level]] = WeakKeyDictionary()


def level_of(stage: Stage, kernel: Op) -> Level:
    known = _levels.setdefault(stage, {})
    if kernel not in known:
        level = None
        for earlier, module in earlier_modules(stage):
            shown = _shown.setdefault(earlier, {})
            if kernel.symbol not in shown:
                shown[kernel.symbol] = _shown_by(_forerunners(kernel, module))
            level = _inherit(level, shown[kernel.symbol])
        known[kernel] = _inherit(level, _shown_by([kernel]))
    return known[kernel]


def _forerunners(kernel: Op, module: Op) -> list[Op]:
    """The same kernel in an earlier stage: by its name, or else as a `gpu.launch`."""
    named = [f for f in functions_in(module) if f.symbol == kernel.symbol]
    return named or [op for op in module.walk() if op.name == "gpu.launch"]


def _inherited_name(before: Level, shown: Level) -> str | None:
    if before.name == "lane" and before.lockstep:
        return "lane"
    if shown.name != "lane" or "lane" in shown.evidence or before.name == "lane":
        return shown.name or before.name
    # A mask of one element is all that shows lanes, and a subgroup's tile may be that small too.
    lost, gained = before.evidence - shown.evidence, shown.evidence - before.evidence
    was_distributed = before.name == "subgroup" and ("subgroup" in lost or "lane id" in gained)
    return "lane" if was_distributed or (before.name is None and before.uses_lanes) else "subgroup"


def _inherit(before: Level | None, shown: Level) -> Level:
    if before is None:
        return shown
    was_dealt = before.name == "workgroup" and shown.subgroup_ids > before.subgroup_ids
    was_dealt = shown.name == "workgroup" and (was_dealt or before.dealt_to_subgroups)
    if was_dealt:
        shown = replace(shown, name=_named_by(shown.evidence) or "subgroup")
    name = _inherited_name(before, shown)
    # A kernel written for single threads keeps their number when its vector ops become XeGPU ops.
    per_thread = before.name is None and before.reads_thread_ids and not before.uses_lanes
    whole = before.thread_is_subgroup or (per_thread and name == "subgroup")
    return Level(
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
        was_dealt,
        shown.teams,
    )


def _named_by(evidence: frozenset[str | None]) -> str | None:
    if evidence & {"lane", "single"}:
        return "lane"
    if evidence >= {"matrix", "lane id"} and "subgroup" not in evidence:
        return "lane"
    return "subgroup" if evidence & {"subgroup", "matrix"} else None


def _shown_by(kernels: list[Op]) -> Level:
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
    evidence = frozenset(map(_level_of_op, ops))
    launch_ids = {
        id_ for k in kernels if k.name == "gpu.launch" for id_ in k.regions[0][0].arguments[3:6]
    }
    widths = {width for op in ops if (width := _subgroup_size(op))}
    grid, block = (
        attributes.get(f"known_{what}_size") or attributes.get(f"gpu.known_{what}_size")
        for what in ("grid", "block")
    )
    return Level(
        "subgroup" if whole else "workgroup" if subgroups else _named_by(evidence),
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
        teams=tuple(sorted({0, *(start for start, _ in ranges)})),
    )


def ops_run_by(kernel: Op) -> Iterator[Op]:
    """Its ops and those of the functions that it calls, but not of the kernels that it launches."""
    pending, seen = list(kernel.children()), {kernel}
    while pending:
        yield (op := pending.pop())
        if op.name != "gpu.launch":
            pending += op.children()
        if "callee" in op.attributes and (callee := callee_of(op)) and callee not in seen:
            seen.add(callee)
            pending += callee.children()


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
    span = 32 if op.name.startswith(("nvvm.", "gpu.subgroup_mma")) else None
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


def _triple(what: str, sizes: Any, most: int) -> Triple:
    given = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if not 1 <= len(given) <= 3 or not all(hasattr(n, "__index__") and n > 0 for n in given):
        raise WorkbenchError(f"{what} must be one to three positive whole numbers, not {sizes!r}.")
    x, y, z = (*map(int, given), 1, 1)[:3]
    if x * y * z > most:
        things = "workgroups" if what == "grid" else "threads"
        setting = " (workbench.limits.WORKGROUPS)" * (what == "grid")
        raise WorkbenchError(
            f"A {what} of {x * y * z:,} {things} is over the limit of {most:,}{setting}."
        )
    return x, y, z
