"""What the text of an `!xegpu.tensor_desc` or `!xegpu.mem_desc` type says."""

import math
import re
from dataclasses import dataclass
from functools import cache

from workbench.ir.syntax import body_of, keywords_of, split_outside_brackets
from workbench.ir.types import Type, scalar_type


@dataclass(frozen=True)
class TensorDescType:
    shape: tuple[int, ...]
    element: Type
    options: dict[str, str]
    """The keywords of all its attributes: `array_length`, `chunk_size`, `lane_layout`, ..."""
    scattered: bool

    def number(self, option: str) -> int:
        return int(self.options.get(option, "1").split()[0])

    @property
    def count(self) -> int:
        """How many elements a subgroup moves through it."""
        return math.prod(self.shape) * self.number("array_length")

    @property
    def space(self) -> str:
        return "workgroup" if self.options.get("memory_space") == "slm" else "global"


@cache
def tensor_desc_type(type_: Type) -> TensorDescType:
    shaped, *attributes = split_outside_brackets(body_of(type_.text))
    match = re.fullmatch(r"((?:\d+x)*)(.*)", shaped)
    assert match
    options = {key: value for text in attributes for key, value in keywords_of(text).items()}
    shape = tuple(map(int, match[1].split("x")[:-1]))
    return TensorDescType(shape, scalar_type(match[2]), options, "scatter_tdesc" in type_.text)
