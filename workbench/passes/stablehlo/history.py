"""The last-writer analysis as users hold it: each scratch, at each point of its chain."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.passes.stablehlo.accesses import ScratchAccess
from workbench.passes.stablehlo.last_writer import SCATTER, LastWriters, Link, Scratch
from workbench.passes.stablehlo.tables import Table
from workbench.wording import counted


@dataclass(frozen=True, eq=False)
class ScratchRead:
    """A gather or a slice of a scratch."""

    op: Op
    link: Link
    access: ScratchAccess

    @cached_property
    def cells(self) -> Table:
        return np.unique(self.link.scratch.cells_of(self.access))

    @cached_property
    def writers(self) -> list[int]:
        return list(map(int, np.unique(self.link.scratch.writers(self.link, self.access))))


class ScratchHistory(Drawable):
    """Who last wrote each position of the tensors that a program writes through scatters."""

    def __init__(self, module: Op) -> None:
        analysis = LastWriters(module)
        self.scratches: Sequence[Scratch] = analysis.scratches
        self.readings = [
            ScratchRead(op, analysis.links[op.operands[0]], access)
            for op in analysis.ops
            if (access := analysis.access_of(op))
        ]
        self.unseen = analysis.unseen

    def link(self, step: int = -1, scratch: int = 0) -> Link:
        """The scratch after that many scatters; by default, after all."""
        if not 0 <= scratch < len(self.scratches):
            count = len(self.scratches)
            raise WorkbenchError(f"There is no scratch {scratch}: this program has {count}.")
        links = self.scratches[scratch].links
        if not -len(links) <= step < len(links):
            raise WorkbenchError(
                f"There is no step {step}: the chain has {len(links) - 1} scatters."
            )
        return links[step]

    def writers(self, step: int = -1, scratch: int = 0) -> Table:
        """For each position, the number of the scatter that last wrote it, from 1; or else 0."""
        link = self.link(step, scratch)
        shape = link.scratch.shape
        return np.broadcast_to(link.scratch.writers(link, ScratchAccess.whole(shape)), shape)

    def describe(self, scratch: Scratch) -> str:
        reads = sum(reading.link.scratch is scratch for reading in self.readings)
        scatters = counted(len(scratch.links) - 1, "scatter")
        return f"{scratch.links[0].value.type}: {scatters}, {counted(reads, 'read')}"

    @property
    def untracked(self) -> dict[Op, str]:
        """Each scatter that is in no scratch, with a sentence that says why."""
        return {
            op: f"line {op.line}: this scatter is not tracked: {why}"
            for op, why in self.unseen.items()
            if op.name == SCATTER
        }

    def __repr__(self) -> str:
        lines = [f"scratch {i}, {self.describe(each)}" for i, each in enumerate(self.scratches)]
        lines += self.untracked.values()
        return "\n".join(lines) or "No tensor is written through scatters."
