"""Pointer arithmetic, and loads, stores and atomics in global memory."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.triton.in_flight import report_unfinished
from workbench.interpreter.engine.definitions import Meaning, define, elementwise, prepare
from workbench.interpreter.engine.kernels import threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.rows import find_rows
from workbench.interpreter.memory import atomics
from workbench.interpreter.memory.place import Place
from workbench.interpreter.numeric.values import Undefined, bits, intersect, rank_of
from workbench.ir.types import Type, dtype_of, element_of, pointee_of
from workbench.runs.result import Trap

# In the order of the enum, which the IR holds as a number from 1.
_UPDATES = ("andi", "ori", "xori", "addi", "addf", "maxs", "mins", "maxu", "minu", "assign")
_ACQUIRING, _RELEASING = (2, 4), (3, 4)


def pointee_dtype(pointer: Type) -> np.dtype[Any]:
    """What a pointer, or each of a tensor of them, points to."""
    pointee = pointee_of(element_of(pointer))
    assert pointee
    return dtype_of(pointee)


@elementwise("tt.addptr", exact=True)
def add_to_pointer(op: Site) -> Meaning:
    size = np.int64(pointee_dtype(op.type).itemsize)
    return lambda pointers, offsets: pointers + offsets * size


def place_at(op: Site, pointers: Any, type_: Type, mask: Any) -> tuple[Place, Any]:
    """Where pointers lead for a value of that type, and the mask of the elements to access."""
    rank = rank_of(type_)
    mask = op.defined(mask, rank)
    pointers = op.defined(pointers, rank, mask)
    return Place(pointers, dtype_of(type_), 0, rank, space="global"), mask


@contextmanager
def _asking_for_a_mask(op: Site, mask: Any) -> Iterator[None]:
    """An access out of bounds is far more often a mask's fault than the grid's."""
    try:
        yield
    except Trap as trap:
        if trap.fault.kind != "out-of-bounds" or not trap.fault.buffer:
            raise
        advice = "It has no mask." if mask is None else "Its mask lets that element through."
        message = re.sub(
            r"( (The grid may be|Check the index).*)?$",
            f" {advice}",
            trap.fault.message,
            count=1,
            flags=re.M,
        )
        raise Trap(replace(trap.fault, message=message)) from None


def load_from(op: Site, pointers: Any, type_: Type, mask: Any = None, other: Any = None) -> Any:
    """What is masked off is `other`, or else zero."""
    place, mask = place_at(op, pointers, type_, mask)
    if (rows := find_rows(op, place, mask)) and (value := rows.load(other)) is not None:
        return value
    with _asking_for_a_mask(op, mask):
        return op.load(place, mask, other)


def store_to(op: Site, pointers: Any, value: Any, type_: Type, mask: Any = None) -> None:
    place, mask = place_at(op, pointers, type_, mask)
    value = report_unfinished(op, value, place.rank)
    if not isinstance(value, Undefined) and (rows := find_rows(op, place, mask)):
        return rows.store(value)
    with _asking_for_a_mask(op, mask):
        op.store(place, value, mask)


@define("tt.load", effects=True, carries=True)
def load(op: Site, pointers: Any, mask: Any = None, other: Any = None) -> Any:
    if op.attributes.get("isVolatile"):
        with _synchronizing(op, acquires=True):
            return load_from(op, pointers, op.type, mask, other)
    return load_from(op, pointers, op.type, mask, other)


@define("tt.store", carries=True)
def store(op: Site, pointers: Any, value: Any, mask: Any = None) -> None:
    store_to(op, pointers, value, op.operand_types[1], mask)


@define("tt.atomic_load", effects=True)
def atomic_load(op: Site, pointers: Any, mask: Any = None) -> Any:
    with _synchronizing(op, acquires=op.attributes["sem"] in _ACQUIRING):
        return load_from(op, pointers, op.type, mask)


@contextmanager
def _synchronizing(op: Site, acquires: bool) -> Iterator[None]:
    """For a load that is meant to meet other programs' writes, and so is no race."""
    machine, observers = op.machine, op.machine.observers
    machine.observers = [
        each for each in observers if not machine.races or each != machine.races.see
    ]
    try:
        yield
    finally:
        machine.observers = observers
    _order_accesses(op, acquires, releases=False)


def _order_accesses(op: Site, acquires: bool, releases: bool) -> None:
    machine = op.machine
    if machine.races and (acquires or releases):
        numbers, running = np.broadcast_arrays(
            threads_of(op).workgroup_number, intersect(np.True_, machine.mask)
        )
        machine.races.synchronize(numbers[running], acquires, releases)


def atomic_updater(op: Site, combine: Callable[..., Any], type_: Type) -> Meaning:
    """`update(pointers, *operands, mask=)`, which gives the old values.

    A program that ignores those cannot know what came before it, so it acquires nothing.
    """
    function = next(outer for outer in op.ir.ancestors() if outer.name == "tt.func")
    used = (value for user in function.walk() for value in user.operands)
    acquires = op.attributes["sem"] in _ACQUIRING and not set(op.ir.results).isdisjoint(used)

    def update(pointers: Any, *operands: Any, mask: Any = None) -> Any:
        place, mask = place_at(op, pointers, type_, mask)
        with _asking_for_a_mask(op, mask):
            old = atomics.update(op, place, combine, *operands, mask=mask)
        _order_accesses(op, acquires, op.attributes["sem"] in _RELEASING)
        return old

    return update


def update_kind(op: Site) -> Callable[..., Any]:
    """How a read-modify-write op combines the old value with its own."""
    return atomics.ATOMIC_KINDS[_UPDATES[op.attributes["atomic_rmw_op"] - 1]]


def swap_if_equal(old: Any, expected: Any, new: Any) -> Any:
    return np.where(bits(old) == bits(expected), new, old)


@prepare("tt.atomic_rmw", effects=True, rounds=True)
def atomic_rmw(op: Site) -> Meaning:
    update = atomic_updater(op, update_kind(op), op.type)
    return lambda pointers, value, mask=None: update(pointers, value, mask=mask)


@prepare("tt.atomic_store")
def atomic_store(op: Site) -> Meaning:
    update = atomic_updater(op, atomics.ATOMIC_KINDS["assign"], op.operand_types[1])
    return lambda pointers, value, mask=None: update(pointers, value, mask=mask)


@prepare("tt.atomic_cas", effects=True)
def atomic_cas(op: Site) -> Meaning:
    return atomic_updater(op, swap_if_equal, op.type)


@define("tt.atomic_poll", effects=True)
def atomic_poll(op: Site, pointers: Any, expected: Any, timeout: Any = None) -> Any:
    """Programs that poll run one after the other, so what has not arrived by now never will."""
    with _synchronizing(op, acquires=op.attributes["sem"] in _ACQUIRING):
        arrived = op.defined(load_from(op, pointers, op.operand_types[1])) == expected
    if timeout is None and op.machine.find_first(~arrived, rank_of(op.type)) is not None:
        op.unsupported("it waits for a program that has not run yet")
    return arrived
