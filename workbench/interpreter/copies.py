"""A run's own copies of its arguments. The caller may edit the originals, and the run may be
repeated to look inside it.

For a cheap op the copying is most of the work. So large arrays of zeros, as outputs mostly are,
share pages that hold no memory, and the memory of a few other large copies is used again once
nothing refers to them: fresh pages cost several times what filling them does.
"""

import mmap
import weakref
from collections import deque
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from itertools import compress, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

_LARGE_BYTES = 2**20
_LENT_BYTES = 2**23
_MOST_RECYCLED_BYTES = 2**26
_spare: deque[NDArray[np.uint8]] = deque(maxlen=4)


class Copies:
    """With `meanwhile`, another core copies large arrays while the run reads the originals."""

    def __init__(self, given: Sequence[Any], meanwhile: bool) -> None:
        lent = [meanwhile and _is_worth_lending(each) for each in given]
        self.for_the_run = [
            _read_only(each) if is_lent else frozen_copy(each)
            for each, is_lent in zip(given, lent, strict=True)
        ]
        pool = ThreadPoolExecutor(1)
        self._pending = {at: pool.submit(frozen_copy, given[at]) for at in compress(count(), lent)}
        pool.shutdown(wait=False)

    def to_keep(self) -> list[Any]:
        """This core takes over the copies that the other has not begun."""
        kept = list(self.for_the_run)
        for at, copy in reversed(self._pending.items()):
            kept[at] = frozen_copy(kept[at]) if copy.cancel() else copy.result()
        return kept


def _is_worth_lending(given: Any) -> bool:
    is_large = isinstance(given, np.ndarray) and given.nbytes >= _LENT_BYTES
    return is_large and given.flags.c_contiguous and given.flags.aligned


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def frozen_copy(given: Any) -> Any:
    if not isinstance(given, np.ndarray):
        return given
    if given.nbytes >= _LARGE_BYTES and _is_all_zero_bits(given):
        return _zeros(given.nbytes).view(given.dtype).reshape(given.shape)
    copy = _memory(given.nbytes).view(given.dtype).reshape(given.shape)
    copy[...] = given
    copy.flags.writeable = False
    return copy


def _is_all_zero_bits(array: NDArray[Any]) -> bool:
    if not array.flags.c_contiguous:
        return False
    raw = array.reshape(-1).view(np.uint8)
    return not any(raw[at : at + _LARGE_BYTES].max() for at in range(0, raw.size, _LARGE_BYTES))


@lru_cache(maxsize=4)
def _zeros(size: int) -> NDArray[np.uint8]:
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    return np.frombuffer(memoryview(pages).toreadonly(), np.uint8)


def _memory(size: int) -> NDArray[np.uint8]:
    block = np.empty(size, np.uint8)
    if not _LARGE_BYTES <= size <= _MOST_RECYCLED_BYTES:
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
