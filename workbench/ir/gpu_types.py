"""What a GPU memory space, and the text of a `!gpu.mma_matrix` type, say."""

import re
from typing import Any

from workbench.ir.types import Type, VectorType, scalar_type

_SPACES = {1: "global", 3: "workgroup", 5: "private", "slm": "workgroup"}


def space_of(attribute: Any) -> str | None:
    """`global`, `workgroup` or `private` for a memory space; `None` for the generic one."""
    word = getattr(attribute, "word", attribute)
    return word if word in _SPACES.values() else _SPACES.get(word)


def as_vector(type_: Type) -> VectorType:
    """The shape and element type of a `!gpu.mma_matrix`."""
    match = re.search(r"<(\d+)x(\d+)x(\w+)", type_.text)
    assert match
    return VectorType(type_.text, (int(match[1]), int(match[2])), scalar_type(match[3]))
