"""How tiles are dealt out to a grid of owners, at any one level.

Along one axis, tiles go to the owners in turn. With more tiles than owners the deal goes round
again (round-robin); with fewer, the spare owners start over and share (wrap-around).
"""

from collections.abc import Sequence
from dataclasses import dataclass

from workbench.layouts.ownership import Numbers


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
