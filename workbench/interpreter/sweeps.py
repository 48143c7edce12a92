"""One pass over large arrays, a piece at a time. Temporaries stay in the cache, and an argument
that is read this way gets its copy while it is there."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from workbench.interpreter import recycling
from workbench.interpreter.arguments import copying_along
from workbench.interpreter.engine.definitions import Meaning
from workbench.interpreter.numeric.values import Undefined
from workbench.interpreter.pieces import LARGE_ELEMENTS, Piece, Pieces
from workbench.ir.types import FloatType, IntegerType, element_of
from workbench.runs.result import Trap

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site


class _Poison(Exception):
    pass


def mapped(
    op: "Site",
    function: Callable[..., Sequence[Any]],
    arrays: Sequence[Any],
    shape: Sequence[int],
    dtypes: Sequence[np.dtype[Any]],
    on_two_cores: bool = True,
) -> list[Any] | None:
    """`function(*arrays)`, which works on each element alone. An array may be `None` or a scalar.

    Gives `None` after a fault or poison, which only a run of the whole can place.
    """
    outputs = [recycling.empty(shape, dtype) for dtype in dtypes]

    def fill(piece: Piece, *parts: Any) -> None:
        for output, result in zip(outputs, function(*parts), strict=True):
            if type(result) is Undefined:
                raise _Poison
            output[piece] = result

    tick = partial(op.machine.tick, op.ir)
    try:
        with suppress(_Poison):
            _swept(Pieces(shape, outputs[0].itemsize), fill, arrays, tick, on_two_cores)
            return outputs
    except Trap as trap:
        if trap.fault.kind == "timeout":
            raise
    return None


def elementwise(op: "Site", meaning: Meaning) -> Meaning:
    """The meaning of an op with one result, swept if that is large."""
    element = element_of(op.type)
    if not isinstance(element, FloatType | IntegerType) or element.width > 64:
        return meaning

    def run(*operands: Any) -> Any:
        if Undefined in map(type, operands) or op.machine.mask is not None:
            return meaning(*operands)
        dense = [x.shape for x in operands if x.size >= LARGE_ELEMENTS and x.flags.c_contiguous]
        if not dense or (shape := np.broadcast_shapes(*map(np.shape, operands))) not in dense:
            return meaning(*operands)
        arrays = [x[(None,) * (len(shape) - x.ndim)] if x.ndim else x for x in operands]
        done = mapped(op, lambda *parts: [meaning(*parts)], arrays, shape, [op.dtype])
        return done[0] if done else meaning(*operands)

    return run


def reduced(
    function: Callable[..., Any], arrays: Sequence[Any], axes: Sequence[int], join: np.ufunc
) -> Any:
    """`function(*arrays)`, which leaves `axes` with size 1; `join` combines results along them."""
    largest = max(arrays, key=np.size)
    if largest.size < LARGE_ELEMENTS:
        return function(*arrays)
    widest_first = np.argsort(-np.abs(largest.strides), stable=True).tolist()
    pieces = Pieces(largest.shape, largest.itemsize, widest_first)
    parts = _swept(pieces, lambda _, *parts: function(*parts), arrays)
    if pieces.axis not in axes:
        return np.concatenate(parts, pieces.axis)
    return join.reduce(parts, 0, parts[0].dtype)


def by_rows(function: Callable[[Any], Any], matrix: Any) -> Any:
    """`function(matrix)`, which gives one item for each row."""
    if matrix.size < LARGE_ELEMENTS:
        return function(matrix)
    pieces = Pieces(matrix.shape, matrix.itemsize, [0])
    return np.concatenate(_swept(pieces, lambda _, rows: function(rows), [matrix]))


def _swept(
    pieces: Pieces,
    work: Callable[..., Any],
    arrays: Sequence[Any],
    tick: Callable[[], Any] = bool,
    on_two_cores: bool = True,
) -> list[Any]:
    is_cut = [isinstance(x, np.ndarray) and x.ndim and x.shape[pieces.axis] > 1 for x in arrays]
    pairs = list(zip(arrays, is_cut, strict=True))
    with copying_along([array for array, cut in pairs if cut]) as copies:

        def one(piece: Piece) -> Any:
            for source, target in copies:
                target[piece] = source[piece]
            return work(piece, *[array[piece] if cut else array for array, cut in pairs])

        return pieces.map(one, tick, on_two_cores)
