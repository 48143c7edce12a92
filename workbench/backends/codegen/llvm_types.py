"""The llvm dialect's types, as far as their layout in memory goes.

A struct or an array is held as a tuple. Vectors are not padded, as in memrefs of them here.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from math import prod
from typing import Any

from workbench.backends.codegen.emit import POINTER, size_of
from workbench.backends.codegen.tiles import Unlowerable, held_as
from workbench.ir.syntax import split_outside_brackets
from workbench.ir.types import scalar_type


@dataclass(frozen=True)
class TypeStorage:
    size: int
    alignment: int
    scalar: str = ""
    """The `Scalar.type` of a scalar, or of a vector's elements."""
    shape: tuple[int, ...] | None = None
    """Of a vector."""
    fields: tuple[tuple[int, "TypeStorage"], ...] = ()
    """A struct's offsets and fields."""
    element: "TypeStorage | None" = None
    count: int = 0
    """An array has that many of `element`."""

    def parts(self) -> list[tuple[int, "TypeStorage"]]:
        if self.element:
            return [(index * self.element.size, self.element) for index in range(self.count)]
        return list(self.fields)

    def build(self, leaf: Callable[[int, "TypeStorage"], Any], start: int = 0) -> Any:
        """A value of this type, from `leaf(offset, layout)` for each scalar or vector in it."""
        if self.scalar:
            return leaf(start, self)
        return tuple(part.build(leaf, start + offset) for offset, part in self.parts())


@cache
def layout_of(text: str) -> TypeStorage:
    text = text.removeprefix("!llvm.")
    if match := re.fullmatch(r"array<(\d+) x (.*)>", text):
        count, element = int(match[1]), layout_of(match[2])
        return TypeStorage(count * element.size, element.alignment, element=element, count=count)
    if match := re.fullmatch(r"vector<((?:\d+x)*)(.*)>", text):
        shape, element = tuple(map(int, match[1].split("x")[:-1])), layout_of(match[2])
        return TypeStorage(prod(shape) * element.size, element.alignment, element.scalar, shape)
    if match := re.fullmatch(r'struct<(?:".*?", )?(packed )?\((.*)\)>', text):
        fields, end, strictest = [], 0, 1
        for part in map(layout_of, split_outside_brackets(match[2])):
            alignment = 1 if match[1] else part.alignment
            fields.append((end + -end % alignment, part))
            end, strictest = fields[-1][0] + part.size, max(strictest, alignment)
        return TypeStorage(end + -end % strictest, strictest, fields=tuple(fields))
    if not re.fullmatch(r"ptr(<\d+>)?|index|b?f\d\w*|i\d+", text):
        raise Unlowerable(f"values of type {text} are not supported")
    scalar = POINTER if text.startswith("ptr") else held_as(scalar_type(text))
    return TypeStorage(size_of(scalar), size_of(scalar), scalar)
