"""Gather and scatter. The passes work out positions by themselves, so this can judge them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.stablehlo.numbers import converted, fitted
from workbench.interpreter.dialects.stablehlo.regions import combine_into, scalar_function
from workbench.interpreter.engine.definitions import Region, define
from workbench.interpreter.engine.site import Site
from workbench.ir.dimension_numbers import DimensionNumbers

_IN_PLACE = {"stablehlo.add": np.add, "stablehlo.multiply": np.multiply}


def _index_vectors(numbers: DimensionNumbers, indices: Any) -> Any:
    """With the vector's axis first, and small enough that adding an offset cannot overflow."""
    indices = np.asarray(indices)
    if indices.dtype.itemsize == 8:
        indices = np.minimum(indices, 2**62)
    if numbers.index_vector_dim == indices.ndim:
        indices = indices[..., None]
    return np.moveaxis(indices.astype(np.int64), numbers.index_vector_dim, 0)


def _window_dimensions(numbers: DimensionNumbers, rank: int) -> list[int]:
    """The operand's dimensions that a window keeps, in the order of the window's axes."""
    return sorted(set(range(rank)).difference(numbers.collapsed, numbers.operand_batching))


def _full_index(
    numbers: DimensionNumbers, starts: Any, rank: int, shape: Sequence[int]
) -> list[Any]:
    """For each of the operand's dimensions: start index + batching index + window index."""
    counters = np.indices(shape, sparse=True)
    index: list[Any] = [np.zeros((1,) * len(shape), np.int64)] * rank
    for dimension, start in zip(numbers.index_map, starts, strict=True):
        index[dimension] = np.expand_dims(start, numbers.window_axes)
    in_indices = [each for axis, each in enumerate(counters) if axis not in numbers.window_axes]
    in_indices.insert(numbers.index_vector_dim, np.zeros(0, int))  # never a batching dimension
    for dimension, at in zip(numbers.operand_batching, numbers.indices_batching, strict=True):
        index[dimension] = in_indices[at]
    for dimension, axis in zip(_window_dimensions(numbers, rank), numbers.window_axes, strict=True):
        index[dimension] = index[dimension] + counters[axis]
    return index


@define("stablehlo.gather", "stablehlo.dynamic_gather")
def gather(op: Site, operand: Any, indices: Any, *given: Any) -> Any:
    """Each start is clamped so that its window fits."""
    numbers = DimensionNumbers.of(op.ir)
    sizes = given[0].tolist() if given else op.attributes["slice_sizes"]
    vectors = _index_vectors(numbers, indices)
    shape = list(vectors.shape[1:])
    kept = _window_dimensions(numbers, operand.ndim)
    for dimension, axis in zip(kept, numbers.window_axes, strict=True):
        shape.insert(axis, sizes[dimension])
    op.check_size(shape, op.type)
    if 0 in shape or not operand.size:
        return np.zeros(shape, op.dtype)[()]
    starts = [
        np.clip(start, 0, operand.shape[dimension] - max(sizes[dimension], 1))
        for dimension, start in zip(numbers.index_map, vectors, strict=True)
    ]
    index = _full_index(numbers, starts, operand.ndim, shape)
    return np.broadcast_to(operand[tuple(index)], shape)[()]


@define("stablehlo.torch_index_select")
def index_select(op: Site, operand: Any, indices: Any) -> Any:
    """A gather along one dimension, so its indices are clamped too."""
    operand, indices = np.asarray(operand), np.asarray(indices)
    batch, dimension = op.attributes["batch_dims"], op.attributes["dim"] % operand.ndim
    shape = (*operand.shape[:dimension], *indices.shape[batch:], *operand.shape[dimension + 1 :])
    op.check_size(shape, op.type)
    result = np.zeros(shape, op.dtype)
    for at in np.ndindex(shape[:batch]) if operand.size else ():
        result[at] = operand[at].take(indices[at], dimension - batch, mode="clip")
    return result[()]


@define("stablehlo.scatter")
def scatter(op: Site, *operands: Any, regions: Sequence[Region]) -> list[Any]:
    """An update that falls outside is dropped. Those to one position apply in order."""
    count, numbers = len(op.result_types), DimensionNumbers.of(op.ir)
    inputs, indices, updates = operands[:count], operands[count], operands[count + 1 :]
    sizes, shape = inputs[0].shape, updates[0].shape
    index = _full_index(numbers, _index_vectors(numbers, indices), len(sizes), shape)
    places, inside = np.int64(0), np.True_
    for at, size in zip(index, sizes, strict=True):
        places, inside = places * size + at, inside & (at >= 0) & (at < size)

    def landing(array: Any) -> Any:
        full = np.broadcast_to(array, shape)
        return full.ravel() if inside.all() else full[np.broadcast_to(inside, shape)]

    results = [
        np.array(converted(*pair)).ravel() for pair in zip(inputs, op.result_types, strict=True)
    ]
    landed = [landing(converted(*pair)) for pair in zip(updates, op.result_types, strict=True)]
    body = op.ir.regions[0][0]
    first, returned = body.ops[0], body.ops[-1].operands
    if len(body.ops) == 1 and returned == body.arguments[count:]:
        for result, update in zip(results, landed, strict=True):
            result[landing(places)] = update
    elif first.name in _IN_PLACE and (first.operands, first.results) == (body.arguments, returned):
        _IN_PLACE[first.name].at(results[0], landing(places), landed[0])
    else:
        combine_into(scalar_function(op, regions), results, landing(places), landed)
    return [
        fitted(x.reshape(sizes), type_) for x, type_ in zip(results, op.result_types, strict=True)
    ]
