"""Sums of products: matrix products, convolutions and their kin, handed to BLAS where it can."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.numeric.integers import signed, width_of, wrap_integer
from workbench.interpreter.numeric.reductions import (
    FEW_TERMS,
    IN_ORDER_POINTS,
    combiner,
    sums_in_order,
    taint,
)
from workbench.interpreter.numeric.values import part_along, split, widen
from workbench.ir.types import Type

_MOST_COPIED = 2**22
"""Overlapping windows are spelled out for BLAS in pieces of about this many elements."""
_MOST_PRODUCTS = 2**34
"""In one call of BLAS, during which nothing sees a timeout or an interrupt."""


def sum_of_products(
    a: Any, b: Any, axes: Sequence[int], start: Any, type_: Type, tick: Callable[[], None]
) -> Any:
    """`start + (a * b).sum(axes, keepdims=True)`, for arrays with as many axes."""
    left, right, first = (split(value)[0] for value in (a, b, start))
    add, shape = combiner("add", type_), np.broadcast_shapes(left.shape, right.shape)
    axes, points = sorted(axis % len(shape) for axis in axes), math.prod(shape)
    # Where no element is used twice, as in a filter of one channel, BLAS has nothing to gain.
    is_filter = points == max(left.size, right.size) and left.itemsize >= 4
    is_filter = is_filter and math.prod(shape[axis] for axis in axes) <= FEW_TERMS
    in_order = not add.is_integer and (is_filter or sums_in_order(left.dtype, points))
    if points <= IN_ORDER_POINTS:
        total = add.reduce(combiner("mul", type_)(left, right), axes, first)
    elif in_order:
        total = _step_by_step(left, right, axes, first, type_, tick)
    elif add.is_integer:
        left, right = (signed(x, width_of(type_)) for x in (left, right))
        total = add(first, wrap_integer(_of_integers(left, right, axes, tick), type_))
    else:
        total = _in_pieces(widen(left), widen(right), axes, tick)
        fits = total.shape == np.broadcast_shapes(total.shape, first.shape)
        total = np.add(total, widen(first), out=total if fits else None)
        total = total.astype(left.dtype, copy=False)
    return taint(total, axes, a, b, start)


def _step_by_step(
    a: Any, b: Any, axes: Sequence[int], total: Any, type_: Type, tick: Callable[[], None]
) -> Any:
    """Rounds after each product and each sum, and holds few products at a time."""
    shape = np.broadcast_shapes(a.shape, b.shape)
    axis = next((axis for axis in axes if shape[axis] > 1), None)
    if axis is None:
        return total + a * b
    if math.prod(shape) <= IN_ORDER_POINTS:
        return combiner("add", type_).reduce(a * b, axes, total)
    length = max(shape[axis] * IN_ORDER_POINTS // math.prod(shape), 1)
    for at in range(0, shape[axis], length):
        parts = [part_along(x, axis, slice(at, at + length)) for x in (a, b)]
        total = _step_by_step(parts[0], parts[1], axes, total, type_, tick)
        tick()
    return total


def _of_integers(a: Any, b: Any, axes: Sequence[int], tick: Callable[[], None]) -> Any:
    terms = math.prod(max(a.shape[axis], b.shape[axis]) for axis in axes)
    most = terms * math.prod(max(-int(x.min()), int(x.max())) for x in (a, b))
    exact = np.float32 if most <= 2**24 else np.float64 if most <= 2**53 else np.int64
    return _in_pieces(a, b, axes, tick, exact).astype(np.int64, copy=False)


def _in_pieces(
    a: Any, b: Any, axes: Sequence[int], tick: Callable[[], None], dtype: Any = None
) -> Any:
    large = max(a, b, key=np.size)
    free = [axis for axis, size in enumerate(large.shape) if size > 1 and axis not in axes]
    pieces = math.prod(np.broadcast_shapes(a.shape, b.shape)) // _MOST_PRODUCTS
    if _overlaps_itself(large):
        pieces = max(pieces, large.size // _MOST_COPIED)
    if not free or pieces < 2:
        tick()
        return _multiplied(np.asarray(a, dtype), np.asarray(b, dtype), axes)
    size = large.shape[free[0]]
    length = max(size // pieces, 1)
    parts = []
    for at in range(0, size, length):
        left, right = (part_along(x, free[0], slice(at, at + length)) for x in (a, b))
        parts.append(_in_pieces(left, right, axes, tick, dtype))
    return np.concatenate(parts, free[0])


def _overlaps_itself(array: Any) -> bool:
    low, high = np.lib.array_utils.byte_bounds(array)
    return bool(high - low < array.nbytes)


def _multiplied(a: Any, b: Any, axes: Sequence[int]) -> Any:
    """As one batched matrix product."""
    a, b = (
        x.sum(alone, x.dtype, keepdims=True)
        if (alone := tuple(axis for axis in axes if other.shape[axis] == 1 < x.shape[axis]))
        else x
        for x, other in ((a, b), (b, a))
    )
    shape = np.broadcast_shapes(a.shape, b.shape)
    kept = [axis for axis in range(len(shape)) if axis not in axes]
    rows = [axis for axis in kept if b.shape[axis] == 1]
    columns = [axis for axis in kept if a.shape[axis] == 1 < b.shape[axis]]
    batch = [axis for axis in kept if axis not in rows + columns]

    def count(group: Sequence[int]) -> int:
        return math.prod(shape[axis] for axis in group)

    has_long_rows = _run_length(max(a, b, key=np.size), axes) > FEW_TERMS
    if batch and min(count(rows), count(columns)) == 1 and not has_long_rows:
        every = list(range(len(shape)))  # depthwise: BLAS would gain nothing
        return np.expand_dims(np.einsum(a, every, b, every, kept), tuple(axes))

    def matrices(x: Any, down: Sequence[int], across: Sequence[int], unused: Sequence[int]) -> Any:
        if _run_length(x, down) > _run_length(x, across):  # if it has to be copied, then in rows
            return matrices(x, across, down, unused).mT
        ordered = x.transpose(*batch, *down, *across, *unused)
        return ordered.reshape(count(batch), count(down), count(across))

    result = matrices(a, rows, axes, columns) @ matrices(b, axes, columns, rows)
    order = [*batch, *rows, *columns, *axes]
    result = result.reshape([1 if axis in axes else shape[axis] for axis in order])
    return result.transpose(np.argsort(order))


def _run_length(array: Any, axes: Sequence[int]) -> int:
    """How many elements lie side by side in memory along the last of these axes."""
    return array.shape[axes[-1]] if axes and array.strides[axes[-1]] == array.itemsize else 0
