"""The iteration space of the selected linalg op, contraction or transfer."""

from contextlib import suppress
from typing import Any

from workbench.errors import WorkbenchError
from workbench.explain.iteration import iteration_space
from workbench.views.blocks import ViewBlock
from workbench.views.of_ir.iteration_space import nests_block
from workbench.views.stepper.pane import Pane, Selection


class Iteration(Pane):
    title = "Iteration space"
    order = 48

    def applies(self) -> bool:
        text = self.session.programs[0].text
        return any(name in text for name in ("linalg.", "vector.contract", "vector.transfer_"))

    def draw(self, at: Selection, iteration: int = -1, **points: Any) -> ViewBlock:
        space = None
        with suppress(WorkbenchError):  # some other op is selected
            space = iteration_space(at.program.stage, at.line) if at.line else None
        space = space or iteration_space(at.program.stage)
        entry = self.session.entry_at(at)
        return nests_block(space, lambda: self.session.run(at.stage, entry), iteration, points)
