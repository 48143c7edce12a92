"""What a dialect tells every back end about running its functions; see `runs/dialects/`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from workbench.ir.model import Op
from workbench.ir.types import Type
from workbench.lowering.stage import Stage
from workbench.runs.record import RecordPart
from workbench.runs.result import Triple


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
    range_starts: tuple[int, ...] = (0,)
    """The first subgroup of each `sg_id_range`. Workgroup-level code runs once for each."""
    open_grid: bool = field(default=False, compare=False)
    """The IR does not fix the grid, so a search may try others."""
    open_block: bool = field(default=False, compare=False)
    """The IR does not fix the block, and the kernel asks which thread it is."""
    in_turn: bool = False
    """Workgroups may wait for each other, so each must run to its end before the next starts."""
    division_faults: bool = True
    """Otherwise an integer division by zero gives poison, which matters only if it is used."""

    @property
    def has_subgroup_ranges(self) -> bool:
        return self.level == "workgroup" and len(self.range_starts) > 1

    @property
    def subgroups(self) -> int:
        threads = math.prod(self.block)
        return threads if self.thread_is_subgroup else -(-threads // self.lanes)


@dataclass(frozen=True)
class Parameter:
    """What a kernel expects of one argument."""

    type: Type
    """For a pointer, a memref of one dynamic size."""
    multiple_of: int = 1
    """For an integer, what the kernel was promised that it is divisible by."""


@dataclass(frozen=True)
class KernelDialect:
    is_kernel: Callable[[Op], bool]
    """Whether a function or launch op is one of the dialect's kernels."""
    default_launch: Callable[[Stage, Op, str | None, int | None], Launch]
    """A kernel's launch in a stage, given the level and the lanes that the user asked for."""
    record_parts: tuple[type[RecordPart], ...] = ()
    """What the dialect keeps in a stage's record."""
    parameter: Callable[[Op, int], Parameter | None] = lambda function, index: None
    """What a kernel expects of the argument at an index, where its type does not say all."""
