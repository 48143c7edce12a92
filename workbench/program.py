"""A program: the loaded input, or one stage of a lowering.

Each method imports what it needs, so that loading and lowering never pay for the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, overload

from workbench import limits
from workbench.ir.diagnostics import Diagnostic
from workbench.keywords import checks_keywords
from workbench.lowering.plan import plan
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step, pipeline_text
from workbench.steppable import Steppable
from workbench.trace import Trace
from workbench.user_files import write_output

if TYPE_CHECKING:
    from workbench.check.report import Report
    from workbench.check.side_by_side import SideBySide
    from workbench.explain.graph import Graph
    from workbench.explain.iteration import IterationSpace
    from workbench.explain.op_counts import OpCounts
    from workbench.explain.origins import Origins
    from workbench.explain.rewrites import Rewrites
    from workbench.explain.substages import Substages
    from workbench.explain.why import Why
    from workbench.ir.model import Op
    from workbench.lowering.user.pattern_driver import Pattern
    from workbench.lowering.user.python_passes import Patterns
    from workbench.passes.base import Pass
    from workbench.passes.stablehlo.history import ScratchHistory
    from workbench.passes.xegpu.slm_check import SlmReport
    from workbench.runs.request import Externals, Progress, RunOptions, Sizes
    from workbench.runs.result import Run
    from workbench.triage.reducer import Reduction

    Pipeline = str | Pass | Pattern | Patterns | Callable[..., object] | Iterable["Pipeline"]

_SHOWN_LINES = 40
_SHOWN_WIDTH = 200


class Program(Steppable):
    def __init__(self, stage: Stage) -> None:
        self.stage = stage

    @staticmethod
    def of_stage(stage: Stage) -> Program:
        return Program(stage)

    @staticmethod
    def of_reducing(
        found: Report | Failure, progress: Progress | None, timeout: float | None
    ) -> ReducedProgram:
        from workbench.triage.case import sighting_of
        from workbench.triage.reducer import reduce
        from workbench.views.kit.progress import progress_bar

        with progress_bar("Reducing") as bar:
            return ReducedProgram(reduce(sighting_of(found), progress or bar, timeout))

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
        """What that pass said, and warnings about what it made."""
        return self.stage.notices

    def lower(
        self,
        pipeline: Pipeline | None = None,
        *,
        script: Path | str | Program | None = None,
        opt: Path | str | None = None,
        timeout: float | None = None,
        wait: bool = True,
    ) -> Trace:
        """Runs a pipeline, by default that of the RUN line, and keeps every stage.

        `script` is a transform script given apart, and `opt` your own `*-opt` tool. `timeout` is
        for each pass. With `wait=False` the stages arrive in the background.
        """
        limits.check_timeout(timeout)
        steps = plan(
            self.stage,
            self._default_pipeline() if pipeline is None else pipeline,
            script=script,
            opt=opt,
        )
        return Trace.of_lowering(self, steps, timeout, wait)

    def _default_pipeline(self) -> Sequence[Step] | None:
        """`None` stands for that of the RUN line."""
        return None

    @overload
    def run(self, *args: Any, on: str = "interpreter", **options: Unpack[RunOptions]) -> Run: ...
    @overload
    def run(
        self, *args: Any, on: list[str] | tuple[str, ...], **options: Unpack[RunOptions]
    ) -> SideBySide: ...
    @checks_keywords
    def run(
        self,
        *args: Any,
        on: str | Sequence[str] = "interpreter",
        entry: str | None = None,
        grid: Sizes | None = None,
        block: Sizes | None = None,
        level: str | None = None,
        lanes: int | None = None,
        watch: str | Sequence[str] | None = None,
        timeout: float | None = None,
        externals: Externals | None = None,
        progress: Progress | None = None,
    ) -> Run | SideBySide:
        """Runs it on these arguments, or else on seeded ones.

        On a list of back ends, it gives the runs side by side. `entry` is the function or kernel,
        and `grid`, `block`, `level` and `lanes` its launch. `watch` names values to keep, and
        `externals` holds Python callables for the functions that the IR only declares.
        """
        from workbench.running.dispatch import run_as_asked
        from workbench.views.kit.progress import progress_bar

        options: RunOptions = {"entry": entry, "grid": grid, "block": block, "level": level}
        options |= {"lanes": lanes, "watch": watch, "timeout": timeout, "externals": externals}
        with progress_bar("Running") as bar:
            runs = run_as_asked(self.stage, args, on, options | {"progress": progress or bar})
        if isinstance(on, str):
            return runs[0]
        from workbench.check.side_by_side import compare

        return compare(*runs)

    def ptx(self, *args: Any, arch: str = "sm_90", **options: Unpack[RunOptions]) -> str:
        """The PTX that `on="gpu"` would launch. It needs no GPU."""
        from workbench.backends.compiled import ptx_of
        from workbench.running.dispatch import request_of

        return ptx_of(self.stage, request_of(args, options), arch)

    def save_bundle(self, path: Path | str, *args: Any, **options: Unpack[RunOptions]) -> Path:
        """Saves what `run(..., on="gpu")` would do, as one file to run on another machine."""
        from workbench.running.dispatch import save_bundle_as_asked

        return save_bundle_as_asked(self.stage, Path(path), args, options)

    def load_run(self, path: Path | str, externals: Externals | None = None) -> Run:
        """The run that a bundle of this program gave."""
        from workbench.backends.bundles import load_run

        return load_run(Path(path), self.stage, externals or {})

    def check_slm(self) -> SlmReport:
        """Each access that breaks the target's limits on shared local memory."""
        from workbench.passes.xegpu.slm_check import check_slm

        return check_slm(self.module)

    def last_writers(self) -> ScratchHistory:
        """Who last wrote each position of each StableHLO scratch."""
        from workbench.passes.stablehlo.history import ScratchHistory

        return ScratchHistory(self.module)

    def why(self, op: str | int | None = None) -> Why:
        """Why the pass left ops alone: all of them, those of one name, or the one on a line."""
        from workbench.explain.why import why

        return why(self.stage, op)

    def rewrites(self) -> Rewrites:
        """The pass unfolded into its pattern applications."""
        from workbench.explain.rewrites import rewrites

        return rewrites(self.stage)

    @property
    def substages(self) -> Substages:
        """For `transform-interpreter`, the IR after each transform op."""
        from workbench.explain.substages import substages

        return substages(self.stage)

    @property
    def op_counts(self) -> OpCounts:
        """How many ops of each name it holds, and how the pass changed that."""
        from workbench.explain.op_counts import op_counts

        return op_counts(self.stage)

    def origins(self, op: str | int) -> Origins:
        """What an op, given by its line, its name or its result, came from."""
        from workbench.explain.origins import origins

        return origins(self.stage.lineage(), -1, op)

    def graph(
        self,
        value: str | int | None = None,
        *,
        function: str | None = None,
        direction: str = "backward",
        around: int | None = None,
    ) -> Graph:
        """The data flow of a `function`, or of one value's slice in a `direction`."""
        from workbench.explain.dataflow import graph

        return graph(self.stage, value, function=function, direction=direction, around=around)

    def iteration_space(self, op: str | int | None = None) -> IterationSpace:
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


class ReducedProgram(Program):
    """What `reduce` gives. `lower()` runs the passes that it needs, and `check()` its witness."""

    def __init__(self, reduction: Reduction) -> None:
        super().__init__(reduction.stage)
        self._reduction, case = reduction, reduction.smallest.case
        self.summary = reduction.summary
        """How much smaller it is."""
        self.finding = reduction.smallest.description
        """What goes wrong."""
        self.pipeline = pipeline_text(case.steps)
        self.witness = case.witness
        self.interrupted = reduction.is_interrupted

    def _default_pipeline(self) -> Sequence[Step] | None:
        return list(self._reduction.smallest.case.steps)

    @property
    def reproducer(self) -> str:
        """A lit test that needs no other file."""
        return self._reduction.lit_test

    def save_reproducer(self, path: Path | str) -> None:
        write_output(Path(path), self.reproducer)


def trace_of_stages(stages: Sequence[Stage], failure: Failure | None = None) -> Trace:
    """The trace of a lowering that has run already, such as one read from a log."""
    return Trace.of_finished([Program(stage) for stage in stages], failure)
