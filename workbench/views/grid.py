"""An array of any rank as a grid of coloured cells, for the browser and for static pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.views.blocks import Column, Heading, Text, ViewBlock
from workbench.views.kit import palettes
from workbench.views.kit.sketch import number_text
from workbench.views.kit.wire import Remote
from workbench.wording import shortened

MOST_CELLS = 2**26
"""What one page may send to the browser."""
_MOST_SENT_NUMBERS = 2**20
_FEW_CELLS = 64
"""So few that each has room for its label."""
_LABEL_SAMPLE = 512
_LONGEST_AXIS_NAME = 32
_MOST_EASY_PANELS = 16


@dataclass
class Mark:
    cells: ArrayLike
    """A bool array of the grid's shape, or flat indices."""
    label: str
    style: Literal["outline", "cross", "hatch", "dot", "spot"] = "outline"
    """`spot` dims every other cell."""


@dataclass
class Layer:
    """More to say on hover: each cell's number picks one of the texts."""

    numbers: ArrayLike
    texts: Sequence[str]


@dataclass(eq=False)
class Grid(ViewBlock):
    front = "grid"
    values: ArrayLike
    title: str
    axes: Sequence[str] = ()
    legend: str = ""
    scale: Literal["numbers", "diverging", "categories"] = "numbers"
    """Numbers of both signs get the diverging colours too."""
    colours: ArrayLike | None = None
    """What the colour shows, where that is not `values`. A negative category is a blank cell."""
    limits: tuple[float, float] | None = None
    """The numbers that the colours must span, where that is more than its own."""
    names: Sequence[str] | None = None
    """A short label for each category."""
    details: Sequence[str] | None = None
    """Hover text for each category."""
    marks: Sequence[Mark] = ()
    link: str | None = None
    """Grids of one link and shape share hover, selection, axes, pan and zoom."""
    name: str | None = None
    """The control that a click sets to the cell's index."""
    height: int = 380
    members: Sequence[Sequence[int]] | None = None
    """Who is in each category. A click lights up all cells of one member, in every linked grid."""
    member_name: str = ""
    layers: Sequence[Layer] = ()
    origin: Sequence[int] = ()
    """The index of the first cell, when `values` is a window on a larger array."""

    @cached_property
    def numbers(self) -> NDArray[Any]:
        return _drawable(self.values)

    @cached_property
    def keys(self) -> NDArray[Any]:
        """What decides each cell's colour."""
        if self.colours is None:
            return self.numbers
        keys = _drawable(self.colours)
        keys = keys[..., np.newaxis] if np.iscomplexobj(self.values) else keys
        return np.broadcast_to(keys, self.numbers.shape)

    @cached_property
    def axis_names(self) -> list[str]:
        rank = np.ndim(self.values)
        given = [shortened(name, _LONGEST_AXIS_NAME) for name in self.axes[:rank]]
        names = [*given, *(f"dim {axis}" for axis in range(len(given), rank))]
        return [*names, "real, imaginary"] if np.iscomplexobj(self.values) else names

    @cached_property
    def plane(self) -> tuple[int, int]:
        """The axes of the rows and columns; negative where there is none. The rest are panels."""
        shape = self.numbers.shape
        if len(shape) <= 2:
            return len(shape) - 2, len(shape) - 1
        *others, columns = sorted(range(len(shape)), key=lambda axis: shape[axis] > 1)
        rows = others[-1]
        if self.numbers.size > _MOST_EASY_PANELS * shape[rows] * shape[columns]:
            rows = max(reversed(others), key=shape.__getitem__)
        return rows, columns

    @cached_property
    def first_index(self) -> list[int]:
        return [*self.origin, *[0] * self.numbers.ndim][: self.numbers.ndim]

    @cached_property
    def _not_finite(self) -> NDArray[np.intp]:
        is_float = self.keys.dtype.kind == "f"
        return np.flatnonzero(~np.isfinite(self.keys) if is_float else [])

    @cached_property
    def extremes(self) -> tuple[float, float] | None:
        """Its least and greatest finite number, if it has any."""
        finite = np.delete(self.keys, self._not_finite) if self._not_finite.size else self.keys
        return (finite.min().item(), finite.max().item()) if finite.size else None

    @cached_property
    def _diverges(self) -> bool:
        low, high = self.limits or self.extremes or (0, 0)
        return self.scale == "diverging" or low < 0 < high

    @cached_property
    def span(self) -> tuple[float, float]:
        """The numbers at the two ends of the colour scale."""
        low, high = self.limits or self.extremes or (0, 0)
        reach = max(abs(low), abs(high))
        return (-reach, reach) if self._diverges else (low, high)

    @cached_property
    def palette(self) -> tuple[str, ...]:
        """The blank cell's colour, that of NaN, then the scale."""
        if self.scale == "categories":
            scale: tuple[str, ...] = palettes.CATEGORIES
        else:
            scale = palettes.DIVERGING if self._diverges else palettes.SEQUENTIAL
        return (palettes.BLANK, palettes.NOT_A_NUMBER, *scale)

    @cached_property
    def shades(self) -> NDArray[np.uint8]:
        """Each cell's index into `palette`."""
        if self.scale == "categories":
            shades = self.keys % len(palettes.CATEGORIES) + 2
            return np.where(self.keys < 0, 0, shades).astype(np.uint8)
        low, high = (end / 2 for end in self.span)  # halved, so that no difference overflows
        with np.errstate(all="ignore"):
            share = np.atleast_1d(self.keys / 2 - low)
            if high > low:
                share /= high - low
            elif self._diverges:
                share += 0.5
            np.clip(share, 0, 1, out=share)
            shades = (share * (palettes.STEPS - 1) + 2.5).astype(np.uint8)
        shades[np.isnan(share)] = 1
        return np.reshape(shades, self.keys.shape)

    @cached_property
    def prints_categories(self) -> bool:
        return self.scale == "categories" and self.colours is None

    def label(self, number: Any) -> str:
        """What a cell that holds `number` prints."""
        if not self.prints_categories:
            return number_text(number)
        name = "" if number < 0 else self.category_name(int(number))
        return name if len(name) <= self._longest_name else f"{name[: self._longest_name - 1]}…"

    @property
    def _longest_name(self) -> int:
        return 28 if self.numbers.size <= _FEW_CELLS else 14

    def category_name(self, category: int) -> str:
        return self.names[category] if self.names else str(category)

    @cached_property
    def label_width(self) -> int:
        """In characters: enough for the extremes and for a sample of the cells."""
        if self.prints_categories and self.names:
            return min(self._longest_name, max(map(len, self.names)))
        flat = self.numbers.ravel()
        sample = [flat.min(), flat.max(), *flat[:: max(1, flat.size // _LABEL_SAMPLE) | 1]]
        return max(1, *(len(self.label(number)) for number in sample))

    @cached_property
    def edges(self) -> list[NDArray[np.uint32]]:
        """For each axis, where runs of one category start: they cut the grid into even blocks."""
        keys, edges = self.keys, []
        for axis in range(keys.ndim if self.scale == "categories" else 0):
            along = np.moveaxis(keys, axis, 0)
            changes = (along[1:] != along[:-1]).any(axis=tuple(range(1, keys.ndim)))
            edges.append(np.flatnonzero([True, *changes]).astype(np.uint32))
        return edges

    @cached_property
    def key_entries(self) -> tuple[list[tuple[str, str]], int] | None:
        """The first few colours in use with their names, and how many there are.

        `None` where the legend is a bar from one end of `span` to the other.
        """
        if self.scale == "categories":
            return self._categories_in_use()
        if np.asarray(self.values).dtype == bool and self.span == (0, 1):
            return [(self.palette[2], "0"), (self.palette[-1], "1")], 2
        if self.span[0] < self.span[1]:
            return None
        colour = self.palette[2 + palettes.STEPS // 2 * self._diverges]
        return ([(colour, number_text(self.span[0]))], 1) if self.extremes else ([], 0)

    def _categories_in_use(self) -> tuple[list[tuple[str, str]], int]:
        corners = np.ravel(self.keys[np.ix_(*self.edges)])
        ordered = np.sort(corners[corners >= 0], kind="stable")  # np.unique is slow to import
        used = ordered[np.diff(ordered, prepend=-1) != 0]
        colours = palettes.CATEGORIES
        first = map(int, used[: len(colours)])
        return [(colours[key % len(colours)], self.category_name(key)) for key in first], len(used)

    @cached_property
    def drawn_marks(self) -> list[Mark]:
        """With cells as flat indices. A NaN gets a mark too, so that one among millions shows."""
        marks = [replace(mark, cells=self.marked_cells(mark)) for mark in self.marks]
        if (count := self._not_finite.size) and self.numbers.size > _FEW_CELLS:
            cells = self._not_finite.astype(np.uint32)
            marks.append(Mark(cells, f"NaN or infinite ({count:,})", "cross"))
        return marks

    def marked_cells(self, mark: Mark) -> NDArray[np.uint32]:
        cells = np.asarray(mark.cells)
        if cells.dtype == bool:
            cells = np.flatnonzero(np.broadcast_to(cells, np.shape(self.values)))
        cells = cells.ravel()
        if np.iscomplexobj(self.values):
            cells = np.concatenate([2 * cells, 2 * cells + 1])
        return cells[(cells >= 0) & (cells < self.numbers.size)].astype(np.uint32)

    def data(self) -> dict[str, Any]:
        if not self.numbers.size:
            return Column(Heading(self.title), Text("No elements.", "muted")).data()
        is_remote = self.numbers.size > _MOST_SENT_NUMBERS and not self.prints_categories
        passed_on = ("title", "legend", "scale", "names", "details", "link", "name", "height")
        return {name: getattr(self, name) for name in ("front", *passed_on)} | {
            "shape": self.numbers.shape,
            "axes": self.axis_names,
            "numbers": Remote(self.numbers) if is_remote else _narrowed(self.numbers),
            "keys": None if self.colours is None else _narrowed(self.keys),
            "shades": self.shades,
            "palette": self.palette,
            "span": None if self.key_entries else [number_text(end) for end in self.span],
            "key": self.key_entries,
            "labelWidth": self.label_width,
            "edges": self.edges,
            "marks": self.drawn_marks,
            "members": self.members,
            "memberName": self.member_name,
            "layers": [Layer(_narrowed(_drawable(x.numbers)), x.texts) for x in self.layers],
            "plane": self.plane,
            "origin": self.first_index,
        }


def _drawable(values: ArrayLike) -> NDArray[Any]:
    """In a type that browsers have. A complex number's parts go on one more axis."""
    array = np.asarray(values)
    if array.dtype.kind == "c":
        return np.stack([array.real, array.imag], axis=-1)
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind in "iu" or array.dtype == np.float64:
        return array
    return array.astype(np.float32, copy=False)


def _narrowed(array: NDArray[Any]) -> NDArray[Any]:
    if array.dtype.kind == "f" or not array.size:
        return array
    low, high = int(array.min()), int(array.max())
    for dtype in (np.int8, np.int16, np.int32):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            return array.astype(dtype, copy=False)
    return array
