"""Index computations as sums, so that two of them can be compared without running them.

Only the ops of `varying` values are looked into. A term that is not linear joins that set if one
of its parts is in it.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.model import Op, Value

Linear = dict[Hashable, int]
"""A sum of values, each with its factor; the key `None` holds the constant."""


def linear_results(map_: AffineMap, values: Sequence[Value], varying: set[Any]) -> list[Linear]:
    operands = [linear_of(value, varying) for value in values]
    return [_affine(result, operands, map_.dims, varying) for result in map_.results]


def linear_of(value: Value, varying: set[Any]) -> Linear:
    op = value.owner
    if not isinstance(op, Op) or value.type.text != "index":
        return {value: 1}
    if op.name == "arith.constant":
        return {None: op.attributes["value"]}
    if op.name == "arith.index_cast":
        return {op.operands[0]: 1}
    if value not in varying or op.name not in ("arith.addi", "arith.muli", "affine.apply"):
        return {value: 1}
    if op.name == "affine.apply":
        return linear_results(op.attributes["map"], op.operands, varying)[0]
    operands = [linear_of(operand, varying) for operand in op.operands]
    return combine_sums(op.name[6:9], operands[0], operands[1], varying)


def _affine(expression: AffineExpr, operands: list[Linear], dims: int, varying: set[Any]) -> Linear:
    if expression.kind == "constant":
        return {None: expression.value}
    if expression.kind in ("dim", "symbol"):
        return operands[expression.value + dims * (expression.kind == "symbol")]
    left, right = (_affine(side, operands, dims, varying) for side in expression.operands)
    return combine_sums(expression.kind, left, right, varying)


def combine_sums(kind: str, left: Linear, right: Linear, varying: set[Any]) -> Linear:
    if kind == "add":
        return {term: left.get(term, 0) + right.get(term, 0) for term in left | right}
    for factor, other in ((left, right), (right, left)):
        if kind == "mul" and set(factor) == {None}:
            return {term: count * factor[None] for term, count in other.items()}
    opaque = (kind, frozenset(left.items()), frozenset(right.items()))
    if any(term in varying for term in left | right):
        varying.add(opaque)
    return {opaque: 1}
