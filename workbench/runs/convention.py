"""How arguments given for the input's signature reach a later stage's entry, and results return."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.interpreter.numeric.values import wrap
from workbench.ir.model import Op
from workbench.ir.types import (
    FunctionType,
    IntegerType,
    MemRefType,
    TensorType,
    Type,
    VectorType,
    dtype_of,
    element_of,
)
from workbench.lowering.stage import Stage
from workbench.runs.entry import (
    earlier_modules,
    entry_versions,
    functions_in,
    own_signature,
    qualified,
)
from workbench.runs.request import Unsupported
from workbench.wording import times


@dataclass(frozen=True)
class Convention:
    function: Op
    """This stage's entry."""
    original: FunctionType
    """What callers see."""
    buffered: FunctionType
    """The last signature before any conversion to `llvm.func`. Inputs past the original's are
    buffers for results."""
    results: tuple[tuple[str, int], ...]
    """Where each original result is found: `("result", i)` or `("parameter", i)` of `buffered`."""


def convention_of(stage: Stage, entry: str | None = None) -> Convention:
    first, function = entry_versions(stage, entry)
    changed = own_signature(first) != own_signature(function)
    modules = earlier_modules(stage) if changed else ()
    earlier = (f for _, module in modules for f in functions_in(module))
    versions = [f for f in (*earlier, function) if qualified(f) == qualified(function)]
    last, original = first, own_signature(first)
    results = [("result", index) for index in range(len(original.results))]
    for version in versions:
        if version.name == "llvm.func":
            continue
        moved = _moved_results(last, version)
        results = [moved[index] if kind == "result" else (kind, index) for kind, index in results]
        last = version
    return Convention(function, original, own_signature(last), tuple(results))


def _moved_results(before: Op, after: Op) -> list[tuple[str, int]]:
    """Results become out-parameters, or are dropped where they are one of the arguments."""
    old, new = own_signature(before), own_signature(after)
    if len(old.results) == len(new.results) and len(old.inputs) == len(new.inputs):
        for was, now in zip(old.inputs + old.results, new.inputs + new.results, strict=True):
            if getattr(was, "layout", None) and _shape_of(was) != _shape_of(now):
                raise _unfit(after, old)
        return [("result", index) for index in range(len(old.results))]
    returned = next((op.operands for op in before.children() if op.name.endswith(".return")), [])
    added, kept = list(range(len(old.inputs), len(new.inputs))), list(range(len(new.results)))
    places = []
    for value in returned:
        while isinstance(value.owner, Op) and value.owner.name == "memref.cast":
            value = value.owner.operands[0]
        if isinstance(value.type, MemRefType) and added:
            places.append(("parameter", added.pop(0)))
        elif isinstance(value.type, MemRefType) and value.owner is before.regions[0][0]:
            places.append(("parameter", value.index))
        elif kept:
            places.append(("result", kept.pop(0)))
    if added or kept or len(places) != len(old.results) or len(new.inputs) < len(old.inputs):
        raise _unfit(after, old)
    return places


def _unfit(entry: Op, old: FunctionType) -> Unsupported:
    change = f"@{entry.symbol} changed from {old} to {own_signature(entry)}"
    return Unsupported(f"{change}, so its arguments no longer fit.", entry.line)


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
    return [checked_value(f"argument {i} of @{name}", *pair, line) for i, pair in pairs]


def checked_value(what: str, given: Any, type_: Type, line: int) -> Any:
    """Python numbers and lists are converted; an array must have the right dtype already."""

    def unfit(why: str) -> WorkbenchError:
        return WorkbenchError(f"line {line}: {what} is {type_}, {why}.", line)

    try:
        array = np.asarray(given)
    except (ValueError, TypeError):
        array = np.asarray(None)
    if array.dtype.kind in "OUSMm":
        raise unfit(f"but was given a {type(given).__name__}")
    if type_.text.startswith("!llvm.ptr"):
        return array
    wanted = _shape_of(type_)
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


def _shape_of(type_: Type) -> tuple[int | None, ...] | None:
    if not isinstance(type_, VectorType | TensorType | MemRefType):
        return ()
    return None if type_.shape is None else (*type_.shape, *(_shape_of(type_.element) or ()))


def _spelled(dtype: np.dtype[Any]) -> str:
    return f"{dtype.type.__module__.replace('numpy', 'np')}.{dtype.name}"
