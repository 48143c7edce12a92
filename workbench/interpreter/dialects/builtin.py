"""The casts that a conversion leaves between what it has converted and what it has not."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm import abi
from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.definitions import Meaning, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.numeric.integers import signed, width_of, wrap_integer
from workbench.interpreter.numeric.values import Aggregate, Undefined, rank_of, reshape, retyped
from workbench.ir.types import IntegerType, MemRefType, Type, element_of


@dataclass(frozen=True, eq=False)
class _Parked:
    """Values in a type that gives them no meaning. Only a cast back can use them."""

    values: Sequence[Any]
    types: Sequence[Type]


@prepare("builtin.unrealized_conversion_cast", carries=True, variadic=True)
def cast(op: Site) -> Meaning:
    sources, targets = op.operand_types, op.result_types
    if sources == targets or {type_.text for type_ in sources + targets} == {"index", "i64"}:
        return lambda *values: values
    if len(sources) == len(targets) == 1 and {sources[0].text, op.type.text} == {"index", "i32"}:
        resize = op.dtype.type
        return lambda x: (propagate_undefined(resize, x) if type(x) is Undefined else resize(x),)

    def run(*values: Any) -> Sequence[Any]:
        types = sources
        if len(values) == 1 and isinstance(values[0], _Parked):
            values, types = tuple(values[0].values), list(values[0].types)
        if len(values) == len(targets):
            return [converted(op, *triple) for triple in zip(values, types, targets, strict=True)]
        if len(values) > 1 and [isinstance(t, MemRefType) for t in targets] == [True]:
            return abi.received(op, values, targets)
        if [isinstance(t, MemRefType) for t in types] == [True]:
            return abi.passed(op, values, types, targets)
        if len(targets) != 1:
            op.unsupported(f"nothing says how {len(values)} values become {len(targets)}")
        return [_Parked(values, types)]

    return run


def converted(op: Site, value: Any, source: Type, target: Any) -> Any:
    if source == target:
        return value
    if target.text.startswith("!llvm"):
        return abi.to_llvm(op, value, source, target)
    if source.text.startswith("!llvm"):
        if isinstance(value, Aggregate) and not isinstance(target, MemRefType):
            op.machine.compiler.guard_meanings()  # its items may be poison
        return abi.from_llvm(op, value, target)
    if not isinstance(value, np.ndarray | np.generic | Undefined):
        return value
    if target.text.startswith(("!", "memref")):
        return _Parked([value], [source])
    shapes = [getattr(type_, "shape", None) or () for type_ in (source, target)]
    if None not in shapes[0] + shapes[1] and shapes[0] != shapes[1]:
        if math.prod(shapes[0]) != math.prod(shapes[1]):
            return _Parked([value], [source])
        value = move_elements(lambda array: reshape(array, rank_of(source), shapes[1])[()], value)
    if all(isinstance(element_of(type_), IntegerType) for type_ in (source, target)):
        return propagate_undefined(
            lambda x: wrap_integer(signed(x, width_of(source)), target), value
        )
    return retyped(value, target)
