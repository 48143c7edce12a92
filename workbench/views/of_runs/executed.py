"""A value as one thread computed it; for offsets, also how they were built and where they point."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType
from workbench.runs.result import MemoryAccess, Run
from workbench.views.blocks import Choice, Column, Go, Lit, Number, Row, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.value_names import line_of, name_in_runs
from workbench.views.kit.viewport import Viewport, is_inside
from workbench.views.of_runs import offsets
from workbench.views.of_runs.thread_choice import Thread

_WINDOW_CELLS = 2**14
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

    def draw(self, show: str | None, cell: Sequence[int] | None) -> ViewBlock:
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
        fed = offsets.access_fed_by(value, self.module) if is_index else None
        if not fed and not (is_index and "index" in value.type.text):
            return Column(Row(*controls), self.grid(value, contents, _WITH_NUMBERS), *faults)
        parts = offsets.parts_of(value)
        views: dict[str | None, str] = {None: "Offsets" if fed else "Value"}
        views |= {phase: f"{number} {phase}" for number, phase in enumerate(parts, 1)}
        show = show if show in parts else None
        controls.insert(0, Choice("show", "", views, show) if len(parts) > 1 else Row())
        if show:
            lit = Lit({self.stage: [line_of(part) for part in parts[show]]}, reveal=True)
            height = _WITH_NUMBERS if len(parts[show]) == 1 else _OVERVIEW
            grids = [self.grid(v, self.contents(v), height) for v in parts[show][:_MOST_GRIDS]]
            return Column(Row(*controls, Text(_EXPLANATIONS[show], "muted")), Row(*grids), lit)
        formula = offsets.formula_of(contents, cell)
        own = self.grid(value, contents, _OVERVIEW if fed else _WITH_NUMBERS)
        own.name = "cell"
        return Column(
            Row(*controls, Text(f"{value.name}{formula}", mono=True) if formula else None),
            Row(own, self.pointed_at(contents, *fed, cell) if fed else None),
            *faults,
        )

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

    def pointed_at(
        self, contents: NDArray[Any], op: Op, own_offsets: Value, cell: Sequence[int] | None
    ) -> ViewBlock:
        """The buffer of the access that the value feeds, with the cells that it points to."""
        if not (found := self.access_by(op)):
            return Text(f"This thread does not reach the {op.name} on line {op.line}.", "muted")
        access, row = found
        places, active = access.offsets[row], access.mask[row]
        if own_offsets is not self.value:
            # A partial sum counts from wherever the access's own offsets count from.
            start = places.flat[0] - self.contents(own_offsets).flat[0]
            places, active = start + contents, np.ones(contents.shape, bool)
        buffer, argument = access.buffer, access.buffer.argument
        held = None if argument is None else np.asarray(self.run.args[argument])
        if held is not None and held.size != prod(buffer.shape):
            held = None
        shape = (buffer.shape if held is None else held.shape) or (1,)
        places = places.reshape(*contents.shape, -1) if places.size % contents.size == 0 else places
        marked = {"pointed to": places[active.reshape(places.shape)]}
        marked["masked off"] = places[~active.reshape(places.shape)]
        if cell and places.shape[:-1] == contents.shape:
            marked[f"{self.value.name}{list(cell)}"] = places[tuple(cell)]
        title = f"Where it points in {buffer.name} (line {op.line})"
        return _buffer_grid(title, shape, held, marked)

    def access_by(self, op: Op) -> tuple[MemoryAccess, int] | None:
        """This thread's execution of that op that goes with the chosen iteration, and its row."""
        thread, found = self.thread, []
        count = self.run.executions(name_in_runs(self.value), **thread.ids)
        launch, within = divmod(thread.iteration * len(thread.launches), count)
        for access in self.run.accesses(thread.workgroup, thread.launches[launch]).accesses:
            if access.line == op.line:
                is_own = np.ones(len(access.offsets), bool)
                for ids, own in ((access.subgroups, thread.subgroup), (access.lanes, thread.lane)):
                    is_own &= True if ids is None else ids == own
                found += [(access, int(row)) for row in np.flatnonzero(is_own)]
        return found[within * len(found) // count] if found else None


def grid_of(contents: NDArray[Any], title: str, value: Value, height: int = _WITH_NUMBERS) -> Grid:
    window = Viewport.around(contents.shape, [], _VALUE_CELLS)
    return Grid(window.of(contents), title + window.caption, legend=value.type.text, height=height)


def _buffer_grid(
    title: str,
    shape: tuple[int, ...],
    held: NDArray[Any] | None,
    marked: dict[str, NDArray[Any]],
) -> ViewBlock:
    pointed = marked.pop("pointed to")
    window = Viewport.around(shape, pointed, _WINDOW_CELLS)
    unseen = np.count_nonzero(window.cells(pointed) < 0)
    marks = [
        Mark(window.cells(at), name, "cross" if name == "masked off" else "outline")
        for name, at in marked.items()
        if at.size
    ]
    if 0 < pointed.size < prod(window.shape) // 500:  # too few to be seen by their colour
        marks.append(Mark(window.cells(pointed), f"all {pointed.size} cells", "dot"))
    return Grid(
        window.offsets() if held is None else window.of(held.reshape(shape)),
        title + window.caption + (f"; {unseen} lie outside it" if unseen else ""),
        legend="its offsets; in colour" if held is None else "its contents afterwards; in colour",
        scale="categories",
        colours=window.painted(pointed, 0),
        names=["pointed to"],
        details=["pointed to"],
        marks=marks,
        origin=window.origin,
        height=_OVERVIEW,
    )
