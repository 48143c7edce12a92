"""The f32 factors of a tensor core, of which it reads only as many bits as tf32 has.

A check keeps the factors whole, so that this loss neither counts as a change nor hides one.
"""

from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import Any

import numpy as np

from workbench.contexts import holding
from workbench.interpreter.numeric.values import bits

_are_whole: ContextVar[bool] = ContextVar("whole_factors", default=False)


def has_tf32_factors(text: str) -> bool:
    return "tf32Enabled" in text or "mma_type<tf32>" in text


def whole_factors() -> AbstractContextManager[None]:
    return holding(_are_whole, True)


def tf32_factor(factor: Any) -> Any:
    return factor if _are_whole.get() else (bits(factor) & np.uint32(0xFFFFE000)).view(np.float32)
