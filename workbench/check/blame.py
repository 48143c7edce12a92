"""Runs every stage of a lowering and holds each against the input."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from workbench import limits
from workbench.check.comparison import differences
from workbench.check.exactness import only_adds_and_multiplies, with_unit_floats
from workbench.check.report import Finding, Report
from workbench.check.tolerance import Tolerance
from workbench.errors import WorkbenchError
from workbench.lowering.stage import Failure, Stage
from workbench.running.dispatch import backends_in, frozen, request_of, run_stage, with_arguments
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Run

_PATIENCE_SECONDS = 5.0
_PATIENCE_FACTOR = 20
_NOTHING_TO_COMPARE = "the input's fault leaves nothing to compare"


def check_stages(
    stages: Sequence[Stage],
    failure: Failure | None,
    args: Sequence[Any],
    on: Any,
    options: Mapping[str, Any],
) -> Report:
    backends = [name for name in backends_in(on) if name != "interpreter"]
    request = frozen(request_of(args, options))
    readable = next(filter(_is_readable, stages), None)
    try:
        request = with_arguments(readable, request) if readable else request
    except Unsupported as reason:
        findings = [Finding("not run", reason.message)] * len(stages)
        return Report(list(stages), findings, failure, request, None)
    report = _Judge(request, backends).report(stages, failure)
    if on_target := _with_the_targets_lanes(report):
        report = _Judge(on_target, backends).report(stages, failure)
    is_repeatable = not args and not request.externals
    if is_repeatable and (exact := _with_a_fault_that_rounding_hid(report)):
        return _Judge(exact, backends).report(stages, failure)
    return report


def _with_a_fault_that_rounding_hid(report: Report) -> RunRequest | None:
    """Tries the last stage that seemed the same, on arguments that cannot round."""
    alike = [n for n in report.checked if report.marks[n] == "same" and report.stages[n].changed]
    if report.first_bad is not None or not alike or not report.reference:
        return None
    first = report.stages[report.checked[0]]
    if not (Tolerance(report.reference).could_hide_a_term and only_adds_and_multiplies(first)):
        return None
    request = with_unit_floats(report.request)
    before = run_stage(first, request)
    if before.faults or not (tolerance := Tolerance(before)).is_exact:
        return None
    after = run_stage(report.stages[alike[-1]], request)
    is_wrong = any(each.is_wrong for each in differences(before, after, tolerance))
    return request if is_wrong and not after.faults else None


def _with_the_targets_lanes(report: Report) -> RunRequest | None:
    """A kernel may leave the width of a subgroup open, and a pass that settles it is not wrong."""
    if report.first_bad is None or report.reference is None or report.request.lanes:
        return None
    pairs = zip(report.reference.launches, report.runs[report.first_bad].launches, strict=False)
    for before, after in pairs:
        if before.lanes != after.lanes:
            # Left to itself, such a kernel would get more threads along with its wider subgroup.
            block = before.block if before.level == "lane" else report.request.block
            return replace(report.request, lanes=after.lanes, block=block)
    return None


def _is_readable(stage: Stage) -> bool:
    """The stages of a dump log may hold dialects that our MLIR does not have."""
    try:
        return bool(stage.snapshot.module)
    except WorkbenchError:
        return False


class _Judge:
    def __init__(self, request: RunRequest, backends: list[str]) -> None:
        self._request = request
        self._backends = backends
        self._tolerance: Tolerance
        self._reference: Run | None = None
        self._findings: list[Finding] = []

    def report(self, stages: Sequence[Stage], failure: Failure | None) -> Report:
        for stage in stages:
            is_repeat = self._findings and not stage.changed
            self._findings.append(self._findings[-1] if is_repeat else self._finding(stage))
        return Report(list(stages), self._findings, failure, self._request, self._reference)

    def _finding(self, stage: Stage) -> Finding:
        try:
            if self._reference is None:
                self._reference = run_stage(stage, self._request)
                self._tolerance = Tolerance(self._reference)
                found = self._held_against_reference(self._reference)
            else:
                found = self._later_stage(stage, self._reference)
        except WorkbenchError as error:
            is_users_mistake = not isinstance(error, Unsupported) and _is_readable(stage)
            if is_users_mistake and self._reference is None:
                raise
            return Finding("not run", error.message)
        for backend in self._backends:
            if found.mark == "same":
                found = self._on(backend, stage, found)
        return found

    def _on(self, backend: str, stage: Stage, interpreted: Finding) -> Finding:
        try:
            found = self._held_against_reference(run_stage(stage, self._request, backend))
        except WorkbenchError as error:
            return replace(interpreted, mark="not run", note=f"on {backend}: {error.message}")
        if not found.is_bad:
            return interpreted
        return replace(found, note=f"on {backend}: {found.note}", blames_backend=True)

    def _later_stage(self, stage: Stage, reference: Run) -> Finding:
        if _timed_out(reference):
            return Finding("not run", _NOTHING_TO_COMPARE)
        slowest = max(each.run.run_seconds for each in self._findings if each.run)
        patience = max(_PATIENCE_SECONDS, _PATIENCE_FACTOR * reference.run_seconds, 3 * slowest)
        patience = self._request.timeout or min(patience, limits.RUN_SECONDS)
        run = run_stage(stage, replace(self._request, timeout=patience))
        if not _timed_out(run):
            return self._held_against_reference(run)
        return self._slow_stage(stage, run, patience)

    def _slow_stage(self, stage: Stage, cut_short: Run, waited: float) -> Finding:
        """A large op lowered to branches is slow to interpret, which is not the pass's fault.

        Compiled code soon shows a wrong answer or an endless loop. It cannot show that a stage is
        free of faults, so only the interpreter earns one the mark `same`.
        """
        try:
            compiled = run_stage(stage, self._request, "cpu")
        except WorkbenchError as error:
            found = Finding("not run", f"it is too slow to interpret. On the cpu: {error.message}")
        else:
            if _timed_out(compiled):
                return self._held_against_reference(cut_short)
            found = _on_the_cpu_alone(self._held_against_reference(compiled))
        allowed = self._request.timeout or limits.RUN_SECONDS
        could_be_same = all(each.mark == "same" for each in self._findings)
        if found.mark == "differs" or waited >= allowed or not could_be_same:
            return found
        run = run_stage(stage, self._request)
        return found if _timed_out(run) else self._held_against_reference(run)

    def _held_against_reference(self, run: Run) -> Finding:
        reference = self._reference
        assert reference
        # Bytes that were never written and only passed on are marked, and the rest can be compared.
        # A copy of such bytes may be lowered to loads and stores, which is then no new fault.
        spoiling = [fault for fault in reference.faults if not fault.at_exit]
        excused = bool(reference.undefined) and not spoiling
        faults = [each for each in run.faults if not (excused and each.at_exit)]
        if spoiling:
            return _after_a_faulty_input(reference, run)
        if faults:
            return Finding("faulted", repr(faults[0]), run, is_bad=True)
        found = [] if run is reference else differences(reference, run, self._tolerance)
        if wrong := [each.message for each in found if each.is_wrong]:
            return Finding("differs", "; ".join(wrong), run, True, found)
        if reference.faults and run.faults:
            return Finding("faulted", repr(run.faults[0]), run)
        return Finding("same", "up to rounding" if found else "", run, False, found)


def _on_the_cpu_alone(found: Finding) -> Finding:
    if found.mark != "same":
        return replace(found, note=f"{found.note} (run on the cpu, as it is slow to interpret)")
    note = (
        "it is too slow to interpret. On the cpu it gives the input's answer, but bounds, races "
        "and initialization go unchecked there. Pass smaller arguments or a larger timeout="
    )
    return replace(found, mark="not run", note=note)


def _after_a_faulty_input(reference: Run, run: Run) -> Finding:
    """What it gives may become anything. But if it ran to its end, another kind of fault is new."""
    kinds = {fault.kind for fault in reference.faults}
    new = [fault for fault in run.faults if fault.kind not in kinds]
    if new and all(fault.went_on for fault in reference.faults):
        return Finding("faulted", repr(new[0]), run, is_bad=True)
    if run.faults:
        return Finding("faulted", repr(run.faults[0]), run)
    return Finding("not run", _NOTHING_TO_COMPARE, run)


def _timed_out(run: Run) -> bool:
    return any(fault.kind == "timeout" for fault in run.faults)
