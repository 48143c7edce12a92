"""CHLO, which JAX emits for the functions that StableHLO lacks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import special
from workbench.interpreter.dialects.stablehlo import numbers
from workbench.interpreter.dialects.stablehlo.elementwise import in_double, plain
from workbench.interpreter.engine.definitions import define, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.integers import width_of

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cosh": np.cosh,
    "sinh": np.sinh,
    "tan": np.tan,
    "square": np.square,
    "erf": special("erf"),
    "erfc": special("erfc"),
    "erf_inv": special("erfinv"),
    "lgamma": special("gammaln"),
    "digamma": special("digamma"),
    "polygamma": special("polygamma"),
    "zeta": special("zeta"),
    "bessel_i1e": special("i1e"),
}
for _name, _function in _FUNCTIONS.items():
    in_double(f"chlo.{_name}", _function)

plain("chlo.conj", np.conj, exact=True)
plain("chlo.next_after", np.nextafter, exact=True)
plain("chlo.is_inf", np.isinf)
plain("chlo.is_pos_inf", lambda x: x == np.inf)
plain("chlo.is_neg_inf", lambda x: x == -np.inf)


@elementwise("chlo.mulhi")
def mulhi(op: Site) -> Callable[[Any, Any], Any]:
    def high_half(a: Any, b: Any) -> Any:
        product = np.asarray(a).astype(object) * np.asarray(b).astype(object)
        return np.asarray(product >> width_of(op.type)).astype(op.dtype)[()]

    return high_half


@define("chlo.constant_like")
def constant_like(op: Site, like: Any) -> Any:
    return np.full(np.shape(like), op.attributes["value"], op.dtype)[()]


@define("chlo.top_k")
def top_k(op: Site, x: Any) -> tuple[Any, Any]:
    return largest(op, x, op.attributes["k"])


def largest(op: Site, x: Any, count: int) -> tuple[Any, Any]:
    """Of equal elements, the first comes first."""
    keys = numbers.total_order(x) if numbers.is_float(op.type) else x
    order = np.argsort(~keys, axis=-1, kind="stable")[..., :count]
    return np.take_along_axis(x, order, -1), order.astype(np.int32)
