"""Bodies that only add terms to each output (or take a maximum, ...) need no loop in Python."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.engine.data_movement import move_elements
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.linalg_steps import Points, Steps
from workbench.interpreter.fast.linalg_sums import Sum
from workbench.interpreter.numeric.contraction import sum_of_products
from workbench.interpreter.numeric.reductions import (
    FEW_TERMS,
    apply_strictly,
    combiner,
    sums_in_order,
)
from workbench.interpreter.numeric.values import Undefined, split

_MOST_AT_ONCE = 2**24
"""Elements of one intermediate value, past which the reduced loops are taken in pieces."""


class Reduction:
    def __init__(self, op: Site, sums: list[Sum]) -> None:
        block, replaced = op.ir.regions[0][0], {each for sum_ in sums for each in sum_.replaces}
        self._op, self._sums = op, sums
        self._steps = Steps(op, [each for each in block.ops[:-1] if each not in replaced])
        totals = zip(sums, block.arguments[-len(sums) :], strict=True)
        self._combiners = [combiner(sum_.kind, total.type) for sum_, total in totals]

    def regrouped(self, points: Points, totals: list[Any]) -> list[Any] | None:
        """As `run`, or `None` where the order of the loops should be kept or could show."""
        count = math.prod(points.sizes) * math.prod(self._op.machine.shape)
        if (
            math.prod(points.sizes[axis] for axis in points.reduced) <= FEW_TERMS
            or Undefined in map(type, (*points.inputs, *totals, *points.body.args))
            or any(sums_in_order(total.dtype, count) for total in totals if total.dtype.kind != "i")
        ):
            return None
        results = self.run(points, totals)
        is_sound = all(type(each) is not Undefined and np.isfinite(each).all() for each in results)
        return results if is_sound else None

    def run(self, points: Points, totals: list[Any]) -> list[Any]:
        sizes, largest = points.sizes, self._largest(points)
        axis = max(points.reduced, key=lambda each: sizes[each] > 1)
        if largest <= _MOST_AT_ONCE or sizes[axis] == 1:
            return self._at_once(points, totals)
        length = max(sizes[axis] * _MOST_AT_ONCE // largest, 1)
        for at in range(0, sizes[axis], length):
            totals = self.run(points.part(axis, at, length), totals)
            self._op.machine.tick(self._op.ir)
        return totals

    def _largest(self, points: Points) -> int:
        arguments = zip(self._op.ir.regions[0][0].arguments, points.inputs, strict=False)
        shapes = {value: np.shape(split(given)[0]) for value, given in arguments}
        largest = 0
        for op in self._steps.ops:
            shape = np.broadcast_shapes(*(shapes.get(value, ()) for value in op.operands))
            if op.name == "linalg.index":
                shape = points.indices[op.attributes["dim"]].shape
            shapes[op.results[0]], largest = shape, max(largest, math.prod(shape))
        return largest

    def _at_once(self, points: Points, totals: list[Any]) -> list[Any]:
        machine, sizes, axes = self._op.machine, points.sizes, points.reduced
        count, tick = len(sizes) + len(machine.shape), partial(machine.tick, self._op.ir)
        neutral = [
            None if sum_.replaces else combine.identity
            for sum_, combine in zip(self._sums, self._combiners, strict=True)
        ]
        known = self._steps.run(points, neutral)

        def repeated(array: Any, along: Sequence[int]) -> Any:
            shape = [1] * (count - np.ndim(array)) + list(np.shape(array))
            return np.broadcast_to(
                array, [sizes[a] if a in along else n for a, n in enumerate(shape)]
            )

        results = []
        for sum_, combine, total in zip(self._sums, self._combiners, totals, strict=True):
            is_apart = sum_.is_negated or sum_.scale is not None
            start = np.zeros_like(split(total)[0]) if is_apart else total
            first = move_elements(partial(repeated, along=axes), known[sum_.factors[0]])
            if len(sum_.factors) == 1:
                result = combine.reduce(first, axes, start)
            else:
                second = move_elements(partial(repeated, along=()), known[sum_.factors[1]])
                result = sum_of_products(first, second, axes, start, combine.element, tick)
            if sum_.scale is not None:
                result = apply_strictly(combiner("mul", combine.element), result, known[sum_.scale])
            if is_apart:
                result = apply_strictly(combine.less if sum_.is_negated else combine, total, result)
            results.append(result)
        return results
