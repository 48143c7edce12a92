"""Rules for ops that compute: on scalars, on each element of vectors, and across elements."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from workbench.interpreter.dialects.llvm.intrinsics import REDUCTIONS
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.arrays import ArrayView, sizes_of
from workbench.interpreter.fast.wasm.code import I64, Expr, Unsuited, choose, compare, number
from workbench.interpreter.fast.wasm.emitter import Emitter, Rule, rule
from workbench.interpreter.fast.wasm.rules import elementary
from workbench.interpreter.fast.wasm.rules.formulas import (
    F64,
    FORMULAS,
    TWO_RESULTS,
    Computation,
    compute,
    divide,
)
from workbench.interpreter.fast.wasm.values import Held, Lanes, form_of
from workbench.interpreter.numeric.other_library import is_other_library
from workbench.interpreter.numeric.reductions import IN_ORDER_POINTS, combiner
from workbench.ir.affine import AffineExpr, AffineMap
from workbench.ir.flags import promises_of
from workbench.ir.model import Op, Value
from workbench.ir.types import FloatType, IntegerType, TensorType, Type, VectorType, element_of


class _Tables(dict[str, int]):
    """The address of each elementary function's table."""


class Masks(dict[Op | None, Lanes]):
    """The mask of each `vector.mask`."""


def _element(op: Op) -> Type:
    return element_of(form_of(op.results[0].type))


def map_elements(e: Emitter, op: Op, function: Callable[..., Expr], result_index: int = 0) -> Held:
    """Writes an op whose result has `function` of the operands' elements."""
    form = form_of(op.results[result_index].type)
    if form == element_of(form):
        return function(*(e.arrays.scalar(e[value]) for value in op.operands))
    sources = [e.arrays.lanes(e[value]) for value in op.operands]
    if not isinstance(form, VectorType) or any(x.shape not in ((), form.shape) for x in sources):
        raise Unsuited
    result = e.frame.lanes(form.shape, form.element)
    spread = (replace(x, addresses=np.broadcast_to(x.addresses, form.shape)) for x in sources)
    arrays = list(map(e.arrays.array, spread))
    e.arrays.map(function, e.arrays.array(result), arrays, sizes_of(result))
    return result


def _elementwise(name: str, e: Emitter, op: Op) -> Held:
    if not isinstance(form_of(op.results[0].type), VectorType | IntegerType | FloatType):
        return _select_whole(e, op)
    computation = Computation(e.code, _element(op), promises_of(op), op.attributes)
    return map_elements(e, op, partial(compute, name, computation))


def _two_results(names: Sequence[str], e: Emitter, op: Op) -> list[Held]:
    computations = (Computation(e.code, element_of(form_of(v.type))) for v in op.results)
    functions = (partial(compute, *pair) for pair in zip(names, computations, strict=True))
    return [map_elements(e, op, function, at) for at, function in enumerate(functions)]


def _select_whole(e: Emitter, op: Op) -> Held:
    """Writes a choice between two memrefs or structs."""
    if not e.means(op, "arith.select") or isinstance(op.results[0].type, TensorType):
        raise Unsuited
    result = e.arrays.variable(op.results[0].type)
    with e.code.when(elements.is_true(e.index(op.operands[0]))):
        e.arrays.assign([result], [e[op.operands[1]]])
        e.code.add("else")
        e.arrays.assign([result], [e[op.operands[2]]])
    return result


def _approximate(name: str, function: Callable[..., Expr], e: Emitter, op: Op) -> Held:
    """Writes `function(table, computation, *elements)`, with the table of the function `name`."""
    tables, computation = e.state(_Tables), Computation(e.code, _element(op))
    if is_other_library() or computation.type == F64:
        raise Unsuited
    if name not in tables:
        tables[name] = e.frame.table(elementary.fit(name))

    def evaluate(*values: Expr) -> Expr:
        if values[0].is_wide:
            raise Unsuited
        result = function(tables[name], computation, *values)
        return replace(result, note=elements.first_note(*values))

    return map_elements(e, op, evaluate)


ELEMENTARY: dict[str, Rule] = {
    **{n: partial(_approximate, n, elementary.evaluate) for n in elementary.SMOOTH_FUNCTIONS},
    "pow": partial(_approximate, "log", elementary.power),
}
"""By their names in C."""

for _name in filter(lambda name: "." in name, FORMULAS):
    rule(_name)(partial(_elementwise, _name))
for _name, _names in TWO_RESULTS.items():
    rule(_name)(partial(_two_results, _names))
for _name in elementary.SMOOTH_FUNCTIONS:
    rule(f"math.{_name}")(ELEMENTARY[_name])
rule("math.powf", "math.fpowi", "llvm.intr.powi")(ELEMENTARY["pow"])


def combine(e: Emitter, kind: str, a: Expr, b: Expr) -> Expr:
    """Combines two elements in one of the ways that `#vector.kind` names."""
    suffix = "i" if isinstance(a.type, IntegerType) else "f"
    name = f"arith.{kind}" if f"arith.{kind}" in FORMULAS else f"arith.{kind}{suffix}"
    return compute(name, Computation(e.code, a.type), a, b)


def identity(kind: str, type_: Type) -> Expr:
    return elements.constant(combiner(kind, type_).identity, type_)


def _accumulate(
    e: Emitter,
    op: Op,
    step: Callable[..., Expr],
    start: Held,
    operands: Sequence[tuple[Held, Sequence[int]]],
    kept: Sequence[int],
) -> Lanes:
    """Writes `total = step(total, *elements)` at each point of some loops, in their order.

    Each operand comes with the loops along its axes, and the result's axes run along `kept`.
    """
    sizes = {
        dim: size
        for held, dims in operands
        for dim, size in zip(dims, e.arrays.lanes(held).shape, strict=True)
    }
    if np.prod(list(sizes.values())) > IN_ORDER_POINTS:
        raise Unsuited
    order = [*sorted(set(sizes) - set(kept)), *kept]
    result = e.frame.lanes([sizes[dim] for dim in kept], _element(op))
    first = e.arrays.lanes(start)
    e.arrays.gather(
        replace(first, addresses=np.broadcast_to(first.addresses, result.shape)), result
    )

    def seen(held: Held, dims: Sequence[int]) -> ArrayView:
        return e.arrays.array(held).along([dims.index(d) if d in dims else None for d in order])

    def masked(total: Expr, mask: Expr, *values: Expr) -> Expr:
        e.code.guard(f"(v128.any_true {mask.note})" if mask.is_wide else mask.note)
        return compute(
            "arith.select", Computation(e.code, total.type), mask, step(total, *values), total
        )

    if mask := e.state(Masks).get(op.parent):
        operands = [(mask, sorted(sizes)), *operands]
    total, arrays = seen(result, kept), [seen(*operand) for operand in operands]
    loops = [number(sizes[d]) for d in order]
    if kept:
        e.arrays.map(masked if mask else step, total, [total, *arrays], loops)
    else:
        e.arrays.fold(masked if mask else step, total, arrays, loops)
    return result


def _kind(op: Op) -> str:
    return str(getattr(op.attributes.get("kind"), "word", "add"))


@rule("vector.reduction", "vector.multi_reduction", "llvm.intr.vector.reduce.add")
def reduction(e: Emitter, op: Op) -> Held:
    is_llvm = op.name.startswith("llvm.")
    kind = REDUCTIONS[op.name.rpartition(".")[2]] if is_llvm else _kind(op)
    vector, *start = (e[value] for value in op.operands[:: -1 if is_llvm else 1])
    dims = range(len(e.arrays.lanes(vector).shape))
    kept = [dim for dim in dims if dim not in op.attributes.get("reduction_dims", dims)]
    first = start[0] if start else identity(kind, _element(op))
    return _accumulate(e, op, partial(combine, e, kind), first, [(vector, dims)], kept)


@rule("vector.scan")
def scan(e: Emitter, op: Op) -> list[Held]:
    vector, start = (e.arrays.lanes(e[value]) for value in op.operands)
    terms = np.moveaxis(e.frame.place(vector).addresses, axis := op.attributes["reduction_dim"], 0)
    if not op.attributes["inclusive"]:
        terms = np.concatenate([e.frame.place(start).addresses[None], terms[:-1]])
    rows = e.arrays.gather(Lanes(terms, vector.type), e.frame.lanes(terms.shape, vector.type))

    def step(total: Expr, term: Expr) -> Expr:
        if total.is_wide and len(rows.shape) == 1:
            raise Unsuited
        return combine(e, _kind(op), total, term)

    if len(terms) > 1:
        before, after = (Lanes(x, vector.type) for x in (rows.addresses[:-1], rows.addresses[1:]))
        arrays = [e.arrays.array(before), e.arrays.array(after)]
        e.arrays.map(step, arrays[1], arrays, sizes_of(after))
    return [
        Lanes(x, vector.type) for x in (np.moveaxis(rows.addresses, 0, axis), rows.addresses[-1])
    ]


@rule("vector.contract")
def contract(e: Emitter, op: Op) -> Held:
    *dims, kept = ([r.value for r in map_.results] for map_ in op.attributes["indexing_maps"])
    computation = Computation(e.code, _element(op))
    widen = "arith.extsi" if isinstance(computation.type, IntegerType) else "arith.extf"

    def step(total: Expr, *factors: Expr) -> Expr:
        a, b = (x if x.type == total.type else compute(widen, computation, x) for x in factors)
        return combine(e, _kind(op), total, combine(e, "mul", a, b))

    a, b, start = (e[value] for value in op.operands)
    return _accumulate(e, op, step, start, [(a, dims[0]), (b, dims[1])], kept)


@rule("vector.outerproduct")
def outerproduct(e: Emitter, op: Op) -> Held:
    a, b, *start = (e[value] for value in op.operands)
    kept, type_ = range(len(form_of(op.results[0].type).shape)), _element(op)

    def step(total: Expr, x: Expr, y: Expr) -> Expr:
        if start and _kind(op) == "add" and not isinstance(type_, IntegerType):
            return compute("math.fma", Computation(e.code, type_), x, y, total)
        term = combine(e, "mul", x, y)
        return combine(e, _kind(op), term, total) if start else term

    first = start[0] if start else identity("add", type_)
    return _accumulate(e, op, step, first, [(a, kept[:1]), (b, kept[1:])], kept)


@rule("vector.mask")
def mask(e: Emitter, op: Op) -> list[Held]:
    *inside, end = op.regions[0][0].ops
    if len(inside) != 1 or len(op.operands) > 1 or end.operands != inside[0].results:
        raise Unsuited
    if not e.means(inside[0], *_MASKABLE):
        raise Unsuited
    e.state(Masks)[op] = e[op.operands[0]]
    return e.apply_rule(inside[0])


_MASKABLE = [
    f"vector.{name}"
    for name in [
        "transfer_read",
        "transfer_write",
        "reduction",
        "multi_reduction",
        "contract",
        "outerproduct",
    ]
]


@rule("vector.create_mask")
def create_mask(e: Emitter, op: Op) -> Held:
    ends, result = (
        e.indices(op.operands),
        e.frame.lanes(form_of(op.results[0].type).shape, _element(op)),
    )
    target, sizes = e.arrays.array(result), sizes_of(result)
    with e.arrays.kernel(sizes), e.arrays.nest(sizes) as point:
        holds = number(1, result.type)
        for at, end in zip(point or [number(0)], ends, strict=True):
            holds = choose(compare("lt_s", at, end), holds, number(0, result.type))
        elements.store(e.code, target.at(point), holds)
    return result


def evaluate_map(e: Emitter, map_: AffineMap, operands: Sequence[Value]) -> list[Expr]:
    given = e.indices(operands)

    def evaluate(expression: AffineExpr) -> Expr:
        if expression.kind == "constant":
            return number(expression.value)
        if not expression.operands:
            return given[expression.value + map_.dims * (expression.kind == "symbol")]
        a, b = (e.code.let(evaluate(side)) for side in expression.operands)
        if expression.kind in ("add", "mul"):
            return a + b if expression.kind == "add" else a * b
        quotient = _quotient(e, "ceil" if expression.kind == "ceildiv" else "floor", a, b)
        return a - quotient * b if expression.kind == "mod" else quotient

    return [e.code.let(evaluate(result)) for result in map_.results]


def _quotient(e: Emitter, rounding: str, a: Expr, b: Expr) -> Expr:
    e.code.guard(compare("le_s", b, 0))
    return e.code.let(divide(rounding, "s", Computation(e.code, I64), a, b))


def extreme(e: Emitter, kind: str, values: Sequence[Expr]) -> Expr:
    """`kind` is `min` or `max`."""
    return reduce(partial(combine, e, f"{kind}si"), values)


@rule("affine.apply", "affine.min")
def apply_map(e: Emitter, op: Op) -> Held:
    return extreme(e, op.name[-3:], evaluate_map(e, op.attributes["map"], op.operands))


@rule("affine.delinearize_index")
def delinearize(e: Emitter, op: Op) -> list[Held]:
    rest, digits = e.index(op.operands[0]), list[Held]()
    for size in e.mixed(op, "static_basis", op.operands[1:])[::-1][: len(op.results) - 1]:
        quotient = _quotient(e, "floor", rest, size)
        rest, digits = quotient, [rest - quotient * size, *digits]
    return [rest, *digits]


@rule("affine.linearize_index")
def linearize(e: Emitter, op: Op) -> Held:
    (total, *digits), dynamic = e.indices(op.operand_groups()[0]), op.operand_groups()[1]
    basis = e.mixed(op, "static_basis", dynamic)
    if "disjoint" in promises_of(op):
        pairs = zip([total, *digits][::-1], basis[::-1], strict=False)
        e.code.guard(*(compare("ge_u", digit, size) for digit, size in pairs))
    for digit, size in zip(digits, basis[len(basis) - len(digits) :], strict=True):
        total = total * size + digit
    return total
