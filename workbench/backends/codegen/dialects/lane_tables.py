"""Which elements each lane holds, and where those of an XeGPU matrix lie.

The interpreter works these out by itself, so that a mistake on either side shows as a disagreement.
"""

from collections.abc import Sequence
from math import gcd, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.codegen.tiles import Unlowerable
from workbench.ir.arrays import row_major
from workbench.ir.model import Value
from workbench.ir.syntax import integers_in
from workbench.ir.types import dtype_of
from workbench.ir.xegpu_types import TensorDescType
from workbench.runs.lane_layouts import layout_on

Table = NDArray[np.int64]


def block_positions(
    block: TensorDescType, lanes: int, is_transposed: bool, is_packed: bool
) -> list[Table]:
    """For each axis of a block access, the index of `[lane, slot]` along it.

    SPV_INTEL_2d_block_io gives each lane neighbouring columns of a wide block, and spreads the rows
    of a narrow one over groups of lanes. A lane layout, where there is one, sets the neighbours.
    """
    height, width = prod(block.shape[:-1]), block.shape[-1]
    rows, columns = (width, height) if is_transposed else (height, width)
    lane, slot = np.indices((lanes, block.count // lanes))
    run, word = 1, 1
    if "lane_data" in block.options:
        is_down_rows = integers_in(block.options["lane_layout"])[-1] == 1
        if is_transposed and is_down_rows and height % lanes == 0:
            number, row = np.divmod(slot // width * lanes + lane, height)
            return _in_memory(block, number, row, slot % width)
        run = integers_in(block.options["lane_data"])[-1]
    elif len(block.shape) > 1:
        run = max(columns // lanes, 1)
        if is_packed and columns != lanes:
            word = gcd(rows, max(4 // dtype_of(block.element).itemsize, 1))
    across = min(lanes, columns // run)
    if not across or lanes % across or columns % (across * run) or rows * across % (lanes * word):
        raise Unlowerable(f"its block cannot be dealt evenly to {lanes} lanes")
    down = lanes // across
    digits = (block.number("array_length"), rows // (down * word), columns // (across * run))
    number, row_round, column_round, in_run, in_word = np.unravel_index(slot, (*digits, run, word))
    row = (row_round * down + lane // across) * word + in_word
    column = (column_round * across + lane % across) * run + in_run
    return _in_memory(block, number, *((column, row) if is_transposed else (row, column)))


def _in_memory(block: TensorDescType, number: Table, row: Table, column: Table) -> list[Table]:
    """The blocks of an array lie side by side."""
    leading = np.unravel_index(row, block.shape[:-1]) if len(block.shape) > 1 else ()
    return [*leading, number * block.shape[-1] + column]


def matrix_position(matrix: TensorDescType, indices: Sequence[Any]) -> Any:
    """The offset of an element of a `mem_desc`: that of its block, plus its own in the block."""
    strides = integers_in(matrix.options.get("stride", "")) or row_major(matrix.shape)
    block = integers_in(matrix.options.get("block", "")) or matrix.shape
    if block == matrix.shape:
        return sum(index * stride for index, stride in zip(indices, strides, strict=True))
    fastest_first = sorted(range(len(block)), key=strides.__getitem__)
    position = 0
    for at, axis in enumerate(fastest_first):
        faster, rest = (
            prod(block[each] for each in axes) for axes in (fastest_first[:at], fastest_first[at:])
        )
        number, within = indices[axis] // block[axis], indices[axis] % block[axis]
        position = position + number * (strides[axis] * rest) + within * faster
    return position


def warp_indices(whole: Value, piece: Sequence[int]) -> Table:
    """The flat indices, as `[lanes, *piece]`, that lanes hold of a vector that a warp distributes.

    Lanes form a grid and take tiles in turn. Without a layout, each takes one contiguous tile.
    """
    shape = getattr(whole.type, "shape", ())
    grid, tile, slowest_first = _lane_grid(whole, piece) or (
        np.floor_divide(shape, piece),
        piece,
        range(len(shape)),
    )
    table = []
    for place in np.ndindex(*(grid[axis] for axis in slowest_first)):
        mine = [
            np.flatnonzero(np.arange(shape[axis]) // tile[axis] % grid[axis] == coordinate)
            for axis, coordinate in sorted(zip(slowest_first, place, strict=True))
        ]
        table.append(np.ravel_multi_index(np.ix_(*mine), shape).reshape(piece))
    return np.array(table, np.int64)


def _lane_grid(whole: Value, piece: Sequence[int]) -> tuple[Any, Any, Sequence[int]] | None:
    """The grid, tile and order of the value's layout, if it gives every lane a piece of its own."""
    layout, shape = layout_on(whole), getattr(whole.type, "shape", ())
    if not layout or layout.root.sg_layout or layout.root.inst_data or layout.rank != len(shape):
        return None
    grid = np.array(layout.effective("lane_layout"))
    tile = np.where(np.equal(shape, 1), 1, layout.effective("lane_data") or 1)
    is_even = not np.mod(shape, grid * tile).any() and grid.prod() * prod(piece) == prod(shape)
    if not is_even or grid.prod() != layout.lanes:
        return None
    kept = [axis for axis in reversed(layout.root.fastest_first) if axis in layout.axes]
    return grid, tile, [layout.axes.index(axis) for axis in kept]
