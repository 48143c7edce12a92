"""Inputs on which a long sum shows a lost term, which its rounding hides on ordinary ones."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.check.replay import Finding
from workbench.check.search.inputs import Args
from workbench.check.tolerance import Tolerance
from workbench.running.outputs import is_float, widened
from workbench.runs.request import with_contents

_FAR_BELOW = -30
"""Its exponential adds nothing to a sum."""


def sparse_inputs(args: Args, tolerance: Tolerance, places: list[int]) -> Iterator[Args]:
    """First random signs, whose sums hardly round; then alternating ones, whose sums stay small
    enough for an `exp`; then few ones among zeros, whose sums cannot round.

    The ones lie at the ends, then at `places`, then on the teeth of a comb that moves along.
    """
    signs = _with_floats(args, lambda _, values: np.where(values.real < 0, -1, 1))
    yield signs
    arrays = _float_arrays(args)[:2]
    ones = _with_floats(args, lambda _, values: np.ones(values.shape))
    for at in arrays[:1]:
        yield _keeping(ones, at, np.indices(np.shape(args[at])).sum(0) % 2 == 0, -1)
    spacing = max(2, int(tolerance.arithmetic.terms * tolerance.unit * 2))
    for number in count() if arrays else ():
        at = arrays[number % len(arrays)]
        indices, turn = np.indices(np.shape(args[at])), number // len(arrays)
        ends = [each == size - 1 for each, size in zip(indices, np.shape(args[at]), strict=True)]
        if turn < 2:
            marks = [*ends, *(indices == 0)] if turn == 0 else np.isin(indices, places)
            where = np.any(marks, 0)
        else:
            where = (indices.sum(0) + turn) % spacing == 0
        for background in _backgrounds(tolerance):
            yield _keeping(ones, at, where, background)


def thin_out(
    args: Args, tolerance: Tolerance, judge: Callable[[Args], Finding | None]
) -> Args | None:
    """Halves an array's terms again and again, keeping the half on which the stages differ more.

    A lost term then grows against what is left, while a difference in rounding fades. Gives the
    first sparse input on which the stage is wrong. `judge` gives `None` when the work is spent.
    """
    few = max(1, int(1 / (4 * tolerance.unit))) if tolerance.arithmetic.stalls else np.inf
    for at in _float_arrays(args)[:2]:
        for background in _backgrounds(tolerance)[::-1]:
            kept = np.flatnonzero(widened(np.asarray(args[at])) != background)
            if kept.size <= few and (found := judge(args)) and found.is_bad:
                return args
            while kept.size > 1:
                best = 0.0
                for half in np.array_split(kept, 2):
                    where = np.zeros(np.size(args[at]), bool)
                    where[half] = True
                    thinned = _keeping(args, at, where.reshape(np.shape(args[at])), background)
                    if (found := judge(thinned)) is None:
                        return None
                    if found.is_bad and half.size <= few:
                        return thinned
                    if (error := relative_error(found)) > best:
                        best, kept = error, half
                    if found.is_bad:
                        break
                if not best:
                    break
    return None


def relative_error(found: Finding) -> float:
    """The largest error in any output, as a share of that output's largest element."""
    shares = [float(found.is_bad)]
    for each in found.differences:
        if each.expected is not None and each.expected.size and np.isfinite(each.largest_error):
            size = float(np.nan_to_num(np.abs(widened(each.expected)), posinf=0).max())
            shares.append(each.largest_error / (size + each.largest_error or 1))
    return max(shares)


def _backgrounds(tolerance: Tolerance) -> list[int]:
    return [0, _FAR_BELOW] if tolerance.arithmetic.has_functions else [0]


def _float_arrays(args: Args) -> list[int]:
    """Their positions, the largest first."""
    arrays = [
        at for at, each in enumerate(args) if np.size(each) > 1 and is_float(np.asarray(each))
    ]
    return sorted(arrays, key=lambda at: -np.size(args[at]))


def _keeping(args: Args, position: int, where: NDArray[np.bool_], background: int) -> Args:
    def thinned(at: int, values: NDArray[Any]) -> Any:
        return np.where(where, values, background) if at == position else values

    return _with_floats(args, thinned)


def _with_floats(args: Args, change: Callable[[int, NDArray[Any]], Any]) -> Args:
    arrays = map(np.asarray, args)
    return tuple(
        with_contents(value, change(at, widened(array)).astype(array.dtype))
        if is_float(array) and array.ndim
        else value
        for at, (value, array) in enumerate(zip(args, arrays, strict=True))
    )
