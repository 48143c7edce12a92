"""A run's own copies of its arguments. The caller may edit the originals, and the run may be
repeated to look inside it.

Fresh pages cost several times what the copying does, so the memory of a few large copies is used
again once nothing refers to them.
"""

import weakref
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

_RECYCLED_BYTES = range(2**20, 2**26 + 1)
_spare: deque[NDArray[np.uint8]] = deque(maxlen=4)


def frozen_copy(given: Any) -> Any:
    if not isinstance(given, np.ndarray):
        return given
    copy = _memory(given.nbytes).view(given.dtype).reshape(given.shape)
    copy[...] = given
    copy.flags.writeable = False
    return copy


def _memory(size: int) -> NDArray[np.uint8]:
    block = np.empty(size, np.uint8)
    if size not in _RECYCLED_BYTES:
        return block
    with suppress(IndexError):
        for _ in range(len(_spare)):
            if (candidate := _spare.popleft()).size == size:
                block = candidate
                break
            _spare.append(candidate)
    # Through a buffer, so that every view keeps `lent` alive and not just `block`.
    lent = np.frombuffer(block.data, np.uint8)
    weakref.finalize(lent, _spare.append, block)
    return lent
