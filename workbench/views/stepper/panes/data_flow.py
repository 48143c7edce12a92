"""The data flow around the selected line, or the slice of the selected value."""

from typing import Literal

from workbench.explain.dataflow import graph
from workbench.explain.graph import Node, line_of
from workbench.ir.model import Value
from workbench.views.blocks import Choice, Column, Go, Lit, Text, ViewBlock
from workbench.views.of_ir.graph import graph_block
from workbench.views.stepper.pane import Pane, Selection

_EXTENTS = {
    "function": "the function",
    "backward": "what the selection is made from",
    "forward": "what is made from the selection",
}


class DataFlow(Pane):
    title = "Data flow"
    order = 45

    def draw(
        self, at: Selection, extent: Literal["function", "backward", "forward"] = "function"
    ) -> ViewBlock:
        chooser = Choice("extent", "Show", _EXTENTS, extent)
        stage, focus = at.program.stage, at.ssa or at.op
        if extent == "function":
            return Column(chooser, graph_block(graph(stage, around=at.line), at.line, _go))
        if focus is None:
            return Column(chooser, Text("Click a value or an op to slice from.", tone="muted"))
        sliced = graph(stage, focus, direction=extent)
        return Column(chooser, graph_block(sliced, at.line, _go), Lit({at.stage: sliced.lines}))


def _go(node: Node) -> Go:
    value = node if isinstance(node, Value) else next(iter(node.results), None)
    return Go(line=line_of(node), value=value.name if value else None)
