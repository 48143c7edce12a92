"""What all TOSA ops share: how they are defined, and how a result gets its type."""

from collections.abc import Callable
from typing import Any, Unpack

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, Traits, define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import rearrange, split
from workbench.ir.arrays import wrap
from workbench.ir.types import IntegerType, TensorType, Type, dtype_of, element_of
from workbench.wording import times


def tosa_op(*names: str, **traits: Unpack[Traits]) -> Callable[[Meaning], Meaning]:
    """As `define`, for `f(op, *tensors)` on arrays without leading axes.

    The result is rounded or wrapped to its type. Sizes that do not fit each other are a fault.
    """

    def register(function: Meaning) -> Meaning:
        def run(op: Site, *operands: Any) -> Any:
            if op.machine.shape:
                op.unsupported("TOSA runs only on the host, outside of any batch")
            try:
                result = function(op, *operands)
            except ValueError:
                shapes = (times(np.shape(split(each)[0])) or "1" for each in operands)
                op.fault("undefined", f"has sizes that do not fit: {', '.join(shapes)}")
            if len(op.result_types) == 1:
                return _typed(op, result, op.type)
            return [_typed(op, *pair) for pair in zip(result, op.result_types, strict=True)]

        define(*(f"tosa.{name}" for name in names), **traits)(run)
        return function

    return register


def _typed(op: Site, value: Any, type_: Type) -> Any:
    if not isinstance(type_, TensorType):
        return value
    data, where = split(value)
    shape = np.shape(data)
    if type_.shape is not None and (
        len(shape) != len(type_.shape)
        or any(size not in (None, found) for size, found in zip(type_.shape, shape, strict=True))
    ):
        op.fault("undefined", f"gives {times(shape) or 1} elements for a {type_}")
    data = fit(data, type_)
    return data if where is None else op.machine.mark_undefined(data, where, value.cause)


def fit(value: Any, type_: Type) -> Any:
    """Rounded or wrapped to the element type."""
    if isinstance(element_of(type_), IntegerType):
        return wrap(value, type_)
    return floats.round_to(np.asarray(value), dtype_of(type_))[()]


def is_integer(value: Any) -> bool:
    return np.asarray(value).dtype.kind in "iub"


def widen(value: Any) -> Any:
    """As int64 or float64, in which a single operation on narrower numbers loses nothing."""
    return np.asarray(value, np.int64 if is_integer(value) else np.float64)


def limits_of(type_: Type, unsigned: bool = False) -> tuple[int, int]:
    """The least and the greatest integer of the element type."""
    width = width_of(type_)
    if unsigned or getattr(element_of(type_), "unsigned", False):
        return 0, 2**width - 1
    return -(2 ** (width - 1)), 2 ** (width - 1) - 1


def require(op: Site, value: Any, holds: Any, what: str) -> Any:
    """`value`, with poison where a REQUIRE of the specification does not hold."""
    if np.all(holds):
        return value
    data, where = split(value)
    broken = ~holds if where is None else ~holds | where
    return op.undefined(data, f"{what}, so its result is unpredictable", broken)


def accumulated(op: Site, total: Any) -> Any:
    """An exact sum, which must fit if it has one of the profile's accumulator types."""
    if not is_integer(total) or width_of(op.type) not in (32, 48):
        return total
    least, most = limits_of(op.type)
    return require(op, total, (least <= total) & (total <= most), "overflows")


def ignores_nan(op: Site) -> bool:
    return getattr(op.attributes.get("nan_mode"), "word", "") == "IGNORE"


def scalar(tensor: Any) -> Any:
    """A zero point, a shift or a padding, which comes as a tensor of one element."""
    return rearrange(tensor, lambda each: np.reshape(each, ()))
