"""Ops on each element by itself. An axis of size 1 broadcasts, as in NumPy."""

import operator
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.math import FUNCTIONS
from workbench.interpreter.dialects.tosa.common import (
    accumulated,
    fit,
    ignores_nan,
    is_integer,
    limits_of,
    require,
    scalar,
    tosa_op,
    widen,
)
from workbench.interpreter.dialects.tosa.scaling import fits_32_bits, scale
from workbench.interpreter.engine.definitions import Meaning
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats, integers
from workbench.interpreter.numeric.integers import unsigned, width_of
from workbench.interpreter.numeric.values import Undefined, mark_undefined, select, split
from workbench.ir.types import IntegerType, element_of


def _plain(function: Meaning, op: Site, *operands: Any) -> Any:
    return function(*operands)


def _arithmetic(function: Meaning, op: Site, *operands: Any) -> Any:
    return accumulated(op, function(*map(widen, operands)))


def _elementary(function: Meaning, op: Site, *operands: Any) -> Any:
    return floats.compute_in_double(function, op.dtype)(*operands)


_EXACT: dict[str, Meaning] = {
    **{"bitwise_and": operator.and_, "bitwise_or": operator.or_, "bitwise_xor": operator.xor},
    **{"logical_and": operator.and_, "logical_or": operator.or_, "logical_xor": operator.xor},
    **{"bitwise_not": operator.invert, "logical_not": operator.invert},
    **{"equal": operator.eq, "greater": operator.gt, "greater_equal": operator.ge},
    **{"ceil": np.ceil, "floor": np.floor},
}
for _name, _function in _EXACT.items():
    tosa_op(_name)(partial(_plain, _function))

tosa_op("add", rounds=True)(partial(_arithmetic, operator.add))
tosa_op("sub", rounds=True)(partial(_arithmetic, operator.sub))
tosa_op("abs")(partial(_arithmetic, np.abs))
tosa_op("reciprocal", rounds=True)(partial(_arithmetic, np.reciprocal))

for _name, _function in {
    **{name: FUNCTIONS[name] for name in ("cos", "erf", "exp", "log", "rsqrt", "sin", "tanh")},
    "pow": FUNCTIONS["powf"],
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}.items():
    tosa_op(_name, rounds=True)(partial(_elementary, _function))


@tosa_op("mul", rounds=True)
def mul(op: Site, a: Any, b: Any, shift: Any) -> Any:
    """Without a shift, an integer product keeps its low bits."""
    if not (amount := int(scalar(shift))):
        return widen(a) * widen(b)
    if not is_integer(a):
        op.fault("undefined", f"shifts a product of floats by {amount}")
    product = scale(widen(a), widen(b), amount)
    holds = fits_32_bits(product) & (amount > 0) & (amount < 64)
    return require(op, product, holds, "overflows, or shifts too far")


@tosa_op("intdiv")
def intdiv(op: Site, a: Any, b: Any) -> Any:
    a, b = np.broadcast_arrays(a, b)
    op.fault_if(b == 0, "undefined", "divides by zero", b.ndim)
    least = limits_of(op.type)[0]
    wrong = (a == least) & (widen(b) == -1)
    op.fault_if(wrong, "undefined", f"divides {least} by -1, which overflows", b.ndim)
    return integers.truncated_quotient(a, b)


@tosa_op("negate")
def negate(op: Site, source: Any, input_zero: Any, output_zero: Any) -> Any:
    if not is_integer(source):
        return -source
    value = widen(scalar(input_zero)) - widen(source) + widen(scalar(output_zero))
    return accumulated(op, value) if width_of(op.type) >= 32 else value.clip(*limits_of(op.type))


@tosa_op("clz")
def clz(op: Site, source: Any) -> Any:
    return integers.leading_zeros(source, width_of(op.type))


@tosa_op("logical_left_shift", "logical_right_shift", "arithmetic_right_shift")
def shift(op: Site, source: Any, amount: Any) -> Any:
    width = width_of(op.type)
    count = widen(amount).clip(0, width - 1)
    if op.name == "tosa.logical_left_shift":
        result = widen(source) << count
    elif op.name == "tosa.logical_right_shift":
        result = unsigned(source, width).astype(np.uint64) >> count.astype(np.uint64)
    else:
        result = widen(source) >> count
        if op.attributes["round"]:  # up, if the last bit that was shifted out is set
            result = result + (count > 0) * (widen(source) >> np.maximum(count - 1, 0) & 1)
    return require(op, result, count == amount, f"shifts by less than 0, or by {width} or more")


def _extreme(op: Site, a: Any, b: Any, is_maximum: bool) -> Any:
    if is_integer(a):
        return np.maximum(a, b) if is_maximum else np.minimum(a, b)
    if ignores_nan(op):
        return floats.maximum_number(a, b) if is_maximum else floats.minimum_number(a, b)
    return floats.maximum(a, b) if is_maximum else floats.minimum(a, b)


tosa_op("maximum")(partial(_extreme, is_maximum=True))
tosa_op("minimum")(partial(_extreme, is_maximum=False))


@tosa_op("clamp")
def clamp(op: Site, source: Any) -> Any:
    """A NaN that is ignored becomes the lower bound."""
    ends = (op.attributes[name] for name in ("min_val", "max_val"))
    low, high = (
        integers.wrap_integer(int(end), op.type) if is_integer(source) else fit(end, op.type)
        for end in ends
    )
    return _extreme(op, _extreme(op, source, low, True), high, False)


@tosa_op("select", carries=True)
def select_(op: Site, condition: Any, first: Any, second: Any) -> Any:
    shape = np.broadcast_shapes(*(np.shape(split(each)[0]) for each in (condition, first, second)))
    data, where = split(chosen := select(split(condition)[0], first, second, 0))
    data = np.broadcast_to(data, shape)
    if isinstance(condition, Undefined):
        where = condition.where if where is None else where | condition.where
        return mark_undefined(data, where, condition.cause)
    return data if where is None else mark_undefined(data, where, chosen.cause)


@tosa_op("cast", rounds=True)
def cast(op: Site, source: Any) -> Any:
    """An integer keeps its low bits. A float goes to the nearest integer, and saturates."""
    target = element_of(op.type)
    if not isinstance(target, IntegerType):
        return source
    if target.width == 1:
        return source != 0
    if is_integer(source):
        return source
    (least, most), whole = limits_of(target), np.rint(widen(source))
    inside = np.where(whole >= most, 0, np.nan_to_num(whole).clip(least)).astype(op.dtype)
    result = np.where(whole >= most, op.dtype.type(most), inside)
    return require(op, result, ~np.isnan(whole), "makes an integer of NaN")
