"""How arguments given for the input's signature reach a later stage's entry, and results return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.ir.arrays import as_array, memory_behind, wrap
from workbench.ir.model import Op
from workbench.ir.types import (
    FunctionType,
    IntegerType,
    TensorType,
    Type,
    dtype_of,
    element_of,
    pointee_of,
    shape_of,
)
from workbench.lowering.stage import Stage
from workbench.runs.launch import parameter_of
from workbench.runs.request import Unsupported
from workbench.runs.signatures import ResultPlace, signature_record
from workbench.wording import times


@dataclass(frozen=True)
class Convention:
    """A stage's entry, with the fields of its `Signature` that a call needs."""

    function: Op
    original: FunctionType
    buffered: FunctionType
    results: tuple[ResultPlace, ...]


def convention_of(stage: Stage, entry: str | None = None) -> Convention:
    function, signature = signature_record(stage, entry)
    if signature.misfit:
        message = f"@{function.symbol} {signature.misfit}, so its arguments no longer fit."
        raise Unsupported(message, function.line)
    return Convention(function, signature.original, signature.buffered, signature.results)


def checked_arguments(entry: Op, signature: FunctionType, args: Sequence[Any]) -> list[Any]:
    """The arguments as NumPy values of the exact types, which may share the caller's memory."""
    name, line = entry.symbol, entry.line
    if len(args) != len(signature.inputs):
        listed, count = ", ".join(map(str, signature.inputs)), len(signature.inputs)
        raise WorkbenchError(
            f"line {line}: @{name} takes {count} argument{'s' * (count != 1)} ({listed}), "
            f"but {len(args)} {'was' if len(args) == 1 else 'were'} given.",
            line,
        )
    pairs = enumerate(zip(args, signature.inputs, strict=True))
    checked = [checked_value(f"argument {i} of @{name}", *pair, line) for i, pair in pairs]
    for index, value in enumerate(checked):
        promised = parameter_of(entry, index) if isinstance(value, np.integer) else None
        if promised and value % promised.multiple_of:
            raise WorkbenchError(
                f"line {line}: argument {index} of @{name} is {value}, but the kernel was compiled "
                f"for multiples of {promised.multiple_of}.",
                line,
            )
    return checked


def checked_value(what: str, given: Any, type_: Type, line: int) -> Any:
    """Python numbers and lists are converted; an array must have the right dtype already."""

    def unfit(why: str) -> WorkbenchError:
        return WorkbenchError(f"line {line}: {what} is {type_}, {why}.", line)

    try:
        array = as_array(given)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind in "OUSMm":
        raise unfit(f"but was given a {type(given).__name__}")
    if type_.text.startswith("!llvm.ptr"):
        return array
    if pointee := pointee_of(type_):
        if not array.ndim:
            raise unfit("but was given a scalar, where it needs an array")
        is_typed = hasattr(given, "dtype")
        held = TensorType(type_.text, None, pointee)
        checked = checked_value(what, memory_behind(array) if is_typed else given, held, line)
        return checked.view(array.dtype) if is_typed and array.dtype.kind == "u" else checked
    wanted = shape_of(type_)
    if wanted is not None and (
        len(wanted) != array.ndim
        or any(size not in (None, found) for size, found in zip(wanted, array.shape, strict=True))
    ):
        found = f"an array of shape {times(array.shape)}" if array.ndim else "a scalar"
        raise unfit(f"but was given {found}")
    dtype, element = dtype_of(type_), element_of(type_)
    whole = array.dtype.kind in "iub"
    if hasattr(given, "dtype") and array.ndim:
        same_width = whole and dtype.kind in "iu" and array.itemsize == dtype.itemsize
        if array.dtype.newbyteorder("=") != dtype and array.dtype != dtype and not same_width:
            raise unfit(
                f"but was given an array of {array.dtype}. "
                f"Convert it with .astype({_spelled(dtype)})"
            )
    elif (isinstance(element, IntegerType) and not whole and array.size) or (
        array.dtype.kind == "c" and dtype.kind != "c"
    ):
        raise unfit(f"but was given {array.dtype} numbers")
    if not isinstance(element, IntegerType):
        return array.astype(dtype, copy=False)[()]
    if array.size and (element.width < 8 * array.itemsize or array.dtype.kind == "u"):
        least, most = int(array.min()), int(array.max())
        if least < -(2 ** (element.width - 1)) or most >= 2**element.width:
            wrong = most if most >= 2**element.width else least
            raise unfit(f"which cannot hold {wrong}")
    return wrap(array if whole else array.astype(dtype), element)


def _spelled(dtype: np.dtype[Any]) -> str:
    return f"{dtype.type.__module__.replace('numpy', 'np')}.{dtype.name}"
