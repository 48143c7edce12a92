"""Lights up what the selected op came from and what it becomes."""

from workbench.explain.origins import origins
from workbench.explain.positions import op_lines
from workbench.views.blocks import Column, Lit, Text, ViewBlock
from workbench.views.of_ir.origins import origins_block
from workbench.views.stepper.pane import Pane, Selection


class OriginsPane(Pane):
    title = "Origins"
    order = 40

    def claims(self, at: Selection) -> bool:
        """A click on an op's own name."""
        word = (at.word or "").strip('"')
        name = op_lines(at.program.stage).get(at.line or 0, "") if word and not at.value else ""
        return bool(name) and word in (name, name.partition(".")[2])

    def draw(self, at: Selection) -> ViewBlock:
        if at.line is None or at.line not in op_lines(at.program.stage):
            return Text("Click an op to see what it came from and what it becomes.", tone="muted")
        found = origins([program.stage for program in self.session.programs], at.stage, at.line)
        return Column(origins_block(found, at.stage), Lit(found.lines))
