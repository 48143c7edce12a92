"""Helpers for ops that only move the elements of vectors and tensors, in all threads at once."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric.values import (
    Undefined,
    batch_shape,
    cause_of,
    expand,
    intersect,
    mark_undefined,
    pick,
    rank_of,
    split,
)
from workbench.wording import times

_LONG_ROW = 32


def define_move(*names: str, data: int | None = None) -> Callable[[Meaning], Meaning]:
    """Registers `f(op, *operands)`, which moves elements of any dtype without looking at them.

    They come from the first `data` operands (by default all); the others have to be defined.
    """

    def register(function: Meaning) -> Meaning:
        def prepared(op: Site) -> Meaning:
            def run(*operands: Any) -> Any:
                if Undefined not in map(type, operands):
                    return function(op, *operands)
                sources = operands[:data]
                others = zip(operands, op.operand_types, strict=True)
                rest = [op.defined(x, rank_of(type_)) for x, type_ in list(others)[len(sources) :]]
                return move_elements(lambda *arrays: function(op, *arrays, *rest), *sources)

            return run

        prepare(*names, carries=True)(prepared)
        return function

    return register


def move_elements(move: Callable[..., Any], *values: Any) -> Any:
    """Calls `move` on the values, and again on the marks of their undefined elements."""
    cause = cause_of(*values)
    if cause is None:
        return move(*values)
    parts = [split(value) for value in values]
    result = move(*(data for data, _ in parts))
    where = move(*(_unmarked(np.shape(d)) if w is None else w for d, w in parts))
    if isinstance(result, list | tuple):
        return [mark_undefined(*pair, cause) for pair in zip(result, where, strict=True)]
    return mark_undefined(result, where, cause)


@lru_cache(maxsize=256)
def _unmarked(shape: tuple[int, ...]) -> Any:
    return np.broadcast_to(False, shape)[()]


def shape_of(value: Any, rank: int) -> tuple[int, ...]:
    """The sizes of a value's own axes."""
    shape: tuple[int, ...] = np.shape(split(value)[0])
    return shape[len(shape) - rank :]


def copy_for_writing(value: Any, rank: int, *leads: tuple[int, ...]) -> Any:
    """Copies a value, with room for each thread that `leads` tell apart."""
    if not any(leads):
        return np.array(value, order="C")
    lead = np.broadcast_shapes(batch_shape(value, rank), *leads)
    return np.array(np.broadcast_to(value, lead + shape_of(value, rank)), order="C")


def take_elements(value: Any, rank: int, indices: Sequence[Any], own: int = 0) -> Any:
    """Reads `value[indices]` for each thread. Each index has `own` axes, and is clipped."""
    if not value.size:
        lead = np.broadcast_shapes(*map(np.shape, indices))
        return np.zeros(lead + shape_of(value, rank)[len(indices) :], value.dtype)[()]
    value, index = np.asarray(value), _index(value, rank, indices, own)
    if len(index) == value.ndim > 1 and _names_whole_rows(index, value.shape[-1]):
        rows = value[tuple(each[..., 0] if np.ndim(each) else each for each in index[:-1])]
        return rows.reshape(np.broadcast_shapes(*map(np.shape, index)))
    return value[index]


def _names_whole_rows(index: tuple[Any, ...], length: int) -> bool:
    """As in a lookup of embeddings. NumPy copies a row far faster than each of its elements."""
    *others, last = index
    return (
        length >= _LONG_ROW
        and np.shape(last)[-1:] == (np.size(last),) == (length,)
        and all(np.shape(each)[-1:] in ((), (1,)) for each in others)
        and np.array_equal(last.ravel(), np.arange(length))
    )


def place_elements(
    target: Any, rank: int, indices: Sequence[Any], own: int, value: Any, mask: Any = None
) -> Any:
    """Copies `target`, and writes `value` at `indices` where `mask` holds."""
    rest = rank - len(indices)
    leads = [batch_shape(x, own) for x in (*indices, mask)]
    result = copy_for_writing(target, rank, batch_shape(value, own + rest), *leads)
    index = _index(result, rank, indices, own)
    if mask is not None:
        shape = np.broadcast_shapes(*map(np.shape, (*index, mask)), batch_shape(value, rest))
        mask = np.broadcast_to(mask, shape)
        if not index:
            return np.where(expand(mask, rest), value, target)
        index = tuple(np.broadcast_to(each, shape)[mask] for each in index)
        value = np.broadcast_to(value, shape + shape_of(result, rest))[mask]
    if result.size:
        result[index] = value
    return result


def find_outside(indices: Sequence[Any], shape: Sequence[int]) -> Any:
    """Returns a mask of the positions that lie outside the shape."""
    wrong: Any = np.False_
    for index, size in zip(indices, shape, strict=False):
        beyond = (index < 0) | (index >= size)
        if beyond.any() if type(beyond) is np.ndarray else beyond:
            wrong = wrong | beyond
    return wrong


def check_inside(
    op: Site, verb: str, indices: Sequence[Any], shape: Sequence[int], own: int, mask: Any = None
) -> None:
    """Raises a fault if a running thread names an element outside a tensor of this shape."""
    wrong = find_outside(indices, shape)
    if (
        wrong is not np.False_
        and (position := op.machine.find_first(intersect(wrong, mask), own)) is not None
    ):
        element = tuple(int(pick(index, position)) for index in indices)
        text = f"{verb} element {list(element)} of a tensor that has {times(shape)}"
        op.fault("out-of-bounds", text, position, element=element)


def spread(value: Any, dims: Sequence[int | None], rank: int) -> Any:
    """The value over `rank` axes, of which `dims` names the one for each of its own axes.

    The others get size 1. An own axis whose entry is `None` has size 1 and is dropped.
    """
    value = np.asarray(value)
    lead = value.ndim - len(dims)
    order = sorted(range(len(dims)), key=lambda axis: dims[axis] or 0)
    sizes = dict(zip(dims, value.shape[lead:], strict=True))
    ordered = value.transpose(*range(lead), *(lead + axis for axis in order)) if dims else value
    return ordered.reshape(value.shape[:lead] + tuple(sizes.get(dim, 1) for dim in range(rank)))


def _index(value: Any, rank: int, indices: Sequence[Any], own: int) -> tuple[Any, ...]:
    lead, shape = batch_shape(value, rank), shape_of(value, rank)
    threads = (count_along(size, axis, len(lead) + own) for axis, size in enumerate(lead))
    inside = (
        np.clip(index, 0, size - 1) if np.ndim(index) else min(max(int(index), 0), size - 1)
        for index, size in zip(indices, shape, strict=False)
    )
    return (*threads, *inside)
