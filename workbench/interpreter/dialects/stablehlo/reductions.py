"""Ops that apply a region of scalars across a tensor: map, reductions, windows and sort."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from workbench.interpreter.dialects.stablehlo.numbers import converted
from workbench.interpreter.dialects.stablehlo.regions import (
    ScalarFunction,
    combine_into,
    scalar_function,
)
from workbench.interpreter.dialects.stablehlo.shapes import padded
from workbench.interpreter.engine.definitions import Region, define
from workbench.interpreter.engine.site import Site

_FEW_WINDOWS = 64
"""A window this many times larger than the result is folded, and not walked element by element."""


@define("stablehlo.map")
def map_(op: Site, *inputs: Any, regions: Sequence[Region]) -> list[Any]:
    return [result[()] for result in scalar_function(op, regions)(*inputs)]


def _inputs_and_starts(op: Site, operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """In the types of the region, which may be wider."""
    promoted = [converted(*pair) for pair in zip(operands, op.result_types * 2, strict=True)]
    return promoted[: len(op.result_types)], promoted[len(op.result_types) :]


def _folded(combine: ScalarFunction, starts: list[Any], rows: list[Any]) -> list[Any]:
    """Reduces the first axis by neighbouring pairs, which keeps the elements' order."""
    while (count := len(rows[0])) > 1:
        pairs = combine(*(x[: count - 1 : 2] for x in rows), *(x[1::2] for x in rows))
        if count % 2:
            pairs = [np.concatenate([pair, x[-1:]]) for pair, x in zip(pairs, rows, strict=True)]
        rows = pairs
    if not count:
        return [np.broadcast_to(start, rows[0].shape[1:])[()] for start in starts]
    return [result[()] for result in combine(*starts, *(x[0] for x in rows))]


@define("stablehlo.reduce")
def reduce(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    inputs, starts = _inputs_and_starts(op, operands)
    axes, shape = sorted(op.attributes["dimensions"]), np.shape(inputs[0])
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    count = math.prod(shape[axis] for axis in axes)
    rows = [
        np.moveaxis(np.asarray(x), axes, range(len(axes))).reshape(count, *kept) for x in inputs
    ]
    return _folded(scalar_function(op, regions), starts, rows)


def window_attribute(op: Site, name: str, rank: int) -> Sequence[int]:
    given: Sequence[int] = op.attributes.get(name) or (1,) * rank
    return given


def padding_of(op: Site, rank: int) -> Any:
    """Two rows: the low padding of each axis, and the high."""
    given = op.attributes.get("padding")
    return given.array().T if given else np.zeros((2, rank), int)


def windows(x: Any, sizes: Sequence[int], strides: Sequence[int], spreads: Sequence[int]) -> Any:
    """A view whose first half of the axes picks a window, and whose second half runs inside it."""
    spans = [(size - 1) * spread + 1 for size, spread in zip(sizes, spreads, strict=True)]
    if any(not 0 < span <= size for span, size in zip(spans, x.shape, strict=True)):
        counts = [
            max((n - s) // by + 1, 0) for n, s, by in zip(x.shape, spans, strides, strict=True)
        ]
        return np.zeros((*counts, *sizes), x.dtype)
    steps = tuple(slice(None, None, step) for step in (*strides, *spreads))
    return sliding_window_view(np.asarray(x), spans)[steps]


def _windows_of(op: Site, x: Any, filling: Any) -> Any:
    keys = ("window_dimensions", "window_strides", "window_dilations", "base_dilations")
    sizes, strides, spreads, gaps = (window_attribute(op, key, x.ndim) for key in keys)
    lows, highs = padding_of(op, x.ndim)
    whole = padded(op, x, filling, lows, highs, np.subtract(gaps, 1))
    return windows(whole, sizes, strides, spreads)


@define("stablehlo.reduce_window")
def reduce_window(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    inputs, starts = _inputs_and_starts(op, operands)
    combine, rank = scalar_function(op, regions), inputs[0].ndim
    views = [_windows_of(op, *pair) for pair in zip(inputs, starts, strict=True)]
    shape, window = views[0].shape[:rank], views[0].shape[rank:]
    if math.prod(window) > _FEW_WINDOWS * math.prod(shape):
        rows = [np.moveaxis(x.reshape(*shape, math.prod(window)), -1, 0) for x in views]
        return _folded(combine, starts, rows)
    results = starts
    for at in np.ndindex(window):
        results = combine(*results, *(view[(..., *at)] for view in views))
    return [result[()] for result in results]


@define("stablehlo.select_and_scatter")
def select_and_scatter(
    op: Site, operand: Any, source: Any, start: Any, *, regions: Sequence[Region]
) -> list[Any]:
    keeps = scalar_function(op, regions, 0)
    values = _windows_of(op, operand, np.zeros((), operand.dtype))
    places = _windows_of(op, np.arange(operand.size).reshape(operand.shape), -1)
    best, chosen = np.zeros(source.shape, operand.dtype), np.full(source.shape, -1)
    for at in np.ndindex(values.shape[operand.ndim :]):
        value, place = values[(..., *at)], places[(..., *at)]
        takes = (place >= 0) & ((chosen < 0) | ~keeps(best, value)[0])
        best, chosen = np.where(takes, value, best), np.where(takes, place, chosen)
    result = np.full(operand.size, converted(start, op.type))
    updates = np.asarray(converted(source, op.type))[chosen >= 0]
    combine_into(scalar_function(op, regions, 1), [result], chosen[chosen >= 0], [updates])
    return [result.reshape(operand.shape)[()]]


@define("stablehlo.sort")
def sort(op: Site, *inputs: Any, regions: Sequence[Region]) -> list[Any]:
    return sorted_along(scalar_function(op, regions), inputs, op.attributes.get("dimension", -1))


def sorted_along(less: ScalarFunction, inputs: Sequence[Any], axis: int) -> list[Any]:
    """Always stable. A sorting network gives a permutation, whatever the comparator does."""
    rows = [np.moveaxis(x, axis, 0).copy() for x in inputs]
    origins = np.broadcast_to(np.indices(rows[0].shape, sparse=True)[0], rows[0].shape).copy()
    for low, high in _odd_even_merges(len(origins)):
        pairs = [(x[low], x[high]) for x in (*rows, origins)]
        before = less(*(value for pair in pairs[:-1] for value in pair))[0]
        after = less(*(value for pair in pairs[:-1] for value in pair[::-1]))[0]
        swaps = np.where(before == after, pairs[-1][0] > pairs[-1][1], after)
        for x, (a, b) in zip((*rows, origins), pairs, strict=True):
            x[low], x[high] = np.where(swaps, b, a), np.where(swaps, a, b)
    return [np.moveaxis(x, 0, axis) for x in rows]


def _odd_even_merges(count: int) -> Iterator[tuple[Any, Any]]:
    """Batcher's network: each stage's disjoint pairs of positions."""
    for level in range(max(count - 1, 0).bit_length()):
        run = 1 << level
        for distance in (run >> halvings for halvings in range(level + 1)):
            low = np.arange(distance % run, count - distance)
            in_turn = (low - distance % run) % (2 * distance) < distance
            low = low[in_turn & (low // (2 * run) == (low + distance) // (2 * run))]
            yield low, low + distance
