"""Linear layouts: each bit of an owner's number moves it by a fixed step, its basis.

The element in register r of lane l of subgroup s is the exclusive or of the bases of the bits that
are set in r, l and s. A basis of zeros is a bit that changes nothing, so those owners share cells.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.layouts.ownership import Level, Numbers, Owners, Ownership
from workbench.wording import counted, times

Bases = Sequence[Numbers]
"""For each bit of an owner's number, the lowest first: a step along each axis."""

_INNERMOST_FIRST: tuple[Level, ...] = ("register", "lane", "subgroup", "block")


def span(steps: Iterable[int]) -> NDArray[np.int32]:
    """For each number from 0 up, the exclusive or of the steps of its set bits."""
    table = np.zeros(1, np.int32)
    for step in steps:
        table = np.concatenate([table, table ^ np.int32(step)])
    return table


def flatten(bases: Bases, shape: Numbers) -> list[int]:
    """Each basis as a row-major index. Sizes are powers of two, so exclusive or carries over."""
    return [sum(n * prod(shape[axis + 1 :]) for axis, n in enumerate(basis)) for basis in bases]


def invert(steps: Sequence[int], cells: int) -> tuple[NDArray[np.int32], list[int]] | None:
    """For each cell a number whose bits' steps lead to it, and the numbers that lead to cell 0.

    Gaussian elimination over bits. `None` if some cell cannot be reached.
    """
    pivots: dict[int, tuple[int, int]] = {}

    def eliminate(cell: int, number: int) -> tuple[int, int]:
        while pivot := pivots.get(cell.bit_length()):
            cell, number = cell ^ pivot[0], number ^ pivot[1]
        return cell, number

    idle = []
    for bit, step in enumerate(steps):
        cell, number = eliminate(step, 1 << bit)
        if cell:
            pivots[cell.bit_length()] = cell, number
        else:
            idle.append(number)
    if 1 << len(pivots) < cells:
        return None
    return span(eliminate(1 << bit, 0)[1] for bit in range(len(pivots))), idle


@dataclass(frozen=True, repr=False)
class LinearOwnership(Ownership):
    """A layout of registers, on a shape whose sizes are powers of two."""

    spelling: str
    shape: Numbers
    bases: Mapping[Level, Bases]
    """For `register`, `lane`, `subgroup` and, in a cluster, `block`."""
    sliced_from: LinearOwnership | None = field(default=None, compare=False)
    sliced_axis: int = field(default=0, compare=False)

    def __post_init__(self) -> None:
        self._check_room(16 * max(prod(self.shape), prod(map(self.count, self.bases))))
        if self._inverse is None:
            raise WorkbenchError(f"{self.text} leaves some cells of {times(self.shape)} unowned.")

    @property
    def text(self) -> str:
        return self.spelling

    @property
    def levels(self) -> tuple[Level, ...]:
        return tuple(level for level in _INNERMOST_FIRST[::-1] if level in self.bases)

    @property
    def parent(self) -> LinearOwnership | None:
        return self.sliced_from

    @property
    def axes(self) -> Numbers:
        if self.parent is None:
            return super().axes
        return tuple(axis for at, axis in enumerate(self.parent.axes) if at != self.sliced_axis)

    def noun(self, level: Level) -> str:
        return "warp" if level == "subgroup" else level

    def count(self, level: Level) -> int:
        if level != "subgroup":
            self._check_level(level)
        return 1 << len(self.bases.get(level, ()))

    def steps(self, *levels: Level) -> list[int]:
        """The bases of those levels, as row-major indices."""
        return [n for level in levels for n in flatten(self.bases.get(level, ()), self.shape)]

    @cached_property
    def cells(self) -> NDArray[np.int32]:
        """The row-major index of the cell at `[block, subgroup, lane, register]`."""
        counts = [1 << len(self.bases.get(level, ())) for level in _INNERMOST_FIRST]
        return span(self.steps(*_INNERMOST_FIRST)).reshape(counts[::-1])

    @cached_property
    def _inverse(self) -> tuple[NDArray[np.int32], list[int]] | None:
        return invert(self.steps(*_INNERMOST_FIRST), prod(self.shape))

    def owners(self, level: Level) -> Owners:
        count, inner = self.count(level), _INNERMOST_FIRST[: _INNERMOST_FIRST.index(level)]
        assert self._inverse
        shift, (numbers, idle) = len(self.steps(*inner)), self._inverse
        sharers = np.unique(span((number >> shift) % count for number in idle))
        first = (numbers >> shift) % count
        for sharer in sharers[1 << np.arange(len(sharers).bit_length() - 1)]:
            first = np.minimum(first, first ^ sharer)
        return Owners(count, (first.reshape(self.shape),), sharers, np.bitwise_xor)

    def holders(self, cell: Sequence[int]) -> list[tuple[int, ...]]:
        """Every place that holds the cell, as an owner of each of `levels`."""
        found = np.argwhere(self.cells == np.ravel_multi_index(tuple(cell), self.shape))
        kept = [_INNERMOST_FIRST[::-1].index(level) for level in self.levels]
        return list(map(tuple, found[:, kept].tolist()))

    def _held_by(self, chosen: dict[Level, int]) -> NDArray[np.bool_]:
        mask = np.zeros(prod(self.shape), bool)
        place = tuple(chosen.get(level, slice(None)) for level in _INNERMOST_FIRST[::-1])
        mask[self.cells[place]] = True
        return mask.reshape(self.shape)

    def tile(self, level: Level) -> Numbers:
        inner = _INNERMOST_FIRST[: _INNERMOST_FIRST.index(level)]
        held = {basis for each in inner for basis in self.bases.get(each, ())}
        tile = [1] * len(self.shape)
        for axis in range(len(tile)):
            while tuple(n * (at == axis) for at, n in enumerate(tile)) in held:
                tile[axis] *= 2
        return tuple(tile)

    def describe(self, level: Level) -> str:
        count, sharing = self.count(level), len(self.owners(level).sharers)
        if level == "register":
            return f"{counted(count, level)} in each lane"
        inner = _INNERMOST_FIRST[: _INNERMOST_FIRST.index(level)]
        tile, held = self.tile(level), len(np.unique(span(self.steps(*inner))))
        pieces = counted(held // prod(tile), "piece" if level == "lane" else "tile")
        line = f"{counted(count, self.noun(level))}, each with {pieces} of {times(tile)}"
        return f"{line}; {sharing} share each cell" if sharing > 1 else line
