"""Reductions, scans and contractions of vectors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.vector.ops import enclosing_mask
from workbench.interpreter.engine.data_movement import move_elements, spread
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.contraction import sum_of_products
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.integers import signed, width_of, wrap_integer
from workbench.interpreter.numeric.reductions import Combiner, apply_strictly, combiner
from workbench.interpreter.numeric.values import (
    Undefined,
    align_batches,
    expand,
    mark_undefined,
    rank_of,
    rearrange,
    select,
    split,
    transpose,
)
from workbench.ir.types import IntegerType, element_of


def _combiner(op: Site) -> Combiner:
    return combiner(getattr(op.attributes.get("kind"), "word", "add"), op.type)


def reduced(combine: Combiner, vector: Any, axes: Sequence[int], start: Any, mask: Any) -> Any:
    """`axes` count from the end, and `start` lacks them, as the result does."""
    if mask is not None:
        vector = select(mask, vector, combine.identity, 0)
    if (
        type(vector) is np.ndarray
        and vector.ndim == len(axes) == 1
        and isinstance(start, np.generic)
    ):
        return combine.of_row(vector, start)
    axes = tuple(axes)
    start = rearrange(start, lambda array: np.expand_dims(array, axes))
    total = combine.reduce(_with_as_many_axes(vector, start)[0], axes, start)
    return rearrange(total, lambda array: np.squeeze(array, axes)[()])


def _with_as_many_axes(*operands: Any) -> list[Any]:
    most = max(np.ndim(split(operand)[0]) for operand in operands)
    return [rearrange(x, lambda a: a.reshape((1,) * (most - a.ndim) + a.shape)) for x in operands]


@define("vector.reduction", carries=True, rounds=True)
def reduction(op: Site, vector: Any, *start: Any) -> Any:
    combine, axes = _combiner(op), [-1][: rank_of(op.operand_types[0])]
    first = start[0] if start else combine.identity
    return reduced(combine, vector, axes, first, enclosing_mask(op))


@define("vector.multi_reduction", carries=True, rounds=True)
def multi_reduction(op: Site, vector: Any, start: Any) -> Any:
    axes = [dim - rank_of(op.operand_types[0]) for dim in op.attributes["reduction_dims"]]
    return reduced(_combiner(op), vector, axes, start, enclosing_mask(op))


@define("vector.scan", carries=True, rounds=True)
def scan(op: Site, vector: Any, start: Any) -> Sequence[Any]:
    """An inclusive scan ignores `start`; an exclusive one never reaches the last elements."""
    rank = rank_of(op.type)
    axis = op.attributes["reduction_dim"] - rank

    def shifted(rest: Any, first: Any) -> Any:
        parts = [np.expand_dims(first, axis), np.delete(rest, -1, axis)]
        return np.concatenate(align_batches(parts, [rank, rank]), axis)

    terms = vector if op.attributes["inclusive"] else move_elements(shifted, vector, start)
    scanned = _combiner(op).accumulate(split(terms)[0], axis)
    if isinstance(terms, Undefined):
        scanned = mark_undefined(scanned, np.logical_or.accumulate(terms.where, axis), terms.cause)
    return scanned, move_elements(lambda array: array.take(-1, axis), scanned)


@prepare("vector.contract", carries=True, rounds=True)
def contract(op: Site) -> Meaning:
    maps, combine = op.attributes["indexing_maps"], _combiner(op)
    dims, rank = [[result.value for result in map_.results] for map_ in maps], maps[0].dims
    axes = tuple(dim - rank for dim in range(rank) if dim not in dims[2])
    order = np.argsort(np.argsort(dims[2])).tolist()
    multiply, tick = combiner("mul", op.type), partial(op.machine.tick, op.ir)

    def promoted(value: Any, position: int) -> Any:
        data = split(value)[0]
        if isinstance(element_of(op.type), IntegerType):
            data = wrap_integer(signed(data, width_of(op.operand_types[position])), op.type)
        else:
            data = floats.round_to(data, op.dtype)
        return Undefined(data, value.where, value.cause) if isinstance(value, Undefined) else data

    def run(*operands: Any) -> Any:
        a, b, start = _with_as_many_axes(
            *(
                move_elements(
                    partial(spread, dims=dims[position], rank=rank), promoted(value, position)
                )
                for position, value in enumerate(operands)
            )
        )
        mask = enclosing_mask(op)
        if combine.kind == "add" and (mask is None or mask.all()):
            total = sum_of_products(a, b, axes, start, op.type, tick)
        else:
            terms = apply_strictly(multiply, a, b)
            terms = terms if mask is None else select(mask, terms, combine.identity, 0)
            total = combine.reduce(_with_as_many_axes(terms, start)[0], axes, start)
        return rearrange(total, lambda array: transpose(np.squeeze(array, axes), order)[()])

    return run


@prepare("vector.outerproduct", carries=True, rounds=True)
def outerproduct(op: Site) -> Meaning:
    combine, multiply = _combiner(op), combiner("mul", op.type)

    def accumulate(left: Any, right: Any, start: Any) -> Any:
        if combine.kind == "add" and not combine.is_integer:
            return fused_multiply_add(left, right, start)
        return combine(multiply(left, right), start)

    def run(left: Any, right: Any, *start: Any) -> Any:
        if rank_of(op.type) == 2:
            left = rearrange(left, lambda array: array[..., None])
            right = rearrange(right, lambda array: array[..., None, :])
        else:
            right = rearrange(right, lambda array: expand(array, 1))
        if not start:
            return apply_strictly(multiply, left, right)
        total, mask = apply_strictly(accumulate, left, right, start[0]), enclosing_mask(op)
        return total if mask is None else select(mask, total, start[0], 0)

    return run
