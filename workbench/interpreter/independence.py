"""Proves that the iterations of a loop do not depend on each other, so that they can run together.

Every access to a written buffer must go through one memref from outside the loop, and for each
counter there must be a dimension that all those accesses index by the same shift of the counter.
Whether two memrefs are the same buffer is known only when the loop runs.
"""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.definitions import USER_DEFINITIONS, definition_of
from workbench.interpreter.place import MemRef
from workbench.interpreter.site import Site
from workbench.ir.affine import AffineExpr
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, TensorType, VectorType

_ACCESSES = {"memref.load": 0, "affine.load": 0, "memref.store": 1, "affine.store": 1}
"""Where the memref stands among the operands, which also tells a store."""
_LOOPS = ("scf.for", "affine.for", "scf.parallel", "scf.forall", "affine.parallel")
_STRUCTURE = (*_LOOPS, "scf.if", "affine.if", "scf.reduce", "scf.forall.in_parallel")
_UNKNOWN_TRIPS = 16

Linear = dict[Hashable, int]
"""A sum of values, each with its factor; the key `None` holds the constant."""


@dataclass(frozen=True)
class BatchPlan:
    written: list[int]
    read: list[int]
    """Positions among the values that the body captures."""
    largest_vector: int
    inner_loops: list[Op]
    captures: list[Value]

    @property
    def least_batch(self) -> int:
        """A reduction that no other loop encloses has only this loop's batch to gain from."""
        bare = (loop for loop in self.inner_loops if loop.parent not in self.inner_loops)
        return 2048 if any(loop.results for loop in bare) else 32

    def inner_trips(self, body: Any) -> tuple[int, int]:
        """A guess at the iterations inside one of this loop's, and at how many can be batched."""
        known = dict(zip(self.captures, body.args, strict=True))
        trips = {loop: _trips(loop, known) for loop in self.inner_loops}
        parallel = max((count for loop, count in trips.items() if not loop.results), default=1)
        return math.prod(trips.values()), parallel

    def holds_for(self, op: Site, body: Any) -> bool:
        owner = op.machine.memory.owner
        written, read = ([body.args[at] for at in which] for which in (self.written, self.read))
        if any(type(memref.address) is not int for memref in written + read):
            return False
        targets = {owner(memref.address) for memref in written}
        return (
            len(targets) == len(written)
            and not any(owner(memref.address) in targets for memref in read)
            and all(map(has_distinct_elements, written))
        )


def plan_batch(op: Site, counters: Sequence[Value]) -> BatchPlan | None:
    machine, loop = op.machine, op.ir
    ops = list(loop.walk())[1:]
    inside = {block for each in (loop, *ops) for region in each.regions for block in region}
    if not all(map(_may_batch, ops)):
        return None
    values = [v for block in inside for v in block.arguments] + [v for o in ops for v in o.results]
    if any(v in machine.watchers or isinstance(v.type, TensorType | MemRefType) for v in values):
        return None
    accesses: dict[Value, list[Op]] = defaultdict(list)
    for each in ops:
        if each.name in _ACCESSES:
            accesses[each.operands[_ACCESSES[each.name]]].append(each)
    written = [m for m, users in accesses.items() if any(_ACCESSES[user.name] for user in users)]
    varying = set(values)
    if any(each.name == "affine.parallel" and varying & set(each.operands) for each in ops):
        return None  # its bounds have to be the same for the whole batch
    for memref in written:
        dimensions = list(zip(*(_indices(user, varying) for user in accesses[memref]), strict=True))
        if not all(any(_separates(d, c, varying) for d in dimensions) for c in counters):
            return None
    captures = machine.compiler.captures(loop.regions[0])
    return BatchPlan(
        [captures.index(memref) for memref in written],
        [captures.index(memref) for memref in accesses if memref not in written],
        max((math.prod(v.type.shape) for v in values if isinstance(v.type, VectorType)), default=1),
        [each for each in ops if each.name in _LOOPS],
        captures,
    )


def _may_batch(op: Op) -> bool:
    if op.name in _ACCESSES or op.name in _STRUCTURE:
        return op.name not in USER_DEFINITIONS
    definition = definition_of(op.name)
    return (
        bool(
            definition
            and (definition.terminator or op.results)
            and not (definition.effects or op.regions or op.successors)
            and not any(isinstance(value.type, MemRefType) for value in op.operands)
        )
        or op.name == "memref.dim"
    )


def _separates(indices: Sequence[Linear], counter: Value, varying: set[Value]) -> bool:
    first = indices[0]
    return (
        all(index == first for index in indices)
        and 0 < abs(first.get(counter, 0)) < 2**16
        and all(term is counter or term not in varying for term in first)
    )


def _indices(access: Op, varying: set[Value]) -> list[Linear]:
    operands = [_linear(v, varying) for v in access.operands[_ACCESSES[access.name] + 1 :]]
    if access.name.startswith("memref."):
        return operands
    affine_map = access.attributes["map"]
    return [_affine(result, operands, affine_map.dims, varying) for result in affine_map.results]


def _linear(value: Value, varying: set[Any]) -> Linear:
    op = value.owner
    if not isinstance(op, Op) or value.type.text != "index":
        return {value: 1}
    if op.name == "arith.constant":
        return {None: op.attributes["value"]}
    if op.name == "arith.index_cast":
        return {op.operands[0]: 1}
    if value not in varying or op.name not in ("arith.addi", "arith.muli", "affine.apply"):
        return {value: 1}
    operands = [_linear(operand, varying) for operand in op.operands]
    if op.name == "affine.apply":
        affine_map = op.attributes["map"]
        return _affine(affine_map.results[0], operands, affine_map.dims, varying)
    return _combined(op.name[6:9], operands[0], operands[1], varying)


def _affine(expression: AffineExpr, operands: list[Linear], dims: int, varying: set[Any]) -> Linear:
    if expression.kind == "constant":
        return {None: expression.value}
    if expression.kind in ("dim", "symbol"):
        return operands[expression.value + dims * (expression.kind == "symbol")]
    left, right = (_affine(side, operands, dims, varying) for side in expression.operands)
    return _combined(expression.kind, left, right, varying)


def _combined(kind: str, left: Linear, right: Linear, varying: set[Any]) -> Linear:
    if kind == "add":
        return {term: left.get(term, 0) + right.get(term, 0) for term in left | right}
    for factor, other in ((left, right), (right, left)):
        if kind == "mul" and set(factor) == {None}:
            return {term: count * factor[None] for term, count in other.items()}
    opaque = (kind, frozenset(left.items()), frozenset(right.items()))
    if any(term in varying for term in left | right):
        varying.add(opaque)
    return {opaque: 1}


def nested_trips(loop: Op) -> int:
    """A guess at how many innermost iterations one iteration of a loop takes."""
    inner = (nested_trips(op) * (_trips(op, {}) if op.name in _LOOPS else 1) for op in _nests(loop))
    return max(inner, default=1)


def _nests(op: Op) -> Iterator[Op]:
    return (inner for inner in op.children() if inner.regions)


def _trips(loop: Op, known: dict[Value, Any]) -> int:
    if loop.name == "affine.for":
        bounds = [loop.attributes[f"{end}BoundMap"].results[0] for end in ("lower", "upper")]
        numbers = [b.value if b.kind == "constant" else None for b in bounds]
        numbers.append(loop.attributes["step"])
    else:
        numbers = [_number(value, known) for value in loop.operands[:3] if loop.name == "scf.for"]
    match numbers:
        case [int(lower), int(upper), int(step)] if step > 0:
            return max((upper - lower) // step, 1)
    return _UNKNOWN_TRIPS


def _number(value: Value, known: dict[Value, Any]) -> Any:
    if isinstance(known.get(value), np.integer):
        return int(known[value])
    return value.owner.attributes.get("value") if isinstance(value.owner, Op) else None


def has_distinct_elements(memref: MemRef) -> bool:
    if any(type(number) is not int for number in (memref.offset, *memref.sizes, *memref.strides)):
        return False
    span = 1
    for stride, size in sorted(zip(map(abs, memref.strides), memref.sizes, strict=True)):
        if size > 1 and stride < span:
            return False
        span += stride * (size - 1)
    return True
