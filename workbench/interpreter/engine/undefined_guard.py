"""Carries undefined elements through ops whose meanings know nothing of them."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Definition, Meaning
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import (
    Undefined,
    bits,
    cause_of,
    mark_undefined,
    rank_of,
    split,
)
from workbench.runs.result import Trap

# As floats and integers alike, these bytes are NaN or -1, and a large positive number.
# As booleans they are true and false.
_FILLS = (0xFF, 0x7B)


def guard_meaning(op: Site, definition: Definition, meaning: Meaning) -> Meaning:
    """Wraps a meaning so that it can be called with `Undefined` operands."""
    if definition.carries:
        return meaning

    def call(*operands: Any, **regions: Any) -> Any:
        if Undefined not in map(type, operands):
            return meaning(*operands, **regions)
        if definition.effects or not op.result_types:
            return meaning(*_all_defined(op, operands), **regions)
        try:
            if definition.elementwise and len(op.result_types) == 1:
                undefined = [value for value in operands if isinstance(value, Undefined)]
                where = reduce(np.logical_or, (value.where for value in undefined))
                data, own = split(meaning(*(split(value)[0] for value in operands)))
                return mark_undefined(
                    data, where if own is None else where | own, undefined[0].cause
                )
            return propagate_undefined(lambda *values: meaning(*values, **regions), *operands)
        except (Trap, _NotNumeric):
            # The undefined element served as an index, a size or a divisor.
            known = len(op.machine.faults)
            values = _all_defined(op, operands)
            if len(op.machine.faults) > known:
                raise Trap(op.machine.faults.pop()) from None
            return meaning(*values, **regions)

    return call


def propagate_undefined(function: Meaning, *operands: Any) -> Any:
    """Calls a pure function on operands that may be `Undefined`, and marks its results.

    It runs with different bytes in the undefined elements; what changes with them is undefined.
    """
    cause = cause_of(*operands)
    if cause is None:
        return function(*operands)
    trials = [function(*(_filled(value, byte) for value in operands)) for byte in (None, *_FILLS)]

    def compare(first: Any, *others: Any) -> Any:
        data, where = split(first)
        if not isinstance(data, np.ndarray | np.generic):
            raise _NotNumeric
        changes = [bits(split(other)[0]) != bits(data) for other in others]
        return mark_undefined(
            data, reduce(np.logical_or, changes, False if where is None else where), cause
        )

    if isinstance(trials[0], tuple | list):
        return [compare(*results) for results in zip(*trials, strict=True)]
    return compare(*trials)


class _NotNumeric(Exception):
    pass


def _all_defined(op: Site, operands: Sequence[Any]) -> list[Any]:
    pairs = zip(operands, op.operand_types, strict=True)
    return [op.defined(value, rank_of(type_)) for value, type_ in pairs]


def _filled(value: Any, byte: int | None) -> Any:
    if byte is None or not isinstance(value, Undefined):
        return split(value)[0]
    dtype = value.data.dtype
    byte = byte >> 7 if dtype.kind == "b" else byte
    fill = np.full(dtype.itemsize, byte, np.uint8).view(dtype)[0]
    return np.where(value.where, fill, value.data)[()]
