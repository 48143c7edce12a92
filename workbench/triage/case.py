"""A case of a bug: a program, its passes and a witness; and what running the case shows."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from workbench.check.comparison import Difference
from workbench.check.replay import Finding, Runner, Trial
from workbench.check.report import Report
from workbench.check.witness import Witness
from workbench.errors import WorkbenchError
from workbench.ir.native.modules import bytecode_of, keep
from workbench.ir.snapshot import Snapshot
from workbench.lowering.foreign.tool import text_for, tool_snapshot
from workbench.lowering.plan import plan
from workbench.lowering.runner import Lowering
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step
from workbench.running.outputs import Key
from workbench.runs.request import RunRequest
from workbench.runs.result import Run
from workbench.runs.signatures import entry_of

_CAUSE_OF_CRASH = re.compile(r"Assertion .*|LLVM ERROR.*|UNREACHABLE.*")
_PARTICULARS = re.compile(r"<.*>|%[\w#]+|@[\w$.]+|\b0x\w+|\d+")


@dataclass(frozen=True, eq=False)
class Case:
    stage: Stage
    steps: tuple[Step, ...]
    """The guilty pass is the last."""
    witness: Witness | None
    """`None` where it is the pass that fails."""

    def with_text(self, text: str) -> "Case":
        """The same passes and witness on other IR."""
        old = self.stage
        if old.opt and old.snapshot.to_generic:
            snapshot = tool_snapshot(old.opt, text_for(old.opt, Snapshot(text.encode())))
        else:
            build = old.snapshot.build
            snapshot = Snapshot(Snapshot(text.encode(), build).apply(_kept_bytecode), build)
        return replace(self, stage=Stage(snapshot, old.name, text, opt=old.opt))

    def with_bytecode(self, data: bytes) -> "Case":
        """Quicker, but the lines in its messages mean nothing."""
        old, snapshot = self.stage, Snapshot(data, self.stage.snapshot.build)
        if old.snapshot.to_generic:
            return self.with_text(snapshot.text)
        return replace(self, stage=Stage(snapshot, old.name, "", opt=old.opt))

    def starting_at(self, stage: Stage, steps: Sequence[Step]) -> "Case":
        """From a later stage, as it would run if it were loaded by itself."""
        return replace(self, stage=stage, steps=tuple(steps)).with_text(stage.snapshot.text)

    @cached_property
    def op_count(self) -> int:
        return sum((self.stage.snapshot.op_names or {}).values())


def _kept_bytecode(module: Any) -> bytes:
    keep(module, data := bytecode_of(module))
    return data


@dataclass(frozen=True)
class Symptom:
    """How a case goes wrong. Two cases with equal symptoms are taken to show one bug."""

    step: str
    kind: str
    """A stage's mark, or the kind of a failure."""
    detail: str
    """The kind of the fault, or the message without its numbers, names and types."""


@dataclass(frozen=True, eq=False)
class Sighting:
    """A case that goes wrong."""

    case: Case
    stages: Sequence[Stage]
    """From the input to the bad stage, or to what the failing pass was given."""
    outcome: Finding | Failure
    reference: Run | None = None

    @cached_property
    def symptom(self) -> Symptom:
        if isinstance(self.outcome, Failure):
            failure = self.outcome
            cause = _CAUSE_OF_CRASH.search(failure.message)
            said = failure.message.partition("\n")[0].partition(f"{failure.step} ")[2]
            said = cause[0] if cause else said.partition("):")[0]
            return Symptom(failure.step, failure.kind, _PARTICULARS.sub("", said))
        run = self.outcome.run
        faults = run.faults if run and self.outcome.mark == "faulted" else []
        detail = faults[0].kind if faults else "back end" * self.outcome.blames_backend
        return Symptom(str(self.stages[-1].step), self.outcome.mark, detail)

    @property
    def given(self) -> Stage:
        """What the guilty pass was given."""
        last = self.stages[-1]
        return last if isinstance(self.outcome, Failure) else last.previous or last

    @property
    def actual(self) -> Run | None:
        return self.outcome.run if isinstance(self.outcome, Finding) else None

    @property
    def differences(self) -> list[Difference]:
        found = self.outcome.differences if isinstance(self.outcome, Finding) else []
        return [each for each in found if each.is_wrong]

    @property
    def wrong_outputs(self) -> list[Key]:
        return [each.key for each in self.differences]

    @property
    def is_undefined(self) -> bool:
        """Whether the wrong outputs hold poison, or memory that was never written."""
        return bool(self.actual and self.actual.undefined.keys() & self.wrong_outputs)

    @property
    def expects_nan(self) -> bool:
        wrong = ((each.expected, each.wrong) for each in self.differences)
        return any(np.any((x != x) & at) for x, at in wrong if x is not None and at is not None)

    @property
    def description(self) -> str:
        if isinstance(self.outcome, Failure):
            _, name, happened = self.outcome.message.partition(f": {self.outcome.step} ")
            return name.removeprefix(": ") + happened or self.outcome.message
        step = self.stages[-1].step
        return f"After {step}, {self.outcome.note}" if step else self.outcome.note


def sighting_of(found: Report | Failure) -> Sighting:
    """What a check or a lowering has found, from the input that the user loaded."""
    if isinstance(found, Failure):
        stages = found.previous.lineage()
        steps = [*_steps_of(stages), found.failed_step]
        return Sighting(Case(stages[0], tuple(steps), None), stages, found)
    if found.first_bad is None:
        raise WorkbenchError(f"There is no bug to work on: the verdict is {found.verdict}.")
    stages = found.stages[found.first_bad].lineage()
    assert found.witness
    entry = found.witness.entry or entry_of(stages[-1]).symbol
    case = Case(stages[0], tuple(_steps_of(stages)), replace(found.witness, entry=entry))
    return Sighting(case, stages, found.findings[found.first_bad], found.reference)


def _steps_of(stages: Sequence[Stage]) -> list[Step]:
    return [stage.step for stage in stages[1:] if stage.step]


def repeated(sighting: Sighting, timeout: float | None = None) -> Sighting | None:
    """It again, in passes that can run here. Those of a log are looked up by their names."""
    case = sighting.case
    if all(step.builds or (step.opt and not step.part_of) for step in case.steps):
        return sighting
    alone = [replace(step, part_of=None) for step in case.steps]
    whole = dict.fromkeys(step.part_of or step for step in case.steps)
    starts = (sighting.given, alone[-1:]), (case.stage, alone), (case.stage, [*whole])
    for stage, steps in starts:
        with suppress(WorkbenchError):
            known = [step if step.builds or step.opt else step.nested for step in steps]
            planned = [replace(step, is_trusted=False) for step in plan(stage, known)]
            again = observe(case.starting_at(stage, planned), timeout)
            if again and again.symptom.kind == sighting.symptom.kind:
                return again
    return None


def lower(stage: Stage, steps: Sequence[Step], timeout: float | None) -> list[Stage] | Failure:
    stages = [stage]
    failure = Lowering(stage, list(steps), stages.append, timeout).run()
    if failure and failure.kind == "interrupted":
        raise KeyboardInterrupt
    return failure or stages


def observe(
    case: Case, timeout: float | None = None, most_work: float = math.inf
) -> Sighting | None:
    """Runs the case. Gives `None` if nothing goes wrong, or if something does too early.

    It gives up on an input that needs over `most_work`, as an endless loop does.
    """
    stages = lower(case.stage, case.steps, timeout)
    if isinstance(stages, Failure):
        return None if case.witness else Sighting(case, stages.previous.lineage(), stages)
    if not case.witness:
        return None
    last = len(stages) - 1
    is_unfolded = last > len(case.steps)  # a tool's named pipeline gives a stage for each pass
    if not (is_unfolded or stages[-1].changed or case.witness.backend != "interpreter"):
        return None
    trial = Trial(stages[0], case.witness, Runner(RunRequest(timeout=timeout)), most_work)
    if not trial.finding(stages[last]).is_bad and not is_unfolded:
        return None
    suspects = range(last + 1) if is_unfolded else (max(0, last - 1), last)
    bad = next((index for index in suspects if trial.finding(stages[index]).is_bad), None)
    if bad is None or (bad != last and not is_unfolded):
        return None
    return Sighting(case, stages[: bad + 1], trial.finding(stages[bad]), trial.reference)
