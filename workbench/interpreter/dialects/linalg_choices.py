"""Bodies that keep the best element so far, as those of argmax do, need to see only the winner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.definitions import USER_DEFINITIONS
from workbench.interpreter.dialects.arith import INTEGER_PREDICATES
from workbench.interpreter.moving import moved
from workbench.interpreter.site import Site
from workbench.interpreter.values import Undefined, widened
from workbench.ir.model import Op, Value

_CACHED_ELEMENTS = 2**16
"""NumPy's search copies an array that is read-only or strided, so it gets one piece at a time."""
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
    element: int
    best: int
    """Positions among the body's arguments: the input that competes, and the best so far."""
    seeks_largest: bool
    keeps_first: bool

    def winners(
        self, values: list[Any], indices: list[Any], sizes: Sequence[int], axes: list[int]
    ) -> list[Any] | None:
        """All of them at the winning points, or `None` if NaN, -0 or poison leave those open."""
        if Undefined in (type(values[self.element]), type(values[self.best])):
            return None
        elements = np.broadcast_to(values[self.element], sizes)
        kept = [1 if axis in axes else n for axis, n in enumerate(sizes)]
        rows = np.moveaxis(elements, axes, range(-len(axes), 0)).reshape(np.prod(kept), -1)
        rows = rows if rows.dtype.kind == "i" else widened(rows)
        pieces = np.array_split(rows, min(rows.size // _CACHED_ELEMENTS + 1, len(rows)))
        at = np.concatenate([self._search(piece) for piece in pieces])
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

        return [x if x is None else moved(there, x) for x in values + indices]

    def _search(self, rows: Any) -> Any:
        search = np.argmax if self.seeks_largest else np.argmin
        return search(rows, 1) if self.keeps_first else rows.shape[1] - 1 - search(rows[:, ::-1], 1)


def plan_choice(op: Site, inputs: int) -> Choice | None:
    """`None` unless one comparison, of an input with an output, decides whether all the outputs
    stay or take something that depends on none of them."""
    block = op.ir.regions[0][0]
    *ops, end = block.ops
    tests = [each for each in ops if each.name in _COMPARISONS]
    if len(tests) != 1 or not (order := _order_of(tests[0])) or not all(map(_is_harmless, ops)):
        return None
    totals, (left, right) = block.arguments[inputs:], tests[0].operands
    element, best = (right, left) if left in totals else (left, right)
    if element not in block.arguments[:inputs] or best not in totals:
        return None
    varying = set(totals)
    for each in ops:
        varying.update(each.results if varying & set(each.operands) else ())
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
    choice = Choice(element.index, best.index, seeks_largest, (order[1] == "t") ^ is_negated)
    return choice if extreme in (None, seeks_largest) else None


def _is_harmless(op: Op) -> bool:
    return (op.name in _NEVER_FAULT or op.name in _EXTREMES) and op.name not in USER_DEFINITIONS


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
