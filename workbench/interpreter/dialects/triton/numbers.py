"""Elementwise arithmetic that the arith and math dialects lack, and narrow float formats."""

import operator
from functools import partial
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.engine.definitions import Meaning, define, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.integers import unsigned, width_of, wrap_integer
from workbench.interpreter.numeric.values import bits, rank_of, widen

_TOWARD_ZERO = 0


@elementwise("tt.bitcast", "tt.int_to_ptr", "tt.ptr_to_int", exact=True)
def bitcast(op: Site) -> Meaning:
    dtype = op.dtype
    return lambda value: value.view(dtype)


@elementwise("tt.fp_to_fp")
def convert_float(op: Site) -> Meaning:
    """The conversions of both vendors to 8 bits give the largest number where they overflow."""
    dtype = op.dtype
    convert = partial(floats.round_to, dtype=dtype)
    if op.attributes.get("rounding") == _TOWARD_ZERO:
        convert = partial(floats.round_toward, dtype=dtype, mode="toward_zero")
    if dtype.itemsize > 1:
        return convert
    most = float(ml_dtypes.finfo(dtype).max)
    return lambda value: convert(np.clip(widen(value), -most, most))


@elementwise("tt.clampf", exact=True)
def clamp(op: Site) -> Meaning:
    if op.attributes["propagateNan"]:
        return lambda x, low, high: floats.minimum(floats.maximum(x, low), high)
    return lambda x, low, high: floats.minimum_number(floats.maximum_number(x, low), high)


elementwise("tt.precise_sqrt")(lambda op: np.sqrt)
elementwise("tt.precise_divf", "tt.approx_divf")(lambda op: operator.truediv)


@elementwise("tt.mulhiui")
def multiply_high(op: Site) -> Meaning:
    width = width_of(op.type)
    return lambda a, b: wrap_integer(
        integers.high_product(unsigned(a, width), unsigned(b, width), width), op.type
    )


def unpack_fp4(packed: Any, axis: int) -> Any:
    """Each byte holds two E2M1 numbers, the first in its low bits. `axis` counts from the end."""
    codes = np.stack([bits(packed) & 15, bits(packed) >> 4], axis)
    shape = list(packed.shape)
    shape[axis] *= 2
    return codes.reshape(shape).view(ml_dtypes.float4_e2m1fn).astype(np.float32)


def apply_scale(numbers: Any, scale: Any, axis: int) -> Any:
    """Each scale is for as many neighbours along the axis. A byte is a power of two, as E8M0."""
    if scale.dtype.kind == "i":
        scale = scale.view(ml_dtypes.float8_e8m0fnu)
    group = numbers.shape[axis] // scale.shape[axis]
    return widen(numbers) * np.repeat(widen(scale), group, axis)


@define("ttg.fp4_to_fp", "amdg.scaled_upcast_fp4", rounds=True)
def upcast_fp4(op: Site, packed: Any, scale: Any = None) -> Any:
    axis = op.attributes["axis"] - rank_of(op.type)
    numbers = unpack_fp4(packed, axis)
    return (numbers if scale is None else apply_scale(numbers, scale, axis)).astype(op.dtype)


@define("amdg.scaled_upcast_fp8", rounds=True)
def upcast_fp8(op: Site, numbers: Any, scale: Any) -> Any:
    return apply_scale(numbers, scale, -1).astype(op.dtype)
