"""The memory of a few large arrays is used again once nothing refers to them, since fresh pages
cost more than filling them does."""

import math
import weakref
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LEAST_BYTES = 2**20
_MOST_BYTES = 2**26
_spare: deque[NDArray[np.uint8]] = deque(maxlen=4)


def empty(shape: Sequence[int], dtype: np.dtype[Any]) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    if not _LEAST_BYTES <= size <= _MOST_BYTES or dtype.hasobject:
        return np.empty(shape, dtype)
    block = _block_of(size)
    # Through a buffer, so that every view keeps `lent` alive and not just `block`.
    lent = np.frombuffer(block.data, np.uint8)
    weakref.finalize(lent, _spare.append, block)
    return lent.view(dtype).reshape(shape)


def _block_of(size: int) -> NDArray[np.uint8]:
    with suppress(IndexError):
        for _ in range(len(_spare)):
            if (block := _spare.pop()).size == size:
                return block
            _spare.appendleft(block)
    return np.empty(size, np.uint8)
