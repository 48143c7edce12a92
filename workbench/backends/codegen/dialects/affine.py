"""`affine`. Its vector loads and stores are with `vector`'s."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from itertools import islice
from typing import Any

from workbench.backends.codegen.cells import Cells
from workbench.backends.codegen.dialects import memref, vector_memory
from workbench.backends.codegen.emit import TRUE, Scalar, compare, scalar
from workbench.backends.codegen.flow import linear
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.numbers import (
    ATOMIC_KINDS,
    ceiling_divide,
    combine,
    floor_divide,
    neutral,
)
from workbench.backends.codegen.regions import counted_loop, first_of, parallel_loop, types_of
from workbench.backends.codegen.tiles import StridedView, held_as
from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.model import Op


def apply_map(map_: AffineMap, operands: Sequence[Any]) -> list[Scalar]:
    def value(expression: AffineExpr) -> Scalar:
        if not expression.operands:
            return scalar(expression.evaluate(operands[: map_.dims], operands[map_.dims :]))
        left, right = map(value, expression.operands)
        match expression.kind:
            case "floordiv":
                return floor_divide(left, right)
            case "ceildiv":
                return ceiling_divide(left, right)
            case "mod":
                return left - floor_divide(left, right) * right
        return combine(expression.kind, left, right)

    return [value(result) for result in map_.results]


def _extreme(kind: str, values: Sequence[Scalar]) -> Scalar:
    return reduce(partial(combine, kind), values)


@lowers("affine.apply", "affine.min", "affine.max")
def apply(frame: Frame, op: Op, *operands: Scalar) -> Scalar:
    return _extreme(
        "minsi" if op.name == "affine.min" else "maxsi", apply_map(op.attributes["map"], operands)
    )


@lowers("affine.for", writes=["values"])
def for_(frame: Frame, op: Op, *_: Any) -> list[Any]:
    lower, upper, _initial = frame.groups(op)
    start = _extreme("maxsi", apply_map(op.attributes["lowerBoundMap"], lower))
    stop = _extreme("minsi", apply_map(op.attributes["upperBoundMap"], upper))
    return counted_loop(frame, op, (start, stop, op.attributes["step"]), op.operand_groups()[2])


@lowers("affine.if")
def if_(frame: Frame, op: Op, *operands: Scalar) -> list[Any]:
    set_, holds = op.attributes["condition"], TRUE
    for value, is_equality in zip(
        apply_map(set_.constraints, operands), set_.is_equality, strict=True
    ):
        holds &= compare("eq" if is_equality else "sge", value, 0)
    return first_of(frame, op, [(holds, op.regions[0]), (None, op.regions[1])])


@lowers("affine.parallel")
def parallel(frame: Frame, op: Op, *operands: Scalar) -> list[Any]:
    given = iter(operands)

    def bounds(side: str, kind: str) -> Iterator[Scalar]:
        map_ = op.attributes[f"{side}BoundsMap"]
        values = iter(apply_map(map_, list(islice(given, map_.dims + map_.symbols))))
        for count in op.attributes[f"{side}BoundsGroups"].array():
            yield _extreme(kind, list(islice(values, count)))

    kinds = [ATOMIC_KINDS[number] for number in op.attributes["reductions"]]
    totals = Cells(types_of(op.results))
    totals.set([neutral(kind, held_as(r.type)) for kind, r in zip(kinds, op.results, strict=True)])
    starts, stops = list(bounds("lower", "maxsi")), list(bounds("upper", "minsi"))
    with parallel_loop(op, starts, stops, op.attributes["steps"]) as point:
        totals.set(list(map(combine, kinds, totals.get(), frame.run(op.regions[0][0], point))))
    return totals.get()


@lowers("affine.load", "affine.vector_load")
def load(frame: Frame, op: Op, view: StridedView, *operands: Scalar) -> Any:
    handler = memref.load if op.name == "affine.load" else vector_memory.load
    return handler(frame, op, view, *apply_map(op.attributes["map"], operands))


@lowers("affine.store", "affine.vector_store", writes=["memory"])
def store(frame: Frame, op: Op, value: Any, view: StridedView, *operands: Scalar) -> None:
    handler = memref.store if op.name == "affine.store" else vector_memory.store
    handler(frame, op, value, view, *apply_map(op.attributes["map"], operands))


@lowers("affine.delinearize_index")
def delinearize(frame: Frame, op: Op, index: Scalar, *dynamic: Scalar) -> list[Scalar]:
    basis, point = frame.mixed(op.attributes["static_basis"], dynamic), []
    for size in basis[::-1][: len(op.results) - 1]:
        rest = floor_divide(index, scalar(size))
        point.append(index - rest * size)
        index = rest
    return [index, *reversed(point)]


@lowers("affine.linearize_index")
def linearize(frame: Frame, op: Op, *_: Scalar) -> Scalar:
    point, dynamic = frame.groups(op)
    return linear(point, [1, *frame.mixed(op.attributes["static_basis"], dynamic)][-len(point) :])
