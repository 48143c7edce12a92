"""An operand as the loops of a structured op see it, through its indexing map."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric.values import bits
from workbench.ir.affine import AffineExpr, AffineMap

Shape = Sequence[int]


def dims_of(map_: AffineMap) -> list[int]:
    """The loops that are results of the map by themselves."""
    return [result.value for result in map_.results if result.kind == "dim"]


def over_loops(map_: AffineMap, sizes: Shape, array: Any) -> Any:
    """The operand with one axis for each loop, of size 1 where it ignores that loop."""
    results, dims, array = map_.results, dims_of(map_), np.asarray(array)
    batch = array.shape[len(results) :]
    if len(set(dims)) == len(results):
        used = array[(*(slice(sizes[dim]) for dim in dims), ...)]
        order = sorted(range(len(dims)), key=dims.__getitem__)
        shape = [size if dim in dims else 1 for dim, size in enumerate(sizes)]
        return used.transpose([*order, *range(len(dims), array.ndim)]).reshape([*shape, *batch])
    if not all(map(is_linear, results)):
        grid = [count_along(size, dim, len(sizes)) for dim, size in enumerate(sizes)]
        index = [padded(result.evaluate(grid), len(sizes)) for result in results]
        return array[tuple(index)]
    starts, factors = zip(*(linear_terms(result, len(sizes)) for result in results), strict=True)
    strides = (np.array(array.strides[: len(results)]) @ np.array(factors, int)).tolist()
    shape = [n if any(f[dim] for f in factors) else 1 for dim, n in enumerate(sizes)]
    corner = bits(array)[tuple(slice(start, None) for start in starts)]
    view = as_strided(corner, (*shape, *batch), (*strides, *array.strides[len(results) :]))
    return view.view(array.dtype)


def padded(array: Any, axes: int) -> Any:
    return np.reshape(array, (1,) * (axes - np.ndim(array)) + np.shape(array))


def is_linear(expression: AffineExpr) -> bool:
    return expression.kind in ("dim", "constant", "add", "mul") and all(
        map(is_linear, expression.operands)
    )


@cache
def linear_terms(expression: AffineExpr, rank: int) -> tuple[int, list[int]]:
    """Its constant, and the factor of each dim."""
    start = expression.evaluate([0] * rank)
    return start, [expression.evaluate(unit) - start for unit in np.eye(rank, dtype=int).tolist()]


def span_of(expression: AffineExpr, sizes: Shape) -> tuple[int, int]:
    """The least and the greatest value that it takes."""
    if expression.kind == "dim":
        return 0, sizes[expression.value] - 1
    if is_linear(expression):
        start, factors = linear_terms(expression, len(sizes))
        ends = [factor * (size - 1) for factor, size in zip(factors, sizes, strict=True)]
        return start + sum(min(end, 0) for end in ends), start + sum(max(end, 0) for end in ends)
    taken = expression.evaluate(
        [count_along(size, dim, len(sizes)) for dim, size in enumerate(sizes)]
    )
    return int(np.min(taken)), int(np.max(taken))
