"""Moves float arguments by one rounding unit, to see how far rounding can move a result."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.arithmetic import Arithmetic
from workbench.running.outputs import is_float, widened
from workbench.runs.request import with_contents

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_LARGEST_SHORT = 8
"""Sums and products of quarters up to this size are exact in a wide enough type."""


def nudge_arguments(
    args: Sequence[Any], unit: float, number: int, arithmetic: Arithmetic
) -> tuple[Any, ...]:
    """Each `number` picks other directions.

    Where the program compares or rounds floats, a nudge could flip a decision that no rounding
    flips, and so excuse `<` for `<=`. There equal values move together, and the program's constants
    and short numbers stay.
    """
    chance, nudged = np.random.default_rng(number), {}
    for value in args:
        if not is_float(array := np.asarray(value)):
            continue
        wide = widened(array)
        directions: Any = chance.choice((-1, 1), wide.shape)
        if arithmetic.has_jumps:
            directions = _directions_by_value(wide.real, number)
            stays = np.isin(wide, arithmetic.constants)
            if arithmetic.terms * (4 * _LARGEST_SHORT) ** 2 * unit < 2:
                stays |= (np.abs(wide) <= _LARGEST_SHORT) & (4 * wide == np.round(4 * wide))
            directions = np.where(stays, 0, directions)
        moved = (wide * (1 + unit * directions)).astype(array.dtype)
        nudged[id(value)] = with_contents(value, np.where(np.isfinite(moved), moved, array))
    return tuple(nudged.get(id(value), value) for value in args)


def _directions_by_value(values: NDArray[Any], number: int) -> NDArray[np.int64]:
    mixed = (np.array(values).view(np.uint64) + np.uint64(number)) * _MIXER
    return np.where(((mixed ^ mixed >> np.uint64(32)) * _MIXER).view(np.int64) < 0, -1, 1)
