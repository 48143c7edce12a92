"""Proves that the iterations of a loop do not depend on each other, so that they can run together.

Every access to a written buffer must go through one memref from outside the loop, and for each
counter there must be a dimension that all those accesses index by the same shift of the counter.
Whether two memrefs are the same buffer is known only when the loop runs.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from workbench.interpreter.engine.definitions import USER_DEFINITIONS, definition_of
from workbench.interpreter.engine.index_sums import Linear, linear_of, linear_results
from workbench.interpreter.engine.loop_estimates import LOOPS
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, TensorType, VectorType

_ACCESSES = {"memref.load": 0, "affine.load": 0, "memref.store": 1, "affine.store": 1}
"""Where the memref stands among the operands, which also tells a store."""
_STRUCTURE = (*LOOPS, "scf.if", "affine.if", "scf.reduce", "scf.forall.in_parallel")


@dataclass(frozen=True)
class BatchPlan:
    """The memrefs that a loop accesses, which must be distinct for it to run as a batch."""

    written: list[int]
    read: list[int]
    """Positions among the values that the body captures."""
    largest_vector: int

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
    """Plans to run a loop's iterations together. Returns `None` if they are not independent."""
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
    operands = access.operands[_ACCESSES[access.name] + 1 :]
    if access.name.startswith("memref."):
        return [linear_of(operand, varying) for operand in operands]
    return linear_results(access.attributes["map"], operands, varying)


def has_distinct_elements(memref: MemRef) -> bool:
    if any(type(number) is not int for number in (memref.offset, *memref.sizes, *memref.strides)):
        return False
    span = 1
    for stride, size in sorted(zip(map(abs, memref.strides), memref.sizes, strict=True)):
        if size > 1 and stride < span:
            return False
        span += stride * (size - 1)
    return True
