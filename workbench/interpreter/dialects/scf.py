"""Structured control flow. Threads that disagree take each way in turn, under a mask."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.shared_outputs import SharedOutput, SharedOutputs
from workbench.interpreter.engine.definitions import (
    Meaning,
    Region,
    define,
    define_yields,
    prepare,
)
from workbench.interpreter.engine.loops import (
    CountedLoop,
    ParallelLoop,
    merge_results,
    run_branches,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import as_index
from workbench.interpreter.numeric.values import intersect, rank_of

FORALL_BOUNDS = ("staticLowerBound", "staticUpperBound", "staticStep")

define_yields("scf.yield", "scf.condition", "scf.reduce.return")


@prepare("scf.for", effects=True, carries=True)
def for_(op: Site) -> Meaning:
    loop = CountedLoop(op, unsigned="unsignedCmp" in op.attributes)
    return lambda *operands, regions: loop(regions[0], *operands)


@define("scf.if", effects=True)
def if_(op: Site, condition: Any, regions: Sequence[Region | None]) -> Sequence[Any]:
    if condition.ndim:
        return run_branches(op, [(condition, regions[0]), (~condition, regions[1])])
    region = regions[0] if condition else regions[1]
    return region() if region else ()


@define("scf.index_switch", effects=True)
def index_switch(op: Site, flag: Any, regions: Sequence[Region]) -> Sequence[Any]:
    cases = op.attributes["cases"]
    conditions = [~np.isin(flag, cases), *(flag == case for case in cases)]
    return run_branches(op, list(zip(conditions, regions, strict=True)))


@define("scf.execute_region", effects=True)
def execute_region(op: Site, regions: Sequence[Region]) -> Sequence[Any]:
    return regions[0]()


@define("scf.while", effects=True, carries=True)
def while_(op: Site, *carried: Any, regions: Sequence[Any]) -> Sequence[Any]:
    machine, (before, after) = op.machine, regions
    outer, results = machine.mask, None
    ranks = [rank_of(type_) for type_ in op.result_types]
    try:
        while True:
            done = machine.hot_loops.run_op(op.ir, carried, regions) if machine.hot_loops else None
            if done is not None:
                return done
            condition, *values = before(*carried)
            condition = op.defined(condition)
            if condition.ndim or not condition:
                # Each thread keeps the values of the last round that it took part in.
                first = results is None or machine.mask is None
                results = (
                    values if first else merge_results(machine.mask, values, results or (), ranks)
                )
                machine.mask = intersect(machine.mask, condition)
                if not machine.mask.any():
                    return results
            carried = after(*values)
            machine.tick(op.ir)
    finally:
        machine.mask = outer


@prepare("scf.parallel", effects=True, carries=True)
def parallel(op: Site) -> Meaning:
    run = parallel_nest(op)

    def parallel(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        *bounds, results = op.groups(operands)
        ranks = [rank_of(type_) for type_ in op.result_types]

        def step(totals: Sequence[Any], *index: Any) -> Sequence[Any]:
            pairs = zip(totals, regions[0](*index), strict=True)
            reduced = [combine(so_far, value)[0] for so_far, (value, combine) in pairs]
            mask = op.machine.mask
            return reduced if mask is None else merge_results(mask, reduced, totals, ranks)

        return run(regions[0], bounds, step, results)

    return parallel


@define("scf.reduce", terminator=True, carries=True)
def reduce(op: Site, *values: Any, regions: Sequence[Region] = ()) -> Any:
    return list(zip(values, regions, strict=True))


@prepare("scf.forall", effects=True, carries=True)
def forall(op: Site) -> Meaning:
    run = parallel_nest(op)
    outputs = op.ir.regions[0][0].arguments[len(op.attributes["staticStep"]) :]

    def forall(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        *dynamic, tensors = op.groups(operands)
        bounds = [op.mixed(*pair) for pair in zip(FORALL_BOUNDS, dynamic, strict=True)]
        running, shared = op.machine.state(SharedOutputs), [SharedOutput(op, t) for t in tensors]
        running.update(zip(outputs, shared, strict=True))

        def step(_: Any, *index: Any) -> Sequence[Any]:
            for output in shared:
                output.iteration = index
            return regions[0](*index, *tensors)

        run(regions[0], bounds, step, ())
        return [running.pop(output).tensor for output in outputs]

    return forall


@define("scf.forall.in_parallel", terminator=True)
def in_parallel(op: Site, regions: Sequence[Region | None]) -> Sequence[Any]:
    return regions[0]() if regions[0] else ()


def parallel_nest(op: Site) -> Callable[..., Sequence[Any]]:
    """As a `ParallelLoop`, but it takes the lower bounds, the upper ones and the steps."""
    machine, together = op.machine, ParallelLoop(op)

    def run(body: Region, bounds: Any, step: Meaning, totals: Sequence[Any]) -> Any:
        loops = [[as_index(op.defined(n)) for n in loop] for loop in zip(*bounds, strict=True)]
        for *_, stride in loops:
            op.fault_if(stride <= 0, "undefined", "has a step that is not positive")
        if any(type(number) is not int for loop in loops for number in loop):
            with together.watching() as advance:
                return apart(loops, step, advance, totals)
        return together(body, [range(*loop) for loop in loops], step, totals)

    def apart(
        loops: list[list[Any]], step: Meaning, advance: Meaning, totals: Any, *index: Any
    ) -> Any:
        if not loops:
            advance()
            return step(totals, *index)
        at, upper, stride = loops[0]
        while (running := intersect(machine.mask, np.less(at, upper))).any():
            with machine.restrict_to(running):
                totals = apart(loops[1:], step, advance, totals, *index, np.int64(0) + at)
            at = at + stride
            machine.tick(op.ir)
        return totals

    return run
