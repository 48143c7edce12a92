"""Steers an input toward the other side of a comparison, by the secant method."""

import math
from collections.abc import Generator, Mapping, Sequence
from typing import Any

import numpy as np

from workbench.check.search.inputs import Args, Inputs
from workbench.ir.model import Op
from workbench.ir.types import IntegerType

Gaps = Mapping[Op, float]
"""For each comparison, its first operand less its second."""

_SECANT_STEPS = 4
_MOST_COMPARISONS = 4


def steer(
    inputs: Inputs, parent: Args, gaps: Gaps, wanted: Sequence[Op]
) -> Generator[Args, Gaps, None]:
    """Yields inputs, and is sent the gaps of each.

    It adds one amount to all of an argument, until a wanted comparison's operands are equal. Then
    it tries one more and one less.
    """
    for at, element in enumerate(inputs.elements):
        value, is_whole = np.asarray(parent[at]), isinstance(element, IntegerType)
        if value.dtype.kind in "bc" or not value.size:
            continue

        def shifted(amount: Any, at: int = at, value: Any = value, whole: bool = is_whole) -> Args:
            return inputs.with_values(
                parent, {at: value.astype(object if whole else float) + amount}
            )

        probed = yield shifted(1)
        moved = [op for op in wanted if probed.get(op, gaps[op]) != gaps[op]]
        for op in moved[:_MOST_COMPARISONS]:
            points: list[tuple[Any, Any]] = [(0, gaps[op]), (1, probed[op])]
            for _ in range(_SECANT_STEPS):
                if not points[-1][1] or (amount := _root(points[-2], points[-1], is_whole)) is None:
                    break
                reached = yield shifted(amount)
                points.append((amount, reached.get(op, math.nan)))
            for step in (1, -1):
                yield shifted(points[-1][0] + step)


def _root(first: tuple[Any, Any], second: tuple[Any, Any], is_whole: bool) -> Any:
    """Where the line through two points crosses 0; `None` if it does not."""
    (x0, y0), (x1, y1) = first, second
    if y0 == y1 or not math.isfinite(y1 - y0):
        return None
    if is_whole and isinstance(y1 - y0, int):
        return x1 - y1 * (x1 - x0) // (y1 - y0)
    root = x1 - y1 * (x1 - x0) / (y1 - y0)
    return None if not math.isfinite(root) else round(root) if is_whole else root
