"""Moves values between a subgroup and its lanes, which lie along the last axis of the batch."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.kernels import threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import expand, rearrange, reshape, transpose


def over_lanes(op: Site, value: Any, rank: int) -> Any:
    """The value with an explicit entry for each lane, just before its own axes."""
    lanes, shape = threads_of(op).shape[-1], np.shape(value)
    own = shape[len(shape) - rank :]
    return np.broadcast_to(value, (*shape[: max(len(shape) - rank - 1, 0)], lanes, *own))


def from_lane(op: Site, value: Any, lane: Any, rank: int) -> Any:
    """For each lane, the value as another lane of its subgroup has it."""

    def take(array: Any) -> Any:
        array = over_lanes(op, array, rank)
        index = expand(np.atleast_1d(np.clip(lane, 0, array.shape[-rank - 1] - 1)), rank)
        axes = max(array.ndim, index.ndim)
        array, index = (a.reshape((1,) * (axes - a.ndim) + a.shape) for a in (array, index))
        return np.take_along_axis(array, index, -rank - 1)

    return rearrange(value, take)


def _tiling(rows: int, columns: int, lanes: int, run: int) -> tuple[int, ...]:
    """Row rounds, lanes down, column rounds, lanes across, and the run of one lane."""
    across = min(lanes, columns // run)
    return rows * across // lanes, lanes // across, columns // (run * across), across, run


def can_deal(rows: int, columns: int, lanes: int, run: int) -> bool:
    return bool(np.prod(_tiling(rows, columns, lanes, run)) == rows * columns) and (
        lanes % min(lanes, columns // run) == 0
    )


def dealt(block: Any, lanes: int, run: int) -> Any:
    """`[..., rows, columns]` as `[..., lanes, share]`, the way that XeGPU's hardware deals it.

    Lanes take `run` neighbours each along a row, in turn. In an 8×16 block lane l gets column l;
    in an 8×8 block, lanes 0-7 get the even rows and lanes 8-15 the odd ones.
    """
    rows, columns = np.shape(block)[-2:]
    tiles = reshape(block, 2, _tiling(rows, columns, lanes, run))
    return reshape(transpose(tiles, (1, 3, 0, 2, 4)), 5, (lanes, rows * columns // lanes))


def collected(shares: Any, rows: int, columns: int, run: int) -> Any:
    """The reverse of `dealt`."""
    tiling = _tiling(rows, columns, np.shape(shares)[-2], run)
    tiles = reshape(shares, 2, [tiling[axis] for axis in (1, 3, 0, 2, 4)])
    return reshape(transpose(tiles, (2, 0, 3, 1, 4)), 5, (rows, columns))


def run_length(dtype: np.dtype[Any], columns: int, lanes: int) -> int:
    """Of a multiply's left side, a lane has 16 bits of each row or more, if it is that wide."""
    return 2 if dtype.itemsize == 1 and columns % (2 * lanes) == 0 else 1
