"""The memory view of the selected stage, with its totals beside another stage's."""

from functools import lru_cache

from workbench.errors import WorkbenchError
from workbench.traffic.traffic import traffic_of
from workbench.views.blocks import Choice, Text, ViewBlock
from workbench.views.of_runs.traffic import Colour, TrafficView, comparison_table
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.session import Session

_KEPT_STAGES = 2


class MemoryPane(Pane):
    title = "Memory"
    order = 27
    fleeting = ("access",)
    keeps_clicks = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        # Recordings are large.
        self._view_of = lru_cache(_KEPT_STAGES)(lambda run: TrafficView(traffic_of(run)))

    def _view(self, stage: int, entry: str | None) -> TrafficView:
        return self._view_of(self.session.run(stage, entry))

    def draw(
        self,
        at: Selection,
        access: int | None = None,
        colour: Colour | None = None,
        thread: int = 0,
        against: int | None = None,
        **choices: int,
    ) -> ViewBlock:
        stages = self.session.stages
        entry = self.session.entry_at(at)
        view = self._view(at.stage, entry).within(stages)
        traffic = view.chosen(**choices)
        if access is None:
            lines = [each.line for each in traffic.accesses]
            access = lines.index(at.line) if at.line in lines else 0
        if len(stages) == 1:
            return view.page(traffic, access, colour, thread)
        names: dict[int | None, str] = {None: "no other", 0: "0 input"}
        names |= {n: f"{n} {stage.step.name}" for n, stage in enumerate(stages) if n and stage.step}
        totals: ViewBlock | None = None
        if against is not None and against in names:
            labels = f"stage {against}", f"stage {at.stage}" if at.stage != against else "itself"
            try:
                other = self._view(against, entry).chosen(**choices)
                totals = comparison_table(other.compare(traffic, labels))
            except WorkbenchError as refusal:
                totals = Text(f"Stage {against}: {refusal.message}", "warn")
        choice = Choice("against", "Compare totals with", names, against)
        return view.page(traffic, access, colour, thread, self.witness_note(entry), choice, totals)
