"""The sorts, scans and scatters that IREE keeps beside linalg, and torch-mlir as `tm_tensor`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.reductions import sorted_along
from workbench.interpreter.dialects.stablehlo.regions import combine_into, scalar_function
from workbench.interpreter.engine.definitions import Region, define, define_yields
from workbench.interpreter.engine.site import Site

define_yields("iree_linalg_ext.yield", "tm_tensor.yield")


def _require_tensors(op: Site) -> None:
    if op.machine.shape or not op.result_types:
        op.unsupported("it runs only on tensors, outside of any batch")


@define("iree_linalg_ext.sort", "tm_tensor.sort", carries=True)
def sort(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    """With no inputs, it sorts its outputs."""
    _require_tensors(op)
    given = [op.defined(each) for each in operands[: len(op.result_types)]]
    return sorted_along(scalar_function(op, regions), given, op.attributes["dimension"])


@define("iree_linalg_ext.topk", "tm_tensor.topk", carries=True)
def top_k(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    """What the outputs hold competes with the input. Of equal values, the lower index wins."""
    _require_tensors(op)
    values, *indices, best, best_indices = map(op.defined, operands)
    axis, precedes = op.attributes["dimension"], scalar_function(op, regions)
    indices = indices or [np.indices(values.shape, best_indices.dtype)[axis]]

    def less(a: Any, b: Any, i: Any, j: Any) -> list[Any]:
        (before,), (after,) = precedes(a, b), precedes(b, a)
        return [np.where(before == after, i < j, before)]

    joined = [np.concatenate(pair, axis) for pair in ((best, values), (best_indices, indices[0]))]
    return [each.take(range(best.shape[axis]), axis) for each in sorted_along(less, joined, axis)]


@define("iree_linalg_ext.scan", "tm_tensor.scan", carries=True)
def scan(op: Site, values: Any, _: Any, start: Any, regions: Sequence[Region]) -> list[Any]:
    """Only an exclusive scan starts from the accumulator. The last element is left in it."""
    _require_tensors(op)
    axis, combine = op.attributes["dimension"], scalar_function(op, regions)
    rows = list(np.moveaxis(op.defined(values), axis, 0))
    if not rows:
        return [values, start]
    if not op.attributes["inclusive"]:
        rows = [op.defined(start), *rows[:-1]]
    for index in range(1, len(rows)):
        (rows[index],) = combine(rows[index - 1], rows[index])
    return [np.stack(rows, axis), rows[-1][()]]


@define("iree_linalg_ext.scatter", "tm_tensor.scatter", carries=True)
def scatter(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    """The region takes the update first. Unlike StableHLO's, an index must be in range."""
    _require_tensors(op)
    if len(operands) != 3:
        op.unsupported("it has a mask")
    updates, indices, original = map(op.defined, operands)
    mapped = op.attributes["dimension_map"]
    is_torch = op.name.startswith("tm_tensor")
    window = updates.shape[1 if is_torch else updates.ndim - original.ndim + len(mapped) :]
    starts = indices.reshape(-1, len(mapped), *[1] * len(window)).astype(np.int64)
    index = [0] * (original.ndim - len(window)) + list(np.indices(window, sparse=True))
    for column, dimension in enumerate(mapped):
        index[dimension] = index[dimension] + starts[:, column]
    try:
        places = np.ravel_multi_index(index, original.shape)
    except ValueError:
        op.fault("out-of-bounds", "names elements outside its tensor")
    result, combine = original.flatten(), scalar_function(op, regions)
    combine_into(lambda old, new: combine(new, old), [result], places.ravel(), [updates.ravel()])
    return [result.reshape(original.shape)]
