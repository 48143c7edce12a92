"""The memory view: a timeline of one workgroup's accesses, the cells each touches, and its cost."""

from collections.abc import Sequence
from typing import Any, Literal, get_args

import numpy as np

from workbench.runs.result import Buffer
from workbench.traffic.chunks import way_of
from workbench.traffic.cost_model import CostModel
from workbench.traffic.messages import TouchedElements
from workbench.traffic.traffic import VERBS, Traffic, TrafficComparison, place_of, traffic_of
from workbench.views.base import View
from workbench.views.blocks import (
    Bars,
    Choice,
    Column,
    Details,
    Number,
    Row,
    Table,
    Text,
    ViewBlock,
    walk,
)
from workbench.views.grid import Grid
from workbench.views.kit.stage_view import StageView, op_text
from workbench.views.of_runs.access_grids import (
    Footprint,
    colourings,
    idle_grid,
    is_large,
    mask_grid,
    touched_grid,
)
from workbench.views.of_runs.chunk_grids import LARGEST_VECTOR, chunk_grids
from workbench.views.of_runs.timeline import Timeline
from workbench.wording import counted

Colour = Literal["subgroup", "lane", "message", "line", "bank"]
_NO_MEMORY = "Tensors and vectors are values: only memrefs and pointers are accessed."
_MOST_GRIDS = 6
_MOST_ROWS = 300


class TrafficView(StageView[Traffic]):
    shows = ("Traffic",)

    def __init__(self, subject: Traffic, /, **options: Any) -> None:
        super().__init__(subject, **options)
        self._kept = subject
        self._footprints: dict[Buffer, Footprint] = {}

    def draw(
        self, access: int = 0, colour: Colour | None = None, thread: int = 0, **choices: int
    ) -> ViewBlock:
        return self.page(self.chosen(**choices), access, colour, thread)

    def page(
        self,
        traffic: Traffic,
        access: int,
        colour: str | None,
        thread: int,
        *more: ViewBlock | None,
    ) -> ViewBlock:
        """`more` goes beside the timeline."""
        notes = [Text(repr(fault), "bad") for fault in traffic.run.faults if fault.kind == "race"]
        notes = notes[:2] + ([Text(traffic.caveat, "warn")] if traffic.caveat else [])
        if not traffic.accesses:
            return Column(
                Row(*_places(traffic)),
                Text(f"{traffic.summary}. {_NO_MEMORY}", "muted"),
                *notes,
                *more,
            )
        index = max(-len(traffic.accesses), min(access, len(traffic.accesses) - 1))
        index %= len(traffic.accesses)
        each = traffic.elements(index)
        numbers = colourings(traffic, index, each)
        colour = colour if colour in numbers else next(iter(numbers))
        names = {
            name: name.replace("line", traffic.total.line_noun)
            for name in get_args(Colour)
            if name in numbers
        }
        shown = traffic.accesses[index]
        controls = Row(Choice("colour", "Colour by", names, colour), *_places(traffic))
        account = Column(
            controls,
            Text(_account(traffic, index, each)),
            None if self.stepper else Text(op_text(traffic.stage, shown.line), "muted", mono=True),
            *more,
        )
        others = [b for b in _buffers_near(traffic, index) if b != shown.buffer]
        grids = (self._overview(traffic, index, buffer) for buffer in others)
        return Column(
            Row(Timeline(traffic, index), account),
            Row(
                touched_grid(traffic, index, each, colour, numbers[colour]),
                mask_grid(shown),
                self._overview(traffic, index, shown.buffer) if is_large(shown.buffer) else None,
            ),
            Column(*notes) if notes else None,
            self._way(traffic, index, thread),
            Details("The other buffers", Row(*grids), open=True) if others else None,
            self._totals(traffic, index),
            _model(traffic.model),
            self.lit(traffic.stage, [shown.line]),
        )

    def picture(self, **options: Any) -> ViewBlock | None:
        drawn = self.draw(**options)
        timeline = next((each for each in walk(drawn) if isinstance(each, Timeline)), None)
        for grid in (each for each in walk(drawn) if isinstance(each, Grid)):
            grid.marks = [mark for mark in grid.marks if mark.style != "spot"]  # shows all chunks
        return Column(timeline.grid() if timeline else None, drawn)

    def chosen(self, launch: int | None = None, **choices: int) -> Traffic:
        """The traffic of the workgroup `x`, `y`, `z` of a launch, under a changed model."""
        given, run = self.subject, self.subject.run
        launch = max(
            0, min(given.launch_index if launch is None else launch, len(run.launches) - 1)
        )
        grid = run.launches[launch].grid if run.launches else (1, 1, 1)
        places = zip("xyz", given.recording.workgroup, grid, strict=True)
        workgroup = tuple(min(choices.pop(axis, at), size - 1) for axis, at, size in places)
        model, kept = given.model.changed(**choices), self._kept
        if (workgroup, launch) != (kept.recording.workgroup, kept.launch_index):
            kept, self._footprints = traffic_of(run, workgroup, launch), {}
        self._kept = kept.under(**vars(model))
        return self._kept

    def _overview(self, traffic: Traffic, index: int, buffer: Buffer) -> ViewBlock:
        if not is_large(buffer):
            return idle_grid(traffic, index, buffer)
        if buffer not in self._footprints:
            self._footprints[buffer] = Footprint(traffic.accesses, buffer)
        return self._footprints[buffer].grid(index)

    def _way(self, traffic: Traffic, index: int, thread: int) -> ViewBlock | None:
        access = traffic.accesses[index]
        count = len(access.mask)
        thread = max(0, min(thread, count - 1))
        way = way_of(traffic, index, thread) if 1 < access.mask[0].size <= LARGEST_VECTOR else None
        if not way or way.chunks.size > LARGEST_VECTOR:
            return None
        ids = {"subgroup": access.subgroups, "lane": access.lanes}
        who = ", ".join(f"{name} {at[thread]}" for name, at in ids.items() if at is not None)
        chunks, ends = len(way.accesses), f"{access.buffer.name} and {way.vector.name}"
        lines = f", on lines {way.lines[0]} to {way.lines[-1]}" if len(way.lines) > 1 else ""
        return Details(
            f"The way of {counted(chunks, 'chunk')} between {ends}{lines}",
            Row(Number("thread", "Thread", thread, most=count - 1), Text(who, "muted"))
            if count > 1
            else None,
            *(Row(grid) for grid in chunk_grids(traffic, index, way)),
            open=chunks > 1 and not access.block,
        )

    def _totals(self, traffic: Traffic, index: int) -> ViewBlock:
        ops = traffic.ops[:_MOST_ROWS]
        rows: list[Sequence[object]] = [
            (
                each.line,
                each.op,
                f"{VERBS[each.kind]} {place_of(each.buffer)}",
                *(f"{n:,}" for n in (len(each.accesses), *each.cost)),
            )
            for each in ops
        ]
        rows.append(("", "all", "", *(f"{n:,}" for n in (len(traffic.accesses), *traffic.total))))
        chosen = next((at for at, each in enumerate(ops) if index in each.accesses), None)
        go = [*(self.go(traffic.stage, each.line) for each in ops), None]
        table = Table(
            ["Line", "Op", "Buffer", "Times", *traffic.total.labels], rows, go, chosen=chosen
        )
        return Details(f"{traffic.summary}: {traffic.total}", table)


class TrafficComparisonView(View[TrafficComparison]):
    shows = ("TrafficComparison",)

    def draw(self) -> ViewBlock:
        subject = self.subject
        costs = [each.total for each in subject.traffics]
        totals = zip(costs[0].labels, *costs, strict=True)
        charts = [
            Bars(name, dict(zip(subject.labels, pair, strict=True)))
            for name, *pair in totals
            if any(pair) and not name.startswith(("Bytes", "Fewest"))
        ]
        return Column(
            comparison_table(subject),
            Row(*charts),
            Text(str(subject.traffics[0].model), "muted"),
        )


def comparison_table(comparison: TrafficComparison) -> ViewBlock:
    table = Table(["One workgroup's total", *comparison.labels, "Ratio"], comparison.rows)
    return Column(table, *(Text(caveat, "warn") for caveat in comparison.caveats))


def _places(traffic: Traffic) -> list[ViewBlock]:
    """The controls that choose the launch and the workgroup."""
    if not traffic.launch:
        return []
    last = len(traffic.run.launches) - 1
    axes = zip("xyz", traffic.recording.workgroup, traffic.launch.grid, strict=True)
    found: list[ViewBlock] = [Number("launch", "Launch", traffic.launch_index, most=last)] * bool(
        last
    )
    return found + [Number(a, f"Workgroup {a}", at, most=n - 1) for a, at, n in axes if n > 1]


def _account(traffic: Traffic, index: int, each: TouchedElements) -> str:
    access = traffic.accesses[index]
    text = f"Line {access.line}: {access.op} {VERBS[access.kind]} {place_of(access.buffer)}"
    text += f" in {traffic.costs[index]}."
    if masked := np.count_nonzero(~each.live):
        text += f" {masked:,} of its {each.live.size:,} elements are masked off."
    return text


def _buffers_near(traffic: Traffic, index: int) -> list[Buffer]:
    """All, if they are few; else the page of them that holds this access's."""
    start = traffic.buffers.index(traffic.accesses[index].buffer) // _MOST_GRIDS * _MOST_GRIDS
    return traffic.buffers[start : start + _MOST_GRIDS]


def _model(model: CostModel) -> ViewBlock:
    numbers = (
        Number(name, label, getattr(model, name), 1) for name, label in model.labels().items()
    )
    return Details("The cost model", Text(str(model)), Row(*numbers))
