"""Cuts work on large arrays into pieces that stay in the cache, for two cores to share."""

import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

SMALL_ELEMENTS = 2**17
"""A piece has more than these, since small arrays may be computed in another way."""
_PIECE_BYTES = 2**19
"""Smaller pieces would have the cores wait for Python's lock."""
LARGE_ELEMENTS = 2**20

Piece = tuple[slice, ...]
_Result = TypeVar("_Result")


class Pieces:
    def __init__(self, shape: Sequence[int], item_bytes: int, axes: Sequence[int] = ()) -> None:
        """They are cut along the first axis, or the first of `axes`, that is long enough."""
        most = math.prod(shape) / max(_PIECE_BYTES // item_bytes, SMALL_ELEMENTS + 1)
        self.axis = max(axes or range(len(shape)), key=lambda axis: min(shape[axis], most / 2))
        size = shape[self.axis]
        count = max(size // math.ceil(size / most), 1)
        ends = [size * at // count for at in range(count + 1)]
        self._pieces = [(*[slice(None)] * self.axis, slice(*pair)) for pair in pairwise(ends)]

    def map(
        self,
        work: Callable[[Piece], _Result],
        tick: Callable[[], Any] = bool,
        on_two_cores: bool = True,
    ) -> list[_Result]:
        """The results, in order. Only the calling thread ticks."""
        results: list[Any] = [None] * len(self._pieces)
        left = iter(list(enumerate(self._pieces)))

        def take_turns(after_each: Callable[[], Any]) -> None:
            try:
                for at, piece in left:
                    results[at] = work(piece)
                    after_each()
            finally:
                deque(left, 0)  # an error or an interrupt stops the other core too

        other = _helper().submit(copy_context().run, take_turns, bool) if on_two_cores else None
        try:
            take_turns(tick)
        finally:
            error = other.exception() if other and not other.cancel() else None
        if error:
            raise error
        return results


@cache
def _helper() -> ThreadPoolExecutor:
    # Once glibc has freed a large block, it stops giving each piece's memory back to the system.
    np.empty(2**24, np.uint8)
    return ThreadPoolExecutor(1, "workbench-pieces")


os.register_at_fork(after_in_child=_helper.cache_clear)  # a child has no such thread


def part_along(array: Any, axis: int, part: slice) -> Any:
    return array if array.shape[axis] == 1 else array[(slice(None),) * axis + (part,)]
