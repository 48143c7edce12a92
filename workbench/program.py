"""A program: the loaded input, or one stage of a lowering."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from workbench.drawable import Drawable
from workbench.ir.diagnostics import Diagnostic
from workbench.lowering.stage import Stage

if TYPE_CHECKING:
    from workbench.ir.model import Op
    from workbench.trace import Trace

_SHOWN_LINES = 40
_SHOWN_WIDTH = 200


class Program(Drawable):
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @property
    def text(self) -> str:
        """The IR as MLIR prints it."""
        return self.stage.snapshot.text

    @property
    def module(self) -> Op:
        """The IR as plain data."""
        return self.stage.snapshot.module

    @property
    def step(self) -> str | None:
        """The pass that made this stage, with its options; `None` for the input."""
        return str(self.stage.step) if self.stage.step else None

    @property
    def changed(self) -> bool:
        """Whether that pass changed anything."""
        return self.stage.changed

    @property
    def diagnostics(self) -> tuple[Diagnostic, ...]:
        """What that pass said."""
        return self.stage.diagnostics

    def lower(
        self, pipeline: Any = None, *, timeout: float | None = None, wait: bool = True
    ) -> Trace:
        """Runs a pipeline, by default that of the RUN line, and keeps every stage.

        `timeout` is for each pass. With `wait=False` the stages arrive in the background.
        """
        from workbench.trace import Trace

        return Trace.of_lowering(self, pipeline, timeout=timeout, wait=wait)

    def run(self, *args: Any, on: Any = "interpreter", **options: Any) -> Any:
        """Runs it; on a list of back ends, gives the runs side by side.

        Options: `entry`, `grid`, `block`, `level`, `watch`, `timeout`, `externals`.
        """
        from workbench.check.running import run_as_asked

        return run_as_asked(self.stage, args, on, options)

    def __repr__(self) -> str:
        lines = self.text.rstrip().split("\n")
        shown = [
            line if len(line) <= _SHOWN_WIDTH else f"{line[:_SHOWN_WIDTH]} ..."
            for line in lines[:_SHOWN_LINES]
        ]
        if len(lines) > _SHOWN_LINES:
            shown.append(f"// ... {len(lines) - _SHOWN_LINES} more lines in .text")
        return "\n".join(shown)
