"""Counted loops, for every dialect that has one."""

import math
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from time import monotonic
from typing import Any

import numpy as np

from workbench.interpreter.definitions import Region
from workbench.interpreter.entry import FUNCTIONS
from workbench.interpreter.independence import BatchPlan, nested_trips, plan_batch
from workbench.interpreter.site import Site
from workbench.interpreter.values import both, rank_of, select, wrap
from workbench.ir.types import IntegerType, dtype_of

BATCH_ITERATIONS = 2**17
BETWEEN_TICKS = 512
_WORTH_BATCHING = 24
_FASTER_THAN_WRITTEN = 256


class CountedLoop:
    """For an op whose body takes the counter and the carried values, and yields the next ones.

    Iterations that are provably independent run together, as one more axis of the batch.
    """

    def __init__(self, op: Site, unsigned: bool = False) -> None:
        counter, *self._carried = op.ir.regions[0][0].arguments
        assert isinstance(counter.type, IntegerType)
        self._op, self._type, self._unsigned = op, counter.type, unsigned
        self._dtype = dtype_of(counter.type)
        self.is_plain = counter.type.width == 8 * self._dtype.itemsize and not unsigned
        """Its counter is a signed number of a width that NumPy has."""
        self._plan = plan_batch(op, [counter]) if self.is_plain and not self._carried else None
        self._captures = op.machine.compiler.captures(op.ir.regions[0])
        self._inner_trips = nested_trips(op.ir)
        self._shows_progress = _is_outermost(op)
        self._trips_so_far = 0
        op.machine.loops[op.ir] = self

    def __call__(
        self, body: Any, lower: Any, upper: Any, step: Any, *carried: Any
    ) -> tuple[Any, ...]:
        op, machine = self._op, self._op.machine
        lower, upper, step = self._number(lower), self._number(upper), self._number(step)
        if not type(lower) is type(upper) is type(step) is int:
            return self._apart(body, lower, upper, step, carried)
        if step <= 0:
            op.fault("undefined", f"has the step {step}, which must be positive")
        trips = range(lower, upper, step)
        if self._plan and batched(op, self._plan, body, [trips], self._dtype):
            return ()
        self._trips_so_far += _count(trips) * self._inner_trips
        if self.is_plain and machine.is_hot(op.ir, self._trips_so_far):
            known = zip(self._captures + self._carried, body.args + carried, strict=True)
            return machine.hot_code.loop(op.ir).run(trips, dict(known))
        typed = self._dtype.type if self.is_plain else self._wrapped
        for at in self.paced(trips):
            carried = body(typed(at), *carried)
            if monotonic() > machine.next_tick:
                machine.tick(op.ir)
        return carried

    @property
    def trips_worth_a_batch(self) -> int:
        """Fewer than these run faster one by one, once the loop is written out."""
        return _FASTER_THAN_WRITTEN // self._inner_trips if self._plan else sys.maxsize

    def paced(self, trips: range) -> Iterable[int]:
        """The trips, with a look at the clock and a note of progress now and then."""
        machine = self._op.machine
        if monotonic() > machine.next_tick:
            machine.tick(self._op.ir)
        if self._shows_progress or trips.stop - trips.start > BETWEEN_TICKS:
            return chain.from_iterable(self._stretches(trips))
        return trips

    def _stretches(self, trips: range) -> Iterator[range]:
        machine, count = self._op.machine, _count(trips)
        shows_progress = self._shows_progress and not machine.shape
        size = -(-BETWEEN_TICKS // self._inner_trips)
        for first in range(0, count, size):
            if shows_progress:
                machine.progress = first / count
            yield trips[first : first + size]
            machine.tick(self._op.ir)

    def _number(self, value: Any) -> Any:
        value, modulus = self._op.defined(value), 2**self._type.width
        if isinstance(value, np.ndarray) and value.ndim:
            value = value.astype(np.int64)
            return value.view(np.uint64) & np.uint64(modulus - 1) if self._unsigned else value
        return int(value) % modulus if self._unsigned else int(value)

    def _wrapped(self, number: int) -> Any:
        return wrap(np.uint64(number % 2**64), self._type)

    def _apart(self, body: Region, at: Any, upper: Any, step: Any, carried: Any) -> tuple[Any, ...]:
        """For bounds that differ between threads."""
        op, machine = self._op, self._op.machine
        op.fault_if(np.less_equal(step, 0), "undefined", "has a step that is not positive")
        ranks = [rank_of(argument.type) for argument in self._carried]
        running = both(machine.mask, np.less(at, upper))
        while running.any():
            with machine.masked(running):
                yielded = body(wrap(at, self._type), *carried)
                everyone = machine.mask is None
            carried = yielded if everyone else merged(running, yielded, carried, ranks)
            at = at + step
            running = running & (at < upper)
            machine.tick(op.ir)
        return tuple(carried)


def _count(trips: range) -> int:
    """As `len`, which fails past 63 bits."""
    return max(-((trips.start - trips.stop) // trips.step), 0)


def _is_outermost(op: Site) -> bool:
    """Only such a loop's share of iterations says how far the run has come."""
    return op.ir.parent is not None and op.ir.parent.name in FUNCTIONS


def merged(mask: Any, new: Sequence[Any], old: Sequence[Any], ranks: Sequence[int]) -> list[Any]:
    return [select(mask, *triple) for triple in zip(new, old, ranks, strict=True)]


def branch(op: Site, cases: Sequence[tuple[Any, Region | None]]) -> Sequence[Any]:
    """Runs each region for the threads whose condition holds, and merges what they yield."""
    results: Sequence[Any] | None = None
    for condition, region in cases:
        if region and np.any(both(op.machine.mask, condition)):
            with op.machine.masked(condition):
                yielded = region()
            ranks = [rank_of(type_) for type_ in op.result_types]
            results = yielded if results is None else merged(condition, yielded, results, ranks)
    return results or ()


def batched(
    op: Site, plan: BatchPlan, body: Region, ranges: Sequence[range], dtype: np.dtype[Any]
) -> bool:
    """Runs all iterations in batches, and says so; or does nothing where that is wrong or slow."""
    machine = op.machine
    count = math.prod(map(_count, ranges))
    room = BATCH_ITERATIONS // (math.prod(machine.shape) * plan.largest_vector)
    if machine.keeps_order() or min(count, room) < 2 or count >= 2**62:
        return False
    inner, inner_parallel = plan.inner_trips(body) if plan.inner_loops else (1, 1)
    if not machine.shape and count * inner < _WORTH_BATCHING:
        return False
    if not plan.holds_for(op, body):
        return False
    # Most of the batch is left to the loops inside, which tend to run along rows.
    size = min(room, max(room // inner_parallel, plan.least_batch))
    outermost = _is_outermost(op) and not machine.shape
    for first in range(0, count, size):
        numbers = np.arange(first, min(first + size, count)).reshape(-1, *[1] * len(machine.shape))
        indices = np.unravel_index(numbers, [len(each) for each in ranges])
        counters = [
            (r.start + r.step * i).astype(dtype) for r, i in zip(ranges, indices, strict=True)
        ]
        with machine.widened([numbers.size]):
            body(*counters)
        if outermost:
            machine.progress = (first + numbers.size) / count if first + size < count else None
        machine.tick(op.ir)
    return True
