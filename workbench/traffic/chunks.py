"""Follows the chunks of loads into the vector that joins them, and those of stores out of theirs.

The ops between only move elements, so the interpreter runs them on labels in place of data.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.engine.definitions import definition_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.numeric.values import split
from workbench.ir.model import Op, Value
from workbench.ir.types import VectorType
from workbench.traffic.traffic import Traffic

_JOINS = ("vector.insert", "vector.insert_strided_slice", "vector.shuffle")
_CUTS = ("vector.extract", "vector.extract_strided_slice")
_MOVES = (*_JOINS, *_CUTS, "vector.shape_cast")


@dataclass(frozen=True, eq=False)
class Way:
    """How one thread's accesses to one buffer make up one vector."""

    vector: Value
    accesses: list[int]
    """One for each chunk, as indices into `Traffic.accesses`."""
    chunks: NDArray[np.int64]
    """For each element of the vector, its chunk; -1 if none moves it."""
    offsets: NDArray[np.int64]
    """For each element of the vector, where it lies in the flat buffer."""
    lines: list[int]
    """Of the ops that join or cut the chunks."""


def way_of(traffic: Traffic, index: int, thread: int = 0) -> Way | None:
    """`thread` is a row of the access's arrays. `None` if the op moves no vector."""
    access, op = traffic.accesses[index], traffic.op_of(index)
    if not op or not op.block or not (moved := _moved(op)) or access.kind == "atomic":
        return None
    if math.prod(_shape(moved)) != access.mask[0].size:
        return None
    ops = op.block.ops
    peers = dict(_executions(traffic, index, ops))
    size = access.mask[0].size
    if op.results:
        users = _users(ops)
        vector = _joined(op, users)
        peers = {each: at for each, at in peers.items() if _joined(each, users) is vector}
        labels = {
            each.results[0]: number * size + np.arange(size).reshape(_shape(moved))
            for number, each in enumerate(peers)
        }
        lines = _propagate(labels, ops, [vector])
        places = labels[vector]
    else:
        vector = _whole(op)
        peers = {each: at for each, at in peers.items() if _whole(each) is vector}
        labels = {vector: np.arange(math.prod(_shape(vector))).reshape(_shape(vector))}
        lines = _propagate(labels, ops, [each.operands[0] for each in peers])
        places = np.full(_shape(vector), -1)
        for number, each in enumerate(peers):
            sources = labels[each.operands[0]].ravel()
            places.flat[sources[sources >= 0]] = number * size + np.flatnonzero(sources >= 0)
    chosen = [traffic.accesses[at] for at in peers.values()]
    offsets = np.concatenate([each.offsets[thread].ravel() for each in chosen])
    live = np.concatenate([each.mask[thread].ravel() for each in chosen])
    chunks = np.where((places >= 0) & live[places], places // size, -1)
    return Way(
        vector, list(peers.values()), chunks, np.where(chunks < 0, -1, offsets[places]), lines
    )


def _shape(value: Value) -> tuple[int, ...]:
    return value.type.shape if isinstance(value.type, VectorType) else ()


def _moved(op: Op) -> Value | None:
    """The vector that it loads or stores."""
    return next((value for value in (op.results or op.operands)[:1] if _shape(value)), None)


def _is_move(op: Any) -> bool:
    """With a position that only a run knows, it is not followed."""
    if not isinstance(op, Op) or op.name not in _MOVES:
        return False
    return all(_shape(value) for value in (*op.operands, *op.results))


def _executions(traffic: Traffic, index: int, ops: list[Op]) -> list[tuple[Op, int]]:
    """The like accesses of this block's ops, in the same pass through the block."""
    access = traffic.accesses[index]
    order = {op: number for number, op in enumerate(ops)}
    own = cast(Op, traffic.op_of(index))

    def onwards(step: int) -> Iterator[int]:
        last = order[own]
        for at in range(index + step, len(traffic.accesses) if step > 0 else -1, step):
            if (op := traffic.op_of(at)) in order:
                if (order[op] - last) * step <= 0:
                    return
                last = order[op]
                yield at

    def form(at: int) -> tuple[Any, ...]:
        each = traffic.accesses[at]
        return each.op, each.buffer, each.mask.shape, _shape_moved(traffic.op_of(at))

    found = sorted([*onwards(-1), index, *onwards(1)])
    alike = (at for at in found if traffic.accesses[at].op == access.op and form(at) == form(index))
    return [(cast(Op, traffic.op_of(at)), at) for at in alike]


def _shape_moved(op: Op | None) -> tuple[int, ...]:
    moved = op and _moved(op)
    return _shape(moved) if moved else ()


def _users(ops: list[Op]) -> dict[Value, set[Op]]:
    users: dict[Value, set[Op]] = {}
    for op in ops:
        for operand in op.operands:
            users.setdefault(operand, set()).add(op)
    return users


def _joined(load: Op, users: dict[Value, set[Op]]) -> Value:
    """The end of the chain of moves that starts at its result."""
    value = load.results[0]
    while len(found := users.get(value, ())) == 1 and _is_move(user := next(iter(found))):
        value = user.results[0]
    return value


def _whole(store: Op) -> Value:
    """What its chunk was cut from, before any reshaping and padding."""
    value, is_cut = store.operands[0], False
    while _is_move(op := cast(Op, value.owner)) and op.block is store.block:
        is_padding = getattr(op.operands[-1].owner, "name", "") == "arith.constant"
        if (op.name in _JOINS and not is_padding) or (op.name in _CUTS and is_cut):
            break
        value, is_cut = op.operands[0], is_cut or op.name != "vector.shape_cast"
    return value


def _propagate(labels: dict[Value, Any], ops: list[Op], wanted: list[Value]) -> list[int]:
    """Labels the wanted values, with -1 for what comes from elsewhere. Gives the lines between."""
    needed, between = set(wanted), []
    for op in reversed(ops):
        if _is_move(op) and op.results[0] in needed and op.results[0] not in labels:
            needed.update(op.operands)
            between.append(op)
    for op in reversed(between):
        operands = (labels.get(value, np.full(_shape(value), -1)) for value in op.operands)
        definition = definition_of(op.name)
        assert definition
        labels[op.results[0]] = split(definition.prepare(Site(op, cast(Any, None)))(*operands))[0]
    return sorted(op.line for op in between)
