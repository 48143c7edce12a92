"""Lays a grid out as a static picture: the twin of extensions/src/grid, with no pan or zoom."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.views.grid import Grid
from workbench.views.kit.palettes import ink_on
from workbench.views.kit.sketch import (
    CHARACTER_WIDTH,
    INK,
    MUTED,
    Box,
    CellArea,
    Label,
    Line,
    Shape,
    Sketch,
    number_text,
)
from workbench.wording import shortened

_WIDTH, _HEIGHT, _HEIGHT_WITH_NUMBERS = 940, 440, 1100
_CELL_HEIGHT, _FONT, _SMALLEST_FONT = 20, 11, 8
_MOST_PANELS, _MOST_BLOCKS, _MOST_MARKS = 64, 4096, 4096
_LEFT, _TOP = 20, 42


def sketch_grid(grid: Grid) -> Sketch:
    title = shortened(grid.title)
    sketch = Sketch(_text_width(title, 14) + 8, _TOP, [Label(4, 12, title, 14)])
    if not grid.numbers.size:
        sketch.shapes.append(Label(4, 32, "No elements.", fill=MUTED))
        return sketch
    panels = _Panels(grid)
    for number in range(panels.shown):
        down, across = divmod(number, panels.across)
        x = _LEFT + panels.gap_x + across * (panels.gap_x + panels.columns * panels.cell_width)
        y = _TOP + panels.gap_y + down * (panels.gap_y + panels.rows * panels.cell_height)
        sketch.place(panels.sketch(number), x, y)
    row_name, column_name = panels.axis_labels()
    sketch.shapes += [
        Label(_LEFT + panels.gap_x, _TOP - 8, column_name, fill=MUTED),
        Label(10, (_TOP + panels.gap_y + sketch.height) / 2, row_name, 11, MUTED, "middle", True),
    ]
    sketch.place(_legend(grid, panels), 4, sketch.height + 10)
    sketch.width += 8
    return sketch


class _Panels:
    """Two axes are rows and columns, and the others panels. One long axis is wrapped."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        plane = [axis for axis in grid.plane if axis >= 0]
        self.order = [axis for axis in range(grid.numbers.ndim) if axis not in plane] + plane
        shape = grid.numbers.transpose(self.order).shape
        self.outer = shape[:-2]
        self.count = math.prod(self.outer)
        self.shown = min(self.count, _MOST_PANELS)
        self.wrapped = len(shape) == 1 and shape[0] > 32
        self.rows, self.columns = (1, 1, *shape)[-2:]
        if self.wrapped:
            self.columns = max(32, 2 ** math.ceil(math.log2(shape[0]) / 2))
            self.rows = math.ceil(shape[0] / self.columns)
        self.row_step = self.columns if self.wrapped else 1
        self.gap_x = (
            _text_width(str(max(grid.first_index, default=0) + self.rows * self.row_step), 10) + 12
        )
        self.gap_y = 36 if self.outer else 16
        wanted = max(_CELL_HEIGHT, _text_width("0" * grid.label_width, _FONT) + 6)
        zoom, self.across = self._fit(wanted, _HEIGHT)
        if zoom * _FONT < _SMALLEST_FONT and not grid.prints_categories:
            zoom, self.across = self._fit(wanted, _HEIGHT_WITH_NUMBERS)
        if zoom * _FONT < _SMALLEST_FONT:
            wanted = _CELL_HEIGHT
            zoom, self.across = self._fit(wanted, _HEIGHT)
        self.cell_width = max(wanted * zoom, min(_CELL_HEIGHT, 40 / self.columns))
        self.cell_height = max(_CELL_HEIGHT * zoom, min(_CELL_HEIGHT, 20 / self.rows))
        self._stretch_for_names()
        self.marks = [(mark.style, self._reordered(mark.cells)) for mark in grid.drawn_marks]

    def _stretch_for_names(self) -> None:
        """Wide, flat blocks of one category get taller cells, if that lets their names show."""
        if not self.grid.prints_categories or len(self.order) < 2:
            return
        down, across = map(len, self.in_order(self.grid.edges)[-2:])
        name_width = _text_width("0" * (self.grid.label_width + 1), _FONT)
        height = (_FONT + 1) * down
        fits = (height + self.gap_y) * math.ceil(self.shown / self.across) <= 1.7 * _HEIGHT
        if fits and self.columns * self.cell_width > across * name_width:
            self.cell_height = max(self.cell_height, height / self.rows)

    def _reordered(self, cells: Any) -> Any:
        if not self.outer:
            return cells
        index = np.unravel_index(cells, self.grid.numbers.shape)
        shape = (*self.outer, self.rows, self.columns)
        return np.ravel_multi_index(self.in_order(index), shape)

    def in_order(self, by_axis: Sequence[Any]) -> list[Any]:
        """The panels' axes first, then the rows', then the columns'."""
        return [by_axis[axis] for axis in self.order if axis < len(by_axis)]

    def _fit(self, cell_width: float, height: int) -> tuple[float, int]:
        def zoom(across: int) -> float:
            down = math.ceil(self.shown / across)
            wide = (_WIDTH / across - self.gap_x) / (self.columns * cell_width)
            high = (height / down - self.gap_y) / (self.rows * _CELL_HEIGHT)
            return max(1e-6, min(1, wide, high))

        return max((zoom(across), across) for across in range(1, self.shown + 1))

    def axis_labels(self) -> tuple[str, str]:
        rows, columns = ("", "", *self.in_order(self.grid.axis_names))[-2:]
        return rows, f"{columns}, {self.columns} to a row" if self.wrapped else columns

    def _panel_of(self, array: NDArray[Any], number: int) -> NDArray[Any]:
        if not self.wrapped:
            index = np.unravel_index(number, self.outer) if self.outer else ()
            return np.reshape(array.transpose(self.order)[index], (self.rows, self.columns))
        return np.pad(array, (0, -array.size % self.columns)).reshape(self.rows, self.columns)

    def sketch(self, number: int) -> Sketch:
        width, height = self.columns * self.cell_width, self.rows * self.cell_height
        size = self.rows * self.columns
        marks = [(style, cells[cells // size == number] % size) for style, cells in self.marks]
        spots = [cells for style, cells in marks if style == "spot"]
        lit = np.full((self.rows, self.columns), not spots)
        for cells in spots:
            lit.flat[cells] = True
        shades = self._panel_of(self.grid.shades, number)
        # Odd steps, or a pattern that repeats every power of two would show as one colour.
        down, across = (math.ceil(1 / size) | 1 for size in (self.cell_height, self.cell_width))
        sampled = np.s_[::down, ::across]
        colours = np.array([list(bytes.fromhex(c[1:])) for c in self.grid.palette], np.uint8)
        pixels = colours[shades[sampled]]
        pixels = np.where(lit[sampled][..., None], pixels, 204 + pixels // 5)
        shapes: list[Shape] = [CellArea(0, 0, width, height, pixels), *self._rules(width, height)]
        shapes += self._labels(number, shades, lit)
        shapes += [Box(0, 0, width, height, stroke=MUTED), *self._ticks(number)]
        if self.wrapped and (unused := (size - self.grid.numbers.size) * self.cell_width):
            top = height - self.cell_height + 1
            shapes.append(Box(width - unused + 1, top, unused, self.cell_height, "white"))
        for style, cells in marks:
            for cell in cells[:: max(1, len(cells) // _MOST_MARKS)].tolist():
                row, column = divmod(cell, self.columns)
                x, y = column * self.cell_width, row * self.cell_height
                if style != "spot" or len(cells) <= 64:
                    shapes += _mark(style, x, y, max(4, self.cell_width), max(4, self.cell_height))
        return Sketch(width, height, shapes)

    def _rules(self, width: float, height: float) -> Iterator[Shape]:
        if min(self.cell_width, self.cell_height) >= 7:
            for row in range(1, self.rows):
                yield Line(0, row * self.cell_height, width, 0, "white")
            for column in range(1, self.columns):
                yield Line(column * self.cell_width, 0, 0, height, "white")

    def _labels(self, number: int, shades: NDArray[Any], lit: NDArray[Any]) -> Iterator[Shape]:
        """A label in each cell if they fit, else in each block of one category; and its border."""
        grid, numbers = self.grid, self._panel_of(self.grid.numbers, number)

        def label(rows: tuple[int, int], columns: tuple[int, int]) -> Iterator[Shape]:
            at = rows[0], columns[0]
            size = self._font_size(rows[1] - rows[0], columns[1] - columns[0])
            if size >= _SMALLEST_FONT and at[0] * self.columns + at[1] < grid.numbers.size:
                x, y = sum(columns) / 2 * self.cell_width, sum(rows) / 2 * self.cell_height
                ink = ink_on(grid.palette[shades[at]]) if lit[at] else "#9ca3af"
                yield Label(x, y, grid.label(numbers[at]), size, ink, "middle")

        in_cells = self._font_size(1, 1) >= _SMALLEST_FONT
        for row, column in np.ndindex(numbers.shape) if in_cells else ():
            yield from label((row, row + 1), (column, column + 1))
        row_edges, column_edges = (
            [0],
            [0],
            *(edges.tolist() for edges in self.in_order(grid.edges)),
        )[-2:]
        if self.wrapped:
            row_edges = list(range(self.rows))
            column_edges = sorted({edge % self.columns for edge in column_edges})
        if not grid.edges or len(row_edges) * len(column_edges) > _MOST_BLOCKS:
            return
        keys = self._panel_of(grid.keys, number)
        for top, bottom in pairwise([*row_edges, self.rows]):
            for left, right in pairwise([*column_edges, self.columns]):
                x, y = left * self.cell_width, top * self.cell_height
                if left and keys[top, left] != keys[top, left - 1]:
                    yield Line(x, y, 0, (bottom - top) * self.cell_height, "#4b5563")
                if top and keys[top, left] != keys[top - 1, left]:
                    yield Line(x, y, (right - left) * self.cell_width, 0, "#4b5563")
                if grid.prints_categories and not in_cells:
                    yield from label((top, bottom), (left, right))

    def _font_size(self, rows: int, columns: int) -> int:
        by_width = (columns * self.cell_width - 2) / (self.grid.label_width * CHARACTER_WIDTH)
        return int(min(_FONT, rows * self.cell_height * 0.75, by_width))

    def _ticks(self, number: int) -> Iterator[Shape]:
        def every(pitch: float, room: float) -> int:
            return int(2 ** max(0, math.ceil(math.log2(room / pitch))))

        *outer, top, left = 0, 0, *self.in_order(self.grid.first_index)
        if self.wrapped:
            top, left = left, 0
        room = _text_width(str(left + self.columns - 1), 10) + 5
        for column in range(0, self.columns, every(self.cell_width, room)):
            yield Label(
                (column + 0.5) * self.cell_width, -8, str(left + column), 10, MUTED, "middle"
            )
        if self.wrapped or self.grid.numbers.ndim > 1:
            for row in range(0, self.rows, every(self.cell_height, 14)):
                y = (row + 0.5) * self.cell_height
                yield Label(-4, y, str(top + row * self.row_step), 10, MUTED, "end")
        if self.outer:
            index = [*np.add(np.unravel_index(number, self.outer), outer[2:]), ":", ":"]
            by_axis = (str(index[place]) for place in np.argsort(self.order))
            yield Label(0, -22, f"[{', '.join(by_axis)}]")


def _mark(style: str, x: float, y: float, width: float, height: float) -> list[Shape]:
    # A diagonal leaves a gap for the number of a cell that is large enough to have one.
    across, down = (0.3 * height,) * 2 if min(width, height) > 13 else (width / 2, height / 2)
    rising: list[Shape] = [Line(x, y + height, across, -down), Line(x + width, y, -across, down)]
    if style == "cross":
        return [*rising, Line(x, y, across, down), Line(x + width, y + height, -across, -down)]
    if style == "hatch":
        return rising
    if style == "dot":
        return [Box(x + 1, y + 1, 3, 3, INK)]
    return [
        Box(x, y, width, height, None, INK),
        Box(x + 1, y + 1, width - 2, height - 2, None, INK),
        *[Box(x + 2, y + 2, width - 4, height - 4, None, "white")] * (min(width, height) > 13),
    ]


def _legend(grid: Grid, panels: _Panels) -> Sketch:
    entries: list[tuple[list[Shape], float, str]] = []
    if grid.legend:
        entries.append(([], 0, f"{grid.legend}:"))
    if grid.key_entries:
        first, count = grid.key_entries
        entries += [([Box(0, 2, 12, 12, colour)], 16, name) for colour, name in first]
        entries += [([], 0, f"… {count} in all")] if count > len(first) else []
    else:
        bar: list[Shape] = [Box(2 * i, 2, 2, 12, c) for i, c in enumerate(grid.palette[2:])]
        low, high = map(number_text, grid.span)
        entries += [([], 0, low), (bar, 2 * len(bar) + 8, high)]
    entries += [(_mark(mark.style, 0, 2, 12, 12), 17, mark.label) for mark in grid.drawn_marks]
    if panels.outer:
        shown = f" (first {panels.shown} of {panels.count})" if panels.shown < panels.count else ""
        entries.append(
            ([], 0, f"panels: {', '.join(panels.in_order(grid.axis_names)[:-2])}{shown}")
        )
    legend, x, y = Sketch(0, 0), 0.0, 0
    for shapes, width, text in entries:
        entry = Sketch(width + _text_width(text, 11) + 6, 20, [*shapes, Label(width, 8, text)])
        if x and x + entry.width > _WIDTH:
            x, y = 0, y + 18
        legend.place(entry, x, y)
        x += entry.width
    return legend


def _text_width(text: str, size: int) -> float:
    return len(text) * size * CHARACTER_WIDTH
