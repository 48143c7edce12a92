"""Says what is wrong with a load or a store."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.place import Place, reach
from workbench.interpreter.numeric.values import intersect, pick
from workbench.runs.result import Actor, Fault
from workbench.wording import times

if TYPE_CHECKING:
    from workbench.interpreter.engine.site import Site
    from workbench.interpreter.memory.access import Access

VERBS = {"read": "reads", "write": "writes", "atomic": "updates"}


def name_element(element: tuple[int, ...]) -> str:
    return f"element {element[0] if len(element) == 1 else list(element)}"


def element_of_access(access: Access, position: tuple[int, ...]) -> tuple[int, ...]:
    """The index, in its buffer, of the element that the access touches at `position`."""
    allocation = access.allocation
    return allocation.element_at(pick(access.offsets(), position) * access.unit % allocation.size)


def describe_unwritten(access: Access, position: tuple[int, ...]) -> Fault:
    """The fault for a read of memory that was never written."""
    buffer, element = access.allocation.buffer, element_of_access(access, position)
    text = f"reads {name_element(element)} of {buffer.name}, which was never written"
    return access.op.describe("uninitialized", text, position, buffer=buffer, element=element)


def describe_early_read(access: Access, position: tuple[int, ...], copy: Fault) -> Fault:
    """The fault for a read of the target of an asynchronous copy that nobody has waited for."""
    buffer, element = access.allocation.buffer, element_of_access(access, position)
    other = Actor(copy.op or "", copy.line or 0)
    text = f"reads {name_element(element)} of {buffer.name} before the wait for {other}"
    return access.op.describe("race", text, position, buffer=buffer, element=element, other=other)


def check_allocation(
    op: Site, kind: str, place: Place, allocation: Allocation | None, active: Any
) -> None:
    if allocation is None:
        fault, text = "out-of-bounds", "through a pointer that is null or lies in no buffer"
        op.fault(
            fault,
            f"{VERBS[kind]} {text}",
            op.machine.find_first(intersect(np.True_, active), place.rank),
        )
    buffer = allocation.buffer
    if allocation.freed_by:
        fault, text = "use-after-free", f"which {allocation.freed_by} freed"
    elif place.space and (place.space == "workgroup") != (buffer.space == "workgroup"):
        fault, text = "address-space", f"which is in {buffer.space} memory, as {place.space} memory"
    elif allocation.constant and kind != "read":
        fault, text = "undefined", "which is constant"
    else:
        return
    position = op.machine.find_first(intersect(np.True_, active), place.rank) or ()
    byte = pick(place.address, position) - allocation.base
    element = allocation.element_at(byte + pick(place.offset, position) * place.dtype.itemsize)
    text = f"{VERBS[kind]} {name_element(element)} of {buffer.name}, {text}"
    op.fault(fault, text, position, buffer=buffer, element=element, other=allocation.freed_by)


def raise_outside_view(
    op: Site, kind: str, place: Place, mask: Any, position: tuple[int, ...]
) -> NoReturn:
    assert place.view and place.indices
    thread = position[: len(op.machine.shape)]
    element = tuple(int(pick(index, position)) for index in place.indices())
    shape = tuple(int(pick(size, thread)) for size in place.view.sizes)
    allocation = op.machine.memory.owner(int(pick(place.view.address, thread)))
    check_allocation(op, "read", replace(place, space=None), allocation, None)
    assert allocation
    buffer = allocation.buffer
    if buffer.shape != shape:
        buffer = replace(buffer, name=f"a view of {buffer.name}", shape=shape, argument=None)
    text = f"{VERBS[kind]} {name_element(element)} of {buffer.name}, which has {times(shape)}"
    if all(0 <= index < size for index, size in zip(element, shape, strict=True)):
        text += " but overhangs its source there"
    rank = place.rank + len(place.shape)
    inside = intersect(intersect(np.logical_not(place.outside), mask), op.active(rank))
    op.machine.note_use(allocation, inside, rank)
    advice = op.machine.grid_advice(position, allocation)
    op.fault("out-of-bounds", text, position, advice=advice, buffer=buffer, element=element)


def raise_outside_allocation(access: Access, position: tuple[int, ...]) -> NoReturn:
    allocation, buffer = access.allocation, access.allocation.buffer
    byte = replace(access, start=int(pick(access.start, position))).offsets().ravel() * access.unit
    first = int(byte[np.argmax((byte < 0) | (byte >= allocation.size))])
    flat, count = first // allocation.item_bytes, allocation.size // allocation.item_bytes
    text = f"{VERBS[access.kind]} element {flat} of {buffer.name}, which has {count}"
    facts = {"buffer": buffer, "element": allocation.element_at(first)}
    below, above = reach(access.shape, access.strides)
    overlaps = (access.start + above >= 0) & (access.start + below < allocation.size // access.unit)
    access.op.machine.note_use(allocation, intersect(overlaps, access.active), access.rank)
    advice = access.op.machine.grid_advice(position, allocation)
    access.op.fault("out-of-bounds", text, position, advice=advice, **facts)
