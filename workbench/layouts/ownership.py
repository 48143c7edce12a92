"""What every family of layouts answers: the owners of each cell. The views draw only this."""

from __future__ import annotations

import operator
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from workbench import limits
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.wording import listed, times

Numbers = tuple[int, ...]
Level = Literal["block", "subgroup", "instruction", "lane", "register", "offset", "bank"]
"""Who holds a cell, outermost first; or, for the last two, where it lies in shared memory."""


@dataclass(frozen=True, eq=False)
class Owners:
    """All owners of all cells at one level: cell `c` has the owners `first[c] + sharers`."""

    count: int
    """The owners are numbered from 0 to `count - 1`."""
    terms: tuple[NDArray[np.int32], ...]
    """Arrays that broadcast to the shape, and whose sum is `first`."""
    sharers: NDArray[np.int32]
    """Ascending from 0. Its length is how many owners each cell has."""
    join: np.ufunc = np.add
    """What stands for the `+` above: in a linear layout it is exclusive or."""

    @cached_property
    def first(self) -> NDArray[np.int32]:
        """The lowest owner of each cell."""
        return np.asarray(sum(self.terms, np.int32(0)))

    def of(self, cell: Sequence[int]) -> list[int]:
        """Every owner of one cell."""
        shape = np.broadcast_shapes(*(term.shape for term in self.terms))
        return self.beside(sum(int(np.broadcast_to(t, shape)[tuple(cell)]) for t in self.terms))

    def beside(self, first: int) -> list[int]:
        """Every owner of the cells whose lowest owner is `first`."""
        return sorted(self.join(first, self.sharers).tolist())

    def mask(self, owner: int) -> NDArray[np.bool_]:
        """The cells that one owner holds."""
        undo = np.subtract if self.join is np.add else self.join
        return np.isin(self.first, undo(owner, self.sharers))


class Ownership(Drawable, ABC):
    """A layout attribute of any family, on a shape that it fits."""

    shape: Numbers

    @property
    @abstractmethod
    def text(self) -> str:
        """The attribute, as its compiler spells it."""

    @property
    @abstractmethod
    def levels(self) -> tuple[Level, ...]:
        """The levels that the attribute speaks of, outermost first."""

    @abstractmethod
    def count(self, level: Level) -> int:
        """How many owners that level has."""

    @abstractmethod
    def owners(self, level: Level) -> Owners:
        """The owners of each cell at that level."""

    @abstractmethod
    def tile(self, level: Level) -> Numbers:
        """The shape of one piece that an owner of that level holds."""

    @abstractmethod
    def describe(self, level: Level) -> str:
        """One line on what each owner of that level holds."""

    @property
    def parent(self) -> Ownership | None:
        """For a slice, the layout that it is a slice of."""
        return None

    @property
    def axes(self) -> Numbers:
        """For each axis, the axis that it is in the layout that all was sliced from."""
        return tuple(range(len(self.shape)))

    def noun(self, level: Level) -> str:
        """What this family calls an owner of that level."""
        return level

    def mask(
        self,
        subgroup: int | None = None,
        lane: int | None = None,
        instruction: int | None = None,
        **others: int | None,
    ) -> NDArray[np.bool_]:
        """The cells that this subgroup, this lane (of any subgroup), or both together hold.

        Any other of its levels can be named too, such as `register=0`.
        """
        named = {"subgroup": subgroup, "instruction": instruction, "lane": lane} | others
        given = {cast(Level, level): owner for level, owner in named.items() if owner is not None}
        self._check_room(prod(self.shape))
        return self._held_by({level: self._checked(level, n) for level, n in given.items()})

    def _held_by(self, chosen: dict[Level, int]) -> NDArray[np.bool_]:
        mask = np.ones(self.shape, bool)
        for level, owner in chosen.items():
            mask &= self.owners(level).mask(owner)
        return mask

    def _check_level(self, level: Level) -> None:
        if level not in self.levels:
            raise WorkbenchError(
                f"{self.text} has the levels {listed(self.levels)}, not {level!r}."
            )

    def _checked(self, level: Level, owner: Any) -> int:
        count = self.count(level)
        if not isinstance(owner, int | np.integer) or not 0 <= owner < count:
            raise WorkbenchError(
                f"There is no {level} {owner!r}: {self.text} has {level}s 0 to {count - 1}."
            )
        return int(owner)

    def _check_room(self, size: int) -> None:
        if size > limits.ALLOCATION_BYTES:
            raise WorkbenchError(
                f"The owners of {times(self.shape)} cells need more than "
                f"{limits.ALLOCATION_BYTES} bytes (workbench.limits.ALLOCATION_BYTES)."
            )

    def __repr__(self) -> str:
        lines = [f"  {self.describe(level)}" for level in self.levels]
        return "\n".join([f"{self.text} on {times(self.shape)}", *lines])


def read_shape(shape: Any) -> Numbers:
    """A shape given as `(16, 16)`, `16` or `"16x16"`."""
    try:
        if isinstance(shape, str):
            return tuple(int(size) for size in re.split(r"[x×,]", shape))
        return tuple(map(operator.index, shape if np.iterable(shape) else [shape]))
    except (TypeError, ValueError):
        raise WorkbenchError(f"A shape is whole numbers, as in 16x16, not {shape!r}.") from None
