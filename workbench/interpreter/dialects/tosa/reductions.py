"""Reductions along one axis, which stays with size 1, and `argmax`, which drops it."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.tosa.common import (
    accumulated,
    ignores_nan,
    is_integer,
    tosa_op,
    widen,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.reductions import combiner


def extreme_along(op: Site, values: Any, axes: list[int], name: str) -> Any:
    """The `max` or the `min`, as the op's `nan_mode` says. The axes stay."""
    if is_integer(values):
        kind = f"{name}{'ui' if values.dtype.kind == 'u' else 'si'}"
    else:
        kind = f"{name}{'numf' if ignores_nan(op) else 'imumf'}"
    combine = combiner(kind, op.type)
    return combine.reduce(values, axes, combine.identity)


@tosa_op("reduce_max", "reduce_min")
def reduce_extreme(op: Site, source: Any) -> Any:
    return extreme_along(op, source, [op.attributes["axis"]], op.name[-3:])


@tosa_op("reduce_all", "reduce_any")
def reduce_logical(op: Site, source: Any) -> Any:
    return getattr(np, op.name[-3:])(source, op.attributes["axis"], keepdims=True)


@tosa_op("reduce_sum", rounds=True)
def reduce_sum(op: Site, source: Any) -> Any:
    return accumulated(op, widen(source).sum(op.attributes["axis"], keepdims=True, initial=0))


@tosa_op("reduce_product", rounds=True)
def reduce_product(op: Site, source: Any) -> Any:
    """Each step rounds, so that a product overflows where it would in its own type."""
    combine = combiner("mul", op.type)
    return combine.reduce(source, [op.attributes["axis"]], combine.identity)


@tosa_op("argmax")
def argmax(op: Site, source: Any) -> Any:
    """The first of equal elements wins. A NaN wins over all, unless it is ignored."""
    values, axis = widen(source), op.attributes["axis"]
    if ignores_nan(op) and not is_integer(values):
        values = values == np.fmax.reduce(values, axis, keepdims=True)
    return values.argmax(axis)
