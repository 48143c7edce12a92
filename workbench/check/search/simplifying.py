"""Makes a witness as plain as it can while the stage still departs on it."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.search.inputs import Args
from workbench.running.outputs import is_float, widened
from workbench.runs.request import StridedArray, with_contents

_MOST_HALVINGS = 12
_MOST_COUNTED = 4096


def simplify(args: Args, first: Args, departs: Callable[[Args], bool]) -> Args:
    """The arrays of the `first` input are only made to count up, as distinct elements show what
    went where."""

    def accepts(at: int, value: Any) -> bool:
        nonlocal args
        tried = (*args[:at], value, *args[at + 1 :])
        args = tried if (is_kept := departs(tried)) else args
        return is_kept

    for at in range(len(args)):

        def accepts_contents(contents: Any, at: int = at) -> bool:
            return accepts(at, with_contents(args[at], np.asarray(contents).astype(args[at].dtype)))

        if isinstance(args[at], StridedArray):
            accepts(at, np.array(args[at]))
        value = np.asarray(args[at])
        if not value.ndim:
            _simplify_number(value, accepts_contents)
        elif value.size and not np.array_equal(_words(value), _words(np.asarray(first[at]))):
            is_alike = np.shape(first[at]) == value.shape
            if not (is_alike and accepts_contents(first[at])):
                _simplify_array(value, accepts_contents)
    counting = _counting_up(args, first)
    return counting if counting and departs(counting) else args


def _counting_up(args: Args, first: Args) -> Args | None:
    """With 0, 1, 2... running through those of its float arrays that are the first input's."""
    made, start = list(args), 0
    for at, value in enumerate(map(np.asarray, args)):
        if is_float(value) and value.ndim and np.array_equal(value, first[at]):
            numbers = np.arange(start, start := start + value.size).reshape(value.shape)
            if start > _MOST_COUNTED or (numbers.astype(value.dtype) != numbers).any():
                return None
            made[at] = with_contents(args[at], numbers.astype(value.dtype))
    return tuple(made) if start else None


def _simplify_number(value: NDArray[Any], accepts: Callable[[Any], bool]) -> None:
    for plain in _plainer_numbers(value):
        if _words(np.asarray(plain).astype(value.dtype)) == _words(value) or accepts(plain):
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
    if is_float(value) and np.isfinite(number := widened(value).real) and number:
        exponent = math.floor(math.log10(abs(number)))
        powers = [n for n in (1, 2, 3, 4, 6, 8, 12, 16, 20, 30) if n <= abs(exponent)]
        yield from (math.copysign(10.0 ** math.copysign(n, exponent), number) for n in powers)
        yield from (float(f"{number:.{digits}g}") for digits in (1, 2, 3))


def _simplify_array(value: NDArray[Any], accepts: Callable[[Any], bool]) -> None:
    """All zeros or all ones, but for as few elements as possible."""
    if accepts(np.zeros(value.shape)) or accepts(np.ones(value.shape)):
        return
    for background in (0, 1):
        kept = np.arange(value.size)

        def keeping(part: NDArray[np.int64], background: int = background) -> Any:
            plain = np.full(value.size, background).astype(value.dtype)
            plain[part] = value.ravel()[part]
            return plain.reshape(value.shape)

        while kept.size > 1:
            halves = (half for half in np.array_split(kept, 2) if accepts(keeping(half)))
            if (half := next(halves, None)) is None:
                break
            kept = half
        if kept.size < value.size:
            return


def _words(array: NDArray[Any]) -> Any:
    return np.ascontiguousarray(array).view(f"V{array.itemsize}")
