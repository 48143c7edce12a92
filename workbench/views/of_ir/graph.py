"""The data-flow graph, linked to the IR both ways."""

from collections.abc import Callable

from workbench.explain.dataflow import graph
from workbench.explain.graph import Graph, Node, line_of
from workbench.views.base import View
from workbench.views.blocks import Code, Column, Download, Go, Row, Svg, Text, ViewBlock

_LEGEND = (
    "Boxes are ops and ellipses are block arguments. Dashed arrows lead back to earlier lines."
)


def graph_block(
    drawn: Graph, line: int | None, go: Callable[[Node], Go], name: str | None = None
) -> ViewBlock:
    lit = [drawn.id_of(node) for node in drawn.nodes if line_of(node) == line]
    targets = {drawn.id_of(node): go(node) for node in drawn.nodes}
    return Column(
        Svg(drawn.svg, f"{drawn.title}: {drawn.extent}", targets, lit, name=name),
        Row(Text(_LEGEND, tone="muted"), Download("DOT", "data-flow.dot", drawn.digraph.source)),
    )


class GraphView(View[Graph]):
    shows = ("Graph",)

    def draw(self, line: int | None = None) -> ViewBlock:
        drawn = self.subject
        if line and drawn.focus is None and line not in drawn.lines:
            drawn = graph(drawn.stage, around=line)
        lit = [line] if line else drawn.lines if drawn.focus else []
        return Row(
            graph_block(drawn, line, lambda node: Go(line=line_of(node)), "line"),
            Code(drawn.stage.snapshot.text, lit, name="line"),
        )
