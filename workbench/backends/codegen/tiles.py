"""What the program's values are while code is written: views of memory, and lazy tiles."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.codegen.emit import (
    ANY_MEMORY,
    POINTER,
    TRUE,
    Index,
    Root,
    Scalar,
    compare,
    constant,
    current,
    integer,
    known,
    scalar,
)
from workbench.backends.codegen.flow import Point, linear, unravel
from workbench.backends.codegen.pointers import advance, load, table
from workbench.errors import WorkbenchError
from workbench.ir.types import FloatType, IntegerType, Type, element_of

Shape = tuple[Index, ...]

HEAVY = 33
"""The cost of an element that is better stored than computed twice."""


class Unlowerable(WorkbenchError):
    """The reason why an op cannot be compiled. The op and its line are added further up."""


def held_as(type_: Type) -> str:
    """The `Scalar.type` of that type's elements."""
    element = element_of(type_)
    if element.text.startswith(POINTER):
        return POINTER
    if isinstance(element, IntegerType) and 0 < element.width <= 64:
        return f"i{element.width}"
    if isinstance(element, FloatType) and element.width <= 64:
        return "f32" if element.text == "tf32" else element.text
    if element.text in ("complex<f32>", "complex<f64>"):
        return element.text
    raise Unlowerable(f"values of type {element} are not supported")


def count_of(shape: Iterable[Index]) -> Scalar:
    return prod(map(scalar, shape), start=integer(1))


def preferring(static: Sequence[int | None], found: Sequence[Index]) -> Shape:
    """What a type fixes, with what was found at run time in its gaps."""
    return tuple(b if a is None else a for a, b in zip(static, found, strict=True))


def row_major(shape: Sequence[Index]) -> Shape:
    return tuple(count_of(shape[axis + 1 :]) for axis in range(len(shape)))


def dot(point: Sequence[Index], strides: Sequence[Index]) -> Scalar:
    return sum((scalar(i) * s for i, s in zip(point, strides, strict=True)), start=integer(0))


def padded(point: Sequence[Index], rank: int) -> list[Scalar]:
    """The last `rank` indices, with zeros in front where there are fewer."""
    return [*[integer(0)] * rank, *map(scalar, point)][len(point) :]


def inside(point: Sequence[Index], shape: Sequence[Index]) -> Scalar:
    condition = TRUE
    for index, size in zip(point, shape, strict=True):
        condition &= compare("ult", index, size)
    return condition


@dataclass(frozen=True, eq=False)
class StridedView:
    """A strided memref. Its rank is known even where the type is unranked."""

    pointer: Scalar
    type: str
    shape: Shape
    strides: Shape
    offset: Index = 0
    vector: tuple[int, ...] | None = None
    """The shape of each element, in a memref of vectors. Strides then count vectors."""

    @classmethod
    def dense(cls, pointer: Scalar, type_: str, shape: Sequence[Index]) -> StridedView:
        return cls(pointer, type_, tuple(shape), row_major(shape))

    @property
    def root(self) -> Root:
        return self.pointer.root or ANY_MEMORY

    def address(self, point: Sequence[Index]) -> Scalar:
        return advance(self.pointer, dot(point, self.strides) + self.offset, self.type)

    def of_scalars(self) -> StridedView:
        """The same memory, with the axes of its vector elements last."""
        if self.vector is None:
            return self
        size = prod(self.vector)
        strides = (*(stride * size for stride in self.strides), *row_major(self.vector))
        return StridedView(
            self.pointer, self.type, self.shape + self.vector, strides, self.offset * size
        )

    def window(self, start: Sequence[Index], shape: Sequence[Index]) -> StridedView:
        """The block of that shape in the last axes, from `start` on."""
        strides = self.strides[len(self.strides) - len(shape) :]
        offset = dot(start, self.strides) + self.offset
        return replace(self, shape=tuple(shape), strides=strides, offset=offset)

    def tile(self) -> Tile:
        def read(point: Point) -> Scalar:
            return load(self.address(point), self.type)

        return Tile(self.shape, self.type, read, frozenset([self.root]), buffer=self)


@dataclass(eq=False)
class Tile:
    """A vector or tensor, as the way to compute any one element.

    Chains of elementwise ops, reshapes and loads thus fuse into the loop that finally stores.
    """

    shape: Shape
    type: str
    compute: Callable[[Point], Scalar]
    reads: frozenset[Root] = frozenset()
    """It is valid only until one of these is written."""
    cost: int = 1
    """Roughly, instructions an element."""
    buffer: StridedView | None = None
    """Where it lies, if it is nothing but that memory."""
    fresh: bool = field(default=False, repr=False)
    """Its buffer is new, and will belong to the first value that it is given to."""

    def at(self, point: Sequence[Index]) -> Scalar:
        indices = tuple(map(scalar, point))
        key, memo = (self, *(index.name for index in indices)), current().memo
        if (element := memo.get(key)) is None:
            element = memo[key] = self.compute(indices)
        assert isinstance(element, Scalar)
        return element

    def moved(self, shape: Sequence[Index], source: Callable[[Point], Sequence[Index]]) -> Tile:
        """A tile whose element at each point is this one's at `source(point)`."""
        return derived(shape, self.type, lambda point: self.at(source(point)), self)

    def transposed(self, order: Sequence[int]) -> Tile:
        shape = [self.shape[axis] for axis in order]
        return self.moved(shape, lambda p: [p[order.index(axis)] for axis in range(len(order))])

    def reshaped(self, shape: Sequence[Index]) -> Tile:
        groups = _matching_axes(self.shape, shape)

        def source(point: Point) -> list[Scalar]:
            parts = (
                unravel(linear(point[new], shape[new]), self.shape[old]) for old, new in groups
            )
            return [index for part in parts for index in part]

        return self.moved(shape, source)


@dataclass(frozen=True)
class Unconverted:
    """Values inside a conversion cast, of use only to the cast that undoes it."""

    types: tuple[Type, ...]
    parts: tuple[Any, ...]


def derived(
    shape: Sequence[Index],
    type_: str,
    compute: Callable[[Point], Scalar],
    *inputs: Tile | None,
    cost: int = 1,
) -> Tile:
    """A tile whose elements are computed from those of `inputs`."""
    tiles = [given for given in inputs if given]
    reads = frozenset(root for tile in tiles for root in tile.reads)
    return Tile(tuple(shape), type_, compute, reads, cost + sum(tile.cost for tile in tiles))


def splat(value: Scalar, shape: Sequence[Index]) -> Tile:
    return Tile(tuple(shape), value.type, lambda _: value, cost=0)


def as_tile(value: Scalar | Tile, shape: Sequence[Index] = ()) -> Tile:
    return value if isinstance(value, Tile) else splat(value, shape)


def aligned_to(alignment: int, value: Any) -> Any:
    """The value, marked so that accesses through its addresses assume no more than `alignment`."""
    if isinstance(value, StridedView):
        return replace(value, pointer=aligned_to(alignment, value.pointer))
    if isinstance(value, Tile) and value.type == POINTER:
        return derived(value.shape, POINTER, lambda at: aligned_to(alignment, value.at(at)), value)
    if isinstance(value, Scalar) and value.type == POINTER:
        return replace(value, alignment=min(alignment, value.alignment or alignment))
    return value


def constant_tile(values: NDArray[Any], type_: str) -> Tile:
    """`values` must have the NumPy type that matches `type_`."""
    if not values.size or not any(values.strides):
        return splat(constant(values.flat[0] if values.size else 0, type_), values.shape)
    data = np.ascontiguousarray(values)

    def element(point: Point) -> Scalar:
        position = linear(point, data.shape)
        if position.known is not None and 0 <= position.known < data.size:
            return constant(data.flat[position.known], type_)
        return load(advance(table(data), position, type_), type_)

    return Tile(data.shape, type_, element)


def _matching_axes(old: Sequence[Index], new: Sequence[Index]) -> list[tuple[slice, slice]]:
    """Cuts both shapes into runs of axes with equal products, to keep index arithmetic small."""

    def cuts(shape: Sequence[Index]) -> dict[int, int]:
        products = (known(count_of(shape[:axis])) for axis in range(1, len(shape)))
        return {product: axis for axis, product in enumerate(products, 1) if product}

    before, after = cuts(old), cuts(new)
    ends = [(0, 0), *((before[p], after[p]) for p in before if p in after), (len(old), len(new))]
    return [(slice(a, c), slice(b, d)) for (a, b), (c, d) in itertools.pairwise(ends)]
