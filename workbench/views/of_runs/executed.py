"""A value as one thread computed it; for offsets, also how they were built and where they point."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, TensorType
from workbench.runs.result import Run
from workbench.views.blocks import Choice, Column, Go, Lit, Number, Row, Text, ViewBlock
from workbench.views.grid import Grid
from workbench.views.kit.value_names import line_of, name_in_runs
from workbench.views.kit.viewport import Viewport, is_inside
from workbench.views.of_runs import offsets
from workbench.views.of_runs.pointed_at import draw_pointed_at
from workbench.views.of_runs.thread_choice import Thread

_VALUE_CELLS = 2**24
_MOST_GRIDS = 12
_OVERVIEW, _WITH_NUMBERS = 200, 420  # heights of grids
_SIGNS = {"arith.addi": "+", "arith.muli": "×", "arith.subi": "−", "arith.shli": "<<"}
_EXPLANATIONS = {
    "step": "Each axis starts as a count of its own positions.",
    "× stride": "Each count is multiplied by how far apart in memory its neighbours lie.",
    "broadcast": "Each product is laid along its own axis, then repeated along the others.",
    "sum": "Added together, they give each element's distance from the start of the block.",
    "+ base": "The block's own start, the same for every element, is added last.",
}


@dataclass
class Executed:
    run: Run
    module: Op
    stage: int
    value: Value
    thread: Thread

    def draw(self, show: str | None, cell: Sequence[int] | None, access: int | None) -> ViewBlock:
        """`access` is the line of the load or store to draw, if the value serves several."""
        run, value, thread = self.run, self.value, self.thread
        controls = thread.controls()
        faults = [Text(repr(fault), "bad", go=Go(line=fault.line)) for fault in run.faults[:1]]
        try:
            count = run.executions(name_in_runs(value), **thread.ids)
            if not count:
                raise WorkbenchError(f"This thread did not compute {value.name} in the run.")
            thread.iteration = max(0, min(thread.iteration, count - 1))
            if count > 1:
                controls.append(Number("iteration", "Iteration", thread.iteration, most=count - 1))
            contents = self.contents(value)
        except WorkbenchError as refusal:
            return Column(Row(*controls), Text(refusal.message, "warn"), *faults)
        if contents.dtype.kind in "OUS":
            return Column(Row(*controls), Text(f"{value.name} = {contents}", mono=True), *faults)
        if cell and not is_inside(cell, contents.shape):
            cell = None
        is_index = offsets.could_be_offsets(value)
        fed = offsets.accesses_fed_by(value, self.module) if is_index else []
        if not fed and not offsets.is_surely_offsets(value):
            return Column(Row(*controls), self.grid(value, contents, _WITH_NUMBERS), *faults)
        parts, is_whole = offsets.parts_of(value), any(own is value for _, own in fed)
        views: dict[str | None, str] = {None: "Offsets" if is_whole else "Value"}
        views |= {phase: f"{number} {phase}" for number, phase in enumerate(parts, 1)}
        show = show if show in parts else None
        controls.insert(0, Choice("show", "", views, show) if len(parts) > 1 else Row())
        if show:
            lit = Lit({self.stage: [line_of(part) for part in parts[show]]}, reveal=True)
            height = _WITH_NUMBERS if len(parts[show]) == 1 else _OVERVIEW
            grids = [self.grid(v, self.contents(v), height) for v in parts[show][:_MOST_GRIDS]]
            return Column(Row(*controls, Text(_EXPLANATIONS[show], "muted")), Row(*grids), lit)
        formula = offsets.formula_of(contents, cell)
        own = self.grid(value, contents, _OVERVIEW if is_whole else _WITH_NUMBERS)
        own.name = "cell"
        served = {op.line: op for op, own_offsets in fed if own_offsets is value}
        chosen = served.get(access or 0) or next(iter(served.values()), None)
        if chosen and len(served) > 1:
            names = {line: f"{op.name}, line {line}" for line, op in served.items()}
            controls.append(Choice("access", "For", names, chosen.line))
        beside = draw_pointed_at(run, thread, value, contents, chosen, cell) if chosen else None
        return Column(
            Row(*controls, Text(f"{value.name}{formula}", mono=True) if formula else None),
            Row(own, beside),
            self.way_to_offsets(*fed[0]) if fed and not chosen else None,
            *faults,
        )

    def way_to_offsets(self, access: Op, own_offsets: Value) -> ViewBlock:
        """A step, a stride or a partial sum points nowhere by itself."""
        whole = f"{own_offsets.name}, the offsets of the {access.name} on line {access.line}"
        go = Go(line=access.line, value=own_offsets.name)
        return Text(f"{self.value.name} goes into {whole}.", "muted", go=go)

    def contents(self, value: Value) -> NDArray[Any]:
        """A value from outside the chosen value's loop has fewer executions, in proportion."""
        run, ids, iteration = self.run, self.thread.ids, self.thread.iteration
        if iteration and value is not self.value:
            iteration *= run.executions(name_in_runs(value), **ids)
            iteration //= run.executions(name_in_runs(self.value), **ids)
        return np.asarray(run.value(name_in_runs(value), iteration=iteration, **ids))

    def grid(self, value: Value, contents: NDArray[Any], height: int) -> Grid:
        when = ", before later ops write to it" if isinstance(value.type, MemRefType) else ""
        return grid_of(contents, f"{value.name} = {self.made_by(value)}{when}", value, height)

    def made_by(self, value: Value) -> str:
        op = value.owner
        if not isinstance(op, Op):
            return f"an argument of {op.parent.name}"
        if op.name in _SIGNS and offsets.could_be_offsets(value):
            sides = (
                str(self.contents(side).flat[0]) if offsets.is_uniform(side) else side.name
                for side in op.operands
            )
            return f" {_SIGNS[op.name]} ".join(sides)
        return " ".join([op.name, *(operand.name for operand in op.operands[:1])])


def grid_of(contents: NDArray[Any], title: str, value: Value, height: int = _WITH_NUMBERS) -> Grid:
    window = Viewport.around(contents.shape, [], _VALUE_CELLS)
    legend = value.type.text
    if isinstance(value.type, TensorType):  # its layout would fill the line
        legend = re.sub(r", #.*", ">", legend)
    return Grid(window.of(contents), title + window.caption, legend=legend, height=height)
