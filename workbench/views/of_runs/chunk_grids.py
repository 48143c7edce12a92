"""The way of a vector's chunks: the buffer in its own shape, the flat buffer, and the vector."""

from math import prod
from typing import Any

from workbench.traffic.chunks import Way
from workbench.traffic.traffic import Traffic
from workbench.views.grid import Grid, Mark
from workbench.views.kit.viewport import Viewport
from workbench.views.of_runs.access_grids import window_on
from workbench.wording import times

LARGEST_VECTOR = 2**14
_STRIP_CELLS = 2**8


def chunk_grids(traffic: Traffic, index: int, way: Way) -> list[Grid]:
    """In the order in which the data moves."""
    access, is_moved = traffic.accesses[index], way.chunks >= 0
    buffer, offsets, chunks = access.buffer, way.offsets[is_moved], way.chunks[is_moved]
    is_own = way.chunks == way.accesses.index(index)
    peers = [traffic.accesses[at] for at in way.accesses]

    def grid(title: str, numbers: Any, colours: Any, own: Any) -> Grid:
        return Grid(
            numbers,
            title,
            legend="" if colours is None else "flat offsets",
            scale="categories",
            colours=colours,
            names=[f"chunk {number}" for number in range(len(peers))],
            details=[f"{each.value} on line {each.line}" for each in peers],
            marks=[Mark(own, "this access", "spot")] if len(peers) > 1 else [],
            height=190,
        )

    def part(title: str, window: Viewport, has_numbers: bool) -> Grid:
        painted, own = window.painted(offsets, chunks), window.flags(way.offsets[is_own])
        numbers, colours = (window.offsets(), painted) if has_numbers else (painted, None)
        found = grid(title + window.caption.replace("[0:1, ", "["), numbers, colours, own)
        found.origin = window.origin
        return found

    shaped = window_on(buffer, offsets)
    grids = [part(f"{buffer.name} as {times(buffer.shape)}", shaped, True)]
    if len(buffer.shape) > 1 and not access.block:
        strip = Viewport.around((1, prod(buffer.shape)), offsets, _STRIP_CELLS, 4 * LARGEST_VECTOR)
        grids.append(part(f"{buffer.name} flat, as {strip.whole[1]}", strip, False))
        grids[-1].axes = ["", "flat offset"]
    is_load = access.kind == "read"
    verb = "The vector" if len(peers) == 1 else "Joined in" if is_load else "Cut from"
    title = f"{verb} {way.vector.name}: {way.vector.type}"
    grids.append(grid(title, way.offsets, way.chunks, is_own))
    grids = grids if is_load else grids[::-1]
    for number, each in enumerate(grids, 1):
        each.title = f"{number}. {each.title}"
    return grids
