"""A trace: the input of a pipeline, then the program after each pass."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

from workbench.errors import WorkbenchError
from workbench.keywords import checks_keywords
from workbench.lowering.plan import plan
from workbench.lowering.runner import Lowering
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step, pipeline_text
from workbench.steppable import Steppable
from workbench.triage.failure import ReducibleFailure

if TYPE_CHECKING:
    from workbench.check.blame import OnMark
    from workbench.check.report import Report
    from workbench.explain.origins import Origins
    from workbench.explain.why import Why
    from workbench.program import Program, ReducedProgram
    from workbench.runs.request import Externals, Progress, RunOptions, Sizes
    from workbench.triage.report import TriagedReport


class Trace(Sequence["Program"], Steppable):
    def __init__(
        self, programs: Sequence[Program], steps: Sequence[Step], failure: Failure | None = None
    ) -> None:
        self._programs = list(programs)
        self.steps = list(steps)
        """Every pass of the pipeline, also those that a failure kept from running."""
        self.failure = self._reducible(failure)
        """What stopped the pipeline, or `None`."""
        self.report: TriagedReport | None = None
        """What the last `check` found, or `None`."""
        self._timeout: float | None = None
        self._lowering: Lowering | None = None
        self._error: Exception | None = None
        self._subscribers: list[Callable[[Trace], None]] = []
        self._finished = threading.Event()
        self._finished.set()

    @classmethod
    def of(cls, *programs: Program) -> Trace:
        """Programs from anywhere as stages, to be diffed and checked against the first."""
        stages = [programs[0].stage]
        for program in programs[1:]:
            step = Step(program.stage.name, builds=())
            stages.append(replace(program.stage, step=step, previous=stages[-1]))
        return cls.of_finished([programs[0].of_stage(stage) for stage in stages])

    @classmethod
    def of_finished(cls, programs: Sequence[Program], failure: Failure | None = None) -> Trace:
        steps = [program.stage.step for program in programs[1:] if program.stage.step]
        steps += [failure.failed_step] if failure else []
        return cls(programs, steps, failure)

    @classmethod
    def of_lowering(
        cls, program: Program, steps: Sequence[Step], timeout: float | None, wait: bool
    ) -> Trace:
        trace = cls([program], steps)
        trace._timeout = timeout
        trace._lowering = Lowering(program.stage, trace.steps, trace._add, timeout)
        trace._finished.clear()
        if wait:
            trace._lower()
        else:
            threading.Thread(target=trace._lower, daemon=True).start()
        return trace

    def _lower(self) -> None:
        assert self._lowering
        try:
            self.failure = self._reducible(self._lowering.run())
        except Exception as error:
            self._error = error  # or else, in the background, the trace would pass for whole
            raise
        finally:
            self._lowering = None
            self._finished.set()
            self._notify()

    def _reducible(self, failure: Failure | None) -> ReducibleFailure | None:
        if failure is None or isinstance(failure, ReducibleFailure):
            return failure
        return ReducibleFailure.of(failure, self._reduce)

    def _reduce(self, found: Report | Failure, progress: Progress | None) -> ReducedProgram:
        return self[0].of_reducing(found, progress, self._timeout)

    def _add(self, stage: Stage) -> None:
        self._programs.append(self[0].of_stage(stage))
        self._notify()

    def _notify(self) -> None:
        for subscriber in list(self._subscribers):
            subscriber(self)

    @property
    def done(self) -> bool:
        return self._finished.is_set()

    def wait(self) -> Trace:
        """Waits for the stages of `lower(wait=False)`."""
        self._finished.wait()
        if self._error:
            raise self._error
        return self

    def cancel(self) -> None:
        """Stops a lowering in the background. The stages so far remain."""
        if lowering := self._lowering:
            lowering.cancel()

    def subscribe(self, subscriber: Callable[[Trace], None]) -> None:
        """Calls it, maybe from another thread, on each new stage, at the end, and after a check."""
        self._subscribers.append(subscriber)

    @property
    def pipeline(self) -> str:
        return pipeline_text(self.steps)

    def edit(self, pipeline: str, *, wait: bool = True) -> Trace:
        """The same input under another pipeline, which may name this one's Python passes."""
        steps = plan(self[0].stage, pipeline, known=self.steps)
        return Trace.of_lowering(self[0], steps, self._timeout, wait)

    @checks_keywords
    def check(
        self,
        *args: Any,
        on: str | Sequence[str] = (),
        entry: str | None = None,
        grid: Sizes | None = None,
        block: Sizes | None = None,
        level: str | None = None,
        lanes: int | None = None,
        watch: str | Sequence[str] | None = None,
        timeout: float | None = None,
        externals: Externals | None = None,
        seed: int = 0,
        effort: float = 1,
        progress: Progress | None = None,
        on_mark: OnMark | None = None,
    ) -> TriagedReport:
        """Runs every stage and names the first pass that changes the answer.

        With no arguments it searches for inputs. `seed` picks another search, and `effort` scales
        its work. The other options are those of `Program.run`, and `on` adds back ends to compare.
        `on_mark(index, finding)` is called as each stage gets its mark.
        """
        from workbench.check.blame import check_stages
        from workbench.triage.report import TriagedReport
        from workbench.views.kit.progress import progress_bar

        options: RunOptions = {"entry": entry, "grid": grid, "block": block, "level": level}
        options |= {"lanes": lanes, "watch": watch, "timeout": timeout, "externals": externals}
        stages = [program.stage for program in self.wait()]
        with progress_bar("Checking") as bar:
            options["progress"] = progress or bar
            report = check_stages(stages, self.failure, args, on, options, seed, effort, on_mark)
        self.report = TriagedReport.of(report, self._reduce)
        self._notify()
        return self.report

    def why(self, op: str | int | None = None) -> Why:
        """Why the last pass, or the one that failed, left ops alone."""
        from workbench.explain.why import why

        return why(self.failure or self[-1].stage, op)

    def origins(self, stage: int, op: str | int) -> Origins:
        """What an op of that stage came from and becomes. Give its line, name or result."""
        from workbench.explain.origins import origins

        return origins([program.stage for program in self], stage, op)

    def save_html(self, path: Path | str, *args: Any, **options: Any) -> None:
        """Writes the stepper as one page that works offline. Takes what `view` takes."""
        from workbench.views.stepper.stepper import Stepper

        Stepper(self.wait(), *args, **options).save_html(Path(path))

    def __len__(self) -> int:
        return len(self._programs)

    @overload
    def __getitem__(self, index: int) -> Program: ...
    @overload
    def __getitem__(self, index: slice) -> Trace: ...
    def __getitem__(self, index: int | slice) -> Program | Trace:
        if not isinstance(index, slice):
            if not -len(self) <= index < len(self):
                cause = f" The pipeline stopped:\n{self.failure}" if self.failure else ""
                raise IndexError(f"This trace has stages 0 to {len(self) - 1}, not {index}.{cause}")
            return self._programs[index]
        start, stop, stride = index.indices(len(self))
        if stride != 1 or start >= stop:
            raise WorkbenchError("A slice of a trace must be one or more stages in a row.")
        keeps_end = index.stop is None or index.stop > len(self)
        steps = self.steps[start : None if keeps_end else stop - 1]
        return Trace(self._programs[index], steps, self.failure if keeps_end else None)

    def __repr__(self) -> str:
        return self.listing(lambda stage: f"{len(stage.text.splitlines())} lines")

    def listing(self, describe: Callable[[Program], str]) -> str:
        """A row for each pass with what it said. `describe` sums up a stage that is new."""
        labels = [self[0].step or "input", *(step.nested for step in self.steps)]
        rows = []
        for index, label in enumerate(labels):
            rows.append(f"{index:>2}  {label}  ({self._state(index, describe)})")
            if index < len(self):
                said = "\n".join(map(str, self[index].diagnostics))
                rows += [f"      {line}" for line in said.splitlines()]
        return "\n".join([*rows, self.failure.message] if self.failure else rows)

    def _state(self, index: int, describe: Callable[[Program], str]) -> str:
        if index >= len(self):
            return "failed" if self.failure and index == len(self) else "not run"
        if index and not self[index].changed:
            return "unchanged"
        return describe(self[index])
