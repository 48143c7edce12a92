"""Makes other choices wherever the IR leaves one open.

An output that this changes is not fixed by the program, so a pass may change it too.
"""

import re
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Definition, Meaning
from workbench.interpreter.engine.site import Site
from workbench.interpreter.inspect.rounding import fast_math_flags
from workbench.interpreter.numeric.values import Undefined
from workbench.ir.model import Op, Value
from workbench.ir.types import FloatType, element_of

_EITHER_ZERO = re.compile("(max|min)num")


class _Unrounded(dict[Value, Any]):
    """What each `arith.truncf` with the flag `contract` was last given."""


def may_skip_rounding(op: Op) -> bool:
    """Whether it narrows a float that a pass may hand on unrounded to the op that widens it."""
    return op.name == "arith.truncf" and "contract" in fast_math_flags(op)


def with_choices(op: Site, definition: Definition, meaning: Meaning, sign: int) -> Meaning:
    """The meaning, with `sign` for a NaN that it makes and for a zero that may have either sign,
    and without a rounding that may be skipped."""
    if op.ir.regions or len(op.result_types) != 1 or not isinstance(element_of(op.type), FloatType):
        return meaning
    unrounded, flags = op.machine.state(_Unrounded), fast_math_flags(op.ir)
    picks_a_zero = bool(_EITHER_ZERO.search(op.name)) and len(op.operand_types) == 2
    skips_rounding = op.name == "arith.extf" and "contract" in flags

    def run(*operands: Any) -> Any:
        result = meaning(*operands)
        is_numbers = isinstance(result, np.ndarray | np.generic)  # and not a buffer of them
        if not is_numbers or any(isinstance(each, Undefined) for each in (result, *operands)):
            return result
        if may_skip_rounding(op.ir):
            unrounded[op.ir.results[0]] = operands[0]
        if skips_rounding and op.ir.operands[0] in unrounded:
            return unrounded[op.ir.operands[0]].astype(result.dtype)
        is_open = np.isnan(result) & (definition.rounds or picks_a_zero)
        if "nsz" in flags:
            is_open |= result == 0
        elif picks_a_zero:
            first, second = operands
            is_open |= (first == 0) & (second == 0) & (np.signbit(first) != np.signbit(second))
        signed: np.ndarray[Any, Any] = np.copysign(result, sign)
        return np.where(is_open, signed, result).astype(result.dtype)[()]

    return run
