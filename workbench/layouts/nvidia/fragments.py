"""The PTX ISA's fragment tables for `mma.sync` and `ldmatrix`, which all follow one rule.

A register holds a tile of 8 rows. Each row belongs to four lanes, which have a run of neighbours
each. With runs of two, as for f16:

    row 0:  lane 0  0  1  1  2  2  3  3
    row 1:  lane 4  4  5  5  6  6  7  7

Further registers hold the tile below, and then the tiles to the right. B is held by columns.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

WARP = 32
_TILE_ROWS, _LANES_IN_ROW = 8, 4


@dataclass(frozen=True)
class Fragment:
    """How a warp holds one matrix."""

    shape: tuple[int, int]
    run: int
    """How many neighbouring elements a lane has in each tile."""
    by_columns: bool = False
    """Lanes hold the transpose of the matrix as the rule says."""

    @classmethod
    def of_mma(cls, role: str, m: int, n: int, k: int, width: int) -> Self:
        """Of the operand `A`, `B` or `C`, where the factors have `width` bits. D is as C."""
        run = max(32 // width, 1)
        if role == "C":
            return cls((m, n), 2)
        return cls((m, k), run) if role == "A" else cls((k, n), run, by_columns=True)

    @property
    def is_whole_tiles(self) -> bool:
        rows, columns = self.shape[::-1] if self.by_columns else self.shape
        return not (rows % _TILE_ROWS or columns % (_LANES_IN_ROW * self.run))

    @cached_property
    def cells(self) -> NDArray[np.intp]:
        """As `[lane, element]`: the row-major position of each element that a lane holds."""
        positions = np.arange(self.shape[0] * self.shape[1]).reshape(self.shape)
        held = positions.T if self.by_columns else positions
        tiles = held.reshape(len(held) // _TILE_ROWS, _TILE_ROWS, -1, _LANES_IN_ROW, self.run)
        return tiles.transpose(1, 3, 2, 0, 4).reshape(WARP, -1)


def ldmatrix_cells(count: int, transposed: bool) -> NDArray[np.intp]:
    """As `Fragment.cells`, for `count` 8×8 matrices of 16-bit elements, one below the other."""
    tile = Fragment((8, 8), 2, by_columns=transposed).cells
    return np.concatenate([tile + 64 * number for number in range(count)], -1)
