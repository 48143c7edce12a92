"""Structured control flow. Threads that disagree take each way in turn, under a mask."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.definitions import DEFINITIONS, Meaning, Region, define, prepare, yields
from workbench.interpreter.independence import plan_batch
from workbench.interpreter.loops import batched, branch, counted_loop, merged
from workbench.interpreter.site import Site
from workbench.interpreter.undefined import guarded
from workbench.interpreter.values import both, rank_of

yields("scf.yield", "scf.condition", "scf.reduce.return")


@prepare("scf.for", effects=True, carries=True)
def for_(op: Site) -> Meaning:
    loop = counted_loop(op, unsigned="unsignedCmp" in op.attributes)
    return lambda *operands, regions: loop(regions[0], *operands)


@define("scf.if", effects=True)
def if_(op: Site, condition: Any, regions: Sequence[Region | None]) -> Sequence[Any]:
    if condition.ndim:
        return branch(op, [(condition, regions[0]), (~condition, regions[1])])
    region = regions[0] if condition else regions[1]
    return region() if region else ()


@define("scf.index_switch", effects=True)
def index_switch(op: Site, flag: Any, regions: Sequence[Region]) -> Sequence[Any]:
    cases = op.attributes["cases"]
    conditions = [~np.isin(flag, cases), *(flag == case for case in cases)]
    return branch(op, list(zip(conditions, regions, strict=True)))


@define("scf.execute_region", effects=True)
def execute_region(op: Site, regions: Sequence[Region]) -> Sequence[Any]:
    return regions[0]()


@define("scf.while", effects=True, carries=True)
def while_(op: Site, *carried: Any, regions: Sequence[Region]) -> Sequence[Any]:
    machine, (before, after) = op.machine, regions
    outer, results = machine.mask, None
    ranks = [rank_of(type_) for type_ in op.result_types]
    try:
        while True:
            condition, *values = before(*carried)
            condition = op.defined(condition)
            if condition.ndim or not condition:
                # Each thread keeps the values of the last round that it took part in.
                first = results is None or machine.mask is None
                results = values if first else merged(machine.mask, values, results or (), ranks)
                machine.mask = both(machine.mask, condition)
                if not machine.mask.any():
                    return results
            carried = after(*values)
            machine.tick(op.ir)
    finally:
        machine.mask = outer


@prepare("scf.parallel", effects=True, carries=True)
def parallel(op: Site) -> Meaning:
    run = _nest(op)

    def parallel(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        *bounds, results = op.groups(operands)
        for reductions in run(regions[0], *bounds):
            pairs = zip(results, reductions, strict=True)
            results = [combine(so_far, value)[0] for so_far, (value, combine) in pairs]
        return results

    return parallel


@define("scf.reduce", terminator=True, carries=True)
def reduce(op: Site, *values: Any, regions: Sequence[Region] = ()) -> Any:
    return list(zip(values, regions, strict=True))


@prepare("scf.forall", effects=True, carries=True)
def forall(op: Site) -> Meaning:
    run = _nest(op)
    names = ("staticLowerBound", "staticUpperBound", "staticStep")
    outputs = op.ir.regions[0][0].arguments[len(op.attributes["staticStep"]) :]

    def forall(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        *dynamic, tensors = op.groups(operands)
        bounds = [op.mixed(name, values) for name, values in zip(names, dynamic, strict=True)]
        op.machine.state.update(zip(outputs, tensors, strict=True))
        for _ in run(regions[0], *bounds, *tensors):
            pass
        return [op.machine.state.pop(output) for output in outputs]

    return forall


@define("scf.forall.in_parallel", terminator=True)
def in_parallel(op: Site, regions: Sequence[Region | None]) -> Sequence[Any]:
    return regions[0]() if regions[0] else ()


@prepare("tensor.parallel_insert_slice", effects=True, carries=True)
def parallel_insert_slice(op: Site) -> Meaning:
    """Inserts into what the loop will return, which the loop keeps under its block argument."""
    output, state = op.ir.operands[1], op.machine.state
    as_value = Site(replace(op.ir, name="tensor.insert_slice", results=[output]), op.machine)
    definition = DEFINITIONS[as_value.name]
    insert = guarded(as_value, definition, definition.prepare(as_value))

    def run(source: Any, _: Any, *position: Any) -> None:
        state[output] = insert(source, state[output], *position)

    return run


def _nest(op: Site) -> Meaning:
    """`run(body, lowers, uppers, steps, *more)` yields what each iteration's terminator gives."""
    counters = op.ir.regions[0][0].arguments
    plan = None if op.result_types else plan_batch(op, counters)

    def run(body: Region, lowers: Any, uppers: Any, steps: Any, *more: Any) -> Iterator[Any]:
        ranges = []
        for bounds in zip(lowers, uppers, steps, strict=True):
            lower, upper, step = (op.uniform(op.defined(bound), "a bound") for bound in bounds)
            if step <= 0:
                op.fault("undefined", f"has the step {step}, which must be positive")
            ranges.append(range(lower, upper, step))
        if not (plan and batched(op, plan, body, ranges, np.dtype(np.int64))):
            for index in _indices(ranges):
                yield body(*index, *more)
                op.machine.tick(op.ir)

    return run


def _indices(ranges: Sequence[range]) -> Iterator[tuple[Any, ...]]:
    """As `itertools.product`, which would hold each range in memory."""
    if not ranges:
        yield ()
        return
    for index in _indices(ranges[:-1]):
        for last in ranges[-1]:
            yield (*index, np.int64(last))
