"""Makes a witness as plain as it can while the stage still departs on it."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.search.inputs import Args
from workbench.ir.types import Type, shape_of
from workbench.running.outputs import is_float, widened
from workbench.runs.request import StridedArray, with_contents

_MOST_HALVINGS = 12
_MOST_COUNTED = 4096
_MOST_PARTS = 8
_FEW = 4
_SHORT_LENGTHS = (1, 2, 3, 5, 9, 17, 33, 65)
_Accepts = Callable[[Any], bool]


def simplify(args: Args, types: Sequence[Type], departs: Callable[[Args], bool]) -> Args:
    """Arrays count up if they can, as a wrong value then tells which element was read."""
    simplifier = _Simplifier(args, departs)
    arrays = [at for at, each in enumerate(args) if np.ndim(each)]
    for at in (each for each in arrays if isinstance(args[each], StridedArray)):
        simplifier.accepts({at: np.array(args[at])})
    simplifier.simplify_scalars()
    simplifier.shrink(axes := [(at, axis) for at in arrays for axis in _dynamic_axes(types[at])])
    counting = simplifier.count_up(arrays)
    for at in (each for each in arrays if each not in counting):
        _simplify_array(np.asarray(simplifier.args[at]), partial(simplifier.accepts_contents, at))
    if not counting:
        simplifier.shrink(axes)
    simplifier.simplify_scalars()
    return simplifier.args


class _Simplifier:
    def __init__(self, args: Args, departs: Callable[[Args], bool]) -> None:
        self.args, self._departs = args, departs
        self._settled: Args | None = None

    def accepts(self, changes: dict[int, Any]) -> bool:
        """Keeps the changed arguments if the stage still departs on them."""
        tried = tuple(changes.get(at, each) for at, each in enumerate(self.args))
        self.args = tried if (is_kept := self._departs(tried)) else self.args
        return is_kept

    def accepts_contents(self, at: int, contents: Any) -> bool:
        old = self.args[at]
        new = np.asarray(contents).astype(old.dtype)
        is_same = np.array_equal(_words(new), _words(np.asarray(old)))
        return is_same or self.accepts({at: with_contents(old, new)})

    def simplify_scalars(self) -> None:
        for at, value in enumerate(self.args if self.args is not self._settled else ()):
            if not np.ndim(value):
                _simplify_number(np.asarray(value), partial(self.accepts_contents, at))
        self._settled = self.args

    def shrink(self, axes: list[tuple[int, int]]) -> None:
        """Cuts those dimensions short. Equal ones go together, since ops may need them equal."""
        if any(isinstance(self.args[at], StridedArray) for at, _ in axes):
            return
        for size in {self.args[at].shape[axis] for at, axis in axes}:
            group = [(at, axis) for at, axis in axes if self.args[at].shape[axis] == size]
            lengths = (each for each in _SHORT_LENGTHS if each < size)
            for kept in (part for n in lengths for part in (range(n), range(size - n, size))):
                cut = {at: self.args[at] for at, _ in group}
                for at, axis in group:
                    cut[at] = np.take(cut[at], kept, axis)
                if self.accepts(cut):
                    break

    def count_up(self, arrays: list[int]) -> list[int]:
        """Lets 0, 1, 2... run through all the arrays, or through the floats if the integers are
        indices. Gives the positions of those that now count up."""
        floats = [at for at in arrays if is_float(self.args[at])]
        numeric = [at for at in arrays if self.args[at].dtype != bool]
        for group in filter(None, [numeric, floats if floats != numeric else []]):
            made, start = {}, 0
            for at in group:
                old = self.args[at]
                numbers = np.arange(start, start := start + old.size).reshape(old.shape)
                if start <= _MOST_COUNTED and (numbers.astype(old.dtype) == numbers).all():
                    made[at] = with_contents(old, numbers.astype(old.dtype))
            if len(made) == len(group) and self.accepts(made):
                return group
        return []


def _dynamic_axes(type_: Type) -> list[int]:
    return [axis for axis, size in enumerate(shape_of(type_) or ()) if size is None]


def _simplify_number(value: NDArray[Any], accepts: _Accepts) -> None:
    if value.dtype.kind == "c":
        parts = np.array([value.real, value.imag])
        _simplify_elements(parts, [0, 1], lambda new: accepts(new.view(value.dtype)[0]))
        return
    if any(map(accepts, _plainer_numbers(value))):
        return
    if value.dtype.kind in "iu":  # the least size that still shows it, if there is a threshold
        low, high, sign = 2, abs(int(value)), -1 if value < 0 else 1
        for _ in range(_MOST_HALVINGS):
            middle = 2 ** ((low.bit_length() + high.bit_length() - 1) // 2)
            middle = middle if low < middle < high else (low + high) // 2
            if middle == low:
                break
            low, high = (low, middle) if accepts(sign * middle) else (middle, high)


def _plainer_numbers(value: NDArray[Any]) -> Iterator[Any]:
    yield from (0, 1)
    if value.dtype.kind not in "ub":
        yield from (-1, 2, -2)
    if is_float(value) and np.isfinite(number := float(widened(value))) and number:
        exponent = math.floor(math.log10(abs(number)))
        powers = [n for n in (1, 2, 3, 4, 6, 8, 12, 16, 20, 30) if n <= abs(exponent) + 1]
        yield from (math.copysign(10.0 ** math.copysign(n, exponent), number) for n in powers)
        yield from (float(f"{number:.{digits}g}") for digits in (1, 2, 3))


def _simplify_array(value: NDArray[Any], accepts: _Accepts) -> None:
    """All zeros or all ones, but for as few and as plain elements as possible."""
    if accepts(np.zeros(value.shape)) or accepts(np.ones(value.shape)):
        return
    flat = value.ravel()

    def accepts_flat(new: NDArray[Any]) -> bool:
        return accepts(new.reshape(value.shape))

    _, places, counts = np.unique(_words(flat), return_index=True, return_counts=True)
    is_sparse = flat.size - _FEW <= counts.max() > _FEW
    for background in [flat[places[counts.argmax()]]] if is_sparse else [0, 1]:
        plain, kept = _with_fewest_others(flat, background, accepts_flat)
        if kept.size <= _FEW:
            others = np.setdiff1d(np.arange(flat.size), kept)
            _simplify_elements(plain, [*kept, *[others] * bool(others.size)], accepts_flat)
            return
        flat = plain
    if is_float(flat):
        accepts_flat(np.round(widened(flat)) + 0.0)


def _with_fewest_others(
    flat: NDArray[Any], background: Any, accepts: _Accepts
) -> tuple[NDArray[Any], NDArray[np.int64]]:
    """Sets ever smaller parts to the background. Gives the array, and where its others lie."""
    filler = np.asarray(background).astype(flat.dtype)
    kept, parts = np.flatnonzero(_words(flat) != _words(filler)), 2
    while kept.size > 1:
        for part in np.array_split(kept, min(parts, kept.size))[::-1]:
            tried = flat.copy()
            tried[part] = filler
            if accepts(tried):
                flat, kept, parts = tried, np.setdiff1d(kept, part), max(parts - 1, 2)
                break
        else:
            if parts >= min(kept.size, _MOST_PARTS):
                break
            parts *= 2
    return flat, kept


def _simplify_elements(flat: NDArray[Any], places: Any, accepts: _Accepts) -> None:
    """Each of the `places` is one position, or several that hold one value."""

    def accepts_at(place: Any, number: Any) -> bool:
        nonlocal flat
        tried = flat.copy()
        tried[place] = np.asarray(number).astype(flat.dtype)
        flat = tried if (is_kept := accepts(tried)) else flat
        return is_kept

    for place in places:
        _simplify_number(np.asarray(np.ravel(flat[place])[0]), partial(accepts_at, place))


def _words(array: NDArray[Any]) -> Any:
    return np.ascontiguousarray(array).view(f"V{array.itemsize}")
