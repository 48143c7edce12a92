"""Guesses at how much work a loop's body holds, and at how much of that can join a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from workbench.interpreter.engine.flow_graph import FlowGraph
from workbench.interpreter.engine.index_sums import Linear, combine_sums, linear_of, linear_results
from workbench.ir.model import Block, Op, Value

LOOPS = ("scf.for", "affine.for", "scf.parallel", "scf.forall", "affine.parallel", "omp.loop_nest")
_UNKNOWN_TRIPS = 16

Known = Mapping[Value, Any]
Span = tuple[Linear, Linear]
"""How far one counter goes, and its step."""


@dataclass(frozen=True)
class LoopNest:
    """An op that has regions, with its trip counts and the nests inside it."""

    spans: list[Span]
    joins_batch: bool
    ops: int
    inner: list[LoopNest]
    hides_work: bool
    """Whether it holds calls, branches or `while` loops, whose steps are not counted."""

    @classmethod
    def of(cls, op: Op, joins_batch: Callable[[Op], bool]) -> LoopNest:
        children = list(op.children())
        inner = [cls.of(child, joins_batch) for child in children if child.regions]
        hides_work = any(nest.hides_work for nest in inner) or any(
            child.successors or child.name.endswith((".call", ".while")) for child in children
        )
        return cls(list(_spans(op)), joins_batch(op), len(children), inner, hides_work)

    @cached_property
    def size(self) -> int:
        """How many ops it holds."""
        return self.ops + sum(nest.size for nest in self.inner)

    def steps(self, known: Known) -> int:
        """How many ops run when it does."""
        return self.trips(known) * self._work_and_steps(known)[0]

    def inner_width(self, known: Known) -> int:
        """How many times wider its inner loops make a batch, on average over the ops."""
        work, steps = self._work_and_steps(known)
        return work // steps

    def _work_and_steps(self, known: Known) -> tuple[int, int]:
        work = steps = max(self.ops, 1)
        for nest in self.inner:
            trips, (its_work, its_steps) = nest.trips(known), nest._work_and_steps(known)
            work += trips * its_work
            steps += (1 if nest.joins_batch else trips) * its_steps
        return work, steps

    def trips(self, known: Known, unknown: int = _UNKNOWN_TRIPS) -> int:
        numbers = ([_number(linear, known) for linear in span] for span in self.spans)
        return math.prod(
            max(length // step, 1) if length and step else unknown for length, step in numbers
        )


@dataclass(eq=False)
class NaturalLoop:
    """A loop of blocks and branches."""

    header: Block
    blocks: list[Block]
    inner: list[NaturalLoop]

    @cached_property
    def size(self) -> int:
        """How many ops it holds."""
        return sum(1 for block in self.blocks for op in block.ops for _ in op.walk())

    @cached_property
    def own_size(self) -> int:
        return self.size - sum(loop.size for loop in self.inner)

    @cached_property
    def made(self) -> set[Value]:
        """The values that its blocks define."""
        results = (value for block in self.blocks for op in block.ops for value in op.results)
        return {*results, *(value for block in self.blocks for value in block.arguments)}

    def steps(self, known: Known) -> int:
        """How many ops run when it does, if it counts from 0 as lowerings mostly do."""
        end, step = (_value_of(value, known) for value in self._end_and_step)
        trips = max(end // step, 1) if end and step else _UNKNOWN_TRIPS
        return trips * (self.own_size + sum(loop.steps(known) for loop in self.inner))

    @cached_property
    def _end_and_step(self) -> tuple[Value | None, Value | None]:
        ops = [op for block in self.blocks for op in block.ops if len(op.operands) == 2]
        on_counter = [op for op in ops if _uncast(op.operands[0]).owner is self.header]
        end, step = (
            next((op.operands[1] for op in on_counter[::way] if op.name in names), None)
            for names, way in ((("arith.cmpi", "llvm.icmp"), 1), (("arith.addi", "llvm.add"), -1))
        )
        return end, step


def natural_loops(entry: Block) -> dict[Block, NaturalLoop]:
    """Finds the loops of a region, by their first blocks."""
    graph, loops, outermost = FlowGraph(entry), {}, dict[Block, NaturalLoop]()
    for header in reversed(graph.order) if graph.is_reducible else ():
        if blocks := sorted(graph.loop_of(header), key=graph.order.__getitem__):
            inner = [outermost.pop(block) for block in blocks if block in outermost]
            loops[header] = outermost[header] = NaturalLoop(header, blocks, inner)
    return loops


def _uncast(value: Value) -> Value:
    while isinstance(op := value.owner, Op) and op.name.endswith("_cast") and len(op.operands) == 1:
        value = op.operands[0]
    return value


def _value_of(value: Value | None, known: Known) -> int | None:
    if value is not None and value not in known:
        value = _uncast(value)
    constant = getattr(value and value.owner, "attributes", {}).get("value")
    found = known.get(value, constant) if value else None
    return int(found) if isinstance(found, int | np.integer) else None


def bounds_of(op: Op) -> list[list[Value]]:
    """The first value, end and step of each counter, for a loop whose operands start with them."""
    rank = 1 if op.name == "scf.for" else len(op.regions[0][0].arguments)
    return [op.operands[axis : 3 * rank : rank] for axis in range(rank)]


def _spans(op: Op) -> Iterator[Span]:
    """Of several bounds, the first stands for all."""
    if op.name == "affine.for":
        lower, upper = (
            linear_results(op.attributes[f"{end}BoundMap"], operands, set())[0]
            for end, operands in zip(("lower", "upper"), op.operand_groups(), strict=False)
        )
        yield _less(upper, lower), {None: op.attributes["step"]}
    elif op.name in ("scf.for", "scf.parallel", "omp.loop_nest"):
        for first, end, stride in bounds_of(op):
            lower, upper, step = (linear_of(value, {first, end}) for value in (first, end, stride))
            yield _less(upper, lower), step
    elif op.name == "scf.forall" and not any(op.operand_groups()[:3]):
        names = ("staticLowerBound", "staticUpperBound", "staticStep")
        for low, high, by in zip(*(op.attributes[name] for name in names), strict=True):
            yield {None: high - low}, {None: by}
    elif op.name in LOOPS:
        for counter in op.regions[0][0].arguments:
            yield {counter: 1}, {None: 1}


def _less(left: Linear, right: Linear) -> Linear:
    return combine_sums("add", left, {term: -factor for term, factor in right.items()}, set())


def _number(linear: Linear, known: Mapping[Any, Any]) -> int | None:
    total = linear.get(None, 0)
    for term, factor in linear.items():
        if term is not None and factor:
            if not isinstance(known.get(term), np.integer):
                return None
            total += factor * int(known[term])
    return total
