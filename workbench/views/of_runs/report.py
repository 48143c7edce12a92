"""What a check found: each stage's mark, the pass to blame, and expected beside actual."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

from workbench.check.report import Report
from workbench.check.side_by_side import compare
from workbench.triage.report import TriagedReport
from workbench.views.base import answers
from workbench.views.blocks import (
    Action,
    Button,
    Column,
    Details,
    Heading,
    Row,
    Table,
    Text,
    Tone,
    ViewBlock,
)
from workbench.views.kit.diff import Diff
from workbench.views.kit.stage_view import StageView
from workbench.views.of_runs.culprit import culprit_block
from workbench.views.of_runs.run import RunView
from workbench.views.of_runs.side_by_side import SideBySideView

_LONGEST_DIFF_LINES = 5000


class ReportView(StageView[TriagedReport]):
    shows = ("Report",)

    def __init__(self, subject: TriagedReport, /, **options: Any) -> None:
        super().__init__(subject, **options)
        self._view = cache(self._view_of)

    def draw(
        self,
        stage: int | None = None,
        output: str | None = None,
        cell: Sequence[int] | None = None,
        near: str | Sequence[int] = "",
        fault: int = 0,
        page: int = 0,
        whole: bool = False,
        rewrite: bool = False,
    ) -> ViewBlock:
        report = self.subject
        if stage not in range(len(report.stages)):
            stage = self._first_shown
        shown: ViewBlock | None = None
        view = None if stage is None else self._view(stage)
        if isinstance(view, RunView):
            shown = view.draw(fault, page, near, whole)
        elif view:
            shown = view.draw(output, None, cell, near, whole)
        return Column(
            Row(verdict(report), reproducer_button(report)),
            evidence_block(report),
            self._stages(stage),
            witness_block(report),
            None if stage is None else self._heading(stage),
            shown,
            None if stage is None else self._unreached(stage),
            self._culprit(rewrite) if stage is not None and stage == report.first_bad else None,
            None if stage is None else self._diff(stage),
        )

    @answers
    def reproducer(self) -> str | None:
        return self.subject.reproducer

    def _culprit(self, is_asked_for: bool) -> ViewBlock:
        culprit = self.subject.culprit if is_asked_for else self.subject.quick_culprit
        return culprit_block(culprit) if culprit else Button("Find the rewrite", {"rewrite": True})

    @cached_property
    def _first_shown(self) -> int | None:
        report = self.subject
        faulted = (at for at, mark in enumerate(report.marks) if mark == "faulted")
        ran = [*faulted, *report.checked[-1:], None]
        return ran[0] if report.first_bad is None else report.first_bad

    def _view_of(self, stage: int) -> RunView | SideBySideView | None:
        reference, run = self.subject.reference, self.subject.findings[stage].run
        if not (run and reference):
            return None
        if run is reference or reference.faults:
            return RunView(run)
        return SideBySideView(compare(expected=reference, actual=run))

    def _stages(self, chosen: int | None) -> ViewBlock:
        report, rows = self.subject, []
        tones: list[Tone] = []
        for index, (stage, finding) in enumerate(zip(report.stages, report.findings, strict=True)):
            note = finding.note.partition("\n")[0]
            if index == report.first_bad:
                note = (
                    "the first bad pass"
                    if len(report.suspects) == 1
                    else "the first seen to differ"
                )
            elif index and not stage.changed:
                note = "changed nothing"
            elif index and note and finding.note == report.notes[index - 1]:
                note = "as the stage before"
            mark = finding.mark + " (a suspect)" * (index in report.suspects[:-1])
            rows.append((index, str(stage.step or "input"), mark, note))
            tones.append("bad" if finding.is_bad else "good" if finding.mark == "same" else "warn")
        if report.failure:
            said = report.failure.message.partition("\n")[0]
            rows.append((len(rows), str(report.failure.step), "failed", said))
            tones.append("bad")
        return Table(["Stage", "Pass", "Mark", "Note"], rows, None, tones, "stage", chosen)

    def _heading(self, stage: int) -> ViewBlock:
        finding, step = self.subject.findings[stage], self.subject.stages[stage].step
        heading = Heading(f"Stage {stage}: " + (f"after {step.name}" if step else "the input"))
        return heading if finding.run else Column(heading, Text(finding.note, "warn"))

    def _unreached(self, stage: int) -> ViewBlock | None:
        if not (lines := self.subject.evidence.unreached.get(stage)):
            return None
        lit = self.lit(self.subject.stages[stage], lines, "warn")
        return Column(Text("Its pass changed these lines, and no input reached them.", "warn"), lit)

    def _diff(self, stage: int) -> ViewBlock | None:
        stages, report = self.subject.stages, self.subject
        if not stage or not stages[stage].changed:
            return None
        first = max(1, report.suspects[0]) if stage == report.first_bad else stage
        before, after = stages[first - 1].snapshot.text, stages[stage].snapshot.text
        if after.count("\n") > _LONGEST_DIFF_LINES:
            return None
        what = "the pass" if first == stage else f"passes {first} to {stage}"
        is_narrowed_down = bool(report.quick_culprit and report.quick_culprit.rewrite)
        is_open = stage == report.first_bad and not is_narrowed_down
        return Details(f"What {what} changed", Diff(before, after), open=is_open)


def verdict(report: Report) -> Text:
    tones: dict[str, Tone] = {"same": "good", "differs": "bad", "unknown": "warn"}
    return Text(report.summary, tones[report.verdict])


def witness_block(report: Report) -> ViewBlock | None:
    """The input on which the stages differ, if it takes anything to say."""
    if not (witness := report.witness) or not (witness.args or witness.grid or witness.block):
        return None
    return Text(f"Witness: {witness}", mono=True)


def evidence_block(report: Report) -> ViewBlock | None:
    """What was tried. A witness says more, so a report that has one leaves this out."""
    if report.witness or not report.evidence.functions:
        return None
    skipped = (Text(f"@{name}: {why}", "warn") for name, why in report.evidence.skipped.items())
    return Column(Text(str(report.evidence), "muted"), *skipped)


def reproducer_button(report: Report) -> ViewBlock | None:
    """Writing a reproducer takes a moment, so the view is asked for it only on a click."""
    if report.first_bad is None:
        return None
    return Action("Download the reproducer", "reproducer", filename="reproducer.mlir")
