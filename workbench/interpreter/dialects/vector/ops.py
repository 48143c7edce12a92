"""Ops that make vectors and rearrange them. The others are in the `vector_*` files."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.casts import reinterpreted
from workbench.interpreter.dialects.arith.ops import poisoned
from workbench.interpreter.engine.data_movement import (
    copy_for_writing,
    define_move,
    find_outside,
    move_elements,
    place_elements,
    shape_of,
    take_elements,
)
from workbench.interpreter.engine.definitions import Meaning, Region, define, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric import values
from workbench.interpreter.numeric.integers import from_bits, to_bits, width_of
from workbench.interpreter.numeric.values import (
    Undefined,
    align_batches,
    batch_shape,
    expand,
    intersect,
    mark_undefined,
    rank_of,
    reshape,
    select,
    split,
)
from workbench.ir.model import Op
from workbench.ir.types import IntegerType, Type, dtype_of

define_yields("vector.yield")


class _Masks(dict[Op, Any]):
    """The mask that each `vector.mask` was last given."""


@prepare("vector.step")
def step(op: Site) -> Meaning:
    steps = np.arange(op.type.shape[0]).astype(op.dtype)
    return lambda: steps


@define_move("vector.shape_cast")
def shape_cast(op: Site, vector: Any) -> Any:
    return reshape(vector, rank_of(op.operand_types[0]), op.type.shape)


@define_move("vector.broadcast")
def broadcast(op: Site, value: Any) -> Any:
    own, shape = getattr(op.operand_types[0], "shape", ()), op.type.shape
    aligned = reshape(value, len(own), (1,) * (len(shape) - len(own)) + own)
    return np.broadcast_to(aligned, batch_shape(value, len(own)) + shape)


@define_move("vector.transpose")
def transpose(op: Site, vector: Any) -> Any:
    return values.transpose(vector, op.attributes["permutation"])


@define_move("vector.from_elements", "tensor.from_elements")
def from_elements(op: Site, *elements: Any) -> Any:
    if not elements:
        return np.zeros(op.type.shape, op.dtype)
    if any(element.ndim for element in elements):
        return reshape(np.stack(np.broadcast_arrays(*elements), -1), 1, op.type.shape)
    return np.array(elements).reshape(op.type.shape)


@define_move("vector.to_elements")
def to_elements(op: Site, vector: Any) -> Any:
    flat = reshape(vector, rank_of(op.operand_types[0]), [len(op.result_types)])
    elements = list(np.moveaxis(flat, -1, 0))
    return elements if len(elements) > 1 else elements[0]


def extracted(op: Site, vector: Any, position: Sequence[Any]) -> Any:
    """The part of the op's first operand at `position`; poison if there is none."""
    shape = op.operand_types[0].shape
    if (plain := _plain_position(position, shape)) is not None:
        return move_elements(lambda array: np.asarray(array)[plain][()], vector)
    result = move_elements(lambda array: take_elements(array, len(shape), position), vector)
    return _poison_where(op, result, find_outside(position, shape))


def inserted(op: Site, part: Any, vector: Any, position: Sequence[Any]) -> Any:
    shape = op.type.shape
    plain = _plain_position(position, shape)

    def insert(part: Any, vector: Any) -> Any:
        if plain is None:
            return place_elements(vector, len(shape), position, 0, part)
        result = copy_for_writing(vector, len(shape), batch_shape(part, len(shape) - len(position)))
        result[plain] = part
        return result

    result = move_elements(insert, part, vector)
    return _poison_where(op, result, find_outside(position, shape)) if plain is None else result


def _plain_position(position: Sequence[Any], shape: Sequence[int]) -> tuple[Any, ...] | None:
    """As a NumPy index, if all threads name the same existing part."""
    for at, size in zip(position, shape, strict=False):
        if (type(at) is np.ndarray and at.ndim) or not 0 <= at < size:
            return None
    return (..., *map(int, position), *(slice(None),) * (len(shape) - len(position)))


def _poison_where(op: Site, value: Any, wrong: Any) -> Any:
    (data, where), wrong = split(value), expand(wrong, rank_of(op.type))
    data = np.where(wrong, np.zeros((), data.dtype), data)[()]
    result = poisoned(op, data, wrong, "has a position out of range")
    if not isinstance(result, Undefined):
        return value
    return (
        result if where is None else mark_undefined(result.data, result.where | where, result.cause)
    )


@define("vector.extract", carries=True)
def extract(op: Site, vector: Any, *dynamic: Any) -> Any:
    return extracted(op, vector, op.mixed("static_position", [op.defined(at) for at in dynamic]))


@define("vector.insert", carries=True)
def insert(op: Site, part: Any, vector: Any, *dynamic: Any) -> Any:
    position = op.mixed("static_position", [op.defined(at) for at in dynamic])
    return inserted(op, part, vector, position)


@define_move("vector.extract_strided_slice")
def extract_strided_slice(op: Site, vector: Any) -> Any:
    starts = (*op.attributes["offsets"], *[0] * len(op.type.shape))
    return vector[..., *(slice(at, at + n) for at, n in zip(starts, op.type.shape, strict=False))]


@define_move("vector.insert_strided_slice")
def insert_strided_slice(op: Site, part: Any, vector: Any) -> Any:
    own, rank = op.operand_types[0].shape, len(op.type.shape)
    sizes = (1,) * (rank - len(own)) + own
    result = copy_for_writing(vector, rank, batch_shape(part, len(own)))
    spans = zip(op.attributes["offsets"], sizes, strict=True)
    result[..., *(slice(at, at + n) for at, n in spans)] = reshape(part, len(own), sizes)
    return result


@prepare("vector.shuffle", "llvm.shufflevector", carries=True)
def shuffle(op: Site) -> Meaning:
    picks, rank = np.array(op.attributes["mask"]), len(op.type.shape)
    missing = expand(picks < 0, rank - 1) if picks.min() < 0 else np.False_

    def pick(*pair: Any) -> Any:
        pair = pair if op.operand_types[0].shape else tuple(np.asarray(x)[..., None] for x in pair)
        return np.concatenate(align_batches(pair, [rank, rank]), -rank).take(picks, -rank)

    def run(first: Any, second: Any) -> Any:
        result = move_elements(pick, first, second)
        if missing is np.False_:
            return result
        return select(missing, op.undefined(np.zeros_like(split(result)[0])), result, 0)

    return run


@define_move("vector.interleave")
def interleave(op: Site, first: Any, second: Any) -> Any:
    pairs = np.stack(np.broadcast_arrays(first, second), -1)
    return reshape(pairs, rank_of(op.operand_types[0]) + 1, op.type.shape)


@define_move("vector.deinterleave")
def deinterleave(op: Site, vector: Any) -> Sequence[Any]:
    return vector[..., 0::2], vector[..., 1::2]


def regrouped(value: Any, source: Type, target: Type) -> Any:
    """The bits of the last axis as elements of another width, lowest first."""
    before, after = width_of(source), width_of(target)
    if before == after:
        return reinterpreted(value, source, target)
    if {before, after} <= {8, 16, 32, 64}:
        return np.ascontiguousarray(value).view(dtype_of(target))
    digits = reshape(to_bits(value, before), 2, (value.shape[-1] * before // after, after))
    return reinterpreted(from_bits(digits), IntegerType(f"i{after}", after), target)


def bits_as(value: Any, source: Type, target: Type) -> Any:
    """`regrouped`, where an element is undefined if any of its bits is."""
    data, where = split(value)
    result = regrouped(data, source, target)
    if where is None:
        return result
    before, after = width_of(source), width_of(target)
    if before != after:
        marks = np.repeat(where, before, -1)
        where = reshape(marks, 1, (shape_of(result, 1)[0], after)).any(-1)
    return mark_undefined(result, where, value.cause)


@define("vector.bitcast", carries=True)
def bitcast(op: Site, vector: Any) -> Any:
    return bits_as(vector, op.operand_types[0], op.type)


@define("vector.create_mask", "vector.constant_mask")
def create_mask(op: Site, *sizes: Any) -> Any:
    shape, sizes = op.type.shape, op.attributes.get("mask_dim_sizes", sizes)
    if not shape:
        return np.greater(sizes[0], 0)
    mask = None
    for axis, (count, size) in enumerate(zip(shape, sizes, strict=True)):
        mask = intersect(mask, count_along(count, axis, len(shape)) < expand(size, len(shape)))
    return mask


@define("vector.mask", effects=True, carries=True)
def mask_(op: Site, mask: Any, *passthru: Any, regions: Sequence[Region]) -> Sequence[Any]:
    mask = op.defined(mask, rank_of(op.operand_types[0]))
    op.machine.state(_Masks)[op.ir] = mask
    results = regions[0]()
    return [select(mask, results[0], passthru[0], 0)] if passthru else results


def enclosing_mask(op: Site) -> Any:
    """The mask of the `vector.mask` around the op that is running, or `None`."""
    parent = op.ir.parent
    return op.machine.state(_Masks)[parent] if parent and parent.name == "vector.mask" else None
