"""Runs the selected stage on chosen back ends, beside another stage; and checks all stages."""

from collections.abc import Sequence
from typing import Literal

from workbench.check.side_by_side import compare
from workbench.errors import WorkbenchError
from workbench.runs.result import Run
from workbench.views.blocks import Action, Button, Choice, Column, Go, Row, Text, Toggle, ViewBlock
from workbench.views.of_runs.report import reproducer_button, verdict
from workbench.views.of_runs.run import RunView
from workbench.views.of_runs.side_by_side import SideBySideView
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.session import Session

_AGAINST = {None: "nothing", "input": "the input", "before": "the stage before"}


class RunPane(Pane):
    title = "Run"
    order = 22
    keeps_clicks = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._shown: tuple[dict[str, Run], SideBySideView] | None = None

    def draw(
        self,
        at: Selection,
        interpreter: bool = True,
        cpu: bool = False,
        gpu: bool = False,
        against: Literal["input", "before"] | None = None,
        output: str | None = None,
        other: str | None = None,
        cell: Sequence[int] | None = None,
        near: str | Sequence[int] = "",
        fault: int = 0,
        page: int = 0,
        whole: bool = False,
    ) -> ViewBlock:
        wanted = {"interpreter": interpreter, "cpu": cpu, "gpu": gpu}
        backends = [name for name, is_on in wanted.items() if is_on]
        problems: list[str] = []
        entry = self.session.entry_at(at)
        runs = self._runs(at.stage, entry, backends, against, problems)
        shown: ViewBlock | None = None if backends else Text("Choose a back end.", "muted")
        stages = self.session.stages
        if len(runs) == 1:
            shown = RunView(*runs.values()).within(stages).draw(fault, page, near, whole)
        elif runs:
            if not self._shown or list(self._shown[0].items()) != list(runs.items()):
                self._shown = runs, SideBySideView(compare(**runs))
            shown = self._shown[1].within(stages).draw(output, other, cell, near, whole)
        above, below = self._verdict(at.stage, against)
        has_stages = len(stages) > 1
        return Column(
            Row(
                self.witness_note(entry)
                or (Text(f"@{entry.lstrip('@')} on", "muted") if entry else None),
                *(Toggle(name, name, is_on) for name, is_on in wanted.items()),
                Choice("against", "Compare with", _AGAINST, against) if has_stages else None,
                Action("Check all stages", "check", {"on": backends}) if has_stages else None,
            ),
            above,
            Column(*(Text(problem, "warn") for problem in problems)) if problems else None,
            shown,
            below,
        )

    def _verdict(
        self, stage: int, against: str | None
    ) -> tuple[ViewBlock | None, ViewBlock | None]:
        """For above the runs, and for below them: once the bad stage shows, it needs no room."""
        if not (report := self.session.report):
            return None, None
        if report.first_bad is None:
            return verdict(report), None
        if against and stage == report.first_bad:
            return None, Row(verdict(report), reproducer_button(report))
        # The back end that differed is ticked, and no line may pick another function to run.
        sets = {
            "against": "input",
            "interpreter": True,
            report.runs[report.first_bad].backend: True,
        }
        show = Button("Show it beside the input", sets, Go(stage=report.first_bad, line=0))
        return Row(verdict(report), show, reproducer_button(report)), None

    def _runs(
        self,
        stage: int,
        entry: str | None,
        backends: list[str],
        against: str | None,
        problems: list[str],
    ) -> dict[str, Run]:
        wanted = {backend: (stage, backend) for backend in backends}
        if against and stage and backends:
            earlier = 0 if against == "input" else stage - 1
            wanted = {f"stage {earlier}": (earlier, backends[0])} | {
                f"stage {stage}" + f" on {backend}" * (len(backends) > 1): (stage, backend)
                for backend in backends
            }
        runs = {}
        for label, (index, backend) in wanted.items():
            try:
                runs[label] = self.session.run(index, entry, backend)
            except WorkbenchError as refusal:
                problems.append(f"{label}: {refusal.message}")
        return runs
