"""What makes a vector one of offsets: the ops that built it, and the access that it feeds."""

from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.model import Op, Value
from workbench.ir.types import IntegerType, VectorType
from workbench.views.kit.value_names import line_of

PHASES = ("step", "× stride", "broadcast", "sum", "+ base")
_MOST_PARTS = 64
_RESHAPES = ("vector.broadcast", "vector.shape_cast", "vector.transpose")
_SCATTERED = ("xegpu.load", "xegpu.store", "xegpu.atomic_rmw", "vector.gather", "vector.scatter")
_SAME_OFFSETS = ("xegpu.create_tdesc", "vector.shape_cast", "arith.index_cast", "arith.extsi")
"""Ops whose result points where their operand does."""


def could_be_offsets(value: Value) -> bool:
    element = value.type.element if isinstance(value.type, VectorType) else None
    return isinstance(element, IntegerType) and element.width >= 16


def accesses_fed_by(value: Value, module: Op) -> list[tuple[Op, Value]]:
    """The scattered loads and stores that it leads to, nearest first, each with its own offsets."""
    users: dict[Value, list[Op]] = {}
    for op in module.walk():
        for operand in op.operands:
            users.setdefault(operand, []).append(op)
    found: dict[Op, Value] = {}
    pending, seen = deque([(value, value)]), {value}
    while pending:
        current, offsets = pending.popleft()
        for user in users.get(current, ()):
            if user.name in _SCATTERED and _address_of(user) is current:
                found.setdefault(user, offsets)
            for result in () if user.name in _SCATTERED else set(user.results[:1]) - seen:
                seen.add(result)
                if user.name in _SAME_OFFSETS:
                    pending.append((result, offsets))
                elif user.name == "xegpu.update_offset" or (
                    could_be_offsets(result) and not user.regions
                ):
                    pending.append((result, result))
    return list(found.items())


def _address_of(access: Op) -> Value | None:
    operands = access.operands[1:] if access.name == "xegpu.store" else access.operands
    addresses = (v for v in operands if could_be_offsets(v) or "tensor_desc" in v.type.text)
    return next(addresses, None)


def parts_of(value: Value) -> dict[str, list[Value]]:
    """The vectors that it was computed from, and itself, by the phase that each belongs to."""
    parts, pending = {value}, deque([value])
    while pending and len(parts) < _MOST_PARTS:
        op = pending.popleft().owner
        if isinstance(op, Op) and op.name.startswith(("arith.", *_RESHAPES)):
            found = [v for v in op.operands if could_be_offsets(v) and v not in parts]
            parts.update(found)
            pending += found
    phases: dict[str, list[Value]] = {phase: [] for phase in PHASES}
    for part in sorted(parts, key=line_of):
        if phase := _phase(part):
            phases[phase].append(part)
    return {phase: values for phase, values in phases.items() if values}


def _phase(value: Value) -> str | None:
    """`None` for a vector that is one number throughout, which its user's title names."""
    op = value.owner
    if is_uniform(value):
        return None
    if not isinstance(op, Op) or not op.name.startswith(("arith.", *_RESHAPES)) or not op.operands:
        return "step"
    if op.name in _RESHAPES:
        return "broadcast"
    if op.name in ("arith.muli", "arith.shli"):
        return "× stride"
    return "+ base" if op.name == "arith.addi" and any(map(is_uniform, op.operands)) else "sum"


def is_uniform(value: Value) -> bool:
    op = value.owner
    if not isinstance(value.type, VectorType):
        return True
    if isinstance(op, Op) and op.name == "arith.constant":
        values = getattr(op.attributes["value"], "values", None)
        return values is not None and values.size == 1
    return isinstance(op, Op) and op.name in _RESHAPES and is_uniform(op.operands[0])


def formula_of(offsets: NDArray[Any], cell: Sequence[int] | None) -> str | None:
    """`4608 + 384·i0 + 1·i1`, if that gives every element; worked out for `cell`, if any."""
    offsets = offsets.astype(np.int64)
    base, axes = int(offsets.flat[0]), [axis for axis, n in enumerate(offsets.shape) if n > 1]
    strides = {axis: int(np.take(offsets, 1, axis).flat[0]) - base for axis in axes}
    indices = np.indices(offsets.shape, sparse=True)
    if not np.all(offsets == base + sum(indices[axis] * n for axis, n in strides.items())):
        return None
    names = [str(cell[axis]) if cell else f"i{axis}" for axis in range(offsets.ndim)]
    terms = [str(base), *(f"{n}·{names[axis]}" for axis, n in strides.items() if n)]
    total = f" = {offsets[tuple(cell)]}" if cell else ""
    return f"[{', '.join(names)}] = {' + '.join(terms)}{total}".replace("+ -", "− ")
