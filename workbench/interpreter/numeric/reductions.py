"""The ways of combining elements, by the names that `#vector.kind` gives them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np

from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import signed, unsigned, width_of, wrap_integer
from workbench.interpreter.numeric.values import Undefined, cause_of, mark_undefined, split, widen
from workbench.ir.types import IntegerType, Type, dtype_of, element_of

IN_ORDER_POINTS = 2**16
"""Up to this size a float sum is taken from left to right, so that it has every bit of the one
that compiled code gives. Larger ones are taken in NumPy's order, which is faster."""
IN_ORDER_NARROW_POINTS = 2**24
"""The same for floats of 16 bits or fewer, where the order shows in the leading digits."""
FEW_TERMS = 32
"""As in a window: NumPy's own loop over so few is slower than a call for each."""
_WIDE_ENOUGH_TO_LOOP = 256

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "mul": np.multiply,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    **dict.fromkeys(("maxsi", "maxui", "maximumf"), np.maximum),
    **dict.fromkeys(("minsi", "minui", "minimumf"), np.minimum),
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
}
_EXTREMES = {
    "maximumf": floats.maximum,
    "minimumf": floats.minimum,
    "maxnumf": floats.maximum_number,
    "minnumf": floats.minimum_number,
}


def kind_of(op_name: str) -> str | None:
    """The kind that an op of the arith dialect combines by: `add` for `arith.addf`."""
    dialect, _, name = op_name.partition(".")
    kinds = (name, name[:-1]) if dialect == "arith" else ()
    return next((kind for kind in kinds if kind in _UFUNCS), None)


def sums_in_order(dtype: np.dtype[Any], points: int) -> bool:
    return points <= (IN_ORDER_POINTS if dtype.itemsize >= 4 else IN_ORDER_NARROW_POINTS)


@dataclass(frozen=True)
class Combiner:
    kind: str
    element: Type

    def __call__(self, a: Any, b: Any) -> Any:
        if self.kind in _EXTREMES:
            return _EXTREMES[self.kind](a, b)
        return self._finished(_UFUNCS[self.kind](self._read(a), self._read(b)))

    def less(self, a: Any, b: Any) -> Any:
        return self._finished(self._read(a) - self._read(b))

    @property
    def is_integer(self) -> bool:
        return isinstance(self.element, IntegerType)

    @property
    def identity(self) -> Any:
        dtype = dtype_of(self.element)
        if self.is_integer:
            half = 2 ** (width_of(self.element) - 1)
            numbers = {"mul": 1, "and": -1, "minui": -1, "maxsi": -half, "minsi": half - 1}
            return wrap_integer(numbers.get(self.kind, 0), self.element)
        most = np.inf if np.isinf(dtype.type(np.inf)) else float(ml_dtypes.finfo(dtype).max)
        reals = {"add": -0.0, "mul": 1.0, "maximumf": -most, "minimumf": most}
        return dtype.type(reals.get(self.kind, np.nan))

    def reduce(self, values: Any, axes: Sequence[int], start: Any) -> Any:
        """Combines `start` with all along `axes`, which stay with size 1 and which `start` has too.

        Either may be `Undefined`.
        """
        axes = tuple(sorted(axis % split(values)[0].ndim for axis in axes))
        result = self._reduce(split(values)[0], axes, split(start)[0])
        return taint(result, axes, values, start)

    def of_row(self, row: Any, start: Any) -> Any:
        """As `reduce`, and quick on the short sums of a loop that runs one step at a time."""
        if self.kind == "add" and row.dtype.kind == "f" and row.size <= FEW_TERMS:
            return sum(row, start)
        return self.reduce(row, [0], np.reshape(start, 1))[0]

    def accumulate(self, values: Any, axis: int) -> Any:
        read = self._read(values)
        return self._finished(_UFUNCS[self.kind].accumulate(read, axis, dtype=read.dtype))

    def _reduce(self, values: Any, axes: tuple[int, ...], start: Any) -> Any:
        ufunc, dtype = _UFUNCS[self.kind], values.dtype
        if not axes:
            return self(start, values)
        if self.is_integer:
            read = self._read(values)
            return self(start, self._finished(_reduced(ufunc, read, axes)))
        if self.kind in _EXTREMES:
            return self(start, self._extreme(widen(values), axes).astype(dtype, copy=False))
        if sums_in_order(dtype, values.size):
            return self._from_the_left(values, axes, start)
        total = _reduced(ufunc, widen(values), axes)
        return ufunc(widen(start), total).astype(dtype, copy=False)

    def _extreme(self, values: Any, axes: tuple[int, ...]) -> Any:
        result = _reduced(_UFUNCS[self.kind], values, axes)
        if result.all():
            return result
        better = values.dtype.type(-0.0 if self.kind.startswith("min") else 0.0)
        is_there = ((values == 0) & (np.signbit(values) == np.signbit(better))).any(
            axes, keepdims=True
        )
        return np.where(is_there & (result == 0), better, result)

    def _from_the_left(self, values: Any, axes: tuple[int, ...], start: Any) -> Any:
        behind = tuple(axis - values.ndim for axis in axes)
        values = np.broadcast_to(values, np.broadcast_shapes(values.shape, np.shape(start)))
        kept = [1 if axis - values.ndim in behind else n for axis, n in enumerate(values.shape)]
        ufunc, total = _UFUNCS[self.kind], np.broadcast_to(start, kept).reshape(1, -1)
        terms = np.moveaxis(values, behind, range(len(axes))).reshape(-1, math.prod(kept))
        if total.size < _WIDE_ENOUGH_TO_LOOP:
            return ufunc.accumulate(np.concatenate([total, terms]), 0)[-1].reshape(kept)
        for term in terms:
            total = ufunc(total, term)
        return total.reshape(kept)

    def _read(self, value: Any) -> Any:
        if not self.is_integer:
            return value
        return (unsigned if self.kind.endswith("ui") else signed)(value, width_of(self.element))

    def _finished(self, value: Any) -> Any:
        return wrap_integer(value, self.element) if self.is_integer else value


def _reduced(ufunc: np.ufunc, values: Any, axes: tuple[int, ...]) -> Any:
    counts = [values.shape[axis] for axis in axes]
    if values.size <= IN_ORDER_POINTS or math.prod(counts) > FEW_TERMS:
        return ufunc.reduce(values, axes, values.dtype, keepdims=True)
    terms = np.moveaxis(values, axes, range(len(axes)))
    first, *others = (terms[(*point, ...)] for point in np.ndindex(*counts))
    total = first.copy()
    for term in others:
        ufunc(total, term, out=total)
    return np.expand_dims(total, axes)


@cache
def combiner(kind: str, type_: Type) -> Combiner:
    return Combiner(kind, element_of(type_))


def taint(result: Any, axes: Sequence[int], *sources: Any) -> Any:
    """Marks a result as undefined wherever an element that it was reduced from is."""
    if (cause := cause_of(*sources)) is None:
        return result
    where: Any = False
    for source in (source for source in sources if isinstance(source, Undefined)):
        padded = np.reshape(
            source.where, (1,) * (result.ndim - source.data.ndim) + source.data.shape
        )
        where = where | padded.any(tuple(axes), keepdims=True)
    return mark_undefined(result, where, cause)


def apply_strictly(function: Callable[..., Any], *operands: Any) -> Any:
    """Calls an elementwise function. Its result is undefined wherever an operand is."""
    return taint(function(*(split(operand)[0] for operand in operands)), (), *operands)
