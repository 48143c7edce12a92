"""How far each element travels when a value changes from one linear layout to another."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.layouts.linear import LinearOwnership, span
from workbench.layouts.ownership import Level, Ownership
from workbench.wording import times

MOVES = ("stay in their lane", "stay in their warp", "go through shared memory")


@dataclass(frozen=True, repr=False)
class Conversion(Drawable):
    source: LinearOwnership
    target: LinearOwnership

    @cached_property
    def moves(self) -> NDArray[np.int8]:
        """For each cell, an index into `MOVES`: the furthest that any new holder must reach."""
        moves, needed = np.zeros(prod(self.source.shape), np.int8), self.target.cells
        # What is left of a cell after the steps to its new holder must be in reach of that holder.
        for move, inner in enumerate(_REACHES, 1):
            in_reach = np.zeros(moves.size, bool)
            in_reach[span(self.source.steps(*inner))] = True
            start = self.source.cells[:, :, : 1 if "lane" in inner else None, :1]
            moves[needed[~in_reach[needed ^ start]]] = move
        return moves.reshape(self.source.shape)

    @property
    def counts(self) -> dict[str, int]:
        """How many elements make each of the `MOVES`."""
        return {name: int(np.sum(self.moves == move)) for move, name in enumerate(MOVES)}

    @property
    def summary(self) -> str:
        said = ", ".join(f"{count:,} {name}" for name, count in self.counts.items())
        return f"Of {self.moves.size:,} elements, {said}."

    def __repr__(self) -> str:
        sides = f"From {self.source.text}\nto {self.target.text}"
        return f"{sides} on {times(self.source.shape)}\n  {self.summary}"


_REACHES: tuple[tuple[Level, ...], ...] = (("register",), ("register", "lane"))


def convert_layout(source: Ownership, target: Ownership) -> Conversion:
    """The move of a value between two layouts of registers, on one shape."""
    if not (isinstance(source, LinearOwnership) and isinstance(target, LinearOwnership)):
        raise WorkbenchError("A conversion is between two linear layouts of registers.")
    if source.shape != target.shape or source.cells.shape[:3] != target.cells.shape[:3]:
        raise WorkbenchError("Both sides of a conversion need the same shape, warps and lanes.")
    return Conversion(source, target)
