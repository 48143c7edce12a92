"""What a dialect tells every back end about running its functions; see `runs/dialects/`."""

from collections.abc import Callable
from dataclasses import dataclass

from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.runs.record import RecordPart
from workbench.runs.result import Triple


@dataclass(frozen=True)
class DefaultLaunch:
    """The launch that a stage's record gives a kernel. The fields are those of `Launch`."""

    level: str
    grid: Triple
    block: Triple
    lanes: int
    thread_is_subgroup: bool = False
    lockstep: bool = False
    range_starts: tuple[int, ...] = (0,)


@dataclass(frozen=True)
class KernelDialect:
    is_kernel: Callable[[Op], bool]
    """Whether a function or launch op is one of the dialect's kernels."""
    default_launch: Callable[[Stage, Op, str | None, int | None], DefaultLaunch]
    """A kernel's launch in a stage, given the level and the lanes that the user asked for."""
    record_parts: tuple[type[RecordPart], ...] = ()
    """What the dialect keeps in a stage's record."""
