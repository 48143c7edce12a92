"""Index tables in compact form: an axis along which a table does not vary has length one.

A scratch of 375 values for each of a million elements then costs as much as one of 375.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Table = NDArray[Any]
Shape = tuple[int, ...]

SMALL = 4096
"""A table of up to this many entries may be written into the IR without a second thought."""
LARGEST = 2**26
"""No table of more entries is computed."""


def unbroadcast(table: Table) -> Table:
    """Cuts the axes that NumPy itself only repeats. It reads no entry."""
    return table[(*(slice(None if stride else 1) for stride in table.strides), ...)]


def compact(table: Table) -> Table:
    table = unbroadcast(np.asarray(table))
    for axis in range(table.ndim):
        if table.shape[axis] > 1:
            first = part(table, axis, 0, 1)
            if (part(table, axis, -1, None) == first).all() and (table == first).all():
                table = first
    return table


def part(table: Table, axis: int, start: int, stop: int | None) -> Table:
    if table.shape[axis] == 1:
        return table
    return table[(slice(None),) * axis + (slice(start, stop),)]


def iota(shape: Shape, axis: int) -> Table:
    return np.arange(shape[axis]).reshape([-1 if a == axis else 1 for a in range(len(shape))])


def zeros(rank: int) -> Table:
    return np.zeros((1,) * rank, np.int64)


def varying_axes(table: Table) -> list[int]:
    return [axis for axis, size in enumerate(table.shape) if size > 1]


def joint_size(tables: Sequence[Table]) -> int:
    return math.prod(map(max, zip(*(table.shape for table in tables), strict=True)))


def strides_of(shape: Sequence[int]) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]


def ravel(coordinates: Sequence[Table], shape: Sequence[int], rank: int) -> Table:
    terms = zip(coordinates, strides_of(shape), strict=True)
    return np.asarray(sum((table * stride for table, stride in terms), zeros(rank)))


def windows_of(coordinates: Sequence[Table], *others: Table) -> dict[int, int]:
    """The axes that only count up along one dimension, each with that dimension.

    Neither another coordinate nor any of `others` varies along such an axis.
    """
    windows = {}
    for dimension, table in enumerate(coordinates):
        if len(axes := varying_axes(table)) == 1:
            users = sum(each.shape[axes[0]] > 1 for each in (*coordinates, *others))
            if users == 1 and (np.diff(table.ravel()) == 1).all():
                windows[axes[0]] = dimension
    return dict(sorted(windows.items()))
