"""Float operations that round once, as IEEE 754 asks, in every float type."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.numeric.other_library import as_in_library
from workbench.interpreter.numeric.values import bits
from workbench.interpreter.pieces import SMALL_ELEMENTS

_NATIVE = (np.float16, np.float32, np.float64)
_CACHED_ELEMENTS = 2**14


def rounded(value: Any, dtype: np.dtype[Any]) -> Any:
    """To the nearest number of `dtype`, ties to even."""
    if dtype in _NATIVE and (value.dtype in _NATIVE or value.dtype.kind in "iub"):
        return value.astype(dtype, copy=False)
    if value.itemsize < 4 or value.dtype == np.float32:
        return value.astype(np.float32, copy=False).astype(dtype, copy=False)
    # ml_dtypes goes through f32, which would round twice.
    near = value.astype(np.float32)
    return to_odd(near, value.astype(np.float64) - near).astype(dtype)[()]


def to_tf32(value: Any) -> Any:
    """tf32 is held as an f32 whose last 13 bits are zero."""
    pattern = bits(value)
    kept = (pattern + np.uint32(0xFFF) + (pattern >> 13 & 1)) & np.uint32(0xFFFFE000)
    return np.where(np.isnan(value), value, kept.view(np.float32))[()]


def rounded_toward(value: Any, dtype: np.dtype[Any], mode: str) -> Any:
    """`mode` is `downward`, `upward`, `toward_zero` or `to_nearest_away`."""
    near, exact = rounded(value, dtype), value.astype(np.float64)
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


def in_double(function: Callable[..., Any], dtype: np.dtype[Any]) -> Callable[..., Any]:
    """`function`, computed in f64 so that its result is as good as `dtype` can hold.

    Large arrays take NumPy's f32 code, which is up to ten times as fast and within 4 ulp.
    """
    is_single = dtype == np.float32
    has_own_loop = dtype == np.float16 and "e->e" in getattr(function, "types", ())

    def run(*operands: Any) -> Any:
        if is_single and len(operands) == 1 and not operands[0].ndim:
            return np.float32(function(np.float64(operands[0])))
        is_large = operands[0].size > SMALL_ELEMENTS
        if is_large and has_own_loop:
            return function(*operands)
        working = np.float32 if is_large else np.float64
        return rounded(function(*(x.astype(working, copy=False) for x in operands)), dtype)[()]

    ours = function if dtype == np.float64 else run
    return ours if function is round_half_away else as_in_library(ours, dtype)


def in_pieces(function: Callable[..., Any], *operands: Any) -> Any:
    """An elementwise function of many steps, applied so that its temporaries stay in the cache."""
    if all(x.size <= 4 * _CACHED_ELEMENTS for x in operands):
        return function(*operands)
    modes: Any = [*[["readonly"]] * len(operands), ["writeonly", "allocate"]]
    dtypes = [x.dtype for x in (*operands, operands[0])]
    flags: Any = ["external_loop", "buffered"]
    with np.nditer([*operands, None], flags, modes, dtypes, buffersize=_CACHED_ELEMENTS) as pieces:
        for *given, result in pieces:
            result[...] = function(*given)
        return pieces.operands[-1]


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
