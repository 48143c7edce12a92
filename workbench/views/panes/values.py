"""The executed contents of the value that was clicked in the IR."""

from collections.abc import Iterator, Sequence
from itertools import islice

from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.ir.types import TensorType, VectorType
from workbench.views.blocks import Block, Column, Go, Table, Text
from workbench.views.executed import Executed, Thread
from workbench.views.offsets import line_of
from workbench.views.pane import Pane, Selection

_MOST_LISTED = 100
_LONGEST_LISTED_TEXT = 1_000_000


class ValuesPane(Pane):
    title = "Values"
    order = 20
    fleeting = ("cell",)

    def claims(self, at: Selection) -> bool:
        return at.value is not None

    def draw(
        self,
        at: Selection,
        workgroup: Sequence[int] = (0, 0, 0),
        x: int | None = None,
        y: int | None = None,
        z: int | None = None,
        subgroup: int = 0,
        lane: int = 0,
        iteration: int = 0,
        show: str | None = None,
        cell: list[int] | None = None,
    ) -> Block:
        if not at.value:
            invitation = Text("Click a value in the IR to see what it holds in a run.", "muted")
            is_short = len(at.program.text) < _LONGEST_LISTED_TEXT
            return Column(invitation, _shaped_values(at.program.module) if is_short else None)
        if at.ssa is None:
            raise WorkbenchError(f"Stage {at.stage} has no value {at.value}.")
        run = self.session.run(at.stage)
        chosen = [own if own is not None else n for own, n in zip((x, y, z), (*workgroup, 0, 0))]  # noqa: B905
        thread = Thread.nearest(run, chosen, subgroup, lane)
        thread.iteration = iteration
        return Executed(run, at.program.module, at.stage, at.ssa, thread).draw(show, cell)

    def saved(self, stage: int) -> Iterator[tuple[int | None, str | None]]:
        for name in self.session.watched:
            if value := Selection(stage, self.session.programs[stage], value=name).ssa:
                yield line_of(value), name


def _shaped_values(module: Op) -> Block | None:
    shaped = (
        (op, result)
        for op in module.walk()
        for result in op.results
        if isinstance(result.type, VectorType | TensorType)
    )
    listed = list(islice(shaped, _MOST_LISTED))
    rows = [(op.line, result.name, op.name, result.type) for op, result in listed]
    go = [Go(line=op.line, value=result.name) for op, result in listed]
    return Table(["Line", "Value", "Op", "Type"], rows, go) if listed else None
