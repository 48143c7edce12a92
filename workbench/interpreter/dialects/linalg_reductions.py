"""Bodies that only add a term to each output (or take its maximum, ...) need no loop in Python."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.definitions import USER_DEFINITIONS, Meaning
from workbench.interpreter.moving import moved
from workbench.interpreter.numeric.contraction import part_along, sum_of_products
from workbench.interpreter.numeric.reductions import Combiner, combiner, kind_of
from workbench.interpreter.site import Site
from workbench.interpreter.undefined import guarded
from workbench.interpreter.values import split
from workbench.ir.model import Op, Value

_MOST_AT_ONCE = 2**23
"""Elements of one intermediate value, past which the reduced loops are taken in pieces."""


@dataclass(frozen=True)
class Reduction:
    op: Site
    steps: list[tuple[Op, Meaning]]
    """The ops that compute the terms."""
    outputs: list[tuple[Combiner, list[Value]]]
    """For each output, how it combines, and its term or the two factors of that."""
    captures: list[Value]

    def run(
        self,
        body: Any,
        inputs: list[Any],
        totals: list[Any],
        indices: list[Any],
        sizes: Sequence[int],
        axes: list[int],
    ) -> list[Any]:
        largest, axis = self._largest(inputs, indices), max(axes, key=lambda a: sizes[a] > 1)
        if largest <= _MOST_AT_ONCE or sizes[axis] == 1:
            return self._at_once(body, inputs, totals, indices, sizes, axes)
        length = max(sizes[axis] * _MOST_AT_ONCE // largest, 1)
        for at in range(0, sizes[axis], length):
            cut = partial(part_along, axis=axis, part=slice(at, at + length))
            parts = [[x if x is None else moved(cut, x) for x in xs] for xs in (inputs, indices)]
            fewer = [*sizes[:axis], min(length, sizes[axis] - at), *sizes[axis + 1 :]]
            totals = self.run(body, parts[0], totals, parts[1], fewer, axes)
            self.op.machine.tick(self.op.ir)
        return totals

    def _largest(self, inputs: list[Any], indices: list[Any]) -> int:
        arguments = zip(self.op.ir.regions[0][0].arguments, inputs, strict=False)
        shapes = {value: np.shape(split(given)[0]) for value, given in arguments}
        largest = 0
        for op, _ in self.steps:
            shape = np.broadcast_shapes(*(shapes.get(value, ()) for value in op.operands))
            if op.name == "linalg.index":
                shape = indices[op.attributes["dim"]].shape
            shapes[op.results[0]], largest = shape, max(largest, math.prod(shape))
        return largest

    def _at_once(
        self,
        body: Any,
        inputs: list[Any],
        totals: list[Any],
        indices: list[Any],
        sizes: Sequence[int],
        axes: list[int],
    ) -> list[Any]:
        machine = self.op.machine
        known = dict(zip(self.captures, body.args, strict=True))
        known.update(zip(self.op.ir.regions[0][0].arguments, inputs, strict=False))
        machine.state[self.op.ir], count = indices, len(sizes) + len(machine.shape)
        with machine.widened(sizes):
            for op, meaning in self.steps:
                known[op.results[0]] = meaning(*(known[value] for value in op.operands))

        def repeated(array: Any, along: Sequence[int]) -> Any:
            shape = [1] * (count - np.ndim(array)) + list(np.shape(array))
            return np.broadcast_to(
                array, [sizes[a] if a in along else n for a, n in enumerate(shape)]
            )

        results = []
        for (combine, factors), total in zip(self.outputs, totals, strict=True):
            first = moved(partial(repeated, along=axes), known[factors[0]])
            if len(factors) == 1:
                results.append(combine.reduce(first, axes, total))
            else:
                second = moved(partial(repeated, along=()), known[factors[1]])
                tick = partial(machine.tick, self.op.ir)
                results.append(sum_of_products(first, second, axes, total, combine.element, tick))
        return results


def plan_reduction(op: Site, inputs: int) -> Reduction | None:
    """`None` unless each output is combined, once, with something that depends on no output."""
    compiler, block = op.machine.compiler, op.ir.regions[0][0]
    *ops, end = block.ops
    values = block.arguments + [result for each in ops for result in each.results]
    if any(value in op.machine.watchers for value in values) or not all(
        len(each.results) == 1
        and not each.regions
        and each in compiler.sites
        and each.name not in USER_DEFINITIONS
        for each in ops
    ):
        return None
    uses = Counter(value for each in block.ops for value in each.operands)

    def kind_that_makes(value: Value) -> str | None:
        owner = value.owner
        is_private = isinstance(owner, Op) and owner.block is block and uses[value] == 1
        return kind_of(owner.name) if isinstance(owner, Op) and is_private else None

    outputs, fused = [], set()
    for total, yielded in zip(block.arguments[inputs:], end.operands, strict=True):
        kind, last = kind_that_makes(yielded), yielded.owner
        if not (kind and isinstance(last, Op) and total in last.operands and uses[total] == 1):
            return None
        factors = [value for value in last.operands if value is not total]
        fused.add(last)
        if kind == "add" and kind_that_makes(factors[0]) == "mul":
            product: Any = factors[0].owner
            fused.add(product)
            factors = product.operands
        outputs.append((combiner(kind, total.type), factors))
    steps = []
    for each in ops:
        if each not in fused:
            site, definition = compiler.sites[each], compiler.definitions[each]
            steps.append((each, guarded(site, definition, definition.prepare(site))))
    return Reduction(op, steps, outputs, compiler.captures(op.ir.regions[0]))
