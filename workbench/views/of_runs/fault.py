"""A fault on the grid of its buffer, with the accesses that met there and the IR."""

from functools import cached_property
from math import prod

import numpy as np

from workbench.ir.arrays import row_major
from workbench.lowering.stage import Stage
from workbench.runs.result import Buffer, Fault
from workbench.traffic.traffic import VERBS, stage_of
from workbench.traffic.writers import Sighting, actors_of, sighting
from workbench.views.blocks import Column, Table, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.stage_view import StageView, op_text
from workbench.views.kit.viewport import is_inside
from workbench.views.of_runs.access_grids import title_of, window_on

_CELLS = 2**10
_FARTHEST_DRAWN = 16
"""How many cells beyond its buffer an element is still drawn where it lies."""
_LONGEST_RERUN_SECONDS = 3.0
_ROLES = {
    "race": ("A, first", "B, second"),
    "use-after-free": ("freed by", "used by"),
}


class FaultView(StageView[Fault]):
    shows = ("Fault",)

    def draw(self) -> ViewBlock:
        fault, actors = self.subject, actors_of(self.subject)
        stage = stage_of(fault.run)
        lines = [actor.line for actor in reversed(actors) if actor.line]
        return Column(
            Text(repr(fault), "bad", go=self.go(stage, fault.line)),
            self._both(stage) if fault.other else None,
            self._grid(fault.buffer, fault.element) if fault.buffer else None,
            self.lit(stage, lines, "bad"),
        )

    @cached_property
    def _sightings(self) -> list[Sighting | None]:
        fault, run = self.subject, self.subject.run
        actors = actors_of(fault)
        is_quick = run and run.inspector and run.run_seconds < _LONGEST_RERUN_SECONDS
        if not (run and is_quick and fault.buffer and fault.element is not None):
            return [None] * len(actors)
        return [sighting(run, actor, fault.element, fault.buffer) for actor in actors]

    def _both(self, stage: Stage | None) -> ViewBlock:
        actors = actors_of(self.subject)
        roles = _ROLES.get(self.subject.kind, ("used by", "comes from"))
        rows = [
            (
                role,
                VERBS[seen.kind] if seen else "",
                actor.thread or "the host",
                actor.line,
                op_text(stage, actor.line) or actor.op,
            )
            for role, actor, seen in zip(roles, actors, self._sightings, strict=True)
        ]
        go = [self.go(stage, actor.line) for actor in actors]
        return Table(["Access", "", "Thread", "Line", "Op"], rows, go)

    def _grid(self, buffer: Buffer, element: tuple[int, ...] | None) -> ViewBlock:
        title = title_of(buffer)
        if element is None or len(element) != len(buffer.shape):
            return _all_of(buffer, self.subject)
        if not is_inside(element, buffer.shape):
            return _beyond(title, buffer.shape, element)
        offset = int(np.ravel_multi_index(element, buffer.shape)) if element else 0
        actors = actors_of(self.subject)
        # One lane's access is a cell or two, so its whole subgroup's tells more.
        are_apart = len({(actor.workgroup, actor.subgroup) for actor in actors}) == len(actors)
        offsets = [
            np.append(
                offset, (seen.of_subgroup if are_apart else seen.of_thread) if seen else offset
            )
            for seen in self._sightings
        ]
        window = window_on(buffer, np.concatenate(offsets))
        touched = list(map(window.flags, offsets))
        whose = (
            "the subgroup of "
            if are_apart and actors[-1].lane is not None and all(self._sightings)
            else ""
        )
        grid = Grid(
            window.offsets(),
            f"The fault on {title}{window.caption}",
            legend="offsets",
            scale="categories",
            marks=[Mark(window.cells(offset), f"element {list(element)}")],
            origin=window.origin,
            height=340,
        )
        if self.subject.kind == "race" and len(actors) == 2:
            grid.values, grid.legend = (
                touched[0] + 2 * touched[1] - 1,
                f"touched by {whose}access A, B or both",
            )
            grid.names, grid.details = ["A", "B", "AB"], [*map(repr, actors), "both accesses"]
        else:
            grid.colours = np.where(touched[-1], 1, -1)
            grid.names = grid.details = ["", f"touched by {whose}this {actors[-1].op}"]
        return grid


def _all_of(buffer: Buffer, fault: Fault) -> Grid:
    """For a fault of no one element, such as a second free."""
    window = window_on(buffer, [])
    return Grid(
        window.offsets(),
        f"The fault on {title_of(buffer)}{window.caption}",
        legend="offsets",
        scale="categories",
        colours=1,
        names=["", f"the buffer of this {fault.op}"],
        height=240,
    )


def _beyond(title: str, shape: tuple[int, ...], element: tuple[int, ...]) -> Grid:
    """The buffer, and the empty room out to the element, if that is near."""
    pairs = list(zip(element, shape, strict=True))
    is_near = all(-_FARTHEST_DRAWN <= at < size + _FARTHEST_DRAWN for at, size in pairs)
    shown = element if is_near else tuple(min(max(at, -1), size) for at, size in pairs)
    lows = [min(0, at) for at in shown]
    room = [max(size, at + 1) - low for size, at, low in zip(shape, shown, lows, strict=True)]
    sizes = list(room)
    if prod(room) > _CELLS:
        most = [*[2] * len(room), 12, 24] if len(room) > 1 else [128]
        sizes = list(map(min, room, most[-len(room) :]))
    origin = np.clip(np.subtract(shown, np.array(sizes) // 2), lows, np.add(lows, room) - sizes)
    is_element = np.zeros(sizes, bool)
    is_element[tuple(shown - origin)] = True
    axes = np.ix_(*map(np.arange, origin, origin + sizes))
    inside = np.ones(sizes, bool)
    for at, size in zip(axes, shape, strict=True):
        inside &= (at >= 0) & (at < size)
    label = f"element {list(element)}" + ("" if is_near else ", which lies far out this way")
    return Grid(
        sum(at * stride for at, stride in zip(axes, row_major(shape), strict=True)),
        f"Outside {title}" + (", of which this is the edge" if sizes != room else ""),
        legend="offsets",
        scale="categories",
        colours=np.where(is_element, 1, np.where(inside, 0, -1)),
        names=[f"the buffer ({prod(shape):,} elements)", "out of bounds"],
        details=["in the buffer", label],
        marks=[Mark(is_element, label)],
        origin=origin.tolist(),
        height=240,
    )
