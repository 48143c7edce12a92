"""Read-modify-write operations. Threads that meet at one element take turns, in their order."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.access import commit, fetch, resolve
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.integers import Binary, read_as, signed
from workbench.interpreter.numeric.values import bits, intersect, select
from workbench.ir.types import IntegerType, element_of


def on_unsigned(combine: Binary) -> Binary:
    return lambda old, new: combine(bits(old), bits(new)).view(old.dtype)


# In the order of arith's AtomicRMWKind, which the IR holds as a number.
ATOMIC_KINDS: dict[str, Binary] = {
    "addf": np.add,
    "addi": np.add,
    "andi": np.bitwise_and,
    "assign": lambda old, new: new,
    "maximumf": floats.maximum,
    "maxnumf": np.fmax,
    "maxs": np.maximum,
    "maxu": on_unsigned(np.maximum),
    "minimumf": floats.minimum,
    "minnumf": np.fmin,
    "mins": np.minimum,
    "minu": on_unsigned(np.minimum),
    "mulf": np.multiply,
    "muli": np.multiply,
    "ori": np.bitwise_or,
    "xori": np.bitwise_xor,
}


def atomic_kind(number: int) -> Binary:
    return list(ATOMIC_KINDS.values())[number]


def update(
    op: Site, place: Place, combine: Callable[..., Any], *operands: Any, mask: Any = None
) -> Any:
    """Stores `combine(old, *operands)`, which works on flat arrays; returns the old values."""
    place, found = place.scattered(), None
    if isinstance(element := element_of(op.type), IntegerType):
        combine = read_as(signed, combine, element)  # a narrow integer wraps at its own width
    everyone = op.machine.shape + (1,) * place.rank
    shape = np.broadcast_shapes(everyone, np.shape(place.offset), *map(np.shape, operands))
    for access in resolve(op, "atomic", place, intersect(mask, place.mask)):
        if access.pieces > 1:
            op.unsupported("the buffer was also accessed in smaller pieces")
        op.defined(fetch(access), place.rank, access.active)
        chosen = np.broadcast_to(True if access.active is None else access.active, shape)
        cells, *flat = (np.broadcast_to(a, shape)[chosen] for a in (access.start, *operands))
        places, which = np.unique(cells, return_inverse=True)
        current = access.allocation.bytes.view(place.dtype)[places]
        old = np.zeros(cells.size, place.dtype)
        if isinstance(combine, np.ufunc) and places.size**2 < cells.size:  # few cells, long queues
            for cell, queue in enumerate(_grouped(which)):
                terms = np.append(current[cell], flat[0][queue])
                running = combine.accumulate(terms, dtype=place.dtype)
                old[queue], current[cell] = running[:-1], running[-1]
        else:
            for turn in _turns(which):
                old[turn] = current[which[turn]]
                current[which[turn]] = combine(old[turn], *(operand[turn] for operand in flat))
                op.machine.tick(op.ir)
        before, after = np.zeros(shape, place.dtype), np.zeros(shape, place.dtype)
        before[chosen], after[chosen] = old, current[which]
        commit(replace(access, start=np.broadcast_to(access.start, shape)), after)
        found = select(chosen, before, found, 0)
    return np.zeros(shape, place.dtype)[()] if found is None else found[()]


def _turns(which: Any) -> list[Any]:
    """Groups of positions such that no group names an element twice."""
    order = np.argsort(which, kind="stable")
    turn = np.arange(which.size) - np.searchsorted(which[order], which[order])
    return [order[group] for group in _grouped(turn)]


def _grouped(numbers: Any) -> list[Any]:
    """The positions that hold 0, those that hold 1, and so on."""
    return np.split(np.argsort(numbers, kind="stable"), np.cumsum(np.bincount(numbers))[:-1])
