"""Checks every stage of a lowering against the input, and names the first that departs from it."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

from workbench.backends.nvptx import holding_gpu
from workbench.check.evidence import Evidence
from workbench.check.recorded_witness import recorded_witness
from workbench.check.replay import Finding, Runner, Trial, replay
from workbench.check.report import Report
from workbench.check.scope import Coverage, entries_of, entry_name
from workbench.check.target import Target
from workbench.errors import WorkbenchError
from workbench.lowering.stage import Failure, Stage
from workbench.running.dispatch import backends_in, frozen, request_of
from workbench.runs.entry import find_entry
from workbench.runs.request import RunRequest

OnMark = Callable[[int, Finding], None]

# In the units of `Observations.work`, for an effort of 1.
_DEEP_WORK = 1.2e6
"""For the last stage that runs. A fault made earlier mostly lasts until there. A long lowering,
which has more stages to run, gets less."""
_PATIENCE = 100
"""That search also ends when this many inputs in a row reach nothing new."""
_SHARED_WORK = 4e5
"""For all the other stages together."""
_BACKEND_WORK = 8e5
_SIMPLIFYING_WORK = 3e5


def check_stages(
    stages: Sequence[Stage],
    failure: Failure | None,
    args: Sequence[Any],
    on: Any,
    options: Mapping[str, Any],
    seed: int = 0,
    effort: float = 1,
    on_mark: OnMark | None = None,
) -> Report:
    if not (isinstance(seed, Integral) and seed >= 0):
        raise WorkbenchError(f"seed= is a whole number from 0 up, not {seed!r}.")
    if not (isinstance(effort, Real) and 0 <= effort < math.inf):
        raise WorkbenchError(f"effort= is a number from 0 up, 1 by default, not {effort!r}.")
    backends = [name for name in backends_in(on) if name != "interpreter"]
    given = request = frozen(request_of(args, options))
    announcer = _Announcer(len(stages), given.progress, on_mark)
    with holding_gpu() if "gpu" in backends else nullcontext():
        checker = _on_the_recorded_witness(stages, given, backends, announcer)
        while not checker:
            checker = _Checker(stages, request, backends, seed, effort, announcer)
            if on_target := checker.run():
                checker, request = None, on_target
    return checker.report(failure, replace(given, progress=None))


def _on_the_recorded_witness(
    stages: Sequence[Stage], given: RunRequest, backends: list[str], announcer: "_Announcer"
) -> "_Checker | None":
    """A reproducer carries its witness. If that no longer shows a bug, the search takes over."""
    witness = None if given.args or given.entry else recorded_witness(stages[0])
    if not witness:
        return None
    with suppress(WorkbenchError):  # the file may have been edited since
        witness = replace(witness, externals=given.externals)
        request = witness.request(stages[0])
        moved = (replace(witness, backend=on) for on in backends or ["interpreter"])
        if any(each.is_bad for on in moved for each in replay(stages, on, timeout=given.timeout)):
            checker = _Checker(stages, request, backends, 0, 0, announcer)
            return None if checker.run() else checker
    return None


class _Announcer:
    """Tells the caller each mark as it is earned, and how far the whole check has come."""

    def __init__(self, count: int, progress: Any, on_mark: OnMark | None) -> None:
        self._count, self._progress, self._on_mark = count, progress, on_mark
        self._marks: dict[int, str] = {}
        self._share = 0.0

    def mark(self, index: int, finding: Finding) -> None:
        if self._marks.get(index) != finding.mark and self._on_mark:
            self._on_mark(index, finding)
        self._marks[index] = finding.mark
        self.tick(0)

    def tick(self, share_of_run: float | None) -> None:
        done = min(len(self._marks) + (share_of_run or 0) / 2, self._count)
        self._share = max(self._share, done / self._count)
        if self._progress:
            self._progress(self._share)


class _Checker:
    def __init__(
        self,
        stages: Sequence[Stage],
        request: RunRequest,
        backends: list[str],
        seed: int,
        effort: float,
        announcer: _Announcer,
    ) -> None:
        self._stages, self._request, self._backends = list(stages), request, backends
        self._announcer, self._coverage = announcer, Coverage()
        self._changed = [stage for stage in stages[1:] if stage.changed and _is_readable(stage)]
        runner = Runner(replace(request, progress=announcer.tick))
        self._targets = [
            Target(replace(request, entry=name), runner, seed, is_required)
            for name, is_required in self._entries()
        ]
        # Many functions get less each, but more in all.
        self._effort = effort / len(self._targets) ** 0.75
        self._findings: list[Finding] = []
        self._culprit: Trial | None = None
        self._before: Stage | None = None
        """The last stage that was judged and could be read."""
        self._unreached: dict[int, list[int]] = {}
        self._inputs: dict[int, int] = {}
        self._skipped: dict[str, str] = {}

    def _entries(self) -> list[tuple[str | None, bool]]:
        request = self._request
        readable = next(filter(_is_readable, self._stages), None)
        if request.entry is not None or request.args or not readable:
            return [(request.entry, True)]
        default, others = entries_of(module := readable.snapshot.module)
        named: list[tuple[str | None, bool]] = [(entry_name(module, f), False) for f in others]
        return [(None, True), *named] if default or not named else named

    def run(self) -> RunRequest | None:
        """Fills in the findings; or gives the request with which the check must start again."""
        for index, stage in enumerate(self._stages):
            is_repeat = index and not stage.changed
            found = self._findings[-1] if is_repeat else self._judge(index, stage)
            if culprit := self._culprit:
                if not (on_target := self._with_the_targets_lanes(culprit, stage)):
                    self._blame(culprit, index)
                return on_target
            self._findings.append(found)
            self._announcer.mark(index, found)
        return None

    def _judge(self, index: int, stage: Stage) -> Finding:
        try:
            stage.snapshot.module  # noqa: B018 - raises if it cannot be read
        except WorkbenchError as error:
            return Finding("not run", error.message)
        if self._changed[:1] == [stage]:
            self._search_the_last_stage()
        findings: dict[Target, Finding] = {}
        for target in filter(lambda each: self._is_due(each, stage), self._targets):
            target.start(stage, self._stages[-1])
            findings[target], culprit = target.finding(stage, self._backends)
            if not culprit and findings[target].mark == "same":
                culprit = self._explore(target, stage)
            if culprit:
                self._culprit = target.simplest(culprit, stage, _SIMPLIFYING_WORK)
                return findings[target]
            self._coverage.add(stage, target.blocks_run(stage))
        found = self._combine(index, stage, findings)
        self._before = stage
        return found

    def _search_the_last_stage(self) -> None:
        for target in (each for each in self._targets if each.first and self._effort):
            assert target.first
            for stage in (each for each in self._changed[::-1] if self._changes(target, each)):
                if (mark := target.first.finding(stage).mark) != "not run":
                    if mark == "same":
                        work = _DEEP_WORK / min(len(self._changed), 16) ** 0.5
                        target.explore_deeply(stage, work * self._effort, _PATIENCE * self._effort)
                    break

    def _explore(self, target: Target, stage: Stage) -> Trial | None:
        assert target.first
        culprit = None
        if stage is not target.first.stage and self._changes(target, stage):
            share = _SHARED_WORK / max(len(self._changed), 4)
            culprit = target.explore(stage, share * self._effort)
        for backend in (
            self._backends if [stage] == (self._changed or self._stages[:1])[-1:] else ()
        ):
            culprit = culprit or target.explore(stage, _BACKEND_WORK * self._effort, backend)
        return culprit

    def _is_due(self, target: Target, stage: Stage) -> bool:
        """The first target runs on every stage, so that each has a run to show."""
        return target is self._targets[0] or not target.first or self._changes(target, stage)

    def _changes(self, target: Target, stage: Stage) -> bool:
        """Whether the pass changed the target, or anything that it uses.

        A function that a pass has made private or inlined away is no longer an entry.
        """
        prints = []
        for each in (stage.previous, stage):
            with suppress(WorkbenchError):
                assert each
                function = find_entry(each.snapshot.module, target.name)
                if len(self._targets) == 1 or target.is_entry(function):
                    prints.append(self._coverage.listing(each).fingerprint(function))
                    continue
            prints.append(())
        return prints[0] != prints[1] and (bool(prints[1]) or target.is_required)

    def _combine(self, index: int, stage: Stage, findings: dict[Target, Finding]) -> Finding:
        """The stage's own mark, when it departs on no target."""
        shown = findings[self._targets[0]]
        counted = []
        for target, found in findings.items():
            if found.mark == "same":
                counted.append(target)
            elif target.is_required:
                return found
            elif not self._is_reached_otherwise(target, stage):
                if target.first and not target.first.reference.faults:
                    return replace(shown, mark=found.mark, note=f"@{target.name}: {found.note}")
                self._skipped.setdefault(str(target.name), found.note)
        if not counted and all(str(each.name) in self._skipped for each in self._targets):
            return shown
        if shown.mark != "same":
            shown = Finding("same")
        if self._before is None:
            return shown
        self._inputs[index] = sum(each.count_inputs(stage) for each in counted)
        touched = [each for each in counted if self._changes(each, stage)] or counted
        blank = {each: why for each in touched if (why := each.why_nothing_compared(stage))}
        if touched and len(blank) == len(touched):
            note = f"nothing defined was compared: {blank[touched[0]]}"
            return replace(shown, mark="not run", note=note)
        self._skipped |= {str(each.name): why for each, why in blank.items()}
        entries = [str(each.name) for each in self._targets]
        changed = self._coverage.changed_lines(self._before, stage, entries)
        if changed.unreached:
            self._unreached[index] = changed.unreached
        if changed.none_ran:
            return replace(shown, mark="not run", note="nothing that its pass changed ran")
        return shown

    def _is_reached_otherwise(self, target: Target, stage: Stage) -> bool:
        """Whether another function calls it, or it is gone."""
        try:
            return self._coverage.has_run(stage, find_entry(stage.snapshot.module, target.name))
        except WorkbenchError:
            return True

    def _with_the_targets_lanes(self, culprit: Trial, stage: Stage) -> RunRequest | None:
        """A kernel may leave a subgroup's width open, and a pass that settles it is not wrong."""
        run, request = culprit.finding(stage).run, self._request
        for before, after in zip(
            culprit.reference.launches, run.launches if run else (), strict=False
        ):
            if before.lanes != after.lanes and not request.lanes:
                # Left to itself, such a kernel would get more threads with its wider subgroup.
                is_fixed = before.level == "lane" and not before.open_block
                return replace(
                    request, lanes=after.lanes, block=before.block if is_fixed else request.block
                )
        return None

    def _blame(self, culprit: Trial, found_at: int) -> None:
        """Runs every stage on the witness. One that had passed on other inputs may now depart."""
        earlier, self._findings = self._findings, []
        if culprit.witness.searched:  # it is judged as `replay` would
            self._culprit = culprit = Trial(culprit.stage, culprit.witness, culprit.runner)
        start = self._stages.index(culprit.stage)
        for index, stage in enumerate(self._stages):
            found = earlier[index] if index < start else culprit.finding(stage)
            if index < found_at and found.is_bad and not culprit.confirms(stage):
                found = replace(found, mark="same", note="up to rounding", is_bad=False)
            if start <= index < found_at and not found.is_bad and earlier[index].mark != "same":
                found = replace(found, mark=earlier[index].mark, note=earlier[index].note)
            self._findings.append(found)
            self._announcer.mark(index, found)

    def report(self, failure: Failure | None, given: RunRequest) -> Report:
        ran = [each for each in self._targets if each.first]
        evidence = Evidence(
            [str(each.name) for each in ran if each.count_inputs()],
            sum(each.count_inputs() for each in ran),
            self._inputs,
            list(dict.fromkeys(launch for each in ran for launch in each.launches)),
            self._unreached,
            self._skipped,
        )
        trial = self._culprit or self._targets[0].first
        request = trial.witness.request(trial.stage) if trial else given
        return Report(
            self._stages,
            self._findings,
            failure,
            replace(request, timeout=given.timeout),
            trial.reference if trial else None,
            given,
            self._culprit.witness if self._culprit else None,
            evidence,
        )


def _is_readable(stage: Stage) -> bool:
    """The stages of a dump log may hold dialects that our MLIR does not have."""
    try:
        return bool(stage.snapshot.module)
    except WorkbenchError:
        return False
