"""A program: the loaded input, or one stage of a lowering.

Each method imports what it needs, so that loading and lowering never pay for the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import limits
from workbench.drawable import Drawable
from workbench.ir.diagnostics import Diagnostic
from workbench.lowering.stage import Stage

if TYPE_CHECKING:
    from workbench.ir.model import Op
    from workbench.runs.result import Run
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
        self,
        pipeline: Any = None,
        *,
        script: Any = None,
        opt: Path | str | None = None,
        timeout: float | None = None,
        wait: bool = True,
    ) -> Trace:
        """Runs a pipeline, by default that of the RUN line, and keeps every stage.

        `script` is a transform script given apart, and `opt` your own `*-opt` tool. `timeout` is
        for each pass. With `wait=False` the stages arrive in the background.
        """
        from workbench.lowering.plan import plan
        from workbench.trace import Trace

        limits.check_timeout(timeout)
        steps = plan(self.stage, pipeline, script=script, opt=opt)
        return Trace.of_lowering(self, steps, timeout, wait)

    def run(self, *args: Any, on: Any = "interpreter", **options: Any) -> Any:
        """Runs it; on a list of back ends, gives the runs side by side.

        Options: `entry`, `grid`, `block`, `level`, `lanes`, `watch`, `timeout`, `externals`.
        """
        from workbench.running.dispatch import run_as_asked
        from workbench.views.kit.progress import progress_bar

        with progress_bar("Running") as progress:
            return run_as_asked(self.stage, args, on, {"progress": progress} | options)

    def ptx(self, *args: Any, arch: str = "sm_90", **options: Any) -> str:
        """The PTX that `on="gpu"` would launch. It needs no GPU."""
        from workbench.backends.compiled import ptx_of
        from workbench.running.dispatch import request_of

        return ptx_of(self.stage, request_of(args, options), arch)

    def save_bundle(self, path: Path | str, *args: Any, **options: Any) -> Path:
        """Saves what `run(..., on="gpu")` would do, as one file to run on another machine."""
        from workbench.running.dispatch import save_bundle_as_asked

        return save_bundle_as_asked(self.stage, Path(path), args, options)

    def load_run(
        self, path: Path | str, externals: Mapping[str, Callable[..., Any]] | None = None
    ) -> Run:
        """The run that a bundle of this program gave."""
        from workbench.backends.bundles import load_run

        return load_run(Path(path), self.stage, externals or {})

    def check_slm(self) -> Any:
        """Each access that breaks the target's limits on shared local memory."""
        from workbench.passes.xegpu.slm_check import check_slm

        return check_slm(self.module)

    def last_writers(self) -> Any:
        """Who last wrote each position of each StableHLO scratch."""
        from workbench.passes.stablehlo.history import ScratchHistory

        return ScratchHistory(self.module)

    def why(self, op: str | int | None = None) -> Any:
        """Why the pass left ops alone: all of them, those of one name, or the one on a line."""
        from workbench.explain.why import why

        return why(self.stage, op)

    def rewrites(self) -> Any:
        """The pass unfolded into its pattern applications."""
        from workbench.explain.rewrites import rewrites

        return rewrites(self.stage)

    @property
    def substages(self) -> Any:
        """For `transform-interpreter`, the IR after each transform op."""
        from workbench.explain.substages import substages

        return substages(self.stage)

    @property
    def op_counts(self) -> Any:
        """How many ops of each name it holds, and how the pass changed that."""
        from workbench.explain.op_counts import op_counts

        return op_counts(self.stage)

    def origins(self, op: str | int) -> Any:
        """What an op, given by its line, its name or its result, came from."""
        from workbench.explain.origins import origins

        return origins(self.stage.lineage(), -1, op)

    def graph(self, value: str | None = None, **options: Any) -> Any:
        """The data flow of a `function`, or of one value's slice in a `direction`."""
        from workbench.explain.dataflow import graph

        return graph(self.stage, value, **options)

    def iteration_space(self, op: str | int | None = None) -> Any:
        """The indexing maps of an op, given by its name or its line, as grids."""
        from workbench.explain.iteration import iteration_space

        return iteration_space(self.stage, op)

    def __repr__(self) -> str:
        lines = self.text.rstrip().split("\n")
        shown = [
            line if len(line) <= _SHOWN_WIDTH else f"{line[:_SHOWN_WIDTH]} ..."
            for line in lines[:_SHOWN_LINES]
        ]
        if len(lines) > _SHOWN_LINES:
            shown.append(f"// ... {len(lines) - _SHOWN_LINES} more lines in .text")
        return "\n".join(shown)
