"""A scratch as a grid coloured by its last writer, with a gather's reads laid over it."""

import math

import numpy as np

from workbench.passes.stablehlo.history import ScratchHistory, ScratchRead
from workbench.passes.stablehlo.last_writer import SCATTER, Link
from workbench.passes.stablehlo.tables import Table, compact
from workbench.views.base import View
from workbench.views.blocks import Choice, Column, Details, Go, Row, Slider, Text, ViewBlock
from workbench.views.blocks import Table as TableBlock
from workbench.views.grid import Grid, Mark
from workbench.wording import counted

_LONGEST_ROW = 32
_MOST_CELLS = 2**22
_MOST_UNFOLDED_NOTES = 3


class ScratchHistoryView(View[ScratchHistory]):
    shows = ("ScratchHistory",)

    def draw(self, scratch: int = 0, step: int = -1, read: int = 0) -> ViewBlock:
        """`step` counts scatters, and `read` picks one of the gathers that read them."""
        return history_block(self.subject, scratch, step, read)


def history_block(history: ScratchHistory, scratch: int, step: int, read: int) -> ViewBlock:
    if not history.scratches:
        return _left_out(history) or Text(repr(history), "muted")
    scratch = min(max(scratch, 0), len(history.scratches) - 1)
    links = history.scratches[scratch].links
    link = links[min(max(step, -1), len(links) - 1)]
    readings = [reading for reading in history.readings if reading.link is link]
    read = min(max(read, 0), len(readings) - 1)
    scratches = dict(enumerate(map(history.describe, history.scratches)))
    return Column(
        Row(
            Choice("scratch", "Scratch", scratches, scratch) if len(scratches) > 1 else None,
            Slider("step", "Scatters so far", len(links), link.number, _name(link)),
        ),
        _left_out(history),
        _obstacle(link),
        Row(
            _grid(history, scratch, link, readings[read] if readings else None),
            _readings(readings, read) if readings else Text("No gather reads it here.", "muted"),
        ),
    )


def _left_out(history: ScratchHistory) -> ViewBlock | None:
    """The scatters and reads that the picture does not show."""
    reads = {
        op: f"line {op.line}: this read is not shown: {why}"
        for op, why in history.unseen.items()
        if op.name != SCATTER
    }
    notes = [
        Text(f"{why}.", "warn", go=Go(line=op.line))
        for op, why in (history.untracked | reads).items()
    ]
    if len(notes) > _MOST_UNFOLDED_NOTES:
        scatters = counted(len(history.untracked), "scatter")
        summary = f"Not tracked: {scatters} and {counted(len(reads), 'read')}"
        return Details(summary, *notes)
    return Column(*notes) if notes else None


def _name(link: Link) -> str:
    if not link.number:
        return f"the input, {link.value.name}"
    return f"scatter {link.number}, {link.value.name} at line {link.op.line}"


def _obstacle(link: Link) -> ViewBlock | None:
    if not link.number or not link.obstacle:
        return None
    return Text(f"This scatter ends the chain: {link.obstacle}.", "warn", go=Go(line=link.op.line))


def _grid(
    history: ScratchHistory, scratch: int, link: Link, reading: ScratchRead | None
) -> ViewBlock:
    shape, carried = link.scratch.tracked_shape, sorted(link.scratch.carried)
    if math.prod(shape) > _MOST_CELLS:
        return Text(f"Its {math.prod(shape):,} positions are too many to draw.", "muted")
    writers = np.broadcast_to(compact(history.writers(link.number, scratch)), shape)
    kept = [dimension for dimension in range(len(shape)) if dimension not in carried]
    cells, axes = writers.reshape([shape[d] for d in kept]), [f"dim {d}" for d in kept]
    if cells.ndim == 1 and cells.size > _LONGEST_ROW:
        cells = _wrapped(cells)
        axes = [f"{axes[0]} div {cells.shape[1]}", f"{axes[0]} mod {cells.shape[1]}"]
    alike = f" (alike all along dim {', '.join(map(str, carried))})" if carried else ""
    links = link.scratch.links
    return Grid(
        np.where(cells > 0, cells, -1),
        title=f"Last writer of each position of {link.value.name}{alike}",
        axes=axes,
        legend="Scatter (blank: the input)",
        scale="categories",
        names=[str(each.number) for each in links],
        details=list(map(_name, links)),
        marks=[Mark(reading.cells, f"read by {reading.op.results[0].name}")] if reading else [],
    )


def _wrapped(cells: Table) -> Table:
    """In rows that divide its length evenly, where some such length is near enough to square."""
    ideal = math.isqrt(2 * cells.size)
    even = [width for width in range(ideal // 2, 2 * ideal) if cells.size % width == 0]
    width = min(even, key=lambda each: abs(each - ideal), default=ideal)
    return np.pad(cells, (0, -cells.size % width)).reshape(-1, width)


def _readings(readings: list[ScratchRead], chosen: int) -> ViewBlock:
    rows = [
        [
            each.op.results[0].name,
            each.op.line,
            each.op.results[0].type,
            len(each.cells),
            ", ".join(f"scatter {number}" if number else "the input" for number in each.writers),
        ]
        for each in readings
    ]
    header = ["Read", "Line", "Result", "Cells read", "Last written by"]
    return TableBlock(header, rows, name="read", chosen=chosen)
