"""Converts arguments and results where a pass has changed how the signature represents them."""

from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.numeric.values import Undefined, retyped
from workbench.ir.types import IntegerType, MemRefType, Type, dtype_of, element_of, shape_of
from workbench.runs.request import StridedArray


def as_parameter(value: Any, was: Type, now: Type) -> Any:
    """A value that the caller gave for the type `was`, as a parameter of the type `now`."""
    value = np.asarray(value) if isinstance(value, StridedArray) else value
    if is_split(was, now):
        half = _width(now)
        return retyped(np.stack([value, value >> half], -1).astype(dtype_of(now)), now)
    if (indices := _normalized_indices(was, now, np.shape(value))) is not None:
        declared = zip(shape_of(now) or (), indices, strict=True)
        shape = [int(np.max(at, initial=-1)) + 1 if n is None else n for n, at in declared]
        moved = np.zeros(shape, value.dtype)
        moved[indices] = value
        value = moved
    return retyped(value, now)


def as_result(value: Any, was: Type, now: Type, shape: tuple[int, ...] | None = None) -> Any:
    """The reverse of `as_parameter`. `shape` is the caller's, where the type leaves it open."""
    if isinstance(value, Undefined) and (is_split(was, now) or isinstance(was, MemRefType)):
        data = as_result(value.data, was, now, shape)
        if is_split(was, now):
            return Undefined(data, value.where.any(-1), value.cause)
        indices = _normalized_indices(was, now, np.shape(data))
        return Undefined(data, value.where[indices or ...], value.cause)
    if is_split(was, now):
        low, high = np.moveaxis(np.asarray(value).astype(dtype_of(was)), -1, 0)
        return (high << _width(now)) | (low & (2 ** _width(now) - 1))
    if (indices := _normalized_indices(was, now, shape or shape_of(was) or (None,))) is not None:
        value = value[indices]
    return retyped(value, was)


def with_layout_of(value: Any, type_: Type) -> Type:
    """The memref type, with its dynamic strides and offset as the argument asks for them."""
    layout = value.layout if isinstance(value, StridedArray) else None
    if not (layout and isinstance(type_, MemRefType) and type_.strides is not None):
        return type_
    asked, fixed = (layout[0], *layout[1]), (type_.offset, *type_.strides)
    if len(asked) != len(fixed) or any(
        f not in (None, a) for f, a in zip(fixed, asked, strict=True)
    ):
        return type_
    return replace(type_, offset=layout[0], strides=layout[1])


def _width(type_: Type) -> int:
    element = element_of(type_)
    return element.width if isinstance(element, IntegerType) else 0


def is_split(was: Type, now: Type) -> bool:
    """Whether each wide integer has become a vector of its two halves."""
    is_halved = 0 < _width(was) == 2 * _width(now)
    return is_halved and shape_of(now) == (*(shape_of(was) or ()), 2)


def _normalized_indices(was: Type, now: Type, shape: Any) -> tuple[Any, ...] | None:
    """Where each element lies once a memref's layout map has been folded into its accesses."""
    if not (isinstance(was, MemRefType) and isinstance(now, MemRefType)) or now.layout:
        return None
    if was.layout and not was.layout.symbols and None not in shape:
        return tuple(np.broadcast_arrays(*was.layout.evaluate(list(np.indices(shape)))))
    steps: Any = (was.offset, *(was.strides or [None]))
    is_flattened = len(now.shape or ()) == 1 and now.shape != was.shape
    if is_flattened and None not in (*steps, *(was.shape or [None])):
        return (steps[0] + np.tensordot(steps[1:], np.indices(shape), 1),)
    return None
