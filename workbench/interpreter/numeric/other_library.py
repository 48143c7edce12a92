"""Elementary functions as another math library might give them: a few last places off.

A check runs a program this way to see how far such errors carry.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import ml_dtypes
import numpy as np

from workbench.contexts import holding
from workbench.interpreter.numeric.values import bits

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_WIDE_FLOAT_ERROR = 3
"""In ε. Narrow floats are computed in f32, and so are off by at most one."""
_library: ContextVar[int] = ContextVar("library", default=0)


def other_library(number: int) -> AbstractContextManager[None]:
    """Each number above 0 has errors of its own. Those of the first are all the largest."""
    return holding(_library, number)


def is_other_library() -> bool:
    return bool(_library.get())


def as_in_library(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    if not (number := _library.get()) or dtype.kind not in "fV":
        return function
    most = float(ml_dtypes.finfo(dtype).eps) * (_WIDE_FLOAT_ERROR if dtype.itemsize >= 4 else 1)

    def run(*operands: Any) -> Any:
        exact = function(*operands).astype(np.float64)
        mixed = (bits(exact) + np.uint64(number)) * _MIXER
        share = ((mixed ^ mixed >> np.uint64(32)) * _MIXER).view(np.int64) / 2.0**63
        share = 1 if number == 1 else share
        given = operands[0].astype(np.float64)
        is_whole = (exact == np.trunc(exact)) & (given == np.trunc(given))  # exp(0) is always 1
        return np.where(is_whole, exact, exact * (1 + most * share)).astype(dtype)[()]

    return run
