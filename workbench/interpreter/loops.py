"""Counted loops, for every dialect that has one."""

import math
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import numpy as np

from workbench.interpreter.definitions import Region
from workbench.interpreter.entry import FUNCTIONS
from workbench.interpreter.independence import BatchPlan, plan_batch
from workbench.interpreter.site import Site
from workbench.interpreter.values import both, rank_of, select, wrap
from workbench.ir.types import IntegerType, dtype_of

BATCH_ITERATIONS = 2**17
_WORTH_BATCHING = 24

Loop = Callable[..., tuple[Any, ...]]


def counted_loop(op: Site, unsigned: bool = False) -> Loop:
    """`loop(body, lower, upper, step, *carried)`, for an op whose body takes the counter and the
    carried values, and yields the next ones.

    Iterations that are provably independent run together, as one more axis of the batch.
    """
    machine = op.machine
    counter, *arguments = op.ir.regions[0][0].arguments
    assert isinstance(counter.type, IntegerType)
    width, dtype = counter.type.width, dtype_of(counter.type)
    native = width == 8 * dtype.itemsize and not unsigned
    typed = dtype.type if native else lambda n: wrap(np.uint64(n % 2**64), counter.type)
    plan = plan_batch(op, [counter]) if native and not arguments else None
    ranks = [rank_of(argument.type) for argument in arguments]

    outermost = _is_outermost(op)

    def number(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.ndim:
            value = value.astype(np.int64)
            return value.view(np.uint64) & np.uint64(2**width - 1) if unsigned else value
        return int(value) % 2**width if unsigned else int(value)

    def loop(body: Region, lower: Any, upper: Any, step: Any, *carried: Any) -> tuple[Any, ...]:
        lower, upper = number(op.defined(lower)), number(op.defined(upper))
        step = number(op.defined(step))
        if not type(lower) is type(upper) is type(step) is int:
            return apart(body, lower, upper, step, carried)
        if step <= 0:
            op.fault("undefined", f"has the step {step}, which must be positive")
        if plan and batched(op, plan, body, [range(lower, upper, step)], dtype):
            return ()
        for at in range(lower, upper, step):
            if outermost and not machine.shape:
                machine.progress = (at - lower) / (upper - lower)
            carried = body(typed(at), *carried)
            if monotonic() > machine.next_tick:
                machine.tick(op.ir)
        return carried

    def apart(body: Region, at: Any, upper: Any, step: Any, carried: Any) -> tuple[Any, ...]:
        op.fault_if(np.less_equal(step, 0), "undefined", "has a step that is not positive")
        running = both(machine.mask, np.less(at, upper))
        while running.any():
            with machine.masked(running):
                yielded = body(wrap(at, counter.type), *carried)
                everyone = machine.mask is None
            carried = yielded if everyone else merged(running, yielded, carried, ranks)
            at = at + step
            running = running & (at < upper)
            machine.tick(op.ir)
        return tuple(carried)

    return loop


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
    count = math.prod(-((each.start - each.stop) // each.step) for each in ranges)
    room = BATCH_ITERATIONS // (math.prod(machine.shape) * plan.largest_vector)
    if machine.keeps_order() or min(count, room) < 2 or not all(ranges) or count >= 2**62:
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
