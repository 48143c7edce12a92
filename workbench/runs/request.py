"""What a run is asked to do. Every back end takes the same request."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from workbench.errors import WorkbenchError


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
    externals: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    progress: Callable[[float | None], None] | None = None
    """Called now and then with the share that is done, where that is known."""

    def __post_init__(self) -> None:
        if self.lanes not in (None, 8, 16, 32, 64):
            raise WorkbenchError(f"lanes must be 8, 16, 32 or 64, not {self.lanes!r}.")
        if not (
            isinstance(self.externals, Mapping) and all(map(callable, self.externals.values()))
        ):
            raise WorkbenchError("externals must map the names of functions to Python callables.")
