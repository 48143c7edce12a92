"""AMD's buffer ops: one base pointer, and a 32-bit offset for each element."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.triton import pointers, shared
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import expand, rank_of
from workbench.ir.types import Type, dtype_of


def _operands(op: Site, operands: Sequence[Any]) -> list[Any]:
    """An optional operand that is absent becomes `None`."""
    return [group[0] if group else None for group in op.groups(operands)]


def _addresses(op: Site, base: Any, offsets: Any, type_: Type, mask: Any = None) -> Any:
    """The hardware reads an offset as unsigned, so a negative one leads far away."""
    rank = rank_of(type_)
    steps = op.defined(offsets, rank, op.defined(mask, rank)).view(np.uint32)
    return expand(op.defined(base), rank) + steps * np.int64(dtype_of(type_).itemsize)


@define("amdg.buffer_load", effects=True, carries=True)
def buffer_load(op: Site, *operands: Any) -> Any:
    base, offsets, _, mask, other = _operands(op, operands)
    return pointers.load_from(
        op, _addresses(op, base, offsets, op.type, mask), op.type, mask, other
    )


@define("amdg.buffer_store", carries=True)
def buffer_store(op: Site, *operands: Any) -> None:
    (value, base, offsets, _, mask), type_ = _operands(op, operands), op.operand_types[0]
    pointers.store_to(op, _addresses(op, base, offsets, type_, mask), value, type_, mask)


@define("amdg.buffer_load_to_local", effects=True, carries=True)
def buffer_load_to_local(op: Site, *operands: Any) -> None:
    target, base, offsets, mask, other, _ = _operands(op, operands)
    type_ = shared.tensor_in(op.operand_types[0])
    addresses = _addresses(op, base, offsets, type_, mask)
    shared.start_copy(op, target, pointers.load_from(op, addresses, type_, mask, other))


@prepare("amdg.buffer_atomic_rmw", effects=True, rounds=True)
def buffer_atomic_rmw(op: Site) -> Meaning:
    update = pointers.atomic_updater(op, pointers.update_kind(op), op.type)

    def run(*operands: Any) -> Any:
        base, offsets, value, _, mask = _operands(op, operands)
        return update(_addresses(op, base, offsets, op.type), value, mask=mask)

    return run


@prepare("amdg.buffer_atomic_cas", effects=True)
def buffer_atomic_cas(op: Site) -> Meaning:
    update = pointers.atomic_updater(op, pointers.swap_if_equal, op.type)
    return lambda base, offsets, expected, new, stride=None: update(
        _addresses(op, base, offsets, op.type), expected, new
    )


@prepare("rocdl.workitem.id.x")
def lane_number(op: Site) -> Meaning:
    """The ping-pong schedule asks for it, to hold half of the warps back at a barrier.

    A program's lanes act as one here, so nothing else may depend on it.
    """
    *_, function, _ = op.ir.ancestors()
    derived = set(op.ir.results)
    for user in function.walk():
        if derived.intersection(user.operands):
            if not user.name.startswith("arith.") and user.name != "amdg.cond_barrier":
                op.unsupported(f"the {user.name} on line {user.line} depends on the lane")
            derived.update(user.results)
    return lambda: np.int32(0)
