"""Recovers slices, reshapes, reversals and transposes from an index table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from workbench.passes.building import i64_array, shape_of
from workbench.passes.stablehlo.editor import Editor, Native
from workbench.passes.stablehlo.tables import (
    Shape,
    Table,
    iota,
    ravel,
    strides_of,
    varying_axes,
    windows_of,
)


@dataclass(frozen=True)
class Strided:
    """Reshape the source to `view`, slice it, and reverse and transpose what is left."""

    view: Shape
    ranges: list[range]
    dimensions: list[int]
    """The dimension of the view that each varying axis of the read runs along."""
    backwards: list[int]

    def emit(self, editor: Editor, value: Native) -> Native:
        """The result has the varying axes only."""
        value = editor.slice(editor.reshape(value, self.view), self.ranges)
        if self.backwards:
            value = editor.make(
                "reverse", [value], shape_of(value), dimensions=i64_array(self.backwards)
            )
        kept = sorted(self.dimensions)
        value = editor.reshape(value, tuple(len(self.ranges[d]) for d in kept))
        return editor.transpose(value, [kept.index(d) for d in self.dimensions])


def as_strided(source: Shape, coordinates: Sequence[Table], shape: Shape) -> Strided | None:
    """`shape` has length one along each axis on which no coordinate varies."""
    if (line := _as_line(source, coordinates, shape)) is None:
        return None
    offset, steps = line
    lowest = offset + sum(step * (shape[axis] - 1) for axis, step in steps.items() if step < 0)
    descending = sorted(map(abs, steps.values()), reverse=True)
    units = [*accumulate(descending, math.gcd, initial=math.prod(source)), 1]
    regrouped = tuple(outer // inner for outer, inner in pairwise(units) if outer > inner)
    return _slice_of(source, lowest, steps, shape) or _slice_of(regrouped, lowest, steps, shape)


def _as_line(
    source: Shape, coordinates: Sequence[Table], shape: Shape
) -> tuple[int, dict[int, int]] | None:
    """The flat position of the first element and its step along each axis, if those tell all."""
    windows = windows_of(coordinates)
    rest = [t.min(keepdims=True) if d in windows.values() else t for d, t in enumerate(coordinates)]
    flat = ravel(rest, source, len(shape))
    offset = int(flat.flat[0])
    steps = {a: int(flat.flat[strides_of(flat.shape)[a]]) - offset for a in varying_axes(flat)}
    if not (flat == sum((step * iota(shape, a) for a, step in steps.items()), offset)).all():
        return None
    steps |= {axis: strides_of(source)[dimension] for axis, dimension in windows.items()}
    return offset, dict(sorted(steps.items()))


def _slice_of(view: Shape, lowest: int, steps: dict[int, int], shape: Shape) -> Strided | None:
    units = strides_of(view)
    ranges = [range(at, at + 1) for at in map(int, np.unravel_index(lowest, view))]
    dimensions: list[int] = []
    backwards = []
    for axis, step in steps.items():
        along = next((d for d, unit in enumerate(units) if unit <= abs(step)), None)
        if along is None or along in dimensions or step % units[along]:
            return None
        start, by = ranges[along].start, abs(step) // units[along]
        ranges[along] = range(start, start + by * shape[axis], by)
        if ranges[along][-1] >= view[along]:
            return None
        dimensions.append(along)
        backwards += [along] * (step < 0)
    return Strided(view, ranges, dimensions, backwards)
