"""Templates for structured loops, conditions and calls."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, repeat

from workbench.interpreter.dialects.affine import parallel_bounds
from workbench.interpreter.dialects.scf import FORALL_BOUNDS
from workbench.interpreter.engine.calls import runs_own_body
from workbench.interpreter.engine.loops import BETWEEN_TICKS, CountedLoop
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.scalar.arithmetic import affine_results, extreme
from workbench.interpreter.fast.scalar.numbers import BoundedInteger, is_integer
from workbench.interpreter.fast.scalar.source import Source, template
from workbench.ir.model import Block, Op, Value
from workbench.runs.entry import callee_of

_DEEPEST = 16
"""Python nests at most 20 loops and `try` statements. What lies deeper starts a new function."""


def holds(source: Source, op: Op, condition: Value) -> str:
    """To branch on an undefined condition is a fault."""
    name, defined = source.name(condition), source.bound(source.site(op).defined)
    return f"{name} is True or {name} is not False and {defined}({name})"


def forever(source: Source, op: Op) -> str:
    """The head of an endless loop that looks at the clock now and then."""
    return f"for _ in {source.bound(chain.from_iterable(_beats(source.site(op))))}"


def _beats(op: Site) -> Iterator[Iterable[None]]:
    while True:
        yield repeat(None, BETWEEN_TICKS)
        op.machine.tick(op.ir)


@template("scf.for", "affine.for")
def for_(source: Source, op: Op) -> bool:
    loop, counter = source.machine.loops[op], op.regions[0][0].arguments[0]
    bounds = _bounds(source, op) if loop.may_be_written and is_integer(counter.type) else None
    if bounds is None or source.depth > _DEEPEST:
        return False
    source.step(f"trips = {_range(source, counter, *bounds)}")
    return _unless_batched(source, op, "len(trips)")


@template("scf.parallel", "scf.forall", "affine.parallel")
def parallel(source: Source, op: Op) -> bool:
    bounds = _parallel_bounds(source, op) if source.machine.loops[op].may_be_written else None
    if not bounds or source.depth > _DEEPEST:
        return False
    ranges = [
        _range(source, *loop) for loop in zip(op.regions[0][0].arguments, *bounds, strict=True)
    ]
    source.step(f"trips = [{', '.join(ranges)}]")
    return _unless_batched(source, op, f"{source.bound(math.prod)}(map(len, trips))")


def _range(
    source: Source,
    counter: Value,
    lower: BoundedInteger,
    upper: BoundedInteger,
    step: BoundedInteger,
) -> str:
    source.note_bounds(counter, lower.least, max(upper.most - 1, lower.least))
    return f"range({lower}, {upper}, {source.within(step, 1, max(step.most, 1))})"


def _unless_batched(source: Source, op: Op, count: str) -> bool:
    loop = source.machine.loops[op]
    source.attempt(op, f"assert {count} < {loop.trips_worth_a_batch}")
    with source.indented("else"):
        source.assign(loop.carried, op.operands[len(op.operands) - len(loop.carried) :])
        over_trips(source, op)
    return True


def _bounds(source: Source, op: Op) -> list[BoundedInteger] | None:
    if op.name == "scf.for":
        return list(map(source.number, op.operands[:3]))
    lowers, uppers = (
        affine_results(source, op.attributes[f"{end}BoundMap"], operands)
        for end, operands in zip(("lower", "upper"), op.operand_groups(), strict=False)
    )
    if lowers is None or uppers is None:
        return None
    return [
        extreme("max", lowers),
        extreme("min", uppers),
        BoundedInteger.of(op.attributes["step"]),
    ]


def _parallel_bounds(source: Source, op: Op) -> list[list[BoundedInteger]] | None:
    """The lower bounds, the upper ones and the steps."""
    if op.name == "affine.parallel":
        sides = []
        for (map_, operands, shares), choose in zip(
            parallel_bounds(op), ("max", "min"), strict=True
        ):
            if (numbers := affine_results(source, map_, op.operands[operands])) is None:
                return None
            sides.append([extreme(choose, numbers[share]) for share in shares])
        return [*sides, [*map(BoundedInteger.of, op.attributes["steps"])]]
    groups = [[*map(source.number, group)] for group in op.operand_groups()[:3]]
    if op.name == "scf.forall":
        pairs = zip(FORALL_BOUNDS, groups, strict=True)
        return [[*map(BoundedInteger.of, source.site(op).mixed(*pair))] for pair in pairs]
    return groups


def over_trips(source: Source, op: Op) -> None:
    """The loop itself, once `trips` and what it carries are set."""
    body, loop = op.regions[0][0], source.machine.loops[op]
    *ops, end = body.ops
    is_counted = isinstance(loop, CountedLoop)
    counters = source.name(body.arguments[0]) if is_counted else f"({source.names(body.arguments)})"
    with source.indented(f"for {counters} in {source.bound(loop.paced)}(trips)", op):
        source.write(ops)
        if is_counted:
            source.assign(loop.carried, end.operands)
        elif op.results:
            _reduce(source, op.results, end)
    if is_counted:
        source.assign(op.results, loop.carried)


def _reduce(source: Source, totals: list[Value], end: Op) -> None:
    for total, term, (block,) in zip(totals, end.operands, end.regions, strict=True):
        source.assign(block.arguments, [total, term])
        source.write(block.ops[:-1])
        source.assign([total], block.ops[-1].operands)


@template("scf.while")
def while_(source: Source, op: Op) -> bool:
    if source.depth > _DEEPEST:
        return False
    source.assign(op.regions[0][0].arguments, op.operands)
    repeated(source, op)
    return True


def repeated(source: Source, op: Op) -> None:
    """The loop itself, once the arguments of its first region are set."""
    (before,), (after,) = op.regions
    condition, *passed = before.ops[-1].operands
    with source.indented(forever(source, op), op):
        source.write(before.ops[:-1])
        with source.indented(f"if not ({holds(source, op, condition)})", op):
            source.assign(op.results, passed)
            source.line("break")
        source.assign(after.arguments, passed)
        source.write(after.ops[:-1])
        source.assign(before.arguments, after.ops[-1].operands)


@template("scf.if", "affine.if")
def if_(source: Source, op: Op) -> bool:
    if source.depth > _DEEPEST:
        return False
    if op.name == "scf.if":
        _either(source, op, holds(source, op, op.operands[0]))
        return True
    condition = op.attributes["condition"]
    if (sides := affine_results(source, condition.constraints, op.operands)) is None:
        return False
    pairs = zip(sides, condition.is_equality, strict=True)
    tests = [f"(+{side} {'==' if is_equality else '>='} 0)" for side, is_equality in pairs]
    source.attempt(op, f"inside = {' & '.join(tests) or True}")
    with source.indented("else"):
        _either(source, op, "inside")
    return True


@template("scf.index_switch")
def switch(source: Source, op: Op) -> bool:
    cases, (default, *regions) = op.attributes["cases"], op.regions
    if source.depth > _DEEPEST or not regions:
        return False
    source.attempt(op, f"flag = +{source.name(op.operands[0])}")
    headers = [f"{'elif' if n else 'if'} flag == {case:d}" for n, case in enumerate(cases)]
    with source.indented("else"):
        _ways(source, op, [*headers, "else"], [*regions, default])
    return True


def _either(source: Source, op: Op, condition: str) -> None:
    _ways(source, op, [f"if {condition}", "else"], op.regions)


def _ways(source: Source, op: Op, headers: list[str], regions: list[list[Block]]) -> None:
    for header, blocks in zip(headers, regions, strict=True):
        for block in blocks:
            with source.indented(header, op):
                source.write(block.ops[:-1])
                source.assign(op.results, block.ops[-1].operands)


@template("cf.assert")
def assert_(source: Source, op: Op) -> bool:
    return source.attempt(op, f"assert {source.name(op.operands[0])} is True")


@template("func.call", "llvm.call")
def call(source: Source, op: Op) -> bool:
    machine, callee = source.machine, callee_of(op)
    if not (callee and runs_own_body(machine, callee) and machine.hot_code.suits(callee)):
        return False
    function = machine.add_frame(callee, machine.hot_code.function)
    targets = f"{source.names(op.results)}= " if op.results else ""
    source.line(f"{targets}{source.bound(function)}({source.names(op.operands)})", op)
    return True
