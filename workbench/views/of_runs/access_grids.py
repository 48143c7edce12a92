"""One access of a recording, on the grid of its buffer and on those of the others."""

from math import prod

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.runs.result import Buffer, MemoryAccess
from workbench.traffic.messages import TouchedElements
from workbench.traffic.traffic import Traffic, place_of
from workbench.views.grid import Grid, Layer, Mark
from workbench.views.kit.viewport import Viewport
from workbench.wording import times

_CELLS = 2**12
"""A buffer with more is drawn as a map, and in full only around the access."""
_PAGE_CELLS = 2**6
_MOST_CELLS = 2**18
_MAP_CELLS = 2**12
_FEW_CELLS = 8
_NEVER = np.iinfo(np.int32).max


def is_large(buffer: Buffer) -> bool:
    return prod(buffer.shape) > _CELLS


def window_on(buffer: Buffer, offsets: ArrayLike) -> Viewport:
    """All of a small buffer, and of a large one little more than the offsets."""
    cells = _PAGE_CELLS if is_large(buffer) else _CELLS
    return Viewport.around(buffer.shape, offsets, cells, _MOST_CELLS)


def title_of(buffer: Buffer) -> str:
    return f"{place_of(buffer)}, {times(buffer.shape)} {buffer.element}"


def colourings(traffic: Traffic, index: int, each: TouchedElements) -> dict[str, NDArray[np.int64]]:
    """What the cells of this access can be coloured by, the most telling first."""
    found = {"subgroup": each.subgroups} if traffic.launch else {}
    if (each.lanes >= 0).all():
        lanes = {"lane": each.lanes}
        found = found | lanes if np.ptp(each.subgroups) else lanes | found
    found["message"] = each.messages
    model, space = traffic.model, traffic.accesses[index].buffer.space
    if space == "workgroup":
        found["bank"] = each.bytes // model.bank_bytes % model.banks
    elif space == "global":
        found["line"] = each.bytes // model.line_bytes
    return found


def touched_grid(
    traffic: Traffic, index: int, each: TouchedElements, colour: str, numbers: NDArray[np.int64]
) -> Grid:
    access = traffic.accesses[index]
    buffer, offsets = access.buffer, _covered(access, each.offsets[each.live])
    numbers = np.repeat(numbers[each.live], _width(access))
    window = window_on(buffer, offsets)
    painted = window.painted(offsets, numbers)
    marks = [] if is_large(buffer) else _history(traffic, index, buffer, painted < 0)
    marks.append(
        Mark(
            window.flags(_covered(access, each.offsets[~each.live])) & (painted < 0),
            "masked off",
            "cross",
        )
    )
    for fault in traffic.run.faults:
        if fault.kind == "race" and fault.buffer == buffer and fault.element is not None:
            raced = np.ravel_multi_index(fault.element, buffer.shape) if buffer.shape else 0
            marks.append(Mark(window.flags(raced), f"the race of line {fault.line}"))
    cells = window.cells(offsets)
    beyond = np.count_nonzero(cells < 0)
    grid = Grid(
        painted,
        title_of(buffer) + window.caption + f"; {beyond:,} more lie outside it" * bool(beyond),
        legend=traffic.total.line_noun if colour == "line" else colour,
        scale="categories",
        marks=[mark for mark in marks if np.any(mark.cells)],
        origin=window.origin,
        height=300,
    )
    if (window.painted(offsets[::-1], numbers[::-1]) != painted).any():
        span = int(numbers.max()) + 1
        pairs = np.unique((cells * span + numbers)[cells >= 0])
        sharers = np.bincount(pairs // span, minlength=painted.size).reshape(window.shape)
        texts = ["untouched", "alone", *(f"and {n} more" for n in range(1, sharers.max()))]
        grid.layers = [Layer(sharers, texts)]
        grid.legend += f" (the first of up to {sharers.max()} on a cell)"
    return grid


def _width(access: MemoryAccess) -> int:
    """In cells: a view may read a buffer of bytes as floats."""
    return max(1, access.element_bytes // access.item_bytes)


def _covered(access: MemoryAccess, offsets: NDArray[np.int64]) -> NDArray[np.int64]:
    width = _width(access)
    return offsets if width == 1 else np.add.outer(offsets, np.arange(width)).ravel()


def mask_grid(access: MemoryAccess) -> Grid | None:
    """Masked lanes often point outside the buffer, where its grid cannot show them."""
    if access.mask.all() or access.mask.size > _CELLS:
        return None
    offsets, mask, axes = access.offsets, access.mask, ["thread"]
    if len(mask) == 1:
        offsets, mask, axes = offsets[0], mask[0], []
    return Grid(
        offsets,
        f"Where each element of {access.value or 'the access'} points",
        axes,
        "flat offsets",
        "categories",
        np.where(mask, 0, -1),
        names=["moved"],
        details=["moved"],
        marks=[Mark(~mask, "masked off", "cross")],
        height=140,
    )


def idle_grid(traffic: Traffic, index: int, buffer: Buffer) -> Grid:
    marks = _history(traffic, index, buffer, np.True_)
    blank = np.full(buffer.shape, -1, np.int8)
    title = f"{title_of(buffer)}: not touched now"
    return Grid(blank, title, scale="categories", marks=marks, height=150)


def _history(
    traffic: Traffic, index: int, buffer: Buffer, where: NDArray[np.bool_] | np.bool_
) -> list[Mark]:
    """What was done to a small buffer since the last barrier: only that can race."""
    start = max([0, *(at for at in traffic.barriers if at <= index)])
    earlier = [access for access in traffic.accesses[start:index] if access.buffer == buffer]
    since, marks = "since the barrier" if start else "earlier", []
    for is_read in (True, False):
        if parts := [
            _covered(a, a.offsets[a.mask]) for a in earlier if (a.kind == "read") == is_read
        ]:
            cells = window_on(buffer, []).flags(np.concatenate(parts)) & where
            label = f"{'read' if is_read else 'written'} {since}"
            marks.append(Mark(cells, label, "dot" if is_read else "hatch"))
    return marks


class Footprint:
    """A map of a large buffer, each cell a block of it, with when it is first touched."""

    def __init__(self, accesses: list[MemoryAccess], buffer: Buffer) -> None:
        self._accesses, self._buffer = accesses, buffer
        self._block, shape = [1] * len(buffer.shape), list(buffer.shape)
        while prod(shape) > _MAP_CELLS:
            longest = shape.index(max(shape))
            self._block[longest] *= 2
            shape[longest] = -(-shape[longest] // 2)
        self._first = np.full(shape, _NEVER, np.int32)
        for index, access in reversed(list(enumerate(accesses))):
            if access.buffer == buffer:
                self._first[self._cells(access)] = index

    def _cells(self, access: MemoryAccess) -> tuple[NDArray[np.int64], ...]:
        axes = np.unravel_index(access.offsets[access.mask], self._buffer.shape)
        return tuple(at // size for at, size in zip(axes, self._block, strict=True))

    def grid(self, index: int) -> Grid:
        phases = np.select([self._first < index, self._first < _NEVER], [0, 2], -1)
        now = np.zeros(phases.shape, bool)
        if self._accesses[index].buffer == self._buffer:
            now[self._cells(self._accesses[index])] = True
        return Grid(
            np.where(now, 1, phases),
            f"All of {title_of(self._buffer)}",
            [f"dim {axis}" + f" ÷ {size}" * (size > 1) for axis, size in enumerate(self._block)],
            f"blocks of {times(self._block)}",
            "categories",
            names=["earlier", "now", "later"],
            details=["touched earlier", "touched by this access", "touched later"],
            marks=[Mark(now, "this access")] if 0 < now.sum() <= _FEW_CELLS else [],
            height=220,
        )
