"""Conversions between integer and float types."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.ops import overflow_readers, poisoned
from workbench.interpreter.engine.definitions import Meaning, elementwise
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import (
    Reader,
    make_wrapper,
    signed,
    unsigned,
    width_of,
    wrap_integer,
)
from workbench.interpreter.numeric.values import bits, widen
from workbench.ir.flags import promises_of
from workbench.ir.types import IntegerType, Type, dtype_of, element_of

_SCALARS_OF_C = ("i8", "i16", "i32", "i64", "f16", "f32", "f64")
# In the order of arith's RoundingMode.
_ROUNDING_MODES = (None, "downward", "upward", "toward_zero", "to_nearest_away")


def _resize(read: Reader, op: Site) -> Meaning:
    before, after = width_of(op.operand_types[0]), width_of(op.type)
    readers = overflow_readers(op)
    fitted = make_wrapper(op.type)
    if before == after and dtype_of(op.operand_types[0]) == op.dtype:
        return lambda value: value
    if not readers:
        is_as_held = (read is signed) == (before > 1)  # NumPy takes a true i1 for 1
        return fitted if is_as_held else lambda value: fitted(read(value, before))

    def run(value: Any) -> Any:
        result, lost = fitted(read(value, before)), np.False_
        for reader in readers:
            lost |= reader(result, after) != reader(value, before)
        return poisoned(op, result, lost, "cuts off bits that its flags say are not there")

    return run


def _from_unsigned(convert: Callable[[Reader, Site], Meaning], op: Site) -> Meaning:
    meaning, width = convert(unsigned, op), width_of(op.operand_types[0])
    if "nneg" not in promises_of(op.ir):
        return meaning
    why = "is marked nneg and gets a negative number"
    return lambda value: poisoned(op, meaning(value), signed(value, width) < 0, why)


elementwise("arith.extsi", "arith.trunci", "arith.index_cast")(partial(_resize, signed))
elementwise("arith.extui", "arith.index_castui")(partial(_from_unsigned, _resize))


@elementwise("arith.truncf")
def to_float(op: Site) -> Meaning:
    dtype = op.dtype
    if element_of(op.type).text == "tf32":
        return lambda value: floats.to_tf32(floats.to_odd_f32(value))
    if mode := _ROUNDING_MODES[op.attributes.get("roundingmode", 0)]:
        return partial(floats.round_toward, dtype=dtype, mode=mode)
    if dtype in (np.float32, np.float64) and op.operand_types[0].text in _SCALARS_OF_C:
        return dtype.type
    return partial(floats.round_to, dtype=dtype)


elementwise("arith.extf", exact=True)(to_float)


def _from_integer(read: Reader, op: Site) -> Meaning:
    convert, width = to_float(op), width_of(op.operand_types[0])
    return convert if read is signed and width > 1 else lambda x: convert(read(x, width))


def _to_integer(is_signed: bool, op: Site) -> Meaning:
    width = width_of(op.type)
    least = -(2.0 ** (width - 1)) if is_signed else 0.0
    holder, fitted = (
        np.dtype(f"{'i' if is_signed else 'u'}{op.dtype.itemsize}"),
        make_wrapper(op.type),
    )

    def run(value: Any) -> Any:
        value = widen(value)
        ends = (value.min(initial=0), value.max(initial=0)) if value.ndim else (value, value)
        if least <= float(ends[0]) and float(ends[1]) < least + 2.0**width:
            return fitted(value.astype(holder) if value.ndim else holder.type(int(value)))
        whole = np.trunc(value)
        wrong = ~((whole >= least) & (whole < least + 2.0**width))
        result = fitted(whole.astype(holder))
        return poisoned(op, result, wrong, f"gets a value that {element_of(op.type)} cannot hold")

    return run


# An integer becomes the same float in every correct lowering.
elementwise("arith.sitofp", exact=True)(partial(_from_integer, signed))
elementwise("arith.uitofp", exact=True)(partial(_from_unsigned, _from_integer))
elementwise("arith.fptosi")(partial(_to_integer, True))
elementwise("arith.fptoui")(partial(_to_integer, False))


def reinterpreted(value: Any, source: Type, target: Type) -> Any:
    """Each element's bits as an element of another type of the same width."""
    if element_of(source).text == "tf32" != element_of(target).text:
        value = bits(value) >> 13
    pattern = unsigned(value, width_of(source))
    if isinstance(element_of(target), IntegerType):
        return wrap_integer(pattern, target)
    dtype = dtype_of(target)
    pattern = np.asarray(pattern).astype(f"u{dtype.itemsize}", copy=False)
    if element_of(target).text == "tf32" != element_of(source).text:
        pattern = pattern << 13
    return pattern.view(dtype)[()]


@elementwise("arith.bitcast", "tensor.bitcast", exact=True)
def bitcast(op: Site) -> Meaning:
    if op.type.text.startswith("memref"):
        op.unsupported("it casts a memref")
    if width_of(op.type) == 8 * op.dtype.itemsize == 8 * dtype_of(op.operand_types[0]).itemsize:
        dtype = op.dtype
        return lambda value: value.view(dtype)
    return partial(reinterpreted, source=op.operand_types[0], target=op.type)


def _scaling(function: np.ufunc, op: Site) -> Meaning:
    """The scale counts as an f8E8M0FNU: a power of two."""
    dtype = op.dtype
    working = dtype if function is np.multiply else dtype_of(op.operand_types[0])

    def run(value: Any, scale: Any) -> Any:
        if scale.dtype.itemsize > 1:
            scale = (bits(floats.round_to(scale, np.dtype("f4"))) & 0x7F800000).view(np.float32)
        scaled = function(floats.round_to(value, working), floats.round_to(scale, working))
        return floats.round_to(scaled, dtype)

    return run


elementwise("arith.scaling_extf")(partial(_scaling, np.multiply))
elementwise("arith.scaling_truncf")(partial(_scaling, np.divide))
