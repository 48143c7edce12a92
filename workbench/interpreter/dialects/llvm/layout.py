"""How values of LLVM's types lie in memory on a 64-bit, little-endian machine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import Aggregate, rank_of, retyped
from workbench.ir.syntax import body_of, split_outside_brackets
from workbench.ir.types import Type, VectorType, dtype_of, scalar_type


@dataclass(frozen=True, eq=False)
class DataLayout:
    size: int
    """In bytes, with the padding up to the next one in an array."""
    alignment: int
    leaf: Any = None
    """A scalar or vector type, with `i64` for a pointer; `None` for a struct or an array."""
    fields: tuple[DataLayout, ...] = ()
    """An array has only one, which it repeats."""
    offsets: tuple[int, ...] = ()
    """Of a struct's fields."""
    count: int = 0

    @property
    def rank(self) -> int:
        return rank_of(self.leaf)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of its first scalar."""
        if self.leaf:
            return dtype_of(self.leaf)
        return self.fields[0].dtype if self.fields else np.dtype(np.int8)

    def field(self, index: int) -> tuple[DataLayout, int]:
        """With its offset."""
        if self.offsets:
            return self.fields[index], self.offsets[index]
        return self.fields[0], index * self.fields[0].size

    def assembled(self, item: Callable[[DataLayout, int], Any]) -> Aggregate:
        """From `item(layout, index)` for each field."""
        fields = [self.field(index)[0] for index in range(self.count)]
        items = tuple(item(field, index) for index, field in enumerate(fields))
        return Aggregate(items, tuple(field.rank for field in fields))

    def filled(self, make: Callable[[Any], Any]) -> Any:
        """The value in which each scalar or vector is `make(zeros)`."""
        if self.leaf:
            shape = getattr(self.leaf, "shape", ())
            return make(np.zeros(shape, self.dtype if width_of(self.leaf) <= 64 else object)[()])
        items = [field.filled(make) for field in self.fields]
        return self.assembled(lambda _, index: items[index % len(items)])

    def retyped(self, value: Any) -> Any:
        """A value of the same structure, with its numbers in this layout's types."""
        if self.leaf:
            return retyped(value, self.leaf)
        return self.assembled(lambda field, index: field.retyped(value.items[index]))


def layout_of(type_: Type) -> DataLayout:
    return _parsed(type_.text)


def plain_type(type_: Type) -> Any:
    """A scalar or vector type, with `i64` for a pointer."""
    return layout_of(type_).leaf


@cache
def _parsed(text: str) -> DataLayout:
    name, body = text.removeprefix("!llvm.").partition("<")[0], body_of(text)
    if name == "struct":
        return _struct(split_outside_brackets(body)[-1])
    if name == "array":
        count, _, element = body.partition(" x ")
        field = _parsed(element)
        return DataLayout(
            int(count) * field.size, field.alignment, fields=(field,), count=int(count)
        )
    if name == "vector":
        count, _, element = body.partition("x")
        if not count.isdecimal():
            raise WorkbenchError("scalable vectors have no fixed size.")
        scalar = _parsed(element).leaf
        leaf: Type = VectorType(f"vector<{count}x{scalar}>", (int(count),), scalar)
        width = int(count) * width_of(leaf)
    else:
        leaf = scalar_type("i64" if name == "ptr" else name)
        width = width_of(leaf)
    size = 1 << (-(-width // 8) - 1).bit_length()
    return DataLayout(size, size, leaf)


def field_texts(text: str) -> list[str]:
    """The types between a struct's parentheses."""
    return split_outside_brackets(text.partition("(")[2].removesuffix(")"))


def _struct(text: str) -> DataLayout:
    is_packed, fields = text.startswith("packed"), tuple(map(_parsed, field_texts(text)))
    alignments = [1 if is_packed else field.alignment for field in fields]
    offsets, end, most = [], 0, max(alignments, default=1)
    for field, alignment in zip(fields, alignments, strict=True):
        offsets.append(end + -end % alignment)
        end = offsets[-1] + field.size
    return DataLayout(end + -end % most, most, None, fields, tuple(offsets), len(fields))
