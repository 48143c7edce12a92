"""Bodies that keep the best element so far, as those of argmax do, need to see only the winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter import sweeps
from workbench.interpreter.dialects.arith.ops import INTEGER_PREDICATES
from workbench.interpreter.engine.data_movement import moved
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.linalg_steps import Points, Steps, computed_from
from workbench.interpreter.numeric.values import Undefined, widened
from workbench.ir.model import Op, Value

_COMPARISONS = ("arith.cmpf", "arith.cmpi")
_NEVER_FAULT = ("linalg.index", "arith.index_cast", "arith.constant", "arith.select", *_COMPARISONS)
_EXTREMES = {
    **dict.fromkeys(("arith.maximumf", "arith.maxnumf", "arith.maxsi"), True),
    **dict.fromkeys(("arith.minimumf", "arith.minnumf", "arith.minsi"), False),
}
_FLOAT_ORDERS = {
    first + at: name for first in (2, 9) for at, name in enumerate(("gt", "ge", "lt", "le"))
}
"""By the number of the predicate; only NaN tells the ordered ones from the unordered."""


@dataclass(frozen=True)
class Choice:
    steps: Steps
    element: Value
    """What competes, which the steps compute."""
    best: int
    """The position of the best so far among the body's arguments."""
    seeks_largest: bool
    keeps_first: bool

    def winners(self, points: Points, totals: list[Any]) -> list[Any] | None:
        """The inputs, totals and indices at the winning points; `None` if NaN, -0 or poison leave
        those open."""
        values, sizes, axes = points.inputs + totals, points.sizes, points.reduced
        elements = self.steps.run(points, totals)[self.element]
        if Undefined in (type(elements), type(values[self.best])):
            return None
        kept = [1 if axis in axes else n for axis, n in enumerate(sizes)]
        rows = np.moveaxis(np.broadcast_to(elements, sizes), axes, range(-len(axes), 0))
        rows = rows.reshape(np.prod(kept), -1)
        rows = rows if rows.dtype.kind == "i" else widened(rows)
        at = sweeps.by_rows(self._search, rows)
        best = rows[np.arange(len(rows)), at]
        if np.isnan(best).any() or np.isnan(values[self.best]).any():
            return None
        if not best.all() and np.signbit(rows[rows == 0]).any():
            return None
        point = list(np.indices(kept, sparse=True))
        found = np.unravel_index(at.reshape(kept), [sizes[axis] for axis in axes])
        for axis, index in zip(axes, found, strict=True):
            point[axis] = index

        def there(array: Any) -> Any:
            return np.broadcast_to(array, sizes)[tuple(point)]

        return [x if x is None else moved(there, x) for x in values + points.indices]

    def _search(self, rows: Any) -> Any:
        search = np.argmax if self.seeks_largest else np.argmin
        return search(rows, 1) if self.keeps_first else rows.shape[1] - 1 - search(rows[:, ::-1], 1)


def plan_choice(op: Site, inputs: int) -> Choice | None:
    """`None` unless one comparison, of a term with an output, decides whether all the outputs
    stay or take something that depends on none of them."""
    block = op.ir.regions[0][0]
    *ops, end = block.ops
    varying = computed_from(block.arguments[inputs:], ops)
    tests = [each for each in ops if each.name in _COMPARISONS and each.results[0] in varying]
    if len(tests) != 1 or not (order := _order_of(tests[0])):
        return None
    totals, (left, right) = block.arguments[inputs:], tests[0].operands
    element, best = (right, left) if left in totals else (left, right)
    steps = _needed_for(element, ops)
    others = [each for each in ops if each not in steps]
    if element in varying or best not in totals or not all(map(_is_harmless, others)):
        return None
    takes_if: set[bool] = set()
    extreme = None
    for total, yielded in zip(totals, end.operands, strict=True):
        last = yielded.owner
        if not isinstance(last, Op):
            return None
        if total is best and last.name in _EXTREMES and set(last.operands) == {element, best}:
            extreme = _EXTREMES[last.name]
        elif (new := _taken_by(last, tests[0], total)) and new not in varying:
            takes_if.add(new is last.operands[1])
            if total is best and new is not element:
                return None
        else:
            return None
    if len(takes_if) != 1:
        return None
    is_negated = not takes_if.pop()
    seeks_largest = (order[0] == "g") ^ (element is right) ^ is_negated
    if extreme not in (None, seeks_largest):
        return None
    keeps_first = (order[1] == "t") ^ is_negated
    return Choice(Steps(op, steps), element, best.index, seeks_largest, keeps_first)


def _needed_for(value: Value, ops: Sequence[Op]) -> list[Op]:
    needed = {value}
    for each in reversed(ops):
        needed.update(each.operands if each.results[0] in needed else ())
    return [each for each in ops if each.results[0] in needed]


def _is_harmless(op: Op) -> bool:
    return op.name in _NEVER_FAULT or op.name in _EXTREMES


def _order_of(test: Op) -> str | None:
    """`gt`, `ge`, `lt` or `le`, of floats or of signed integers."""
    number = test.attributes["predicate"]
    if test.name == "arith.cmpf":
        return _FLOAT_ORDERS.get(number)
    name = INTEGER_PREDICATES[number]
    return name[1:] if name[0] == "s" and test.operands[0].type.text != "i1" else None


def _taken_by(select: Op, test: Op, total: Value) -> Value | None:
    """What a select on that test puts in the place of `total`."""
    if select.name != "arith.select" or select.operands[0].owner is not test:
        return None
    _, first, second = select.operands
    return first if second is total else second if first is total else None
