"""Steers an input toward the other side of a comparison, by the secant method."""

import math
from collections.abc import Generator, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from workbench.check.search.inputs import Args, Inputs
from workbench.ir.model import Op
from workbench.ir.types import IntegerType

Gaps = Mapping[Op, float]
"""For each comparison, its first operand less its second."""

_SECANT_STEPS = 4
_MOST_COMPARISONS = 4
_INDEX_BITS = 3


def steer(
    inputs: Inputs, parent: Args, gaps: Gaps, wanted: Sequence[Op]
) -> Generator[Args, Gaps, None]:
    """Yields inputs, and is sent the gaps of each.

    It adds one amount to all of an argument, until a wanted comparison's operands are equal. Then
    it tries one more and one less. For the comparisons that do not move so, such as one of two
    elements, it adds to every other element, every other pair, and so on.
    """
    unmoved = list(wanted)
    for bit, at in product((None, *range(_INDEX_BITS)), range(len(parent))):
        value, is_whole = np.asarray(parent[at]), isinstance(inputs.elements[at], IntegerType)
        places = np.arange(value.size).reshape(value.shape)
        where = places >= 0 if bit is None else places >> bit & 1 == 1
        ops = wanted if bit is None else unmoved
        if value.dtype.kind in "bc" or not (ops and where.any()):
            continue
        shifted = partial(_shifted, inputs, parent, at, where)
        probed = yield shifted(1)
        moved = [op for op in ops if probed.get(op, gaps[op]) != gaps[op]]
        unmoved = [op for op in unmoved if op not in moved]
        for op in moved[:_MOST_COMPARISONS]:
            points: list[tuple[Any, Any]] = [(0, gaps[op]), (1, probed[op])]
            for _ in range(_SECANT_STEPS):
                if not points[-1][1] or (amount := _root(points[-2], points[-1], is_whole)) is None:
                    break
                reached = yield shifted(amount)
                points.append((amount, reached.get(op, math.nan)))
            for step in (1, -1):
                yield shifted(points[-1][0] + step)


def _shifted(inputs: Inputs, parent: Args, at: int, where: Any, amount: Any) -> Args:
    is_whole = isinstance(inputs.elements[at], IntegerType)
    value = np.array(parent[at]).astype(object if is_whole else float)
    value[where] += amount
    return inputs.with_values(parent, {at: value})


def _root(first: tuple[Any, Any], second: tuple[Any, Any], is_whole: bool) -> Any:
    """Where the line through two points crosses 0; `None` if it does not."""
    (x0, y0), (x1, y1) = first, second
    if y0 == y1 or not math.isfinite(y1 - y0):
        return None
    if is_whole and isinstance(y1 - y0, int):
        return x1 - y1 * (x1 - x0) // (y1 - y0)
    root = x1 - y1 * (x1 - x0) / (y1 - y0)
    return None if not math.isfinite(root) else round(root) if is_whole else root
