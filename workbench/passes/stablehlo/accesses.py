"""Which position of its operand each element of a gather, slice or scatter touches."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from workbench.ir.dimension_numbers import DimensionNumbers
from workbench.ir.model import Op
from workbench.passes.stablehlo.dimensions import (
    batching_dimensions,
    shape_of,
    window_dimensions,
)
from workbench.passes.stablehlo.tables import Shape, Table, compact, iota, unbroadcast, zeros

_FAR_OUTSIDE = 2**62


@dataclass(frozen=True, eq=False)
class ScratchAccess:
    shape: Shape
    """Of what is read, or of the updates."""
    coordinates: list[Table]
    """For each dimension of the operand, a compact table over `shape`."""

    @classmethod
    def strided(cls, shape: Shape, starts: Sequence[int], steps: Sequence[int]) -> "ScratchAccess":
        return cls(shape, [starts[a] + steps[a] * iota(shape, a) for a in range(len(shape))])

    @classmethod
    def whole(cls, shape: Shape) -> "ScratchAccess":
        return cls.strided(shape, [0] * len(shape), [1] * len(shape))


@dataclass(frozen=True, eq=False)
class Writes(ScratchAccess):
    inside: Table
    """Which updates land in the operand. The rest are dropped."""
    straddles: bool
    """Whether some window is partly outside, where the specification and XLA disagree."""


def index_components(op: Op, indices: Table) -> list[Table]:
    """The first entry of every index vector, then the second, and so on."""
    along = DimensionNumbers.of(op).index_vector_dim
    if along == indices.ndim:
        return [indices]
    return [np.moveaxis(indices, along, 0)[k, ...] for k in range(indices.shape[along])]


def gather_access(op: Op, components: Sequence[Table]) -> ScratchAccess:
    """Each start is clamped so that its window fits."""
    operand, shape = shape_of(op.operands[0]), shape_of(op.results[0])
    starts, offsets = _starts_and_offsets(op, components, len(operand), shape)
    rooms = np.subtract(operand, op.attributes["slice_sizes"])
    places = zip(starts, offsets, rooms, strict=True)
    return ScratchAccess(
        shape, [compact(np.clip(start, 0, room)) + step for start, step, room in places]
    )


def scatter_access(op: Op, components: Sequence[Table]) -> Writes:
    """What is out of range is dropped, dimension by dimension."""
    operand, shape = shape_of(op.operands[0]), shape_of(op.operands[-1])
    starts, offsets = _starts_and_offsets(op, components, len(operand), shape)
    coordinates = [np.asarray(start + step) for start, step in zip(starts, offsets, strict=True)]
    inside = fits = zeros(len(shape)) == 0
    for start, offset, at, size in zip(starts, offsets, coordinates, operand, strict=True):
        inside = inside & compact((at >= 0) & (at < size))
        fits = fits & compact((start >= 0) & (start + offset.max(initial=0) < size))
    return Writes(shape, coordinates, compact(inside), bool((inside & ~fits).any()))


def _starts_and_offsets(
    op: Op, components: Sequence[Table], rank: int, shape: Shape
) -> tuple[list[Table], list[Table]]:
    numbers = DimensionNumbers.of(op)
    starts, offsets = [zeros(len(shape))] * rank, [zeros(len(shape))] * rank
    for dimension, component in zip(numbers.index_map, components, strict=True):
        start = compact(_as_int64(unbroadcast(component)))
        starts[dimension] = np.expand_dims(start, numbers.window_axes)
    counted = window_dimensions(numbers, rank) | batching_dimensions(numbers, len(shape))
    for dimension, axis in counted.items():
        offsets[dimension] = iota(shape, axis)
    return starts, offsets


def _as_int64(starts: Table) -> Table:
    """Leaves room to add a window's offset without wrapping round."""
    if starts.dtype.itemsize == 8:
        starts = np.minimum(starts, _FAR_OUTSIDE)
    return np.asarray(starts, np.int64)
