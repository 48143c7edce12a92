"""Fixed-point arithmetic: `apply_scale`, `rescale` and `table`, bit for bit."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.tosa.common import (
    fit,
    limits_of,
    require,
    scalar,
    tosa_op,
    widen,
)
from workbench.interpreter.engine.definitions import Meaning, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.integers import unsigned, width_of
from workbench.interpreter.numeric.values import split


def scale(value: Any, multiplier: Any, shift: Any, rounds_twice: bool = False) -> Any:
    """`value * multiplier / 2**shift` with halves rounded up, on int64.

    Double rounding gives what a rounding shift by 31 and then one by the rest would.
    """
    shift = np.clip(shift, 0, 63)
    bias = np.where(shift > 0, np.int64(1) << np.maximum(shift - 1, 0), 0)
    if rounds_twice:
        bias = bias + np.where(shift > 31, np.where(value >= 0, 2**30, -(2**30)), 0)
    return (value * multiplier + bias) >> shift


def fits_32_bits(value: Any) -> Any:
    return (value >= -(2**31)) & (value < 2**31)


def _rounds_twice(op: Site) -> bool:
    return bool(op.attributes["rounding_mode"].word == "DOUBLE_ROUND")


@elementwise("tosa.apply_scale")
def apply_scale(op: Site) -> Meaning:
    """`tosa.mul` is lowered to it too, so it takes any multiplier, and shifts of 0 and 1."""

    def run(*operands: Any) -> Any:
        value, multiplier, shift = map(widen, operands)
        scaled = scale(value, multiplier, shift, _rounds_twice(op))
        holds = (shift >= 0) & (shift <= 63) & fits_32_bits(scaled)
        return require(op, fit(scaled, op.type), holds, "overflows, or shifts too far")

    return run


@tosa_op("rescale")
def rescale(op: Site, source: Any, multiplier: Any, shift: Any, *zero_points: Any) -> Any:
    """The multiplier and the shift have one element, or one for each channel of the last axis."""

    def read(value: Any, side: str) -> Any:
        width = width_of(op.type if side == "output" else op.operand_types[0])
        return widen(unsigned(value, width) if op.attributes[f"{side}_unsigned"] else value)

    if not op.attributes["per_channel"]:
        multiplier, shift = scalar(multiplier), scalar(shift)
    multiplier, shift = widen(multiplier), widen(shift)
    value = read(source, "input") - read(scalar(zero_points[0]), "input")
    scaled = scale(value, multiplier, shift, _rounds_twice(op))
    total = scaled + read(scalar(zero_points[1]), "output")
    result = np.clip(total, *limits_of(op.type, op.attributes["output_unsigned"]))
    holds = fits_32_bits(scaled) & fits_32_bits(total)
    if op.attributes["scale32"]:
        half = np.int64(1) << np.clip(shift - 1, 0, 62)
        holds = holds & (value >= -half) & (value < half)
    result = require(op, result, holds, "has a value that is too large for its shift")
    is_valid = (multiplier >= 0) & (shift >= 2) & (shift <= 62)
    is_valid = np.broadcast_to(is_valid, np.shape(split(result)[0]))
    return require(op, result, is_valid, "has a negative multiplier, or a shift outside 2 to 62")


@tosa_op("table")
def table(op: Site, source: Any, entries: Any) -> Any:
    """An i8 picks one of 256 entries. An i16 lies between two of 513, with 7 bits of fraction."""
    is_byte = width_of(op.operand_types[0]) == 8
    if np.shape(entries) != (256 if is_byte else 513,):
        raise ValueError
    if is_byte:
        return entries[widen(source) + 128]
    index, fraction = np.divmod(widen(source) + 32768, 128)
    base = widen(entries[index])
    slope = entries[index + 1] - base
    holds = (slope >= -(2**15)) & (slope < 2**15)
    return require(op, base * 128 + slope * fraction, holds, "has entries that are too far apart")
