"""Runs one input on the stages of a lowering, and compares each run with the first."""

import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from workbench.check.comparison import Difference, differences
from workbench.check.tolerance import MOST_NUDGES, NUDGES, Tolerance
from workbench.check.witness import Witness
from workbench.errors import WorkbenchError
from workbench.interpreter.inspect.domains import LIMITED_OPS
from workbench.interpreter.inspect.other_choices import may_skip_rounding
from workbench.interpreter.numeric.tf32_factors import has_tf32_factors, whole_factors
from workbench.lowering.stage import Stage
from workbench.running.dispatch import run_stage
from workbench.running.outputs import name_of
from workbench.runs.probe import Observations, Probe
from workbench.runs.request import RunRequest
from workbench.runs.result import Fault, Run

_NOTHING_TO_COMPARE = "the input's fault leaves nothing to compare"
_ENDLESS_FACTOR = 2000
"""No lowering multiplies a program's steps by this much."""
_ENDLESS_WORK = 3e6
_MOST_PLAIN_STEPS = 2e5
"""A run that is longer than this takes too long with the fast paths off."""
_MOST_NUDGING_WORK = 5e5
_COMPILED_RUN_WORK = 5e4
_LEAVES_CHOICES = re.compile(r"bitcast|copysign|(max|min)num|\.parallel|forall|fastmath")


@dataclass(frozen=True, eq=False)
class Finding:
    """What became of one stage."""

    mark: str
    """`same`, `differs`, `faulted` or `not run`."""
    note: str = ""
    run: Run | None = None
    """The run that earned the mark."""
    is_bad: bool = False
    """Whether it departs from the input. A fault that the input shares does not."""
    differences: list[Difference] = field(default_factory=list)
    blames_backend: bool = False
    """The interpreter finds the stage right, and only compiled code departs."""


@dataclass
class Runner:
    """Makes the runs of one check, and adds up their work."""

    options: RunRequest = field(default_factory=RunRequest)
    """Its `watch`, `timeout`, `progress` and `fast_paths` go to every run."""
    work: float = 0

    def run(self, stage: Stage, request: RunRequest, on: str = "interpreter") -> Run:
        given = self.options
        fast_paths = request.fast_paths and given.fast_paths
        options = {"watch": given.watch, "timeout": given.timeout, "progress": given.progress}
        run = run_stage(stage, replace(request, fast_paths=fast_paths, **options), on)  # type: ignore[arg-type]
        self.work += run.observed.work if run.observed else _COMPILED_RUN_WORK
        return run


def replay(
    stages: Sequence[Stage],
    witness: Witness,
    only: Collection[int] | None = None,
    timeout: float | None = None,
) -> list[Finding]:
    """Each stage against the first, on that one input. `only` has the indices to run."""
    trial = Trial(stages[0], witness, Runner(RunRequest(timeout=timeout)))
    return [
        trial.finding(stage) if only is None or index in only else Finding("not run")
        for index, stage in enumerate(stages)
    ]


class Trial:
    """One input, with the run of the stage that the others are compared with."""

    def __init__(
        self,
        stage: Stage,
        witness: Witness,
        runner: Runner | None = None,
        most_work: float = math.inf,
        nudges: int = NUDGES,
    ) -> None:
        """The reference ends with a timeout once it has used `most_work`."""
        self.stage, self.witness, self.runner = stage, witness, runner or Runner()
        self._request = witness.request(stage)
        self._nudges = nudges
        self._plain: dict[Stage, Run] = {}
        self._open: dict[Stage, list[Difference]] = {}
        self._findings: dict[tuple[Stage, str], Finding] = {}
        self._confirmed: dict[Finding, bool] = {}
        self.reference = self.runner.run(stage, replace(self._request, probe=Probe(most_work)))

    @cached_property
    def tolerance(self) -> Tolerance:
        searched, run = self.witness.searched, self.runner.run
        return Tolerance(self.reference, searched, self._nudges, run, self._broke_a_flag)

    def _broke_a_flag(self) -> bool:
        """A long run goes through compiled loops, which note no events."""
        is_noted = _is_short(self.reference)
        return not is_noted or "fast-math" in self._events(self.stage, self.reference)

    @property
    def spoiling_faults(self) -> list[Fault]:
        """The input's own faults after which its answer means nothing."""
        return [fault for fault in self.reference.faults if not _leaves_an_answer(fault)]

    def finding(self, stage: Stage, most_work: float = math.inf, on: str | None = None) -> Finding:
        """What the stage makes of this input. It is `not run` if it needs over `most_work`."""
        while stage is not self.stage and stage.previous and not stage.changed:
            stage = stage.previous
        on = on or self.witness.backend
        if (known := self._findings.get((stage, on))) is None:
            try:
                if on != "interpreter":
                    known = self._compiled(stage, on)
                elif _has_tf32(stage) and not _has_tf32(self.stage):
                    known = self._apart_from_tf32(stage, most_work)
                else:
                    known = self._interpreted(stage, most_work)
            except WorkbenchError as error:
                known = Finding("not run", error.message)
            if known.mark != "not run" or most_work == math.inf:
                self._findings[stage, on] = known
        return known

    def known_run(self, stage: Stage) -> Run | None:
        """The interpreter's run of that stage, if it has been made."""
        found = self._findings.get((stage, "interpreter"))
        return found.run if found else None

    def on(self, backend: str) -> "Trial":
        """The same trial, with that back end in its witness."""
        if backend == self.witness.backend:
            return self
        moved = copy(self)
        moved.witness = replace(self.witness, backend=backend)
        return moved

    def confirms(self, stage: Stage, on: str | None = None) -> bool:
        """Whether the stage still departs under the closest look that time allows."""
        found = self.finding(stage, on=on)
        if not found.is_bad or not found.run or timed_out(found.run):
            return found.is_bad
        is_short = _is_short(self.reference) and _is_short(found.run)
        if not is_short and self._nudges >= NUDGES:
            return True
        options = self.runner.options
        runner = Runner(replace(options, fast_paths=options.fast_paths and not is_short))
        if found not in self._confirmed:
            again = Trial(self.stage, self.witness, runner)
            is_cheap = is_short and runner.work * MOST_NUDGES <= _MOST_NUDGING_WORK
            nudges = MOST_NUDGES if is_cheap and self.witness.searched else NUDGES
            again.tolerance = self.tolerance.with_nudges(nudges)
            self._confirmed[found] = again.finding(stage, on=on).is_bad
            self.runner.work += min(runner.work, 10 * observed(self.reference).work)
        return self._confirmed[found]

    def _interpreted(self, stage: Stage, most_work: float) -> Finding:
        if stage is self.stage:
            return self._compare(stage, self.reference)
        if timed_out(self.reference):
            return Finding("not run", _NOTHING_TO_COMPARE)
        endless = Probe(_ENDLESS_WORK, _ENDLESS_FACTOR * (observed(self.reference).steps + 100))
        probe = endless if most_work == math.inf else Probe(most_work)
        run = self.runner.run(stage, replace(self._request, probe=probe))
        if probe is not endless and (timed_out(run) or observed(run).work > most_work):
            # Far fewer steps than an endless loop needs are enough to suspect one.
            if 100 * observed(run).steps < endless.most_steps:
                return Finding("not run", "it takes too long on this input")
            run = self.runner.run(stage, replace(self._request, probe=endless))
        if timed_out(run) and observed(run).steps < endless.most_steps:
            advice = "Pass smaller arguments or a larger timeout="
            return Finding("not run", f"it is too slow to interpret. {advice}")
        found = self._compare(stage, run)
        if found.is_bad and self.witness.searched and self._is_outside_a_domain(run):
            return Finding("not run", "passes need not allow for this input")
        return found

    def _is_outside_a_domain(self, run: Run) -> bool:
        """A loop that is mapped to a launch must also have a size that a launch can have."""
        is_launch = any(f.kind == "undefined" and "gpu.launch" in str(f.op) for f in run.faults)
        if is_launch or not any(name in self.stage.snapshot.text for name in LIMITED_OPS):
            return is_launch
        return "outside a domain" in self._events(self.stage, self.reference)

    def _apart_from_tf32(self, stage: Stage, most_work: float) -> Finding:
        """Tensor cores have no other way to multiply f32, so that loss is not the pass's fault."""
        with whole_factors():
            found = self._interpreted(stage, most_work)
        return replace(found, note="apart from rounding to tf32") if found.mark == "same" else found

    def _compiled(self, stage: Stage, on: str) -> Finding:
        interpreted = self.finding(stage, on="interpreter")
        if interpreted.mark != "same":
            return interpreted
        try:
            found = self._compare(stage, self.runner.run(stage, self._request, on))
        except WorkbenchError as error:
            return replace(interpreted, mark="not run", note=f"on {on}: {error.message}")
        if not found.is_bad:
            return interpreted
        return replace(found, note=f"on {on}: {found.note}", blames_backend=True)

    def _compare(self, stage: Stage, run: Run) -> Finding:
        reference = self.reference
        if self.spoiling_faults:
            return _after_a_faulty_input(reference, run)
        # Bytes that were never written and only passed on are marked, and the rest can be compared.
        # A copy of such bytes may be lowered to loads and stores, which is then no new fault.
        shared = {fault.kind for fault in reference.faults if not fault.at_exit}
        faults = [
            fault
            for fault in run.faults
            if not (fault.at_exit and reference.undefined)
            and not (fault.kind in shared and fault.went_on)
        ]
        if faults:
            return Finding("faulted", repr(faults[0]), run, is_bad=True)
        found = [] if run is reference else differences(reference, run, self.tolerance)
        if any(each.is_wrong for each in found) and self.tolerance.needs_events:
            events = self._events(self.stage, reference), self._events(stage, run)
            found = [self.tolerance.excuse(each, *events) for each in found]
        if any(each.is_wrong for each in found) and "race" not in shared:
            found = [_unless_open(each, self._left_open(stage)) for each in found]
        if wrong := [each.message for each in found if each.is_wrong]:
            if "race" in shared:
                return Finding("faulted", repr(reference.faults[0]), run)
            return Finding("differs", "; ".join(wrong), run, True, found)
        if at_exit := [
            f for f in run.faults if f.at_exit and any(g.at_exit for g in reference.faults)
        ]:
            return Finding("faulted", repr(at_exit[0]), run)
        return Finding("same", "up to rounding" if found else "", run, False, found)

    def _left_open(self, stage: Stage) -> list[Difference]:
        """How the answer moves with the choices that the input leaves open, or that an earlier
        pass did: one that emulates narrow floats lets later ones skip their roundings."""
        before = stage.lineage()[:-1]
        earlier = [each for each in before if each.changed and _may_skip_rounding(each)][-1:]
        for each in {self.stage, *earlier} - self._open.keys():
            self._open[each] = []
            is_open = _LEAVES_CHOICES.search(each.snapshot.text)
            for sign in (1, -1) if is_open and _is_short(self.reference) else ():
                request = replace(self._request, probe=Probe(choices=sign), fast_paths=False)
                if not (run := self.runner.run(each, request)).faults:
                    self._open[each] += differences(self.reference, run, self.tolerance)
        return [moved for each in (self.stage, *earlier) for moved in self._open[each]]

    def _events(self, stage: Stage, run: Run) -> set[str]:
        """Of the arithmetic of that run, which is repeated to see them."""
        if stage not in self._plain:
            is_short = _is_short(run if run.observed else self.reference)
            request = replace(self._request, probe=Probe(events=True), fast_paths=not is_short)
            self._plain[stage] = self.runner.run(stage, request)
        return observed(self._plain[stage]).events


def observed(run: Run) -> Observations:
    """What the probe saw; nothing, for a run of compiled code."""
    return run.observed or Observations()


def timed_out(run: Run) -> bool:
    return any(fault.kind == "timeout" for fault in run.faults)


def _may_skip_rounding(stage: Stage) -> bool:
    with suppress(WorkbenchError):
        return any(map(may_skip_rounding, stage.snapshot.module.walk()))
    return False


def _unless_open(found: Difference, left_open: list[Difference]) -> Difference:
    for moved in (each for each in left_open if each.key == found.key and each.is_wrong):
        if found.wrong is None or moved.wrong is None:
            is_open = found.wrong is moved.wrong
        else:
            is_open = bool((found.wrong & moved.wrong).any())
        if is_open:
            message = f"{name_of(found.key)} differs where the program leaves a choice open"
            return replace(found, wrong=np.asarray(False), message=message)
    return found


def _has_tf32(stage: Stage) -> bool:
    return has_tf32_factors(stage.snapshot.text)


def _is_short(run: Run) -> bool:
    return observed(run).steps <= _MOST_PLAIN_STEPS


def _leaves_an_answer(fault: Fault) -> bool:
    """A loop whose iterations conflict still has the answer of running them in order."""
    is_on_host = fault.kind == "race" and fault.workgroup is None
    is_harmless = is_on_host or fault.kind in ("freed-argument", "misaligned")
    return fault.at_exit or (is_harmless and fault.went_on)


def _after_a_faulty_input(reference: Run, run: Run) -> Finding:
    """What it gives may become anything. But if it ran to its end, another kind of fault is new."""
    kinds = {fault.kind for fault in reference.faults}
    new = [fault for fault in run.faults if fault.kind not in kinds]
    if new and all(fault.went_on for fault in reference.faults):
        return Finding("faulted", repr(new[0]), run, is_bad=True)
    if run.faults:
        return Finding("faulted", repr(run.faults[0]), run)
    return Finding("not run", _NOTHING_TO_COMPARE, run)
