"""The buffer of a load or store, with the cells that one thread's offsets point to."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.model import Op, Value
from workbench.runs.result import Fault, MemoryAccess, Run
from workbench.views.blocks import Go, Text, ViewBlock
from workbench.views.grid import Grid, Mark
from workbench.views.kit.value_names import name_in_runs
from workbench.views.kit.viewport import Viewport
from workbench.views.of_runs.thread_choice import Thread

_WINDOW_CELLS = 2**14
_HEIGHT = 200


def draw_pointed_at(
    run: Run,
    thread: Thread,
    value: Value,
    contents: NDArray[Any],
    op: Op,
    cell: Sequence[int] | None,
) -> ViewBlock:
    """`value` is the offsets of `op`, and `contents` what it held for the thread."""
    count = run.executions(name_in_runs(value), **thread.ids)
    launch, within = divmod(thread.iteration * len(thread.launches), count)
    recording = run.accesses(thread.workgroup, thread.launches[launch])
    found = _accesses_by(thread, op, recording.accesses)
    ending = next((fault for fault in run.faults if not fault.went_on), None)
    # The offsets and the op may run in proportion, as in nested loops, unless the list is cut off.
    is_cut_off = (ending or not recording.complete) and len(found) < count
    index = thread.iteration if is_cut_off else within * len(found) // count
    if index >= len(found):
        return _why_absent(thread, op, ending, recording.complete)
    access, row = found[index]
    places, active = access.offsets[row], access.mask[row]
    buffer, argument = access.buffer, access.buffer.argument
    held = None if argument is None else np.asarray(run.args[argument])
    if held is not None and held.size != prod(buffer.shape):
        held = None
    shape = (buffer.shape if held is None else held.shape) or (1,)
    places = places.reshape(*contents.shape, -1) if places.size % contents.size == 0 else places
    marked = {"pointed to": places[active.reshape(places.shape)]}
    marked["masked off"] = places[~active.reshape(places.shape)]
    if cell and places.shape[:-1] == contents.shape:
        marked[f"{value.name}{list(cell)}"] = places[tuple(cell)]
    return _buffer_grid(f"Where it points in {buffer.name} (line {op.line})", shape, held, marked)


def _accesses_by(
    thread: Thread, op: Op, accesses: Sequence[MemoryAccess]
) -> list[tuple[MemoryAccess, int]]:
    """The thread's executions of that op, each with the thread's row in it."""
    found = []
    for access in accesses:
        if access.line == op.line:
            is_own = np.ones(len(access.offsets), bool)
            for ids, own in ((access.subgroups, thread.subgroup), (access.lanes, thread.lane)):
                is_own &= True if ids is None else ids == own
            found += [(access, int(row)) for row in np.flatnonzero(is_own)]
    return found


def _why_absent(thread: Thread, op: Op, ending: Fault | None, is_complete: bool) -> Text:
    access = f"the {op.name} on line {op.line}"
    if ending is None and is_complete:
        return Text(f"This thread does not reach {access}.", "muted")
    if ending is None:
        return Text(f"The recording was full before this execution of {access}.", "muted")
    go = Go(line=ending.line)
    if ending.line != op.line:
        return Text(f"The run ends in a fault, with no record of {access}.", "warn", go=go)
    is_own = all(getattr(ending, name) == id_ for name, id_ in thread.ids.items())
    who = "This thread" if is_own else "Another thread"
    return Text(f"{who} faults in {access}, which ends the run.", "warn", go=go)


def _buffer_grid(
    title: str,
    shape: tuple[int, ...],
    held: NDArray[Any] | None,
    marked: dict[str, NDArray[Any]],
) -> ViewBlock:
    pointed = marked.pop("pointed to")
    window = Viewport.around(shape, pointed, _WINDOW_CELLS)
    unseen = np.count_nonzero(window.cells(pointed) < 0)
    marks = [
        Mark(window.cells(at), name, "cross" if name == "masked off" else "outline")
        for name, at in marked.items()
        if at.size
    ]
    if 0 < pointed.size < prod(window.shape) // 500:  # too few to be seen by their colour
        marks.append(Mark(window.cells(pointed), f"all {pointed.size} cells", "dot"))
    return Grid(
        window.offsets() if held is None else window.of(held.reshape(shape)),
        title + window.caption + (f"; {unseen} lie outside it" if unseen else ""),
        legend="its offsets; in colour" if held is None else "its contents afterwards; in colour",
        scale="categories",
        colours=window.painted(pointed, 0),
        names=["pointed to"],
        details=["pointed to"],
        marks=marks,
        origin=window.origin,
        height=_HEIGHT,
    )
