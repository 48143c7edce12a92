"""What makes a value one of offsets: the ops that built it, and the access that it feeds."""

import re
from collections import deque
from collections.abc import Sequence
from itertools import dropwhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.model import Op, Value
from workbench.ir.types import IntegerType, TensorType, VectorType, element_of, pointee_of
from workbench.views.kit.value_names import line_of

PHASES = ("step", "× stride", "broadcast", "sum", "+ base")
_MOST_PARTS = 64
_RESHAPES = re.compile(r"\w+\.(broadcast|splat|shape_cast|reshape|expand_dims|trans|transpose)$")
_THROUGH_POINTERS = re.compile("load|store|atomic|copy")
_SCATTERED = ("xegpu.load", "xegpu.store", "xegpu.atomic_rmw", "vector.gather", "vector.scatter")
_SAME_OFFSETS = ("xegpu.create_tdesc", "vector.shape_cast", "arith.index_cast", "arith.extsi")
"""Ops whose result points where their operand does."""


def could_be_offsets(value: Value) -> bool:
    element = element_of(value.type)
    is_wide = isinstance(element, IntegerType) and element.width >= 16
    return _is_shaped(value) and (is_wide or _holds_pointers(value))


def is_surely_offsets(value: Value) -> bool:
    """Whether its type says so, even if it feeds no access."""
    is_index = isinstance(value.type, VectorType) and "index" in value.type.text
    return _is_shaped(value) and (is_index or _holds_pointers(value))


def _is_shaped(value: Value) -> bool:
    return isinstance(value.type, VectorType | TensorType)


def _holds_pointers(value: Value) -> bool:
    return pointee_of(element_of(value.type)) is not None


def _changes_only_layout(op: Op) -> bool:
    return op.name.endswith(".convert_layout")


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
            if address := _address_of(user):
                if address is current:
                    found.setdefault(user, offsets)
                continue
            for result in set(_made_from(current, user)) - seen:
                seen.add(result)
                if user.name in _SAME_OFFSETS or _changes_only_layout(user):
                    pending.append((result, offsets))
                elif user.name == "xegpu.update_offset" or could_be_offsets(result):
                    pending.append((result, result))
    return list(found.items())


def _made_from(value: Value, user: Op) -> list[Value]:
    """The op's result; for pointers that enter a loop, the argument that carries them."""
    if not user.regions:
        return user.results[:1]
    arguments = user.regions[0][0].arguments if user.regions[0] and _holds_pointers(value) else []
    pairs = zip(user.operands[::-1], arguments[::-1], strict=False)
    return [argument for operand, argument in pairs if operand is value]


def _address_of(op: Op) -> Value | None:
    """What says where each element of a scattered access lies; `None` for any other op."""
    if op.name in _SCATTERED:
        operands = op.operands[1:] if op.name == "xegpu.store" else op.operands
        vectors = (v for v in operands if isinstance(v.type, VectorType) and could_be_offsets(v))
        return next((v for v in operands if "tensor_desc" in v.type.text), next(vectors, None))
    # Offsets are a tensor of pointers, or follow the one pointer that they count from.
    operands = list(dropwhile(lambda value: not _holds_pointers(value), op.operands))
    if not _THROUGH_POINTERS.search(op.name):
        return None
    return next(filter(could_be_offsets, operands[:2]), None)


def _is_building_step(op: Op) -> bool:
    is_pointer_sum = len(op.operands) == 2 and any(map(_holds_pointers, op.results[:1]))
    is_moving = bool(_RESHAPES.match(op.name)) or _changes_only_layout(op)
    return is_moving or (is_pointer_sum and not op.regions) or op.name.startswith("arith.")


def parts_of(value: Value) -> dict[str, list[Value]]:
    """The vectors that it was computed from, and itself, by the phase that each belongs to."""
    parts, pending = {value}, deque([value])
    while pending and len(parts) < _MOST_PARTS:
        op = pending.popleft().owner
        if isinstance(op, Op) and _is_building_step(op):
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
    if not isinstance(op, Op) or not _is_building_step(op) or not op.operands:
        return "step"
    if _changes_only_layout(op):
        return None
    if _RESHAPES.match(op.name):
        return "broadcast"
    if op.name in ("arith.muli", "arith.shli"):
        return "× stride"
    is_sum = op.name == "arith.addi" or _holds_pointers(value)
    return "+ base" if is_sum and any(map(is_uniform, op.operands)) else "sum"


def is_uniform(value: Value) -> bool:
    op = value.owner
    if not _is_shaped(value):
        return True
    if isinstance(op, Op) and op.name == "arith.constant":
        values = getattr(op.attributes["value"], "values", None)
        return values is not None and values.size == 1
    if isinstance(op, Op) and (_RESHAPES.match(op.name) or _changes_only_layout(op)):
        return is_uniform(op.operands[0])
    return False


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
