"""Writes a read as one gather from a pool: its sources, flattened and laid end to end.

The axis that the sources carry along, such as the element's, goes last. The gather then copies
whole rows, and XLA computes each row once, in a loop that it can vectorise.
"""

import math
from collections.abc import Hashable, Set
from dataclasses import dataclass

import numpy as np

from workbench.ir.model import Value
from workbench.passes.stablehlo.constants import splat_of
from workbench.passes.stablehlo.dimensions import shape_of
from workbench.passes.stablehlo.editor import Editor, Native
from workbench.passes.stablehlo.gathers import gather, table_entries
from workbench.passes.stablehlo.reads import Read, ReadSource
from workbench.passes.stablehlo.tables import (
    SMALL,
    Shape,
    Table,
    compact,
    iota,
    ravel,
    windows_of,
    zeros,
)

_ALIASING_LENGTH = 256
_SPARE_COLUMNS = 16
_SPARSE = 32
"""A source of which fewer than one row in this many is read gives the pool only those rows."""


@dataclass(frozen=True)
class _Rows:
    """What one source adds to the pool."""

    value: Value
    count: int
    carried: tuple[tuple[int, int], ...] = ()
    """For each axis of a row: the source's dimension, and where along it the row starts."""
    picked: tuple[int, ...] = ()

    def emit(self, editor: Editor, row: Shape) -> Native:
        value, shape, starts = editor[self.value], shape_of(self.value), dict(self.carried)
        if (splat := splat_of(self.value)) is not None:
            return editor.literal(splat, (1, *row), value.type.element_type)
        rest = [dimension for dimension in range(len(shape)) if dimension not in starts]
        if self.picked and rest:
            rows = (self.count, *row)
            picked = np.reshape(self.picked, (-1,) + (1,) * len(row))
            at = dict(zip(rest, np.unravel_index(picked, [shape[d] for d in rest]), strict=True))
            at |= {d: start + iota(rows, 1 + k) for k, (d, start) in enumerate(self.carried)}
            return gather(editor, value, [at[d] for d in range(len(shape))], rows, picked)
        ranges = list(map(range, shape))
        for (dimension, start), size in zip(self.carried, row, strict=True):
            ranges[dimension] = range(start, start + size)
        arranged = editor.transpose(editor.slice(value, ranges), [*rest, *starts])
        return editor.reshape(arranged, (self.count, *row))


class Pool:
    def __init__(self, read: Read, reread: Set[Value], spaced: bool) -> None:
        """Sources in `reread` are gathered whole first, so that XLA computes them only once.

        `spaced` keeps the rows from lying a power of two apart. Many such rows, read side by
        side, fall into the same sets of the cache and evict each other.
        """
        self._spaced = spaced
        self.shape = read.shape
        axes = _carried_axes(read)
        self.row = tuple(read.shape[axis] for axis in axes)
        self._parts: list[_Rows] = []
        places, count = zeros(len(read.shape)), 0
        for index, source in enumerate(read.sources):
            rows, own_places = _rows_of(source, read, axes, source.value in reread)
            places = np.where(read.choice == index, count + own_places, places)
            self._parts.append(rows)
            count += rows.count
        self._coordinates = [compact(places), *(iota(read.shape, axis) for axis in axes)]
        self.entries = max(
            table_entries(self._coordinates, self._coordinates[0]),
            *(len(r.picked) for r in self._parts),
        )
        self.size = count * math.prod(self.row)
        self.key: Hashable = (self.row, *self._parts)
        """Reads with the same key share one pool."""

    def emit(self, editor: Editor) -> Native:
        pool = editor.concatenate([rows.emit(editor, self.row) for rows in self._parts], 0)
        if not self._spaced or len(self.row) != 1 or self.row[0] % _ALIASING_LENGTH:
            return gather(editor, pool, self._coordinates, self.shape, self._coordinates[0])
        # Longer rows, cut back afterwards. XLA would simplify a pad away.
        spare = editor.slice(pool, [range(self.size // self.row[0]), range(_SPARE_COLUMNS)])
        along = self._coordinates[1].shape.index(self.row[0])
        shape = tuple(n + _SPARE_COLUMNS * (axis == along) for axis, n in enumerate(self.shape))
        at = [self._coordinates[0], iota(shape, along)]
        longer = gather(editor, editor.concatenate([pool, spare], 1), at, shape, at[0])
        return editor.slice(longer, list(map(range, self.shape)))


def _carried_axes(read: Read) -> list[int]:
    """The longest axis that all sources carry, and more of them if the table would be large."""
    moving = [source for source in read.sources if splat_of(source.value) is None]
    windows = [set(windows_of(source.coordinates, read.choice)) for source in moving]
    shared = sorted(set.intersection(*windows) if windows else (), key=read.shape.__getitem__)
    axes: list[int] = []
    entries = math.prod(read.shape)
    while shared and (not axes or entries > SMALL):
        axes.append(shared.pop())
        entries //= read.shape[axes[-1]]
    return sorted(axes)


def _rows_of(source: ReadSource, read: Read, axes: list[int], once: bool) -> tuple[_Rows, Table]:
    """Also gives the row that each element of the read takes."""
    rank, value, coordinates = len(read.shape), source.value, source.coordinates
    if splat_of(value) is not None:
        return _Rows(value, 1), zeros(rank)
    shape, windows = shape_of(value), windows_of(coordinates, read.choice)
    starts = {windows[axis]: int(coordinates[windows[axis]].min()) for axis in axes}
    rest = [dimension for dimension in range(len(shape)) if dimension not in starts]
    places = ravel([coordinates[d] for d in rest], [shape[d] for d in rest], rank)
    count = math.prod(shape[d] for d in rest)
    if once:
        return _Rows(value, count, tuple(starts.items()), tuple(range(count))), places
    wanted, renumbered = np.unique(places, return_inverse=True)
    # Copying an update costs less than the scatter did. Nothing pays for copying the input.
    if len(wanted) * (1 if source.is_input else _SPARSE) < count:
        rows = _Rows(value, len(wanted), tuple(starts.items()), tuple(wanted.tolist()))
        return rows, renumbered.reshape(places.shape)
    return _Rows(value, count, tuple(starts.items())), places
