"""What checking a trace found."""

from dataclasses import dataclass, field
from functools import cached_property

from workbench.check.evidence import Evidence
from workbench.check.replay import Finding as Finding
from workbench.check.side_by_side import SideBySide, compare
from workbench.check.witness import Witness
from workbench.drawable import Drawable
from workbench.lowering.stage import Failure, Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Run


@dataclass(frozen=True, eq=False, repr=False)
class Report(Drawable):
    stages: list[Stage]
    findings: list[Finding]
    failure: Failure | None
    request: RunRequest
    """The input that `findings` have the runs of: the witness, or else the first one tried."""
    reference: Run | None
    """The run that the others were held against: that of the first stage that could run."""
    given: RunRequest = field(default_factory=RunRequest)
    """What the caller gave of the arguments and the options."""
    witness: Witness | None = None
    """The simplest input that was found to differ."""
    evidence: Evidence = field(default_factory=Evidence)

    @property
    def verdict(self) -> str:
        """`same`, `differs` or `unknown`."""
        if self.first_bad is not None:
            return "differs"
        lacks_all = len(self.stages) == 1 and self.stages[0].unlogged_pass
        is_whole = not (self.failure or self._lacks_input or lacks_all)
        return "same" if is_whole and set(self.marks) == {"same"} else "unknown"

    @property
    def _lacks_input(self) -> bool:
        """Whether it is a log that starts after a pass."""
        return self.stages[0].step is not None and self.stages[0].previous is None

    @property
    def first_bad(self) -> int | None:
        return next((index for index, each in enumerate(self.findings) if each.is_bad), None)

    @property
    def suspects(self) -> range:
        """The stages whose passes may be to blame: several, if some before it could not run."""
        if (last := self.first_bad) is None:
            return range(0)
        first = last
        while first > 1 and self.findings[first - 1].run is None:
            first -= 1
        return range(first, last + 1)

    @property
    def checked(self) -> list[int]:
        """The stages that were run. One that its pass left unchanged shares the run before it."""
        return list(self.runs)

    @property
    def runs(self) -> dict[int, Run]:
        return {index: each.run for index, each in enumerate(self.findings) if each.run}

    @property
    def marks(self) -> list[str]:
        return [each.mark for each in self.findings]

    @property
    def notes(self) -> list[str]:
        return [each.note for each in self.findings]

    @cached_property
    def side_by_side(self) -> SideBySide | None:
        """Expected beside actual, for the first stage that differs."""
        if self.first_bad is None or not self.reference:
            return None
        return compare(expected=self.reference, actual=self.runs[self.first_bad])

    @property
    def summary(self) -> str:
        if (bad := self.first_bad) is not None:
            return f"differs: {self._blame(bad)}: {self.notes[bad]}"
        width = f" with {self.request.lanes} lanes" if self.request.lanes else ""
        if self.verdict == "same":
            if len(self.stages) == 1:
                return "same: the input runs, and there is no pass to hold against it"
            said = f"same: all {len(self.stages)} stages give the input's answer{width}"
            unlogged = self.stages[-1].unlogged_pass
            return f"{said}. The log lacks the result of {unlogged}" if unlogged else said
        return f"unknown: {self._agreement}{self._doubt(width)}"

    @property
    def _agreement(self) -> str:
        """What is known all the same, as the start of a sentence."""
        alike = [index for index, mark in enumerate(self.marks) if mark == "same"]
        if len(alike) < 2 or alike != list(range(alike[0], alike[-1] + 1)):
            return ""
        if alike[0]:
            return f"stages {alike[0]} through {alike[-1]} give the same answer, but "
        return f"all is the same through stage {alike[-1]}, but "

    def _doubt(self, width: str) -> str:
        for index, finding in enumerate(self.findings):
            if finding.mark == "faulted":
                return f"the input has a fault itself{width}: {finding.note}"
            if finding.mark == "not run":
                what = "could not be checked" if finding.run else "could not run"
                return f"stage {index} {what}: {finding.note}"
        if self.failure:
            return f"the pipeline stopped: {self.failure}"
        if not self._lacks_input:
            return (
                f"the log lacks the result of {self.stages[0].unlogged_pass}. "
                "Make it again with --mlir-print-ir-after-all as well."
            )
        return (
            f"the log lacks the IR that {self.stages[0].step} was given. "
            "Make it again with --mlir-print-ir-before-all as well."
        )

    def _blame(self, bad: int) -> str:
        if self.findings[bad].blames_backend:
            backend = self.runs[bad].backend
            return f"stage {bad} gives another answer on the {backend} than on the interpreter"
        if len(self.suspects) == 1:
            return f"{self.stages[bad].step} (stage {bad}) changed the answer"
        passes = ", ".join(str(self.stages[index].step) for index in self.suspects)
        return (
            f"one of stages {self.suspects[0]} to {bad} ({passes}) changed the answer, "
            "and only the last of them could run"
        )

    def __repr__(self) -> str:
        rows, said = [self.summary], self.summary
        if self.witness and (
            self.witness.args or self.witness.grid or len(self.evidence.functions) > 1
        ):
            rows.append(f"Witness: {self.witness}")
        elif not self.witness and self.evidence.functions:
            rows.append(str(self.evidence))
        for index, (stage, finding) in enumerate(zip(self.stages, self.findings, strict=True)):
            note = "" if finding.note in said else ": " + finding.note.partition("\n")[0]
            rows.append(f"{index:>2}  {finding.mark:<7}  {stage.step or 'input'}{note}")
            said += finding.note
        if self.failure:
            rows.append(f"{len(self.stages):>2}  failed   {self.failure.step}")
        return "\n".join(rows)
