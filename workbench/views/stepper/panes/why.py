"""Why the selected pass left an op alone."""

from workbench.explain.positions import op_lines
from workbench.explain.why import why
from workbench.views.blocks import Button, Column, Go, Lit, Text, ViewBlock
from workbench.views.of_ir.why import why_block
from workbench.views.stepper.pane import Pane, Selection
from workbench.views.stepper.panes.inside import result_of


class WhyNot(Pane):
    title = "Why not"
    order = 30
    fleeting = ("all_ops",)

    def applies(self) -> bool:
        return self.session.trace is not None

    def draw(self, at: Selection, all_ops: bool = False) -> ViewBlock:
        result = result_of(self, at.stage + at.failed)
        if result is None or (at.program.step is None and not at.failed):
            return Text("Pick a pass to see which ops it left alone, and why.", tone="muted")
        everything = why(result)
        is_shown = everything.text == at.program.text

        def go(line: int) -> Go | None:
            return Go(line=line) if is_shown else None

        if is_shown and at.line in op_lines(at.program.stage) and not all_ops:
            back = Button("Show all ops", sets={"all_ops": True})
            return Column(why_block(why(result, at.line), go), back)
        lit = Lit({at.stage: [op.line for op in everything.ops]}, tone="warn")
        return Column(why_block(everything, go), lit if is_shown else None)
