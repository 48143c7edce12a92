"""MLIR types as plain, hashable data. `str(type)` is MLIR's spelling; `None` is a dynamic size."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from workbench.errors import WorkbenchError

Shape = tuple[int | None, ...]

FLOAT_DTYPES: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "tf32": np.float32,
    "f64": np.float64,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E8M0FNU": ml_dtypes.float8_e8m0fnu,
    "f6E2M3FN": ml_dtypes.float6_e2m3fn,
    "f6E3M2FN": ml_dtypes.float6_e3m2fn,
    "f4E2M1FN": ml_dtypes.float4_e2m1fn,
}


@dataclass(frozen=True, repr=False)
class Type:
    text: str

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class IntegerType(Type):
    width: int
    unsigned: bool = False


@dataclass(frozen=True, repr=False)
class IndexType(IntegerType):
    """`index`, which is 64 bits wide on every back end."""


@dataclass(frozen=True, repr=False)
class FloatType(Type):
    width: int


@dataclass(frozen=True, repr=False)
class ComplexType(Type):
    part: Type


@dataclass(frozen=True, repr=False)
class VectorType(Type):
    shape: tuple[int, ...]
    element: Type
    scalable: bool = False


@dataclass(frozen=True, repr=False)
class TensorType(Type):
    shape: Shape | None
    """`None` when unranked."""
    element: Type


@dataclass(frozen=True, repr=False)
class MemRefType(Type):
    shape: Shape | None
    """`None` when unranked."""
    element: Type
    strides: Shape | None
    """In elements. `None` when unranked, or when the layout is not strided."""
    offset: int | None
    space: Any = None
    """The memory space attribute: `None`, an `int` or a `DialectAttribute`."""
    layout: Any = None
    """The layout's `AffineMap`, where it is not strided."""


@dataclass(frozen=True, repr=False)
class FunctionType(Type):
    inputs: tuple[Type, ...]
    results: tuple[Type, ...]


@dataclass(frozen=True, repr=False)
class DialectType(Type):
    """Any other type, such as `!xegpu.tensor_desc<...>` or `!llvm.ptr<3>`. See `ir.syntax`."""

    name: str


def scalar_type(text: str) -> Type:
    """The integer, index or float type spelled `text`, as found inside dialect types."""
    if text == "index":
        return IndexType(text, 64)
    if text in FLOAT_DTYPES:
        return FloatType(text, ml_dtypes.finfo(FLOAT_DTYPES[text]).bits)
    sign, _, width = text.partition("i")
    if sign in ("", "s", "u") and width.isdecimal():
        return IntegerType(text, int(width), sign == "u")
    raise WorkbenchError(f"{text} is not a scalar type that the workbench can hold.")


@cache
def pointee_of(type_: Type) -> Type | None:
    """What a typed pointer such as `!tt.ptr<f32>` points to; `None` for any other type."""
    pointer = re.match(r"!\w+\.ptr<(!|[a-z]\w*)", type_.text)
    if not (pointer and isinstance(type_, DialectType)):
        return None
    return scalar_type("i64" if pointer[1] == "!" else pointer[1])


def is_pointer(type_: Type) -> bool:
    """Whether an argument of this type is given as the array that it points to."""
    return type_.text.startswith("!llvm.ptr") or pointee_of(type_) is not None


def element_of(type_: Type) -> Type:
    """The scalar type inside a shaped type, or the type itself."""
    while isinstance(type_, VectorType | TensorType | MemRefType):
        type_ = type_.element
    return type_


def shape_of(type_: Type) -> Shape | None:
    """The shape of an array that holds it; `None` when it is unranked."""
    if not isinstance(type_, VectorType | TensorType | MemRefType):
        return ()
    return None if type_.shape is None else (*type_.shape, *(shape_of(type_.element) or ()))


@cache
def dtype_of(type_: Type) -> np.dtype[Any]:
    """The NumPy type of its elements: `i1` is bool, and odd widths take the next size up."""
    element = element_of(type_)
    if isinstance(element, IntegerType) and 0 < element.width <= 64:
        if element.width == 1:
            return np.dtype(bool)
        size = next(size for size in (1, 2, 4, 8) if element.width <= 8 * size)
        return np.dtype(f"{'u' if element.unsigned else 'i'}{size}")
    if pointee_of(element):
        return np.dtype(np.int64)
    if element.text in FLOAT_DTYPES:
        dtype: np.dtype[Any] = np.dtype(FLOAT_DTYPES[element.text])
        return dtype
    if isinstance(element, ComplexType) and element.part.text in ("f32", "f64"):
        return np.dtype(np.complex64 if element.part.text == "f32" else np.complex128)
    raise WorkbenchError(f"Values of type {element} cannot be held in a NumPy array.")
