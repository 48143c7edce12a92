"""Notes the events in a run's arithmetic after which two right programs may disagree."""

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Definition, Meaning
from workbench.interpreter.engine.site import Site
from workbench.interpreter.inspect.domains import LIMITED_OPS, is_outside_domain
from workbench.interpreter.inspect.rounding import fast_math_flags
from workbench.interpreter.numeric.values import split
from workbench.ir.model import Value
from workbench.ir.types import ComplexType, FloatType, element_of

_REORDERED = re.compile(
    r"add|sub|mul|div|fma|dot|contract|dpas|conv|reduc|outerproduct|truncf|fptrunc|generic"
)


def _is_bad_division(dividend: Any, divisor: Any) -> Any:
    if dividend.dtype.kind not in "iu":
        return False
    return (divisor == 0) | ((dividend == np.iinfo(dividend.dtype).min) & (divisor == -1))


def _has_no_error_bound(*operands: Any) -> Any:
    """TOSA bounds the error of a sum of products by their sizes, if those stay finite."""
    floats = [each.astype(float) for each in operands[:2] if _is_float(each)]
    bound = math.prod(np.abs(each).max(initial=0) * each.size**0.5 for each in floats)
    return not bound < np.finfo(np.float32).max


_TOSA_SUMS = "conv2d conv3d depthwise_conv2d transpose_conv2d resize fft2d rfft2d"
_UNSPECIFIED: dict[str, Callable[..., Any]] = {
    "stablehlo.divide": _is_bad_division,
    "stablehlo.remainder": _is_bad_division,
    "complex.div": lambda _, divisor: divisor == 0,
    "complex.pow": lambda base, _: base == 0,
    **{f"tosa.{name}": _has_no_error_bound for name in _TOSA_SUMS.split()},
}
"""For each op, the operands on which its specification leaves the result open."""


def noting_events(op: Site, definition: Definition, meaning: Meaning, events: set[str]) -> Meaning:
    """The meaning, made to add to `events`; see `Observations.events`."""
    if op.name in LIMITED_OPS:
        return _noting_domain(op, meaning, events)
    flags, is_open = fast_math_flags(op.ir), _UNSPECIFIED.get(op.name)
    may_be_reordered = bool(_REORDERED.search(op.name))
    # NumPy also reports integers that wrap, which is the same in every order.
    on_floats = any(map(_holds_floats, op.ir.operands + op.ir.results))
    may_overflow = on_floats and (may_be_reordered or definition.rounds)
    if definition.terminator or not (flags or is_open or may_overflow):
        return meaning

    def note(kind: str, _: int) -> None:
        # An `exp` overflows at the same argument whatever the order.
        events.add(kind if may_be_reordered else f"{kind} of a function")

    def run(*operands: Any, **regions: Any) -> Any:
        with np.errstate(over="call", under="call", call=note):
            result = meaning(*operands, **regions)
        values = [split(each)[0] for each in (*operands, result)]
        if is_open and np.any(is_open(*values[:-1])):
            events.add("unspecified")
        floats = [v for v in values if isinstance(v, np.ndarray | np.generic) and _is_float(v)]
        for flag, is_ruled_out in (("nnan", np.isnan), ("ninf", np.isinf)):
            if flag in flags and any(is_ruled_out(each).any() for each in floats):
                events.add("fast-math")
        return result

    return run


def _noting_domain(op: Site, meaning: Meaning, events: set[str]) -> Meaning:
    def run(*operands: Any, **regions: Any) -> Any:
        if is_outside_domain(op, operands):
            events.add("outside a domain")
        return meaning(*operands, **regions)

    return run


def _holds_floats(value: Value) -> bool:
    return isinstance(element_of(value.type), FloatType | ComplexType)


def _is_float(value: Any) -> bool:
    return value.dtype.kind in "fcV"
