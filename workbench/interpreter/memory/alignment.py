"""Checks the alignment that an access claims.

Every buffer starts at an address that suits any alignment, so only the offset into it can be wrong.
"""

from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import Place, as_index
from workbench.interpreter.numeric.values import intersect, pick


def aligned(op: Site, place: Place, mask: Any = None) -> Place:
    """Returns `place`, after reporting a fault if it breaks the op's `alignment`.

    That speaks of the start of a block, and of each element of a gather that `mask` selects.
    """
    if (alignment := op.attributes.get("alignment", 1)) > 1:
        if mask is not None and place.shape:
            mask = np.any(mask, axis=tuple(range(-len(place.shape), 0)))
        address = as_index(place.address) + as_index(place.offset) * place.dtype.itemsize
        check_alignment(op, address, alignment, place.rank, mask)
    return place


def check_alignment(
    op: Site, address: Any, alignment: int, rank: int = 0, mask: Any = None
) -> None:
    """Reports a fault, and goes on, unless each address is a multiple of `alignment` bytes."""
    rest = as_index(address) % alignment
    if type(rest) is int and not rest:
        return
    if (position := op.machine.find_first(intersect(np.not_equal(rest, 0), mask), rank)) is None:
        return
    at = int(pick(address, position))
    if (allocation := op.machine.memory.owner(at)) is None:
        return  # the access itself says what is wrong
    byte, buffer = at - allocation.base, allocation.buffer
    text = f"claims an alignment of {alignment} bytes, but starts at byte {byte} of {buffer.name}"
    element = allocation.element_at(byte)
    op.machine.report(op.describe("misaligned", text, position, buffer=buffer, element=element))
