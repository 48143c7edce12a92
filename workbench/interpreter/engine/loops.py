"""Counted and parallel loops, for every dialect that has them."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, product
from time import monotonic
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, Region
from workbench.interpreter.engine.independence import BatchPlan, plan_batch
from workbench.interpreter.engine.loop_estimates import LOOPS, Known, LoopNest
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.conflicts import IterationWatches, may_write_memory
from workbench.interpreter.numeric.values import intersect, rank_of, select
from workbench.ir.arrays import wrap
from workbench.ir.model import Op
from workbench.ir.types import IntegerType, dtype_of
from workbench.runs.entry import is_function

BATCH_ITERATIONS = 2**17
BETWEEN_TICKS = 512
_LEAST_BATCH = 32
NARROW_BATCH = 8
"""Fewer iterations run faster one by one."""
LONG_NEST_STEPS, _WIDE_BATCH = 2**26, 2**14
"""A nest that is this long and this wide may run faster in batches than compiled."""


class Loop:
    """A loop whose iterations run one by one, or as one more axis of the batch if they provably
    are independent."""

    is_watched = False
    """Whether its iterations are unordered and write to memory, so that they might conflict."""

    def __init__(self, op: Site, plan: BatchPlan | None) -> None:
        self._op, self._plan = op, plan
        self._captures = op.machine.compiler.captures(op.ir.regions[0])
        self._nest = LoopNest.of(op.ir, self._joins_batch)
        op.machine.loops[op.ir] = self

    @property
    def suits_batches(self) -> bool:
        """Whether it is likely to run in wide batches."""
        width = self._nest.trips({}, unknown=_LEAST_BATCH) * self._nest.inner_width({})
        return self._plan is not None and width >= _LEAST_BATCH

    def outruns_compiled_code(self, known: Known) -> bool:
        """Whether it is long and wide, and keeps its running totals out of memory.

        A batch then does what depends on only some of the counters once for all the others.
        """
        nest, inside = self._nest, list(self._op.ir.walk())[1:]
        if not self._plan or nest.steps(known) < LONG_NEST_STEPS:
            return False
        in_turn = (op for op in inside if op.name in LOOPS and not self._joins_batch(op))
        stores = any("store" in op.name for loop in in_turn for op in loop.walk())
        return not stores and nest.trips(known) * nest.inner_width(known) >= _WIDE_BATCH

    def _joins_batch(self, inner: Op) -> bool:
        """A loop whose bounds may differ within the batch runs one iteration at a time."""
        loop = self._op.machine.loops.get(inner)
        return bool(loop and loop._plan) and all(
            value in self._captures or getattr(value.owner, "name", "") == "arith.constant"
            for value in inner.operands
        )

    def _run_batched(self, body: Any, ranges: Sequence[range], dtype: np.dtype[Any]) -> bool:
        """Runs all iterations in batches. Returns `False` where that would be wrong or slow."""
        op, machine, plan = self._op, self._op.machine, self._plan
        if not plan or machine.keeps_order():
            return False
        count = math.prod(map(_count, ranges))
        room = BATCH_ITERATIONS // (math.prod(machine.shape) * plan.largest_vector)
        if min(count, room) < 2 or count >= 2**62:
            return False
        width = self._nest.inner_width(dict(zip(self._captures, body.args, strict=True)))
        is_narrow = machine.is_serial and count * width < NARROW_BATCH
        if is_narrow or not (plan.holds_for(op, body) and machine.request.fast_paths):
            return False
        # Most of the batch is left to the loops inside, which tend to run along rows.
        size = min(room, max(room // width, _LEAST_BATCH))
        outermost = _is_outermost(op) and not machine.shape
        for first in range(0, count, size):
            numbers = np.arange(first, min(first + size, count))
            numbers = numbers.reshape(-1, *[1] * len(machine.shape))
            indices = np.unravel_index(numbers, [len(each) for each in ranges])
            counters = [
                (r.start + r.step * i).astype(dtype) for r, i in zip(ranges, indices, strict=True)
            ]
            with machine.widen_batch([numbers.size]):
                body(*counters)
            if outermost:
                machine.progress = (first + numbers.size) / count if first + size < count else None
            machine.tick(op.ir)
        return True


class ParallelLoop(Loop):
    """A loop whose body takes a counter for each dimension."""

    def __init__(self, op: Site) -> None:
        plan = None if op.result_types else plan_batch(op, op.ir.regions[0][0].arguments)
        super().__init__(op, plan)
        self.is_watched = may_write_memory(op.ir)

    def __call__(
        self, body: Region, ranges: Sequence[range], step: Meaning, totals: Sequence[Any]
    ) -> Sequence[Any]:
        """`step(totals, *counters)` runs the body once, and gives the next totals."""
        if self._run_batched(body, ranges, np.dtype(np.int64)):
            return ()
        if (probe := self._op.machine.request.probe) and probe.choices < 0:
            ranges = [each[::-1] for each in ranges]
        count = math.prod(map(_count, ranges))
        with self.watching(ranges, is_needed=count > 1 and not self._is_proven(body)) as advance:
            for point in chain.from_iterable(self._boxes(ranges)):
                advance()
                totals = step(totals, *map(np.int64, point))
                self._op.machine.tick(self._op.ir)
        return totals

    @contextmanager
    def watching(
        self, ranges: Sequence[range] = (), is_needed: bool = True
    ) -> Iterator[Callable[[], None]]:
        """Looks for iterations that conflict. It gives a function to call as each one begins."""
        if is_needed and self.is_watched:
            with self._op.machine.state(IterationWatches).watching(self._op, ranges) as watch:
                yield watch.next_iteration
        else:
            yield lambda: None

    def _is_proven(self, body: Region) -> bool:
        op = self._op
        return bool(self._plan and self._plan.holds_for(op, body) and op.machine.request.fast_paths)

    def _boxes(self, ranges: Sequence[range]) -> Iterator[Iterable[tuple[int, ...]]]:
        """`product` holds each of its ranges in memory, so it gets short ones."""
        counts = list(map(_count, ranges))
        if math.prod(counts) > BETWEEN_TICKS:
            axis, half = next((axis, n // 2) for axis, n in enumerate(counts) if n > 1)
            for part in (ranges[axis][:half], ranges[axis][half:]):
                yield from self._boxes([*ranges[:axis], part, *ranges[axis + 1 :]])
        elif all(counts):
            yield product(*ranges)
            self._op.machine.tick(self._op.ir)


class CountedLoop(Loop):
    """A loop whose body takes the counter and the carried values, and yields the next ones."""

    def __init__(self, op: Site, unsigned: bool = False) -> None:
        counter, *carried = op.ir.regions[0][0].arguments
        assert isinstance(counter.type, IntegerType)
        self._type, self._unsigned, self._dtype = counter.type, unsigned, dtype_of(counter.type)
        self._is_plain = counter.type.width == 8 * self._dtype.itemsize and not unsigned
        """Its counter is a signed number of a width that NumPy has."""
        self._shows_progress = _is_outermost(op)
        plan = plan_batch(op, [counter]) if self._is_plain and not carried else None
        super().__init__(op, plan)
        self._ranks = [rank_of(argument.type) for argument in carried]

    def __call__(
        self, body: Any, lower: Any, upper: Any, step: Any, *carried: Any
    ) -> tuple[Any, ...]:
        op, machine = self._op, self._op.machine
        lower, upper, step = self._number(lower), self._number(upper), self._number(step)
        if not type(lower) is type(upper) is type(step) is int:
            return self._run_apart(body, lower, upper, step, carried)
        if step <= 0:
            op.fault("undefined", f"has the step {step}, which must be positive")
        trips = range(lower, upper, step)
        if self._run_batched(body, [trips], self._dtype):
            return ()
        typed = self._dtype.type if self._is_plain else self._wrapped
        shows_progress = self._shows_progress and not machine.shape
        for at in trips:
            carried = body(typed(at), *carried)
            if monotonic() > machine.next_tick:
                if shows_progress:
                    machine.progress = (at - lower) / (upper - lower)
                machine.tick(op.ir)
        return carried

    def _number(self, value: Any) -> Any:
        value, modulus = self._op.defined(value), 2**self._type.width
        if isinstance(value, np.ndarray) and value.ndim:
            value = value.astype(np.int64)
            return value.view(np.uint64) & np.uint64(modulus - 1) if self._unsigned else value
        return int(value) % modulus if self._unsigned else int(value)

    def _wrapped(self, number: int) -> Any:
        return wrap(np.uint64(number % 2**64), self._type)

    def _run_apart(
        self, body: Region, at: Any, upper: Any, step: Any, carried: Any
    ) -> tuple[Any, ...]:
        """Runs a loop whose bounds differ between threads."""
        op, machine = self._op, self._op.machine
        op.fault_if(np.less_equal(step, 0), "undefined", "has a step that is not positive")
        running = intersect(machine.mask, np.less(at, upper))
        while running.any():
            with machine.restrict_to(running):
                yielded = body(wrap(at, self._type), *carried)
                everyone = machine.mask is None
            carried = yielded if everyone else merge_results(running, yielded, carried, self._ranks)
            at = at + step
            running = running & (at < upper)
            machine.tick(op.ir)
        return tuple(carried)


def _count(trips: range) -> int:
    """As `len`, which fails past 63 bits."""
    return max(-((trips.start - trips.stop) // trips.step), 0)


def _is_outermost(op: Site) -> bool:
    """Only such a loop's share of iterations says how far the run has come."""
    return op.ir.parent is not None and is_function(op.ir.parent)


def merge_results(
    mask: Any, new: Sequence[Any], old: Sequence[Any], ranks: Sequence[int]
) -> list[Any]:
    return [select(mask, *triple) for triple in zip(new, old, ranks, strict=True)]


def run_branches(op: Site, cases: Sequence[tuple[Any, Region | None]]) -> Sequence[Any]:
    """Runs each region for the threads whose condition holds, and merges what they yield."""
    results: Sequence[Any] | None = None
    for condition, region in cases:
        if region and np.any(intersect(op.machine.mask, condition)):
            with op.machine.restrict_to(condition):
                yielded = region()
            ranks = [rank_of(type_) for type_ in op.result_types]
            results = (
                yielded if results is None else merge_results(condition, yielded, results, ranks)
            )
    return results or ()
