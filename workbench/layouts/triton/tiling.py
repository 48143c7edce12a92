"""Builds the bases of a layout from the inside out, as its description is usually given."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from workbench.errors import WorkbenchError
from workbench.layouts.ownership import Level, Numbers
from workbench.layouts.triton.encoding import Encoding


class Tiling:
    """Starts as one cell. Each call lays copies of all so far side by side along an axis."""

    def __init__(self, rank: int) -> None:
        self.covered = [1] * rank
        self.bases: defaultdict[Level, list[Numbers]] = defaultdict(list)

    def lay(self, level: Level, axis: int, count: int) -> None:
        """`count` owners of that level follow each other along the axis."""
        for _ in range(count.bit_length() - 1):
            steps = [0] * len(self.covered)
            steps[axis] = self.covered[axis]
            self.bases[level].append(tuple(steps))
            self.covered[axis] *= 2

    def share(self, level: Level, count: int) -> None:
        """`count` owners of that level hold the same cells."""
        self.bases[level] += [(0,) * len(self.covered)] * (count.bit_length() - 1)

    def lay_grid(
        self, level: Level, counts: Numbers, order: Iterable[int], shared_axis: int | None = None
    ) -> None:
        """A grid of owners, numbered fastest along the first axis of `order`."""
        for axis in order:
            if axis == shared_axis:
                self.share(level, counts[axis])
            else:
                self.lay(level, axis, counts[axis])

    def repeat(self, level: Level, shape: Sequence[int], order: Iterable[int]) -> None:
        """More owners of that level, until the shape is covered."""
        for axis in order:
            self.lay(level, axis, shape[axis] // self.covered[axis])

    def take(self, level: Level, bases: list[Numbers]) -> None:
        """Bases that are spelled out."""
        if any(len(basis) != len(self.covered) for basis in bases):
            raise WorkbenchError(f"Each basis of this layout needs {len(self.covered)} entries.")
        self.bases[level] += bases
        for axis, steps in enumerate(zip(*bases, strict=True)):
            self.covered[axis] = max(self.covered[axis], 1 << max(steps).bit_length())

    def clip(self, shape: Sequence[int]) -> None:
        """Owners that would lie outside the shape wrap around, and share cells."""
        for bases in self.bases.values():
            bases[:] = [tuple(map(int.__mod__, basis, shape)) for basis in bases]
        self.covered = list(map(min, self.covered, shape))


def cluster_of(encoding: Encoding, rank: int) -> Tiling:
    """How a cluster of thread blocks splits the tensor."""
    cluster = Tiling(rank)
    cluster.take("block", encoding.bases("CGALayout"))
    if encoding.get("CTAsPerCGA", ()):  # as releases before `CGALayout` print it
        blocks, parts = (encoding.sizes(name, rank) for name in ("CTAsPerCGA", "CTASplitNum"))
        for axis in encoding.axes("CTAOrder", rank):
            cluster.lay("block", axis, parts[axis])
            cluster.share("block", blocks[axis] // parts[axis])
    return cluster
