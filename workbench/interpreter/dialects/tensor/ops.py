"""Tensors: making them, reshaping them and reading their elements. Slices are in `tensor_slices`.

An unranked tensor is an array like any other, and never has leading axes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.data_movement import (
    check_inside,
    copy_for_writing,
    define_move,
    move_elements,
    place_elements,
    shape_of,
    take_elements,
)
from workbench.interpreter.engine.definitions import Region, define, define_yields
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric.values import (
    Undefined,
    align_batches,
    batch_shape,
    expand,
    rank_of,
    reshape,
    split,
)
from workbench.ir.types import element_of
from workbench.runs.result import Buffer
from workbench.wording import times

define_yields("tensor.yield")


def sizes_of(tensor: Any, type_: Any) -> tuple[int, ...]:
    return split(tensor)[0].shape if type_.shape is None else shape_of(tensor, len(type_.shape))


def checked_shape(op: Site, sizes: Sequence[Any]) -> list[int]:
    """The sizes of a tensor that the op is about to make."""
    shape = [op.uniform(op.defined(size), "a size") for size in sizes]
    if min(shape, default=0) < 0:
        op.fault("undefined", f"makes a tensor of shape {times(shape)}")
    op.check_size(shape, op.type)
    return shape


def result_shape(op: Site, dynamic: Sequence[Any]) -> list[int]:
    rest = iter(dynamic)
    return checked_shape(op, [next(rest) if size is None else size for size in op.type.shape])


def as_read(op: Site, tensor: Any, position: int = 0) -> Any:
    """An operand whose elements the op looks at. Only that makes unset ones a fault to return,
    just as a load does for a buffer, so a program has the same faults before bufferization."""
    if not isinstance(tensor, Undefined):
        return tensor
    cause, operand = tensor.cause, op.ir.operands[position]
    if cause.kind != "uninitialized" or cause.buffer:
        return tensor
    shape = sizes_of(tensor, operand.type)
    buffer = Buffer(operand.name, shape, element_of(operand.type).text, line=cause.line)
    text = f"reads elements of {operand.name} that were never written"
    advice = f"They come from {cause.op} at line {cause.line}."
    cause = op.describe("uninitialized", text, advice=advice, buffer=buffer)
    return Undefined(tensor.data, tensor.where, cause)


@define("tensor.empty")
def empty(op: Site, *dynamic: Any) -> Any:
    zeros = np.broadcast_to(np.zeros((), op.dtype), result_shape(op, dynamic))
    cause = op.describe("uninitialized", "leaves its elements unset")
    return op.machine.mark_undefined(zeros, True, cause) if zeros.size else zeros


@define_move("tensor.splat", data=1)
def splat(op: Site, value: Any, *dynamic: Any) -> Any:
    shape = result_shape(op, dynamic)
    return np.broadcast_to(expand(value, len(shape)), (*np.shape(value), *shape))


@define("tensor.generate", effects=True)
def generate(op: Site, *dynamic: Any, regions: Sequence[Region]) -> Sequence[Any]:
    shape = result_shape(op, dynamic)
    indices = [count_along(size, axis, len(shape)) for axis, size in enumerate(shape)]
    return op.machine.map(regions[0], indices, shape)


@define("tensor.pad", effects=True, carries=True)
def pad(op: Site, *operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
    (source,), lows, highs = op.groups(operands)
    rank = rank_of(op.type)
    low, high = (
        [op.uniform(op.defined(count), "the padding") for count in op.mixed(name, dynamic)]
        for name, dynamic in (("static_low", lows), ("static_high", highs))
    )
    if min(low + high, default=0) < 0:
        op.fault("undefined", f"pads by a negative count: {low} below and {high} above")
    sizes = shape_of(source, rank)
    shape = checked_shape(op, [sum(parts) for parts in zip(low, sizes, high, strict=True)])
    inside = tuple(slice(first, first + size) for first, size in zip(low, sizes, strict=True))
    indices = [count_along(size, axis, rank) for axis, size in enumerate(shape)]
    border = None
    if len(op.ir.regions[0][0].ops) > 1:  # what the region computes may fault, but not inside
        border = np.ones(shape, bool)
        border[inside] = False

    def padding(*index: Any) -> tuple[Any, ...]:
        with op.machine.restrict_to(expand(border, len(op.machine.shape) - rank)):
            return regions[0](*index)

    def padded(filling: Any, source: Any) -> Any:
        result = copy_for_writing(filling, rank, batch_shape(source, rank))
        result[..., *inside] = source
        return result

    return [move_elements(padded, op.machine.map(padding, indices, shape)[0], source)]


@define("tensor.dim", carries=True)
def dim(op: Site, tensor: Any, axis: Any) -> Any:
    sizes, axis = sizes_of(tensor, op.operand_types[0]), op.defined(axis)
    wrong = (axis < 0) | (axis >= len(sizes))
    op.fault_if(wrong, "undefined", f"asks past the rank, which is {len(sizes)}")
    return np.array(sizes, np.int64).take(axis, mode="clip")


@define("tensor.rank", carries=True)
def rank(op: Site, tensor: Any) -> Any:
    return np.int64(len(sizes_of(tensor, op.operand_types[0])))


@define("tensor.cast", carries=True)
def cast(op: Site, tensor: Any) -> Any:
    sizes, wanted = sizes_of(tensor, op.operand_types[0]), op.type.shape
    if wanted is None:
        if batch_shape(split(tensor)[0], len(sizes)):
            op.unsupported("an unranked tensor cannot differ from thread to thread")
    elif len(wanted) != len(sizes) or any(
        static not in (None, size) for static, size in zip(wanted, sizes, strict=True)
    ):
        op.fault("undefined", f"casts {times(sizes)} to {op.type}")
    return tensor


@define("tensor.extract", carries=True)
def extract(op: Site, tensor: Any, *indices: Any) -> Any:
    indices = tuple(map(op.defined, indices))
    check_inside(op, "reads", indices, shape_of(tensor, len(indices)), 0)
    return move_elements(
        lambda array: take_elements(array, len(indices), indices), as_read(op, tensor)
    )


def _reshaped(op: Site, tensor: Any, shape: Sequence[int]) -> Any:
    sizes = sizes_of(tensor, op.operand_types[0])
    if math.prod(sizes) != math.prod(shape):
        op.fault("undefined", f"reshapes {times(sizes)} elements to {times(shape)}")
    return reshape(tensor, len(sizes), shape)


@define_move("tensor.reshape", data=1)
def reshape_(op: Site, tensor: Any, shape: Any) -> Any:
    return _reshaped(op, tensor, checked_shape(op, list(np.moveaxis(shape, -1, 0))))


@define_move("tensor.expand_shape", data=1)
def expand_shape(op: Site, tensor: Any, *dynamic: Any) -> Any:
    return _reshaped(op, tensor, checked_shape(op, op.mixed("static_output_shape", dynamic)))


@define_move("tensor.collapse_shape")
def collapse_shape(op: Site, tensor: Any) -> Any:
    sizes, groups = sizes_of(tensor, op.operand_types[0]), op.attributes["reassociation"]
    return _reshaped(op, tensor, [math.prod(sizes[dim] for dim in group) for group in groups])


@define_move("tensor.concat")
def concat(op: Site, *tensors: Any) -> Any:
    rank, axis = rank_of(op.type), op.attributes["dim"]
    shapes = [shape_of(tensor, rank) for tensor in tensors]
    if len({shape[:axis] + shape[axis + 1 :] for shape in shapes}) > 1:
        op.fault("undefined", f"joins shapes that differ: {', '.join(map(times, shapes))}")
    return np.concatenate(align_batches(tensors, [rank] * len(tensors)), axis - rank)


def _slices_at(
    op: Site, verb: str, shape: Sequence[int], coordinates: Any, dims: Sequence[int]
) -> tuple[list[Any], int]:
    """Indices for one slice at each of the coordinates, and how many axes they have."""
    rank = len(shape)
    indices = [count_along(size, axis, rank) for axis, size in enumerate(shape)]
    for position, dim in enumerate(dims):
        indices[dim] = expand(coordinates[..., position].astype(np.int64), rank)
    own = rank + rank_of(op.operand_types[-1]) - 1
    check_inside(op, verb, indices, shape, own)
    return indices, own


@define("tensor.gather", carries=True)
def gather(op: Site, tensor: Any, coordinates: Any) -> Any:
    rank, dims = rank_of(op.operand_types[0]), op.attributes["gather_dims"]
    coordinates = op.defined(coordinates, rank_of(op.operand_types[1]))
    indices, own = _slices_at(op, "reads", shape_of(tensor, rank), coordinates, dims)

    def slices(array: Any) -> Any:
        result = np.array(take_elements(array, rank, indices, own), ndmin=own, copy=None)
        return result if rank_of(op.type) == own else result.squeeze(tuple(d - rank for d in dims))

    return move_elements(slices, as_read(op, tensor))


@define_move("tensor.scatter", data=2)
def scatter(op: Site, slices: Any, tensor: Any, coordinates: Any) -> Any:
    rank, dims = rank_of(op.type), op.attributes["scatter_dims"]
    indices, own = _slices_at(op, "writes", shape_of(tensor, rank), coordinates, dims)
    if rank_of(op.operand_types[0]) < own:
        slices = np.expand_dims(slices, tuple(dim - rank for dim in dims))
    return place_elements(tensor, rank, indices, own, slices)
