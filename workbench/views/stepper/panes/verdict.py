"""What the check found and tried, and the ways from there to a bug report."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from workbench.check.report import Report
from workbench.views.blocks import Action, Column, Details, Go, Lit, Row, Text, ViewBlock
from workbench.views.kit.viewport import Viewport
from workbench.views.of_runs.culprit import culprit_block
from workbench.views.of_runs.report import evidence_block, reproducer_button, verdict, witness_block
from workbench.views.of_runs.run import array_grid
from workbench.views.of_runs.side_by_side import SideBySideView
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.session import Session
from workbench.wording import counted

_UNCHECKED = "These stages have not been checked with this function and launch."
_WITNESS_CELLS = 2**12


class VerdictPane(Pane):
    title = "Verdict"
    order = 23
    keeps_clicks = True
    follows_selection = False

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._view_of = lru_cache(1)(SideBySideView)

    def applies(self) -> bool:
        return self.session.trace is not None

    def draw(
        self,
        at: Selection,
        output: str | None = None,
        cell: Sequence[int] | None = None,
        near: str | Sequence[int] = "",
        whole: bool = False,
    ) -> ViewBlock:
        if not (report := self.session.report):
            return Row(Text(_UNCHECKED, "muted"), Action("Check all stages", "check"))
        runs = None
        if report.side_by_side:
            view = self._view_of(report.side_by_side).within(self.session.stages)
            runs = view.draw(output, None, cell, near, whole)
        if report.first_bad is None:
            return Column(verdict(report), evidence_block(report), _unreached(report))
        reduce = Action("Reduce", "reduce", {"kind": "answer"}, Go(pane="Reduce"))
        return Column(
            verdict(report),
            Row(witness_block(report), reduce, reproducer_button(report)),
            self._culprit(),
            runs,
            _arguments(report),
        )

    def _culprit(self) -> ViewBlock:
        if not (culprit := self.session.culprit):
            return Row(Action("Find the rewrite", "find_culprit"))
        return culprit_block(culprit, open=False)

    def saved(self, stage: int) -> Iterator[Selection]:
        if self.session.report and not stage:
            yield Selection(0, self.session.programs[0])


def _arguments(report: Report) -> ViewBlock | None:
    """The runs show each buffer as it is afterwards, so the witness's own values go here."""
    arrays = list(map(np.asarray, report.witness.args if report.witness else ()))
    grids = [
        array_grid(array, f"argument {at}", Viewport.around(array.shape, (), _WITNESS_CELLS))
        for at, array in enumerate(arrays)
        if array.ndim and array.size
    ]
    return Details("The witness's arrays, before the run", Row(*grids)) if grids else None


def _unreached(report: Report) -> ViewBlock | None:
    """Lights the changed lines that never ran, with a link to each stage that has some."""
    if not (unreached := report.evidence.unreached):
        return None
    links = (
        Text(f"Stage {stage}: {counted(len(lines), 'line')} never ran", go=Go(stage, lines[0]))
        for stage, lines in unreached.items()
    )
    return Row(*links, Lit(unreached, "warn"))
