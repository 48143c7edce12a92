"""What a run is asked to do. Every back end takes the same request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import numpy as np

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.runs.probe import Probe

Sizes = int | Sequence[int]
"""Up to three sizes of a grid or a workgroup; those that are left out are 1."""
Externals = Mapping[str, Callable[..., Any]]
Progress = Callable[[float | None], None]


class RunOptions(TypedDict, total=False):
    """The keywords of a run as users give them, for methods that pass them on."""

    entry: str | None
    grid: Sizes | None
    block: Sizes | None
    level: str | None
    lanes: int | None
    watch: str | Sequence[str] | None
    timeout: float | None
    externals: Externals | None
    progress: Progress | None


class StridedArray(np.ndarray[Any, Any]):
    """An argument that asks for an offset and strides, where its memref's type leaves them open."""

    layout: tuple[int, tuple[int, ...]] | None = None
    """The offset and the strides, in elements. What is computed from the array has none."""


def strided(array: Any, offset: int, strides: Sequence[int]) -> StridedArray:
    """The same elements, to be laid out at that offset and with those strides."""
    view = np.asarray(array).view(StridedArray)
    view.layout = offset, tuple(strides)
    return view


def with_contents(argument: Any, contents: Any) -> Any:
    """Other elements in the argument's layout. A scalar comes back as a NumPy scalar."""
    if isinstance(argument, StridedArray) and argument.layout:
        return strided(contents, *argument.layout)
    return np.asarray(contents)[()]


class Unsupported(WorkbenchError):
    """A back end cannot run this stage. The message names the op and its line, or the reason."""


@dataclass(frozen=True)
class RunRequest:
    args: tuple[Any, ...] = ()
    entry: str | None = None
    grid: tuple[int, int, int] | None = None
    block: tuple[int, int, int] | None = None
    level: str | None = None
    """`workgroup`, `subgroup` or `lane`; by default the stage's own, or the one it inherits."""
    lanes: int | None = None
    """In a subgroup, where the kernel does not say; 16 by default."""
    watch: tuple[str, ...] = ()
    timeout: float | None = None
    externals: Externals = field(default_factory=dict)
    progress: Progress | None = None
    """Called now and then with the share that is done, where that is known."""
    fast_paths: bool = field(default_factory=lambda: limits.FAST_PATHS)
    """Whether the interpreter may batch loops, compile hot ones and regroup long sums."""
    probe: Probe | None = None
    """What the interpreter should note in `run.observed`."""

    def __post_init__(self) -> None:
        if self.lanes not in (None, 8, 16, 32, 64):
            raise WorkbenchError(f"lanes must be 8, 16, 32 or 64, not {self.lanes!r}.")
        if not (
            isinstance(self.externals, Mapping) and all(map(callable, self.externals.values()))
        ):
            raise WorkbenchError("externals must map the names of functions to Python callables.")
