"""Guesses at how much work a loop's body holds, and at how much of that can join a batch."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.engine.index_sums import Linear, combine_sums, linear_of, linear_results
from workbench.ir.model import Op, Value

LOOPS = ("scf.for", "affine.for", "scf.parallel", "scf.forall", "affine.parallel")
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

    @classmethod
    def of(cls, op: Op, joins_batch: Callable[[Op], bool]) -> LoopNest:
        children = list(op.children())
        inner = [cls.of(child, joins_batch) for child in children if child.regions]
        return cls(list(_spans(op)), joins_batch(op), len(children), inner)

    def inner_trips(self, known: Known) -> int:
        """How many innermost iterations one pass through its body takes."""
        return max((n._trips(known) * n.inner_trips(known) for n in self.inner), default=1)

    def inner_width(self, known: Known) -> int:
        """How many times wider its inner loops make a batch, on average over the ops."""
        work, steps = self._work_and_steps(known)
        return work // steps

    def _work_and_steps(self, known: Known) -> tuple[int, int]:
        work = steps = max(self.ops, 1)
        for nest in self.inner:
            trips, (its_work, its_steps) = nest._trips(known), nest._work_and_steps(known)
            work += trips * its_work
            steps += (1 if nest.joins_batch else trips) * its_steps
        return work, steps

    def _trips(self, known: Known) -> int:
        numbers = ([_number(linear, known) for linear in span] for span in self.spans)
        return math.prod(
            max(length // step, 1) if length and step else _UNKNOWN_TRIPS
            for length, step in numbers
        )


def _spans(op: Op) -> Iterator[Span]:
    """Of several bounds, the first stands for all."""
    if op.name == "affine.for":
        lower, upper = (
            linear_results(op.attributes[f"{end}BoundMap"], operands, set())[0]
            for end, operands in zip(("lower", "upper"), op.operand_groups(), strict=False)
        )
        yield _less(upper, lower), {None: op.attributes["step"]}
    elif op.name in ("scf.for", "scf.parallel"):
        bounds = (
            [op.operands[:3]]
            if op.name == "scf.for"
            else zip(*op.operand_groups()[:3], strict=True)
        )
        for first, end, stride in bounds:
            lower, upper, step = (linear_of(value, {first, end}) for value in (first, end, stride))
            yield _less(upper, lower), step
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
