"""Runs beside each other: linked grids, a map of their difference, and who wrote a cell."""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.comparison import Difference
from workbench.check.side_by_side import SideBySide
from workbench.errors import WorkbenchError
from workbench.running.outputs import PRINTED, Key, name_of, outputs_of, widened
from workbench.traffic.writers import Writers
from workbench.views.blocks import Choice, Column, Go, Row, Table, Text, Tone, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.stage_view import StageView
from workbench.views.kit.viewport import Viewport, is_inside
from workbench.views.of_runs.fault import FaultView
from workbench.views.of_runs.part import ArrayPart
from workbench.views.of_runs.run import array_grid, printed
from workbench.wording import duration


class SideBySideView(StageView[SideBySide]):
    shows = ("SideBySide",)

    def __init__(self, subject: SideBySide, /, **options: Any) -> None:
        super().__init__(subject, **options)
        self._writers_of = cache(Writers)

    def draw(
        self,
        output: str | None = None,
        other: str | None = None,
        cell: Sequence[int] | None = None,
        near: str | Sequence[int] = "",
        whole: bool = False,
    ) -> ViewBlock:
        """`other` is the run that the difference map holds against the first."""
        runs, labels = self.subject.runs, self.subject.labels
        rest = range(1, len(runs))
        worst = max(rest, key=self._gravity, default=0)
        which = labels.index(other, 1) if other in labels[1:] else worst
        keys = self._keys
        key = next((key for key in keys if name_of(key) == output), self._most_telling(which))
        names = {
            name_of(key): name_of(key) + " ✗" * any(self._is_wrong(at, key) for at in rest)
            for key in keys
        }
        faults = [FaultView(fault).within(self.stepper).draw() for fault in runs[which].faults[:1]]
        controls = Row(
            Choice("output", "Show", names, name_of(key)) if key and len(keys) > 1 else None,
            Choice("other", "Difference of", labels[1:], labels[which]) if len(runs) > 2 else None,
        )
        parts = [
            Column(*faults) if faults else None,
            controls if any(controls.blocks) else None,
            self._texts() if key == PRINTED else None,
            self._arrays(key, which, cell, ArrayPart(near, whole)) if key else None,
        ]
        # A pane is low, so there the grids come first.
        return Column(*parts, self._summary()) if self.stepper else Column(self._summary(), *parts)

    @cached_property
    def _outputs(self) -> list[dict[Key, NDArray[Any]]]:
        return list(map(outputs_of, self.subject.runs))

    @cached_property
    def _keys(self) -> list[Key]:
        keys = dict.fromkeys(key for outputs in self._outputs for key in outputs)
        has_printed = any(run.output for run in self.subject.runs)
        return [key for key in keys if key != PRINTED] + [PRINTED] * has_printed

    def _difference(self, index: int, key: Key) -> Difference | None:
        return next((each for each in self.subject.differences[index] if each.key == key), None)

    def _is_wrong(self, index: int, key: Key) -> bool:
        return bool((found := self._difference(index, key)) and found.is_wrong)

    def _gravity(self, index: int) -> tuple[bool, bool]:
        return bool(self.subject.complaints(index)), bool(self.subject.differences[index])

    def _most_telling(self, index: int) -> Key | None:
        """A wrong one, else one that was rounded, else a result, else the last argument."""

        def weight(key: Key) -> tuple[bool, bool, int]:
            rank = {"result": 2, "output": 1, "arg": 0}[key[0]]
            return self._is_wrong(index, key), bool(self._difference(index, key)), rank

        results = [key for key in self._keys if key[0] == "result"]
        return max([*results, *reversed(self._keys)], key=weight, default=None)

    def _summary(self) -> ViewBlock:
        subject, rows = self.subject, []
        tones: list[Tone] = []
        for index, (label, run) in enumerate(zip(subject.labels, subject.runs, strict=True)):
            found = subject.differences[index]
            complaints = subject.complaints(index) or [repr(fault) for fault in run.faults[:1]]
            same = "the same, up to rounding" if found else "the same" if index else "the reference"
            error = max((each.largest_error for each in found), default=0)
            spent = map(duration, (run.compile_seconds, run.run_seconds))
            rows.append(
                (label, "\n".join(complaints) or same, f"{error:.3g}" * bool(index), *spent)
            )
            tones.append("bad" if complaints else "good" if index else "plain")
        header = ["Run", f"Against {subject.labels[0]}", "Largest error", "Compiled in", "Ran in"]
        return Table(header, rows, tones=tones)

    def _texts(self) -> ViewBlock:
        pairs = zip(self.subject.labels, self.subject.runs, strict=True)
        return Row(*(printed(label, run.output or "(nothing)") for label, run in pairs))

    def _arrays(
        self, key: Key, which: int, cell: Sequence[int] | None, part: ArrayPart
    ) -> ViewBlock | None:
        found = self._difference(which, key)
        arrays = {at: each[key] for at, each in enumerate(self._outputs) if key in each}
        if key == PRINTED and (not found or found.wrong is None):
            return None
        shape = next(iter(arrays.values())).shape
        if self.stepper and not any(array.ndim for array in arrays.values()):
            return self._who(key, (), which)  # three grids of one cell would fill the pane
        wrong: Any = np.flatnonzero(found.wrong)[:1] if found and found.wrong is not None else []
        window = part.window(shape, len(arrays) + 1, wrong)
        grids = {at: self._grid(at, key, array, window) for at, array in arrays.items()}
        ends = [end for grid in grids.values() for end in grid.extremes or ()]
        for grid in grids.values():
            grid.limits = (min(ends), max(ends)) if ends else None
        element = None
        # A complex number's cell has one more axis, for its two parts.
        if cell is not None and is_inside(cell[: len(shape)], window.shape):
            element = tuple(map(sum, zip(window.origin, cell, strict=False)))
        writer: ViewBlock | None = None
        if key[0] in ("arg", "result"):
            hint = Text("Click a cell to see the op and the lane that wrote it.", "muted")
            writer = hint if element is None else self._who(key, element, which)
        return Column(
            part.controls([window]),
            Row(*grids.values(), self._map(which, found, window) if found else None),
            writer,
        )

    def _grid(self, index: int, key: Key, array: NDArray[Any], window: Viewport) -> Grid:
        if array.shape != window.whole:
            window = ArrayPart().window(array.shape)
        what = "the numbers printed" if key == PRINTED else name_of(key)
        grid = array_grid(array, f"{self.subject.labels[index]}: {what}", window)
        grid.link, grid.name = "runs", "cell"
        if key == PRINTED:
            grid.legend, grid.axes = "", ["in order"]
        grid.marks = _wrong_marks(self._difference(index, key), window)
        if (undefined := self.subject.runs[index].undefined.get(key)) is not None:
            grid.marks = [*grid.marks, Mark(window.of(undefined), "undefined", "hatch")]
        return grid

    def _map(self, index: int, found: Difference, window: Viewport) -> Grid | None:
        if found.wrong is None or found.expected is None or found.actual is None:
            return None
        error = _errors(window.of(found.actual), window.of(found.expected))
        if (undefined := self.subject.runs[0].undefined.get(found.key)) is not None:
            error = np.where(window.of(undefined), 0, error)
        labels = self.subject.labels
        grid = Grid(
            error,
            f"Difference: {labels[index]} − {labels[0]}",
            legend=f"largest error {found.largest_error:.3g}",
            scale="diverging",
            marks=_wrong_marks(found, window),
            link="runs",
            name="cell",
            origin=window.origin,
            height=260,
        )
        if found.key == PRINTED:
            grid.axes = ["in order"]
        return grid

    def _who(self, key: Key, element: tuple[int, ...], which: int) -> ViewBlock:
        rows, lit = [], None
        go: list[Go | None] = []
        for index, run in enumerate(self.subject.runs):
            label, array = self.subject.labels[index], self._outputs[index].get(key)
            if array is None or not is_inside(element, array.shape):
                continue
            actor, stage = None, None
            said = "nothing wrote it" if key[0] == "arg" else "not recorded"
            try:
                writers = self._writers_of(run)
                actor, stage = writers.of(key, element), writers.stage
            except WorkbenchError as refusal:
                said = refusal.message
            if actor:
                said = f"{actor.op} on line {actor.line}"
                said += "" if run.inspector else ", as the interpreter runs this stage"
                lit = self.lit(stage, [actor.line]) if index == which else lit
            undefined = run.undefined.get(key)
            value = "undefined" if undefined is not None and undefined[element] else array[element]
            rows.append((label, value, said, actor.thread if actor else ""))
            go.append(self.go(stage, actor.line) if actor else None)
        header = ["Run", f"{name_of(key)}{list(element) or ''}", "Written by", "Thread"]
        shown = len(header) - (not any(row[-1] for row in rows))  # a function has no threads
        return Column(Table(header[:shown], [row[:shown] for row in rows], go), lit)


def _errors(actual: NDArray[Any], expected: NDArray[Any]) -> NDArray[Any]:
    with np.errstate(all="ignore"):
        if expected.dtype.kind in "iu":  # exact, where floats would lose the low bits
            larger, smaller = np.maximum(actual, expected), np.minimum(actual, expected)
            gap = (larger.astype(np.uint64) - smaller.astype(np.uint64)).astype(np.float64)
            return np.asarray(np.where(actual < expected, -gap, gap))
        is_alike = (actual == expected) | (np.isnan(actual) & np.isnan(expected))
        return np.where(is_alike, 0, widened(actual) - widened(expected))


def _wrong_marks(found: Difference | None, window: Viewport) -> list[Mark]:
    if not found or found.wrong is None or not found.is_wrong:
        return []
    label = f"wrong ({np.count_nonzero(found.wrong):,} of {found.wrong.size:,})"
    return [Mark(window.of(found.wrong), label)]
