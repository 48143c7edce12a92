"""Spells NumPy values as MLIR constants."""

from typing import Any

import numpy as np

from workbench.ir.bindings import Build
from workbench.ir.types import ComplexType, TensorType, Type, VectorType, element_of

_SPELLED_ELEMENTS = 4096


def constant_op(value: Any, type_: Type, build: Build = "upstream") -> str:
    """The op that gives a scalar, vector or tensor, without its result's name."""
    if isinstance(type_, TensorType | VectorType):
        dialect = "stablehlo" if build == "jaxlib" else "arith"
        return f"{dialect}.constant {dense(value, type_)} : {type_}"
    number = np.asarray(value)[()]
    if isinstance(type_, ComplexType):
        parts = (f"{_number(each)} : {type_.part}" for each in (number.real, number.imag))
        return f"complex.constant [{', '.join(parts)}] : {type_}"
    return f"arith.constant {_number(number)}" + f" : {type_}" * (type_.text != "i1")


def dense(value: Any, type_: Type) -> str:
    """The `dense<...>` attribute, without its type."""
    array = np.ascontiguousarray(value).reshape(np.shape(value))
    if not array.size:
        return "dense<>"
    data = array.tobytes()
    if data == data[: array.itemsize] * array.size:
        return f"dense<{_number(array.flat[0])}>"
    fills_its_bytes = getattr(element_of(type_), "width", 8 * array.itemsize) == 8 * array.itemsize
    if array.size > _SPELLED_ELEMENTS and fills_its_bytes:
        return f'dense<"0x{data.hex().upper()}">'
    return f"dense<{_nested(array)}>"


def _nested(array: Any) -> str:
    return f"[{', '.join(map(_nested, array))}]" if array.ndim else _number(array)


def _number(number: Any) -> str:
    if number.dtype.kind in "biu":
        return str(number).lower()
    if number.dtype.kind == "c":
        return f"({_number(number.real)}, {_number(number.imag)})"
    if not np.isfinite(np.float64(number)):
        return f"0x{np.asarray(number).view(f'u{number.dtype.itemsize}'):X}"
    digits, e, exponent = str(number if number.dtype.kind == "f" else float(number)).partition("e")
    return f"{digits}{'' if '.' in digits else '.0'}{e}{exponent}"
