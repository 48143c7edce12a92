"""The threads that together carry out one instance of a program.

On a GPU a workgroup-level instance has a whole block, and a subgroup-level one up to 16 threads.
Each of them computes every scalar; the elements of a vector are shared out among them.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from workbench.backends.codegen.emit import Index, Root, Scalar, compare, integer, known
from workbench.backends.codegen.flow import Point, loop, nest, unravel, when
from workbench.backends.codegen.tiles import count_of


@dataclass(eq=False)
class Team:
    size: int = 1
    rank: Scalar = field(default_factory=lambda: integer(0))
    wait: Callable[[], object] = lambda: None
    """A barrier for these threads."""
    _pending: set[tuple[Root, bool]] = field(default_factory=set)
    """What may have been accessed since the last barrier, and whether it was written."""

    def access(self, reads: Collection[Root] = (), writes: Collection[Root] = ()) -> None:
        """Comes before any access: waits if another thread's earlier one could conflict."""
        if self.size == 1:
            return
        coming = {(root, False) for root in reads} | {(root, True) for root in writes}
        if any(
            (wrote or writing) and earlier.overlaps(root)
            for earlier, wrote in self._pending
            for root, writing in coming
        ):
            self.settle()
        self._pending |= coming

    def settle(self) -> None:
        """Waits until every access so far is done."""
        if self._pending:
            self.wait()
        self.settled()

    def settled(self) -> None:
        self._pending = set()

    @contextmanager
    def perhaps(self) -> Iterator[None]:
        """For code that may be skipped, and its barriers with it."""
        before = set(self._pending)
        yield
        self._pending |= before

    @contextmanager
    def iteration(self) -> Iterator[None]:
        with self.perhaps():
            yield
            self.settle()

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Inside, each thread is a team of one."""
        size, rank, pending = self.size, self.rank, self._pending
        self.size, self.rank, self._pending = 1, integer(0), set()
        yield
        self.size, self.rank, self._pending = size, rank, pending

    @contextmanager
    def leader(self) -> Iterator[None]:
        with when(compare("eq", self.rank, 0)), self.alone():
            yield

    @contextmanager
    def spread(self, shape: Sequence[Index]) -> Iterator[Point]:
        """Runs the block once for each point of the shape, in any order."""
        if self.size == 1:
            with nest(shape) as point:
                yield point
            return
        total, rank = count_of(shape), self.rank
        if total.known is not None and total.known <= self.size:
            with when(compare("ult", rank, total)), self.alone():
                yield unravel(rank, shape)
        else:
            with loop(rank, total, self.size, "ult") as position, self.alone():
                yield unravel(position, shape)

    @contextmanager
    def spread_runs(self, shape: Sequence[Index], longest: int) -> Iterator[list[Point]]:
        """As `spread`, giving each thread neighbouring points, for the sake of wide accesses."""
        last = known(shape[-1]) if shape else None
        total = count_of(shape).known
        length = longest if self.size > 1 and last else 1
        while length > 1 and ((last or 0) % length or (total or 0) < length * self.size // 2):
            length //= 2
        if length == 1 or last is None:
            with self.spread(shape) as point:
                yield [point]
            return
        with self.spread([*shape[:-1], last // length]) as (*outer, run):
            yield [(*outer, run * length + step) for step in range(length)]
