"""A read of a scratch, resolved: which tensor each element comes from, and from where in it."""

from dataclasses import dataclass, replace

import numpy as np

from workbench.ir.model import Value
from workbench.passes.stablehlo.tables import Shape, Table, compact, part


@dataclass(frozen=True, eq=False)
class ReadSource:
    value: Value
    coordinates: list[Table]
    """For each of its dimensions, a compact table over the read. In range everywhere."""
    is_input: bool = False
    """Whether it is the chain's input and not an update."""


@dataclass(frozen=True, eq=False)
class Read:
    shape: Shape
    choice: Table
    """Each element's index into `sources`, as a compact table."""
    sources: list[ReadSource]

    def part(self, axis: int, start: int, stop: int) -> "Read":
        choice = compact(part(self.choice, axis, start, stop))
        present, renumbered = np.unique(choice, return_inverse=True)
        sources = [
            replace(s, coordinates=[compact(part(t, axis, start, stop)) for t in s.coordinates])
            for s in map(self.sources.__getitem__, present)
        ]
        shape = (*self.shape[:axis], stop - start, *self.shape[axis + 1 :])
        return Read(shape, renumbered.reshape(choice.shape), sources)

    def without_repeats(self) -> "Read":
        """The smallest read that broadcasts to this one."""
        tables = [self.choice, *(table for s in self.sources for table in s.coordinates)]
        return replace(self, shape=np.broadcast_shapes(*{table.shape for table in tables}))


def filled(table: Table, wanted: Table) -> Table:
    """Where it is not wanted, the table repeats a wanted entry, so that it stays compact."""
    if wanted.size == 1:
        return compact(table)
    first = np.unravel_index(wanted.argmax(), wanted.shape)
    sample = table
    for axis, at in enumerate(map(int, first)):
        if wanted.shape[axis] > 1:
            sample = part(sample, axis, at, at + 1)
    return compact(np.where(wanted, table, sample))
