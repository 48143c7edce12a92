"""Reductions, scans and contractions of vectors."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.vector.ops import enclosing_mask
from workbench.interpreter.engine.data_movement import move_elements, spread
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.contraction import sum_of_products
from workbench.interpreter.numeric.fused import fused_multiply_add
from workbench.interpreter.numeric.integers import signed, width_of, wrap_integer
from workbench.interpreter.numeric.reductions import Combiner, combiner
from workbench.interpreter.numeric.values import (
    Undefined,
    align_batches,
    expand,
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


@define("vector.scan", rounds=True)
def scan(op: Site, vector: Any, start: Any) -> Sequence[Any]:
    """An inclusive scan ignores `start`; an exclusive one never reaches the last elements."""
    rank = rank_of(op.type)
    axis = op.attributes["reduction_dim"] - rank
    if not op.attributes["inclusive"]:
        parts = [np.expand_dims(start, axis), np.delete(vector, -1, axis)]
        vector = np.concatenate(align_batches(parts, [rank, rank]), axis)
    scanned = _combiner(op).accumulate(vector, axis)
    return scanned, scanned.take(-1, axis)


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
            terms = propagate_undefined(multiply, a, b)
            terms = terms if mask is None else select(mask, terms, combine.identity, 0)
            total = combine.reduce(_with_as_many_axes(terms, start)[0], axes, start)
        return rearrange(total, lambda array: transpose(np.squeeze(array, axes), order)[()])

    return run


@prepare("vector.outerproduct", rounds=True)
def outerproduct(op: Site) -> Meaning:
    combine, multiply = _combiner(op), combiner("mul", op.type)

    def run(left: Any, right: Any, *start: Any) -> Any:
        if rank_of(op.type) == 2:
            left, right = left[..., None], right[..., None, :]
        else:
            right = expand(right, 1)
        if not start:
            return multiply(left, right)
        if combine.kind == "add" and not combine.is_integer:
            total = fused_multiply_add(left, right, start[0])
        else:
            total = combine(multiply(left, right), start[0])
        mask = enclosing_mask(op)
        return total if mask is None else np.where(mask, total, start[0])

    return run
