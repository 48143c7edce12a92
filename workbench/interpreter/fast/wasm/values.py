"""How compiled code holds a value of each type. A scalar is an `Expr`, or `Lanes` of no axes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from workbench.errors import WorkbenchError
from workbench.interpreter.dialects.llvm.layout import DataLayout, layout_of
from workbench.interpreter.fast.wasm.code import Expr
from workbench.interpreter.fast.wasm.elements import is_element, size_of
from workbench.ir.gpu_types import space_of
from workbench.ir.types import MemRefType, TensorType, Type, VectorType, element_of

_MOST_LANES = 2**14
"""NumPy is quick enough on a larger vector."""


@dataclass(frozen=True, eq=False)
class Lanes:
    """A vector, as the address of each of its elements, which is known when it is compiled.

    An op that only moves elements therefore takes no code. A negative address stands for a poison
    constant that has no place yet: most are overwritten before anything reads them.
    """

    addresses: Any
    type: Type
    """Of one element."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.addresses.shape)

    @cached_property
    def indices(self) -> Any:
        """The addresses, counted in elements."""
        return self.addresses // size_of(self.type)


@dataclass(frozen=True, eq=False)
class Record:
    """A value of several fields. One of this very class is an LLVM struct or array."""

    type: Any
    fields: tuple[Any, ...]


class Descriptor(Record):
    """A memref: its handle, address, offset, sizes and strides.

    The handle is 0, unless these numbers do not say all, as for a subview that overhangs its
    source. Then it names the `MemRef` itself, and each op on it is handed over.
    """

    @property
    def sizes(self) -> tuple[Expr, ...]:
        return self.fields[3 : 3 + len(self.type.shape)]

    @property
    def strides(self) -> tuple[Expr, ...]:
        return self.fields[3 + len(self.type.shape) :]


class TensorRef(Record):
    """A tensor: the address of its elements, which no other live value shares, and its sizes."""

    @property
    def sizes(self) -> tuple[Expr, ...]:
        return self.fields[1:]


class Opaque:
    """A value of any other type. It stays in Python, between ops that are handed over."""


Held = Expr | Lanes | Record | Opaque


@cache
def form_of(type_: Type) -> Any:
    """The scalar, vector, memref or tensor type, or the `DataLayout` of a struct. Else `None`."""
    if isinstance(type_, MemRefType):
        is_plain = type_.strides is not None and space_of(type_.space) != "workgroup"
        return type_ if is_plain and form_of(type_.element) == type_.element else None
    if isinstance(type_, TensorType):
        return type_ if type_.shape is not None and is_element(type_.element) else None
    if element_of(type_).text.startswith("!llvm"):
        try:
            return _form_of_layout(layout_of(type_))
        except WorkbenchError:
            return None
    fits = not isinstance(type_, VectorType) or 0 < math.prod(type_.shape) <= _MOST_LANES
    return type_ if fits and is_element(element_of(type_)) else None


def _form_of_layout(layout: DataLayout) -> Any:
    if layout.leaf:
        return form_of(layout.leaf)
    fits = layout.size <= 8 * _MOST_LANES and all(map(_form_of_layout, layout.fields))
    return layout if fits else None


def field_forms(layout: DataLayout) -> list[Any]:
    return [_form_of_layout(layout.field(index)[0]) for index in range(layout.count)]


def static_fields(type_: MemRefType | TensorType) -> Sequence[int | None]:
    """What the type says of each field of its `Record`."""
    if isinstance(type_, TensorType):
        return [None, *(type_.shape or ())]
    return [None, None, type_.offset, *(type_.shape or ()), *(type_.strides or ())]


def leaves_of(held: Held) -> Iterator[Any]:
    if isinstance(held, Record):
        for field in held.fields:
            yield from leaves_of(field)
    else:
        yield held
