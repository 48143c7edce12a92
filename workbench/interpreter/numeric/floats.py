"""Float operations that round once, as IEEE 754 asks, in every float type."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.numeric.other_library import as_in_library
from workbench.interpreter.numeric.values import bits

_NATIVE = (np.float16, np.float32, np.float64)


def round_to(value: Any, dtype: np.dtype[Any]) -> Any:
    """To the nearest number of `dtype`, ties to even."""
    if dtype in _NATIVE and (value.dtype in _NATIVE or value.dtype.kind in "iub"):
        return value.astype(dtype, copy=False)
    if value.dtype.itemsize < 4 or value.dtype == np.float32:
        return value.astype(np.float32, copy=False).astype(dtype, copy=False)
    if dtype == np.float64:
        return value.astype(dtype)[()]
    if dtype == np.float32:  # from an integer of over 64 bits
        return _to_odd_f64(value).astype(dtype)[()]
    return to_odd_f32(value).astype(dtype)[()]  # ml_dtypes itself would round to nearest twice


def to_odd_f32(value: Any) -> Any:
    """As an f32 whose last bit is set if it is inexact, so that it can be rounded once more."""
    wide = _to_odd_f64(value)
    near = wide.astype(np.float32)
    return to_odd(near, wide - near)


def _to_odd_f64(value: Any) -> Any:
    """The same for integers that are too long for an f64."""
    value = np.asarray(value)
    if value.dtype.kind == "O":
        near = value.astype(np.float64)
        error = np.sign(value - np.frompyfunc(int, 1, 1)(near))
        return to_odd(near, np.asarray(error, np.float64))
    if value.dtype.kind not in "iu" or value.itemsize < 8:
        return value.astype(np.float64)
    low = value & 0xFFFFFFFF
    high, low = (value - low).astype(np.float64), low.astype(np.float64)
    near = high + low
    return to_odd(near, high - near + low)


def to_tf32(value: Any) -> Any:
    """tf32 is held as an f32 whose last 13 bits are zero."""
    pattern = bits(value)
    kept = (pattern + np.uint32(0xFFF) + (pattern >> 13 & 1)) & np.uint32(0xFFFFE000)
    return np.where(np.isnan(value), value, kept.view(np.float32))[()]


def round_toward(value: Any, dtype: np.dtype[Any], mode: str) -> Any:
    """`mode` is `downward`, `upward`, `toward_zero` or `to_nearest_away`."""
    near, exact = round_to(value, dtype), value.astype(np.float64)
    error = exact - near.astype(np.float64)
    end = np.array(np.inf).astype(dtype)
    end = end if np.isinf(end) else np.array(ml_dtypes.finfo(dtype).max, dtype)
    other = np.nextafter(near, np.where(error > 0, end, -end))
    inward = np.where(exact > 0, error < 0, error > 0)
    is_tie = (other.astype(np.float64) - exact == error) & (error != 0)
    better = {
        "downward": error < 0,
        "upward": error > 0,
        "toward_zero": inward,
        "to_nearest_away": is_tie & ~inward,
    }
    return np.where(better[mode], other, near)[()]


def compute_in_double(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """Wraps `function` to compute in f64, so that its result is as good as `dtype` can hold."""

    def run(*operands: Any) -> Any:
        return round_to(function(*(x.astype(np.float64) for x in operands)), dtype)[()]

    ours = function if dtype == np.float64 else run
    return ours if function is round_half_away else as_in_library(ours, dtype)


def maximum(a: Any, b: Any) -> Any:
    """NaN wins, and -0 is less than 0."""
    return _with_ordered_zeros(np.maximum(a, b), a, b, np.bitwise_and)


def minimum(a: Any, b: Any) -> Any:
    return _with_ordered_zeros(np.minimum(a, b), a, b, np.bitwise_or)


def maximum_number(a: Any, b: Any) -> Any:
    """NaN loses."""
    return _with_ordered_zeros(np.fmax(a, b), a, b, np.bitwise_and)


def minimum_number(a: Any, b: Any) -> Any:
    return _with_ordered_zeros(np.fmin(a, b), a, b, np.bitwise_or)


def _with_ordered_zeros(result: Any, a: Any, b: Any, join: np.ufunc) -> Any:
    tied = a == b
    if not (tied.any() if tied.ndim else tied) or not (tied & (bits(a) != bits(b))).any():
        return result
    return np.where(tied, join(bits(a), bits(b)).view(result.dtype), result)[()]


def round_half_away(value: Any) -> Any:
    """To add a half itself would round the number just below a half up to 1."""
    nearly_half = np.nextafter(*np.array([0.5, 0], value.dtype))
    return np.trunc(value + np.copysign(nearly_half, value))


def to_odd(near: Any, error: Any) -> Any:
    """Of the two neighbours of an inexact result, the one whose last bit is set."""
    moves = ((error > 0) | (error < 0)) & (bits(near) & 1 == 0)
    beyond = np.copysign(np.inf, error).astype(near.dtype)
    return np.where(moves, np.nextafter(near, beyond), near)
