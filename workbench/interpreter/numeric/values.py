"""How the interpreter holds values.

A scalar, vector or tensor is a NumPy value of shape `[..., *type.shape]`. The leading axes tell
apart the threads and loop iterations that run together, and broadcast as NumPy's do: a value that
is the same for all of them has none. Values are never changed in place.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from workbench.ir.arrays import respell
from workbench.ir.arrays import wrap as wrap
from workbench.ir.types import TensorType, Type, VectorType
from workbench.runs.result import Fault

_FEW_ELEMENTS = 2**10


@dataclass(frozen=True, eq=False, slots=True)
class Undefined:
    """A value of which some elements are poison, or came from memory that was never written."""

    data: Any
    where: Any
    """True for each undefined element; of the same shape as `data`."""
    cause: Fault
    """The fault to report if one of them is ever used."""


@dataclass(frozen=True, eq=False, slots=True)
class Aggregate:
    """An LLVM struct or array. `ranks` holds the number of value axes of each item."""

    items: tuple[Any, ...]
    ranks: tuple[int, ...]

    def merged(self, mask: Any, other: Aggregate) -> Aggregate:
        triples = zip(self.items, other.items, self.ranks, strict=True)
        return Aggregate(tuple(select(mask, *triple) for triple in triples), self.ranks)


def rank_of(type_: Type) -> int:
    """How many trailing axes of a value of this type are its own."""
    return len(type_.shape or ()) if isinstance(type_, VectorType | TensorType) else 0


def batch_shape(value: Any, rank: int) -> tuple[int, ...]:
    """The leading axes of a value that has `rank` axes of its own."""
    shape: tuple[int, ...] = np.shape(value)
    return shape[: max(len(shape) - rank, 0)]


def expand(value: Any, axes: int) -> Any:
    """Adds trailing axes, so that a scalar of each thread broadcasts against its vector."""
    if axes and isinstance(value, np.ndarray) and value.ndim:
        return value.reshape(value.shape + (1,) * axes)
    return value


def reshape(value: Any, rank: int, shape: Sequence[int]) -> Any:
    """Reshapes the value's own `rank` axes."""
    return np.reshape(value, (*batch_shape(value, rank), *shape))


def transpose(value: Any, permutation: Sequence[int]) -> Any:
    """Permutes the value's own axes."""
    lead = np.ndim(value) - len(permutation)
    return np.transpose(value, (*range(lead), *(lead + axis for axis in permutation)))


def part_along(array: Any, axis: int, part: slice) -> Any:
    """A slice of the array along one axis, unless it is broadcast along that axis."""
    return array if array.shape[axis] == 1 else array[(slice(None),) * axis + (part,)]


def align_batches(values: Sequence[Any], ranks: Iterable[int]) -> list[Any]:
    """The values with equal leading axes, as `np.stack` and `np.concatenate` need them."""
    leads = [batch_shape(value, rank) for value, rank in zip(values, ranks, strict=False)]
    if len(set(leads)) == 1:
        return list(values)
    lead = np.broadcast_shapes(*leads)
    return [
        np.broadcast_to(value, lead + np.shape(value)[len(own) :])
        for value, own in zip(values, leads, strict=True)
    ]


def intersect(first: Any, second: Any) -> Any:
    """Combines two masks, where `None` means all true."""
    if type(first) is type(second) is np.ndarray and first.size * second.size > _FEW_ELEMENTS**2:
        # NumPy broadcasts bytes ten times as fast as booleans.
        return (first.view(np.uint8) & second.view(np.uint8)).view(bool)
    return second if first is None else first if second is None else first & second


def has_any(mask: Any) -> bool:
    """As `np.any`, which takes ten times as long over a few elements."""
    is_large = type(mask) is np.ndarray and mask.size > _FEW_ELEMENTS
    return bool(mask.any() if is_large else np.count_nonzero(mask))


def bits(value: Any) -> Any:
    """The value viewed so that `==` compares it bit for bit."""
    value = np.asarray(value)
    size = value.dtype.itemsize
    return value.view(f"u{size}" if size <= 8 else f"V{size}")


def split(value: Any) -> tuple[Any, Any]:
    """The data, and which of its elements are undefined (`None` if none is)."""
    return (value.data, value.where) if isinstance(value, Undefined) else (value, None)


def cause_of(*values: Any) -> Fault | None:
    """Why any of them is undefined. Poison is mostly a start value that is about to be replaced,
    so unwritten memory comes first."""
    if Undefined not in map(type, values):
        return None
    causes = [value.cause for value in values if isinstance(value, Undefined)]
    return min(causes, key=lambda cause: cause.kind != "uninitialized")


def mark_undefined(data: Any, where: Any, cause: Fault) -> Any:
    """Marks the elements of `data` that `where` names as undefined."""
    if not has_any(where):
        return data
    if np.shape(data) != np.shape(where):
        data, where = np.broadcast_arrays(data, where)
    return Undefined(data, where, cause)


def rearrange(value: Any, move: Callable[[Any], Any]) -> Any:
    """Applies a function that only moves elements to a value that may be `Undefined`."""
    if isinstance(value, Undefined):
        return mark_undefined(move(value.data), move(value.where), value.cause)
    return move(value)


def select(mask: Any, first: Any, second: Any, rank: int) -> Any:
    """For each thread, `first` where `mask` holds and `second` elsewhere.

    Any value that is not numeric needs a method `merged(mask, other)`.
    """
    if first is second or second is None:
        return first
    if first is None:
        return second
    if hasattr(first, "merged"):
        return first.merged(mask, second)
    mask = expand(mask, rank)
    (one, one_undefined), (other, other_undefined) = split(first), split(second)
    data = np.where(mask, one, other)[()]
    if (cause := cause_of(first, second)) is None:
        return data
    where = np.where(mask, *(False if u is None else u for u in (one_undefined, other_undefined)))
    return mark_undefined(data, where, cause)


def pick(value: Any, position: tuple[int, ...]) -> Any:
    """The element at `position` of the array that `value` broadcasts to."""
    value = np.asarray(value)
    own = position[len(position) - value.ndim :]
    return value[tuple(i if size > 1 else 0 for i, size in zip(own, value.shape, strict=True))]


def widen(value: Any) -> Any:
    """Converts floats narrower than f32 to f32."""
    if value.dtype == np.float16 and value.size > _FEW_ELEMENTS:
        return _every_f16().take(value.view(np.uint16), mode="wrap")  # twice as fast as a cast
    return value.astype(np.float32) if value.dtype.itemsize < 4 else value


@cache
def _every_f16() -> Any:
    return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def retyped(value: Any, type_: Type) -> Any:
    """After a conversion that changed only how a number is spelled: index to i32, f8 to i8."""
    if isinstance(value, Undefined):
        return Undefined(retyped(value.data, type_), value.where, value.cause)
    if not isinstance(value, np.ndarray | np.generic) or type_.text.startswith("!"):
        return value
    return respell(value, type_)


def from_parts(real: Any, imaginary: Any) -> Any:
    parts = np.stack(np.broadcast_arrays(real, imaginary), -1)
    return parts.view(f"c{2 * parts.itemsize}")[..., 0][()]
