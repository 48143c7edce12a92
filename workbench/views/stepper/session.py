"""One trace on one set of inputs, with all that was found out about the two.

When the pipeline, the function or the launch changes, the stepper starts a new session. So no
run, verdict or reduced program can outlive the inputs that it is for.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Any, Literal

from workbench.errors import WorkbenchError
from workbench.interrupts import Interruptible
from workbench.lowering.stage import Stage
from workbench.running.dispatch import run_stage
from workbench.running.launches import with_found_launch
from workbench.runs.entry import functions_in
from workbench.runs.request import RunRequest
from workbench.runs.result import Run
from workbench.runs.signatures import entry_of
from workbench.triage.culprit import Culprit
from workbench.triage.failure import ReducibleFailure
from workbench.triage.report import TriagedReport
from workbench.views.kit.progress import REFRESH_SECONDS, progress_bar
from workbench.views.stepper.inputs import RUN_OPTIONS, are_same_inputs
from workbench.views.stepper.subjects import ShownProgram, ShownReduction, ShownTrace

if TYPE_CHECKING:
    from workbench.views.stepper.pane import Selection

BugKind = Literal["answer", "failure"]
Bug = TriagedReport | ReducibleFailure
ReductionState = ShownReduction | WorkbenchError | Literal["running"]

_KEPT_RUNS = 8
_versions = count()


class Session:
    def __init__(self, subject: Any, given: RunRequest) -> None:
        self.trace: ShownTrace | None = subject if hasattr(subject, "steps") else None
        self.programs: Sequence[ShownProgram] = [subject] if self.trace is None else subject
        self.given = replace(given, watch=())
        """What the user gave. The workbench chooses what it leaves open."""
        self.watched = given.watch
        """The values that a saved page holds. No run needs them, and most stages lack them."""
        self.reductions: dict[Bug, ReductionState] = {}
        self._culprits: dict[TriagedReport, Culprit | None] = {}
        self._slow_work = Interruptible()
        self._take_report(None)
        self.follow_trace()

    def _take_report(self, report: TriagedReport | None) -> None:
        self.report = report
        self._request = lru_cache(_KEPT_RUNS)(self._find_request)
        self._outcome = lru_cache(_KEPT_RUNS)(self._try_run)
        self.version = next(_versions)
        """Changes whenever a pane may draw something else for the same selection."""

    def follow_trace(self) -> None:
        """Takes over the trace's last report if it is for these inputs."""
        latest = None if self.trace is None else self.trace.report
        if not latest or latest is self.report or not are_same_inputs(latest.given, self.given):
            return
        # A difference stays true, though a check on fewer back ends does not see it.
        if not self.has_witness or latest.verdict == "differs":
            self._take_report(latest)

    @property
    def stages(self) -> list[Stage]:
        return [program.stage for program in self.programs]

    @property
    def failure(self) -> ReducibleFailure | None:
        return None if self.trace is None else self.trace.failure

    @property
    def has_witness(self) -> bool:
        return self.report is not None and self.report.first_bad is not None

    @property
    def bugs(self) -> dict[BugKind, Bug]:
        """What there is to report: a wrong answer, and a pass that failed by itself."""
        found: dict[BugKind, Bug] = {}
        if self.report and self.has_witness:
            found["answer"] = self.report
        if self.failure and self.failure.kind != "interrupted":
            found["failure"] = self.failure
        return found

    def bug(self, kind: BugKind) -> Bug:
        if kind not in (bugs := self.bugs):
            raise WorkbenchError("That was found with another pipeline, function or launch.")
        return bugs[kind]

    @property
    def culprit(self) -> Culprit | None:
        """The rewrite to blame, if that was asked for or is quick to find."""
        report = self.report
        return self._culprits.get(report) or report.quick_culprit if report else None

    def entry_at(self, at: Selection) -> str | None:
        """The function to run: the one given, the witness's, `main`, or else the selected one."""
        if self.given.entry is not None:
            return self.given.entry
        functions = functions_in(at.program.module) if at.line else ()
        above = [function.symbol for function in functions if function.line <= (at.line or 0)]
        selected = above[-1] if above else None
        if self.report and self.has_witness and (not selected or self.is_on_witness(selected)):
            return self.report.request.entry
        try:
            entry_of(at.program.stage)
        except WorkbenchError:
            return selected
        return None

    def is_on_witness(self, entry: str | None) -> bool:
        """Whether that function runs on the input that the check found to differ."""
        if not (self.report and self.has_witness):
            return False
        stage, own = self.programs[0].stage, self.report.request.entry
        try:
            return entry == own or entry_of(stage, entry) is entry_of(stage, own)
        except WorkbenchError:
            return False

    def run(self, stage: int, entry: str | None, on: str = "interpreter") -> Run:
        """That stage's run. The last few are kept, as are refusals."""
        outcome = self._outcome(stage, entry, on)
        if isinstance(outcome, WorkbenchError):
            raise outcome
        return outcome

    def _try_run(self, stage: int, entry: str | None, on: str) -> Run | WorkbenchError:
        try:
            with progress_bar("Running") as progress:
                request = replace(self._request(entry), progress=progress)
                return run_stage(self.programs[stage].stage, request, on)
        except WorkbenchError as refusal:
            return refusal

    def _find_request(self, entry: str | None) -> RunRequest:
        """Every stage gets the same arguments and launch."""
        if self.report and self.is_on_witness(entry):
            return self.report.request
        return with_found_launch(self.programs[0].stage, replace(self.given, entry=entry))

    def check(self, on: Sequence[str] = ()) -> None:
        def check_trace(trace: ShownTrace) -> None:
            while not trace.done:  # one long wait could not be interrupted
                time.sleep(REFRESH_SECONDS)
            options = {name: getattr(self.given, name) for name in RUN_OPTIONS}
            self._take_report(trace.check(*self.given.args, on=on, **options))

        if (trace := self.trace) is not None:
            self._run_alone(lambda: check_trace(trace))

    def find_culprit(self) -> None:
        def find(report: TriagedReport) -> None:
            with progress_bar("Finding the rewrite"):
                self._culprits[report], self.version = report.culprit, next(_versions)

        if report := self.report:
            self._run_alone(lambda: find(report))

    def reduce(self, bug: Bug, on_change: Callable[[], None]) -> None:
        """Stopping it keeps the smallest program so far."""

        def enter(state: ReductionState | None) -> None:
            if state:
                self.reductions[bug] = state
            else:
                self.reductions.pop(bug, None)
            self.version = next(_versions)
            on_change()

        def reduce_bug() -> None:
            outcome = self.reductions.get(bug)
            try:
                enter("running")
                outcome = bug.reduce()
            except WorkbenchError as refusal:
                outcome = refusal
            finally:
                enter(outcome)

        if self.reductions.get(bug) != "running":
            self._run_alone(reduce_bug)

    def close(self) -> None:
        """Ends its slow work, whose result nobody would see."""
        self._run_alone(lambda: None)

    def _run_alone(self, work: Callable[[], None]) -> None:
        """Takes the place of the slow work before it, which ends without an error."""
        before, own = self._slow_work, Interruptible()
        self._slow_work = own
        before.interrupt()
        try:
            own.run(work)
        except KeyboardInterrupt:
            if not own.was_interrupted:
                raise
