"""The numbers that a program mentions. Its behaviour tends to change at and beside them."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from workbench.ir.affine import AffineExpr, AffineMap, IntegerSet
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import VectorType
from workbench.runs.reach import ops_reached_from

_MOST_OF_ONE_ARRAY = 8
_HOLD_NUMBERS = ("value", "map", "condition", "cases", "case_values", "step", "steps", "staticStep")


@lru_cache(maxsize=64)
def constants_of(function: Op) -> tuple[list[int], list[float]]:
    """The integers and the floats, in the order of the text. Vectors' sizes are among the first."""
    found: dict[tuple[type, Any], None] = {}
    for op in ops_reached_from(function):
        held = (v for name, v in op.attributes.items() if name in _HOLD_NUMBERS or "Bound" in name)
        sizes = (v.type.shape for v in op.results if isinstance(v.type, VectorType))
        found.update(((type(each), each), None) for each in _numbers_in((*held, *sizes)))
    return [n for kind, n in found if kind is int], [n for kind, n in found if kind is float]


def _numbers_in(value: Any) -> Iterator[int | float]:
    match value:
        case bool():
            return
        case int() | float() if value == value:
            yield value
        case tuple():
            for item in value:
                yield from _numbers_in(item)
        case Elements(values=np.ndarray() as array) if array.dtype.kind in "iufV":
            first = array.ravel()[:_MOST_OF_ONE_ARRAY]
            yield from _numbers_in(
                tuple((first if first.dtype.kind in "iu" else first.astype(float)).tolist())
            )
        case IntegerSet(constraints=inner):
            yield from _numbers_in(inner)
        case AffineMap(results=inner):
            yield from _numbers_in(inner)
        case AffineExpr(kind="constant", value=number):
            yield number
        case AffineExpr(operands=inner):
            yield from _numbers_in(inner)
