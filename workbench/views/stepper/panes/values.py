"""The executed contents of the value that was clicked in the IR."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, TensorType, VectorType
from workbench.runs.result import Run
from workbench.runs.signatures import entry_of
from workbench.views.blocks import Column, Go, Table, Text, ViewBlock
from workbench.views.kit.value_names import line_of
from workbench.views.of_runs.executed import Executed, grid_of
from workbench.views.of_runs.thread_choice import Thread
from workbench.views.stepper.pane import Pane, Selection

_MOST_LISTED = 100
_LONGEST_LISTED_TEXT = 1_000_000


class ValuesPane(Pane):
    title = "Values"
    order = 20
    is_repeatable = True
    fleeting = ("cell", "access")

    def claims(self, at: Selection) -> bool:
        return at.value is not None

    def draw(
        self,
        at: Selection,
        workgroup: int | Sequence[int] = (0, 0, 0),
        x: int | None = None,
        y: int | None = None,
        z: int | None = None,
        subgroup: int = 0,
        lane: int = 0,
        iteration: int = 0,
        show: str | None = None,
        cell: Sequence[int] | None = None,
        access: int | None = None,
    ) -> ViewBlock:
        if not at.value:
            invitation = Text("Click a value in the IR to see what it holds in a run.", "muted")
            is_short = len(at.program.text) < _LONGEST_LISTED_TEXT
            return Column(invitation, _shaped_values(at.program.module) if is_short else None)
        if at.ssa is None:
            raise WorkbenchError(f"Stage {at.stage} has no value {at.value}.")
        name = self.session.entry_at(at)
        run, entry = self.session.run(at.stage, name), entry_of(at.program.stage, name)
        if buffer := _argument(at.ssa, entry, run):
            return Column(self.witness_note(name), buffer)
        given = [*np.atleast_1d(workgroup).tolist(), 0, 0]
        chosen = [given[axis] if own is None else own for axis, own in enumerate((x, y, z))]
        thread = Thread.nearest(run, at.ssa, entry, chosen, subgroup, lane)
        thread.iteration = iteration
        executed = Executed(run, at.program.module, at.stage, at.ssa, thread)
        return Column(self.witness_note(name), executed.draw(show, cell, access or at.line))

    def saved(self, stage: int) -> Iterator[Selection]:
        for name in self.session.watched:
            name, _, line = name.partition("@")
            at = Selection(
                stage,
                self.session.programs[stage],
                int(line) if line.isdecimal() else None,
                value=name,
            )
            if at.ssa:
                yield replace(at, line=line_of(at.ssa))


def _argument(value: Value, entry: Op, run: Run) -> ViewBlock | None:
    """A buffer that the entry was given is the same for every thread."""
    is_given = value in entry.regions[0][0].arguments[: len(run.args)]
    if not is_given or not isinstance(value.type, MemRefType):
        return None
    return grid_of(np.asarray(run.args[value.index]), f"{value.name} after the run", value)


def _shaped_values(module: Op) -> ViewBlock | None:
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
