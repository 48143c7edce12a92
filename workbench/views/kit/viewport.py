"""The part of a large array that is sent to the browser."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True)
class Viewport:
    whole: tuple[int, ...]
    origin: tuple[int, ...]
    shape: tuple[int, ...]

    @classmethod
    def around(
        cls, whole: Sequence[int], offsets: ArrayLike, cells: int, most: int = 0
    ) -> "Viewport":
        """Whole pages of that many cells, so that it stays put while the offsets move a little.

        If that takes more than `most` cells, it is the page of the first.
        """
        whole = tuple(whole)
        page = list(whole)
        while prod(page) > cells:
            longest = page.index(max(page))
            page[longest] = 2 ** ((page[longest] - 1).bit_length() - 1)
        inside = _inside(offsets, whole)
        if page == list(whole) or not inside.size:
            return cls(whole, (0,) * len(whole), tuple(page))
        for wanted in (inside, inside[:1]):
            axes = list(zip(np.unravel_index(wanted, whole), page, whole, strict=True))
            origin = tuple(int(at.min()) // step * step for at, step, _ in axes)
            ends = (min(size, (int(at.max()) // step + 1) * step) for at, step, size in axes)
            shape = tuple(end - start for start, end in zip(origin, ends, strict=True))
            if prod(shape) <= most:
                break
        return cls(whole, origin, shape)

    @classmethod
    def at(cls, whole: Sequence[int], index: Sequence[int], cells: int) -> "Viewport":
        """The page that holds an element, or the nearest."""
        if not prod(whole) or not len(whole):
            return cls.around(whole, [], cells)
        padded = [*index, *[0] * len(whole)]
        nearest = [min(max(at, 0), size - 1) for at, size in zip(padded, whole, strict=False)]
        return cls.around(whole, np.ravel_multi_index(nearest, tuple(whole)), cells)

    @property
    def is_partial(self) -> bool:
        return self.shape != self.whole

    @property
    def caption(self) -> str:
        """To follow a title."""
        spans = (f"{part.start}:{part.stop}" for part in self._slices)
        return f", the part [{', '.join(spans)}]" if self.is_partial else ""

    @property
    def _slices(self) -> tuple[slice, ...]:
        return tuple(slice(at, at + n) for at, n in zip(self.origin, self.shape, strict=True))

    def of(self, array: ArrayLike) -> NDArray[Any]:
        return np.asarray(np.asarray(array)[self._slices])

    def cells(self, offsets: ArrayLike) -> NDArray[np.int64]:
        """Offsets into the whole, as offsets into the window; -1 for those outside it."""
        flat = np.asarray(offsets, np.int64).ravel()
        is_in = (flat >= 0) & (flat < prod(self.whole))
        if self.is_partial:
            axes = np.unravel_index(np.where(is_in, flat, 0), self.whole)
            flat = np.zeros_like(flat)
            for at, start, size in zip(axes, self.origin, self.shape, strict=True):
                is_in &= (at >= start) & (at < start + size)
                flat = flat * size + at - start
        return np.where(is_in, flat, -1)

    def painted(self, offsets: ArrayLike, numbers: ArrayLike) -> NDArray[np.int64]:
        """-1, but for `numbers` at `offsets`. Of several for one cell, the first stays."""
        cells, grid = self.cells(offsets), np.full(prod(self.shape) + 1, -1)
        grid[cells[::-1]] = np.broadcast_to(np.ravel(numbers), cells.shape)[::-1]
        return grid[:-1].reshape(self.shape)

    def flags(self, offsets: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(self.painted(offsets, 0) == 0)

    def offsets(self) -> NDArray[np.int64]:
        """Of each of its cells, in the whole."""
        if not self.whole:
            return np.zeros((), np.int64)
        axes = np.ix_(*(np.arange(part.start, part.stop) for part in self._slices))
        return np.asarray(np.ravel_multi_index(axes, self.whole))


def is_inside(index: Sequence[int], shape: Sequence[int]) -> bool:
    pairs = zip(index, shape, strict=False)
    return len(index) == len(shape) and all(0 <= at < size for at, size in pairs)


def _inside(offsets: ArrayLike, shape: Sequence[int]) -> NDArray[np.int64]:
    flat = np.asarray(offsets, np.int64).ravel()
    return flat[(flat >= 0) & (flat < prod(shape))]
