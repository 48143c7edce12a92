"""How tiles are dealt out to a grid of owners, at any one level.

Along one axis, tiles go to the owners in turn. With more tiles than owners the deal goes round
again (round-robin); with fewer, the spare owners start over and share (wrap-around).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from workbench.layouts.xegpu.attribute import Numbers


@dataclass(frozen=True, eq=False)
class Owners:
    """All owners of all cells at one level: cell `c` has the owners `first[c] + sharers`."""

    count: int
    """The owners are numbered from 0 to `count - 1`."""
    along: tuple[NDArray[np.int32], ...]
    """One array per axis; `first[i, j]` is `along[0][i] + along[1][j]`."""
    sharers: NDArray[np.int32]
    """Ascending from 0. Its length is how many owners each cell has."""

    @cached_property
    def first(self) -> NDArray[np.int32]:
        """The lowest owner of each cell."""
        return np.asarray(sum(np.ix_(*self.along), np.int32(0)))

    def of(self, cell: Sequence[int]) -> list[int]:
        first = sum(int(along[at]) for along, at in zip(self.along, cell, strict=True))
        return [first + int(sharer) for sharer in self.sharers]

    def mask(self, owner: int) -> NDArray[np.bool_]:
        return np.isin(self.first, owner - self.sharers)


@dataclass(frozen=True)
class Deal:
    """Tiles of shape `tile`, dealt out over `span` to a grid of owners."""

    span: Numbers
    tile: Numbers
    grid: Numbers

    @property
    def distinct(self) -> Numbers:
        """Along each axis, how many owners hold different tiles."""
        triples = zip(self.span, self.tile, self.grid, strict=True)
        return tuple(min(owners, size // tile) for size, tile, owners in triples)

    @property
    def rounds(self) -> Numbers:
        triples = zip(self.span, self.tile, self.distinct, strict=True)
        return tuple(size // tile // owners for size, tile, owners in triples)

    def misfit(self, whole: str, data: str, owner: str) -> str | None:
        triples = zip(self.span, self.tile, self.grid, strict=True)
        for axis, (size, tile, owners) in enumerate(triples):
            start = f"along axis {axis}, {whole} has {size} elements"
            if size % tile:
                return f"{start}, which is not a multiple of {data} {tile}"
            if size % (tile * owners) and (tile * owners) % size:
                return (
                    f"{start}, and {owners} {owner}s with {tile} each cover {owners * tile}. One "
                    "must be a multiple of the other, for round-robin or for wrap-around"
                )
        return None


def strides_of(grid: Numbers, fastest_first: Sequence[int]) -> list[int]:
    strides, step = [0] * len(grid), 1
    for axis in fastest_first:
        strides[axis] = step
        step *= grid[axis]
    return strides
