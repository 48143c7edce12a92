"""How a kernel is launched: its level, its grid and its block."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.runs.dialect import Launch as Launch
from workbench.runs.dialect import Parameter
from workbench.runs.dialects import DIALECTS
from workbench.runs.result import Triple

LEVELS = ("workgroup", "subgroup", "lane")
MOST_THREADS = 2**14
"""In one workgroup. Hardware allows 1,024."""


def is_in_subgroup_range(op: Op) -> bool:
    return any("sg_id_range" in outer.attributes for outer in op.ancestors())


def is_kernel(function: Op) -> bool:
    """Whether the function has to be launched, and not called."""
    return any(dialect.is_kernel(function) for dialect in DIALECTS)


def parameter_of(function: Op, index: int) -> Parameter | None:
    """What to make up for a parameter, where the kernel's dialect says more than its type does."""
    return next(filter(None, (each.parameter(function, index) for each in DIALECTS)), None)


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
    dialect = next(dialect for dialect in DIALECTS if dialect.is_kernel(kernel))
    default = dialect.default_launch(stage, kernel, level, lanes)
    grid = checked_grid(default.grid if grid is None else grid)
    block = _triple("block", default.block if block is None else block, MOST_THREADS)
    return replace(default, grid=grid, block=block)


def checked_grid(sizes: int | Sequence[int]) -> Triple:
    """A grid that was given as one to three numbers."""
    return _triple("grid", sizes, limits.WORKGROUPS)


def _triple(what: str, sizes: Any, most: int) -> Triple:
    given = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if not 1 <= len(given) <= 3 or not all(hasattr(n, "__index__") and n > 0 for n in given):
        raise WorkbenchError(f"{what}= takes one to three positive whole numbers, not {sizes!r}.")
    x, y, z = (*map(int, given), 1, 1)[:3]
    if x * y * z > most:
        things = "workgroups" if what == "grid" else "threads"
        setting = " (workbench.limits.WORKGROUPS)" * (what == "grid")
        raise WorkbenchError(
            f"A {what} of {x * y * z:,} {things} is over the limit of {most:,}{setting}."
        )
    return x, y, z
