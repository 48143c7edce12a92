"""`a * b + c` with one rounding, which NumPy lacks."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from workbench.interpreter.numeric.floats import round_to, to_odd
from workbench.interpreter.numeric.values import widen

_DEKKER_SPLIT = 2.0**27 + 1
_LEAST_SAFE_PRODUCT = 2.0**-900
"""Below it, the low half of a product of two f64 may underflow."""


def fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    if a.dtype == np.float64:
        return _of_doubles(a, b, c)
    product = a.astype(np.float64) * widen(b)  # exact
    total = product + widen(c)
    if a.dtype != np.float32 or _may_be_a_tie(total):
        total = to_odd(*_exact_sum(product, c.astype(np.float64)))
    return round_to(total, a.dtype)[()]


def _may_be_a_tie(total: Any) -> bool:
    """Only an f64 that lies halfway between two f32 numbers can round twice the wrong way."""
    pattern = total.view(np.uint64)
    if (pattern << np.uint64(36)).min(initial=1):
        return False
    size, dropped = np.abs(total), pattern << np.uint64(35)
    return bool(np.any((dropped == 2**63) | ((size > 0) & (size < 2.0**-126))))


def _of_doubles(a: Any, b: Any, c: Any) -> Any:
    high, low = _exact_product(a, b)
    total, error = _exact_sum(c, high)
    near = total + to_odd(*_exact_sum(error, low))
    result = np.where(np.isfinite(near) & (near != 0), near, high + c)
    extreme = ~np.isfinite(near) | (np.abs(high) < _LEAST_SAFE_PRODUCT)
    extreme &= np.isfinite(a) & np.isfinite(b) & (a != 0) & (b != 0)
    if extreme.any():
        chosen = (np.broadcast_to(x, result.shape)[extreme].tolist() for x in (a, b, c))
        result[extreme] = list(map(_by_fractions, *chosen))
    return result[()]


def _by_fractions(a: float, b: float, c: float) -> float:
    if not math.isfinite(c):
        return c
    exact = Fraction(a) * Fraction(b) + Fraction(c)
    try:
        return float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf


def _exact_sum(a: Any, b: Any) -> tuple[Any, Any]:
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def _exact_product(a: Any, b: Any) -> tuple[Any, Any]:
    def halves(x: Any) -> tuple[Any, Any]:
        scaled = x * _DEKKER_SPLIT
        high = scaled - (scaled - x)
        return high, x - high

    (a_high, a_low), (b_high, b_low), product = halves(a), halves(b), a * b
    return product, a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
