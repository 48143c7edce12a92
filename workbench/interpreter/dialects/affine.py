"""Loops, conditions and accesses whose bounds and indices are affine maps."""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from workbench.interpreter.dialects.arith.ops import poisoned
from workbench.interpreter.dialects.memref import ops as memref_ops
from workbench.interpreter.dialects.vector import memory
from workbench.interpreter.engine.definitions import Meaning, Region, define, define_yields, prepare
from workbench.interpreter.engine.loops import CountedLoop, ParallelLoop, run_branches
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.atomics import ATOMIC_KINDS
from workbench.interpreter.numeric.reductions import apply_strictly, combiner, kind_of
from workbench.ir.affine import OPERATORS, AffineExpr, AffineMap
from workbench.ir.flags import promises_of
from workbench.ir.model import Op, consecutive

Evaluator = Callable[[Sequence[Any]], Any]

define_yields("affine.yield")


def _evaluator(op: Site, expression: AffineExpr, dims: int) -> Evaluator:
    """A function of the operands. Loops evaluate it often, so the tree is walked only here."""
    if expression.kind == "constant":
        number = np.int64(expression.value)
        return lambda _: number
    if not expression.operands:
        return operator.itemgetter(expression.value + dims * (expression.kind == "symbol"))
    combine, divisor = OPERATORS[expression.kind], expression.operands[1]
    left, right = (_evaluator(op, side, dims) for side in expression.operands)
    if expression.kind in ("add", "mul") or (divisor.kind == "constant" and divisor.value > 0):
        return lambda operands: combine(left(operands), right(operands))

    def divide(operands: Sequence[Any]) -> Any:
        by = right(operands)
        op.fault_if(by <= 0, "undefined", lambda at: f"divides by {at(by)}, which is not positive")
        return combine(left(operands), by)

    return divide


def evaluator(op: Site, map_: AffineMap) -> Callable[[Sequence[Any]], list[Any]]:
    results = [_evaluator(op, result, map_.dims) for result in map_.results]
    return lambda operands: [result(operands) for result in results]


def _indices(op: Site) -> Callable[[Sequence[Any]], Sequence[Any]]:
    map_ = op.attributes["map"]
    plain = tuple(AffineExpr("dim", dim) for dim in range(map_.dims + map_.symbols))
    if map_.results == plain:
        return lambda operands: operands
    evaluate = evaluator(op, map_)
    return lambda operands: evaluate([op.defined(operand) for operand in operands])


@prepare("affine.apply")
def apply(op: Site) -> Meaning:
    map_ = op.attributes["map"]
    evaluate = _evaluator(op, map_.results[0], map_.dims)
    return lambda *operands: evaluate(operands)


@prepare("affine.min", "affine.max")
def extreme(op: Site) -> Meaning:
    evaluate = evaluator(op, op.attributes["map"])
    choose = np.minimum if op.name == "affine.min" else np.maximum
    return lambda *operands: reduce(choose, evaluate(operands))


@prepare("affine.load", effects=True, carries=True)
def load(op: Site) -> Meaning:
    indices = _indices(op)
    return lambda memref, *operands: memref_ops.load(op, memref, *indices(operands))


@prepare("affine.store", effects=True, carries=True)
def store(op: Site) -> Meaning:
    indices = _indices(op)
    return lambda value, memref, *operands: memref_ops.store(op, value, memref, *indices(operands))


@prepare("affine.vector_load", effects=True)
def vector_load(op: Site) -> Meaning:
    indices = _indices(op)
    return lambda memref, *operands: memory.load(op, memref, *indices(operands))


@prepare("affine.vector_store", carries=True)
def vector_store(op: Site) -> Meaning:
    indices = _indices(op)
    return lambda value, memref, *rest: memory.store(op, value, memref, *indices(rest))


@define("affine.prefetch")
def prefetch(op: Site, *operands: Any) -> None:
    """A hint, which may name any address."""


@prepare("affine.for", effects=True, carries=True)
def for_(op: Site) -> Meaning:
    loop, step = CountedLoop(op), op.attributes["step"]
    lowers, uppers = (evaluator(op, op.attributes[f"{end}BoundMap"]) for end in ("lower", "upper"))
    first, second = accumulate(op.attributes["operandSegmentSizes"][:2])

    def run(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        given = [op.defined(operand) for operand in operands[:second]]
        lower, upper = lowers(given[:first]), uppers(given[first:])
        bounds = reduce(np.maximum, lower), reduce(np.minimum, upper)
        return loop(regions[0], *bounds, step, *operands[second:])

    return run


@prepare("affine.if", effects=True)
def if_(op: Site) -> Meaning:
    condition = op.attributes["condition"]
    evaluate = evaluator(op, condition.constraints)

    def run(*operands: Any, regions: Sequence[Region | None]) -> Sequence[Any]:
        holds = np.True_
        for value, is_equality in zip(evaluate(operands), condition.is_equality, strict=True):
            holds = holds & (value == 0 if is_equality else value >= 0)
        return run_branches(op, [(holds, regions[0]), (~holds, regions[1])])

    return run


def parallel_bounds(op: Op) -> Iterator[tuple[AffineMap, slice, list[slice]]]:
    """For the lower and the upper bounds: the map, its operands, and its results for each loop."""
    first = 0
    for end in ("lower", "upper"):
        map_, counts = op.attributes[f"{end}BoundsMap"], op.attributes[f"{end}BoundsGroups"].array()
        yield (
            map_,
            slice(first, first := first + map_.dims + map_.symbols),
            consecutive(counts.tolist()),
        )


def reduction_kinds(op: Site) -> list[str]:
    names = [list(ATOMIC_KINDS)[number] for number in op.attributes["reductions"]]
    kinds = (kind_of(f"arith.{name}") or kind_of(f"arith.{name}i") for name in names)
    return [k or op.unsupported("one of its reductions has no value to start from") for k in kinds]


@prepare("affine.parallel", effects=True, rounds=True)
def parallel(op: Site) -> Meaning:
    kinds = reduction_kinds(op)
    combiners = [combiner(kind, type_) for kind, type_ in zip(kinds, op.result_types, strict=True)]
    lowers, uppers = ((evaluator(op, map_), *rest) for map_, *rest in parallel_bounds(op.ir))
    loop = ParallelLoop(op)

    def bounds(operands: Any, choose: Meaning, evaluate: Any, own: Any, shares: Any) -> list[int]:
        numbers = [op.uniform(value, "a bound") for value in evaluate(operands[own])]
        return [choose(numbers[share]) for share in shares]

    def run(*operands: Any, regions: Sequence[Region]) -> Sequence[Any]:
        def step(totals: Sequence[Any], *index: Any) -> list[Any]:
            return [
                apply_strictly(*each)
                for each in zip(combiners, totals, regions[0](*index), strict=True)
            ]

        starts, stops = bounds(operands, max, *lowers), bounds(operands, min, *uppers)
        ranges = list(map(range, starts, stops, op.attributes["steps"]))
        return loop(regions[0], ranges, step, [combine.identity for combine in combiners])

    return run


def _digits(number: Any, inner: Sequence[Any]) -> list[Any]:
    """One more than `inner` has sizes: the first digit has no bound."""
    digits = []
    for size in reversed(inner):
        number, digit = divmod(number, size)
        digits.append(digit)
    return [number, *reversed(digits)]


def _inner_basis(op: Site, dynamic: Sequence[Any], count: int) -> list[Any]:
    basis = op.mixed("static_basis", dynamic)
    return basis[len(basis) - count + 1 :]


@define("affine.delinearize_index", variadic=True)
def delinearize_index(op: Site, linear: Any, *dynamic: Any) -> Sequence[Any]:
    basis = _inner_basis(op, dynamic, len(op.result_types))
    for size in basis:
        op.fault_if(size <= 0, "undefined", "has a basis that is not positive")
    return _digits(linear, basis)


@define("affine.linearize_index")
def linearize_index(op: Site, *operands: Any) -> Any:
    (linear, *digits), dynamic = op.groups(operands)
    overlaps = np.False_
    for digit, size in zip(digits, _inner_basis(op, dynamic, len(digits) + 1), strict=True):
        linear, overlaps = linear * size + digit, overlaps | (digit < 0) | (digit >= size)
    if "disjoint" not in promises_of(op.ir):
        return linear
    return poisoned(op, linear, overlaps, "is marked disjoint, and an index is outside its basis")
