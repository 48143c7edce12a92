"""Operands that an op's documentation gives no meaning, though a run can go on with them.

Passes take it for granted that they do not occur, so an input that leads to one proves nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import split

_Test = Callable[[Site, Sequence[Any]], Any]


def is_outside_domain(op: Site, operands: Sequence[Any]) -> bool:
    """`op` is one of `LIMITED_OPS`."""
    return bool(np.any(LIMITED_OPS[op.name](op, [split(each)[0] for each in operands])))


def _counter_overflows(op: Site, operands: Sequence[Any]) -> Any:
    """Whether the step after the last trip leaves the counter's type."""
    span, is_unsigned = 2 ** op.operand_types[0].width, "unsignedCmp" in op.attributes
    numbers = (np.asarray(each).astype(object) for each in operands[:3])
    lower, upper, step = (each % span if is_unsigned else each for each in numbers)
    end = upper + (lower - upper) % np.maximum(step, 1)
    return np.logical_and(lower < upper, end >= (span if is_unsigned else span // 2))


def _starts_below_zero(op: Site, operands: Sequence[Any]) -> Any:
    """A transfer may run past the end of a dimension, but not start before it."""
    return any(np.any(index < 0) for index in op.groups(operands)[1 + ("write" in op.name)])


def _slice_overhangs(op: Site, operands: Sequence[Any]) -> Any:
    names, whole = ("static_offsets", "static_sizes", "static_strides"), operands[0].sizes
    lists = (op.mixed(*pair) for pair in zip(names, op.groups(operands)[1:], strict=True))
    for first, count, step, size in zip(*lists, whole, strict=True):
        last = first + (count - 1) * step
        is_outside = (first < 0) | (first >= size) | (count > 0) & ((last < 0) | (last >= size))
        if np.any(is_outside | (count < 0)):
            return True
    return False


def _beyond_basis(op: Site, operands: Sequence[Any]) -> Any:
    """The outermost size takes no part in the arithmetic. It promises a bound."""
    if op.name == "affine.delinearize_index":
        index, basis, count = operands[0], op.mixed("static_basis", operands[1:]), op.result_types
        bound = np.prod(np.broadcast_arrays(*basis), 0, dtype=float)
    elif op.attributes.get("disjoint"):
        count, dynamic = op.groups(operands)  # type: ignore[assignment]
        index, basis = count[0], op.mixed("static_basis", dynamic)
        bound = basis[0] if basis else 0
    else:
        return False
    return len(basis) == len(count) and (index < 0) | (index >= bound)


LIMITED_OPS: dict[str, _Test] = {
    "scf.for": _counter_overflows,
    "vector.transfer_read": _starts_below_zero,
    "vector.transfer_write": _starts_below_zero,
    "memref.subview": _slice_overhangs,
    "affine.delinearize_index": _beyond_basis,
    "affine.linearize_index": _beyond_basis,
}
