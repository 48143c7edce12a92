"""A run: its faults, what it printed, and its results and arguments as grids."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.running.dispatch import origin_of
from workbench.running.outputs import PRINTED, Key, name_of, outputs_of
from workbench.runs.result import Run
from workbench.views.blocks import Choice, Column, Details, Heading, Row, Table, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.stage_view import StageView
from workbench.views.kit.viewport import Viewport
from workbench.views.of_runs.fault import FaultView
from workbench.views.of_runs.part import ArrayPart
from workbench.wording import counted, duration, times

_MOST_GRIDS = 8
_MOST_PRINTED = 100_000


class RunView(StageView[Run]):
    shows = ("Run",)

    def draw(
        self, fault: int = 0, page: int = 0, near: str | Sequence[int] = "", whole: bool = False
    ) -> ViewBlock:
        run = self.subject
        outputs = {key: array for key, array in outputs_of(run).items() if key != PRINTED}
        scalars = [
            (name_of(key), array.dtype, "undefined" if key in run.undefined else array)
            for key, array in outputs.items()
            if not array.ndim
        ]
        arrays = {key: array for key, array in outputs.items() if array.ndim}
        return Column(
            Text(_headline(run), "bad" if run.faults else "good"),
            self._faults(fault),
            printed("Printed", run.output) if run.output else None,
            Table(["Scalar", "Type", "Value"], scalars) if scalars else None,
            self._arrays(arrays, page, ArrayPart(near, whole)) if arrays else None,
        )

    def _faults(self, chosen: int) -> ViewBlock | None:
        if not (faults := self.subject.faults):
            return None
        chosen = chosen if chosen in range(len(faults)) else 0
        names = {at: f"{fault.kind}, line {fault.line}" for at, fault in enumerate(faults)}
        view = FaultView(faults[chosen]).within(self.stepper)
        return Column(
            Choice("fault", "Fault", names, chosen) if len(faults) > 1 else None, view.draw()
        )

    def _arrays(self, arrays: dict[Key, NDArray[Any]], page: int, part: ArrayPart) -> ViewBlock:
        run = self.subject
        pages = dict(enumerate(f"from {name_of(key)}" for key in list(arrays)[::_MOST_GRIDS]))
        page = page if page in pages else 0
        keys = list(arrays)[page * _MOST_GRIDS :][:_MOST_GRIDS]
        windows = {key: part.window(arrays[key].shape, len(keys)) for key in keys}
        kept = [key for key in keys if _is_as_given(run, key)]
        grids = {key: self._grid(key, arrays[key], windows[key], key in kept) for key in keys}
        news = [grids[key] for key in keys if key not in kept]
        folded = Details(
            f"Left as given: {', '.join(map(name_of, kept))}",
            Row(*(grids[key] for key in kept)),
            open=not (news or run.faults or run.output or run.results),
        )
        return Column(
            Choice("page", "Arrays", pages, page) if len(pages) > 1 else None,
            part.controls(list(windows.values())),
            Row(*news) if news else None,
            folded if kept else None,
        )

    def _grid(self, key: Key, array: NDArray[Any], window: Viewport, is_kept: bool) -> Grid:
        run = self.subject
        when = "" if key[0] == "result" or is_kept else " afterwards"
        grid = array_grid(array, f"{name_of(key).capitalize()}{when}", window)
        if key in run.undefined:
            grid.marks = [Mark(window.of(run.undefined[key]), "undefined", "hatch")]
        return grid


def array_grid(array: NDArray[Any], title: str, window: Viewport) -> Grid:
    return Grid(
        window.of(array),
        title + window.caption,
        legend=f"{times(array.shape)} {array.dtype}",
        origin=window.origin,
        height=260,
    )


def printed(heading: str, output: str) -> ViewBlock:
    more = len(output) - _MOST_PRINTED
    rest = f"\n… and {more:,} more characters in .output" if more > 0 else ""
    return Column(Heading(heading), Text(output[:_MOST_PRINTED].rstrip("\n") + rest, mono=True))


def _headline(run: Run) -> str:
    faults = counted(len(run.faults), "fault") if run.faults else "No faults"
    where = f"{run.backend} ({run.facts['device']})" if "device" in run.facts else run.backend
    parts = [f"{faults} on the {where}"]
    for launch in run.launches[:1]:
        parts.append(f"grid {times(launch.grid)} at {launch.level} level")
    parts += [f"{len(run.launches)} launches"] * (len(run.launches) > 1)
    verb = "prepared" if run.backend == "interpreter" else "compiled"
    parts += [f"{verb} in {duration(run.compile_seconds)}", f"ran in {duration(run.run_seconds)}"]
    return " · ".join(parts)


def _is_as_given(run: Run, key: Key) -> bool:
    if key[0] != "arg" or key in run.undefined or not (origin := origin_of(run)):
        return False
    given, now = np.asarray(origin[1].args[key[1]]), np.asarray(run.args[key[1]])
    with np.errstate(all="ignore"):
        return (
            given.shape == now.shape
            and given.astype(now.dtype, copy=False).tobytes() == now.tobytes()
        )
