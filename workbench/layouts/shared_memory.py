"""A layout of shared memory: where each cell lies, and in which bank."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from workbench.errors import WorkbenchError
from workbench.layouts.linear import Bases, flatten, invert
from workbench.layouts.ownership import Level, Numbers, Owners, Ownership
from workbench.wording import counted, times

BANKS, BANK_BITS = 32, 32


@dataclass(frozen=True, repr=False)
class SharedPlacement(Ownership):
    spelling: str
    shape: Numbers
    bases: Bases
    """Of the offset before padding, as in a linear layout."""
    element_bits: int
    padding: tuple[tuple[int, int], ...] = ()
    """Pairs of an interval, and how many elements are left empty after each such interval."""

    @property
    def text(self) -> str:
        return self.spelling

    @property
    def levels(self) -> tuple[Level, ...]:
        return "offset", "bank"

    @cached_property
    def offsets(self) -> NDArray[np.int32]:
        """Of each cell, in elements from the start of the buffer."""
        self._check_room(16 * prod(self.shape))
        if (inverse := invert(flatten(self.bases, self.shape), prod(self.shape))) is None:
            raise WorkbenchError(f"{self.text} has no place for some of {times(self.shape)} cells.")
        dense = inverse[0].reshape(self.shape)
        return np.asarray(sum((dense // every * pad for every, pad in self.padding), dense))

    @property
    def banks(self) -> NDArray[np.int32]:
        """The bank in which each cell starts."""
        words = self.offsets.astype(np.int64) * self.element_bits // BANK_BITS
        return np.asarray(words % BANKS, np.int32)

    def count(self, level: Level) -> int:
        self._check_level(level)
        return BANKS if level == "bank" else int(self.offsets.max()) + 1

    def owners(self, level: Level) -> Owners:
        table = self.banks if level == "bank" else self.offsets
        return Owners(self.count(level), (table,), np.zeros(1, np.int32))

    def tile(self, level: Level) -> Numbers:
        return (1,) * len(self.shape)

    def describe(self, level: Level) -> str:
        if level == "bank":
            words = f"{BANKS} banks of {BANK_BITS // 8}-byte words"
            return f"{words}, for elements of {self.element_bits} bits"
        gaps = self.count(level) - prod(self.shape)
        return counted(self.count(level), level) + f", of which {gaps:,} are padding" * bool(gaps)
