"""Structured ops on memrefs that overlap, where one point of the loops sees what another wrote."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from workbench.interpreter.dialects.linalg.maps import Shape
from workbench.interpreter.dialects.linalg.nest import Nest
from workbench.interpreter.engine.independence import has_distinct_elements
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.linalg_steps import set_indices
from workbench.interpreter.memory.buffers import view_of
from workbench.interpreter.memory.place import MemRef

_MOST_CANDIDATES: Any = 10_000  # NumPy's annotation allows only -1 and 0


def overlaps(nest: Nest, operands: Sequence[Any], body: Any) -> bool:
    """Whether reading all operands first could give another answer than the loops do."""
    if not isinstance(operands[-1], MemRef):
        return False
    position = (0,) * len(nest.op.machine.shape)  # one thread stands for all
    memrefs = {
        at: value.of_thread(position) if position else value
        for at, value in enumerate((*operands, *body.args))
        if isinstance(value, MemRef)
    }
    outputs = range(nest.inputs, len(operands))
    if not all(has_distinct_elements(memrefs[at]) for at in outputs):
        return True
    written = [at for at in memrefs if at in outputs or (nest.in_order and at >= len(operands))]
    return any(
        at != other
        and _share_bytes(nest.op, memrefs[at], memrefs[other])
        and not _is_in_place(nest, memrefs, at, other)
        for at, other in product(written, memrefs)
    )


def run_point_by_point(nest: Nest, operands: Sequence[Any], body: Any, sizes: Shape) -> None:
    op = nest.op
    for point in np.ndindex(*sizes):
        places = [
            x.at([result.evaluate(point) for result in map_.results])
            if isinstance(x, MemRef)
            else x
            for x, map_ in zip(operands, nest.maps, strict=True)
        ]
        arguments = [
            op.load(place) if reads and isinstance(x, MemRef) else x
            for x, place, reads in zip(operands, places, nest.reads, strict=True)
        ]
        set_indices(op, list(map(np.int64, point)))
        for place, value in zip(places[nest.inputs :], body(*arguments), strict=True):
            op.store(place, value)
        op.machine.tick(op.ir)


def _share_bytes(op: Site, first: MemRef, second: MemRef) -> bool:
    allocation = op.machine.memory.owner(first.address)
    if allocation is None or allocation is not op.machine.memory.owner(second.address):
        return False
    views = view_of(allocation, first), view_of(allocation, second)
    try:
        return np.shares_memory(*views, max_work=_MOST_CANDIDATES)
    except np.exceptions.TooHardError:
        return True


def _is_in_place(nest: Nest, memrefs: dict[int, MemRef], at: int, other: int) -> bool:
    """An input and an output, of which each point reads and writes one element that is its own."""
    first, second = (_view_key(memrefs[position]) for position in (at, other))
    return (
        other < nest.inputs <= at < len(nest.maps)
        and first == second
        and nest.maps[at].results == nest.maps[other].results
        and len(set(nest.dims[at])) == nest.rank
    )


def _view_key(memref: MemRef) -> tuple[Any, ...]:
    return memref.address + memref.offset * memref.dtype.itemsize, memref.strides, memref.dtype
