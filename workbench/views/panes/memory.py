"""The memory view of the selected stage, with its totals beside another stage's."""

from typing import Any

from workbench.check.traffic import traffic_of
from workbench.errors import WorkbenchError
from workbench.views.blocks import Block, Choice, Column, Text
from workbench.views.pane import Pane, Selection
from workbench.views.session import Session
from workbench.views.traffic import TrafficView, comparison_table

_KEPT_STAGES = 2


class MemoryPane(Pane):
    title = "Memory"
    order = 27
    fleeting = ("access",)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._views: dict[int, TrafficView] = {}

    def draw(
        self,
        at: Selection,
        access: int | None = None,
        colour: str | None = None,
        thread: int = 0,
        against: int | None = None,
        **choices: Any,
    ) -> Block:
        programs = self.session.programs
        view = self._view(at.stage).within([program.stage for program in programs])
        drawn = view.draw(access, colour, thread, at.line, **choices)
        if len(programs) == 1:
            return drawn
        stages: dict[int | None, str] = {None: "no other"}
        for index, program in enumerate(programs):
            stages[index] = (
                f"{index} {program.stage.step.name if index and program.stage.step else 'input'}"
            )
        totals: Block | None = None
        if against is not None and against in stages:
            try:
                pair = self._view(against).chosen(**choices), view.chosen(**choices)
                labels = (
                    f"stage {against}",
                    f"stage {at.stage}" if at.stage != against else "itself",
                )
                totals = comparison_table(pair[0].compare(pair[1], labels))
            except WorkbenchError as refusal:
                totals = Text(f"Stage {against}: {refusal.message}", "warn")
        return Column(
            drawn, Choice("against", "Compare totals with stage", stages, against), totals
        )

    def _view(self, stage: int) -> TrafficView:
        """Recordings are large, so only the last two are kept."""
        view = self._views.pop(stage, None) or TrafficView(traffic_of(self.session.run(stage)))
        self._views = dict(list(self._views.items())[1 - _KEPT_STAGES :]) | {stage: view}
        return view
