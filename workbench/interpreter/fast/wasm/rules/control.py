"""Rules for structured loops, conditions and regions."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from workbench.interpreter.dialects.affine import parallel_bounds, reduction_kinds
from workbench.interpreter.dialects.scf import FORALL_BOUNDS
from workbench.interpreter.dialects.shared_outputs import prepare_insertion
from workbench.interpreter.fast.wasm import elements
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, any_of, compare, negate, number
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.arithmetic import (
    combine,
    evaluate_map,
    extreme,
    identity,
)
from workbench.interpreter.fast.wasm.rules.conflicts import suspect, watch_iterations
from workbench.interpreter.fast.wasm.rules.tensors import (
    blank_like,
    carry_tensor,
    copy_tensor,
    slice_elements,
    take_tensor,
    write_slice,
)
from workbench.interpreter.fast.wasm.sandbox import PROGRESS
from workbench.interpreter.fast.wasm.values import Held, form_of
from workbench.ir.model import Block, Op, Value
from workbench.runs.entry import is_function

Bounds = tuple[Expr, Expr, Expr]
"""A counter's first value, its end and its step."""


def write_region(e: Emitter, blocks: list[Block], arguments: Sequence[Held]) -> list[Held]:
    """Writes a region of one block, and returns what it yields."""
    if len(blocks) != 1:
        raise Unsuited
    e.bind(blocks[0].arguments, arguments)
    e.write_block(blocks[0])
    return operands_taken(e, blocks[0].ops[-1])


def operands_taken(e: Emitter, op: Op, first: int = 0) -> list[Held]:
    return [take_tensor(e, value, op) for value in op.operands[first:]]


def _variables(
    e: Emitter, values: Sequence[Value], start: Sequence[Held] | None = None
) -> list[Held]:
    variables = [e.arrays.variable(value.type) for value in values]
    if start is not None:
        e.arrays.assign(variables, start)
    return variables


def _carry(e: Emitter, variables: Sequence[Held], values: Sequence[Held]) -> None:
    e.arrays.assign(variables, list(map(partial(carry_tensor, e), variables, values)))


@contextmanager
def open_loops(
    e: Emitter, op: Op, bounds: Sequence[Bounds], sign: str = "s"
) -> Iterator[list[Held]]:
    """Opens a loop for each of the bounds, and gives their counters."""
    code, hand_overs = e.code, e.hand_overs
    code.guard(*(compare("le_s", step, 0) for _, _, step in bounds))
    loop = e.machine.loops[op]
    with watch_iterations(e, loop.is_watched) as advance, ExitStack() as loops:
        counters: list[Held] = []
        for lower, upper, step in bounds:
            counters.append(counter := loops.enter_context(code.count(lower, upper, step, sign)))
            if op is e.root and len(counters) == 1 and op.parent and is_function(op.parent):
                done, whole = (f"(f64.convert_i64_u {end - lower})" for end in (counter, upper))
                code.add(f"(f64.store (i32.const {PROGRESS}) (f64.div {done} {whole}))")
            if len(counters) < len(bounds):
                e.arrays.spend(number(1))
            e.tick()
        advance()
        yield counters
    if e.hand_overs > hand_overs and loop.suits_batches:
        raise Unsuited  # a batch calls each plain meaning once for many iterations


def _counted(e: Emitter, op: Op, bounds: Bounds, start: list[Held], sign: str = "s") -> list[Held]:
    counter, *carried = op.regions[0][0].arguments
    variables = _variables(e, carried, start)
    with open_loops(e, op, [bounds], sign) as (at,):
        assert isinstance(at, Expr)
        typed = elements.wrap(at, counter.type) if sign == "u" else replace(at, type=counter.type)
        _carry(e, variables, write_region(e, op.regions[0], [typed, *variables]))
    return variables


@rule("scf.for")
def for_(e: Emitter, op: Op) -> list[Held]:
    is_unsigned = "unsignedCmp" in op.attributes
    read = elements.read_unsigned if is_unsigned else lambda value: value
    lower, upper, step = map(read, e.indices(op.operands[:3]))
    return _counted(e, op, (lower, upper, step), operands_taken(e, op, 3), "su"[is_unsigned])


@rule("affine.for")
def affine_for(e: Emitter, op: Op) -> list[Held]:
    *given, start = op.operand_groups()
    lower, upper = (
        extreme(e, kind, evaluate_map(e, op.attributes[f"{end}BoundMap"], operands))
        for kind, end, operands in zip(("max", "min"), ("lower", "upper"), given, strict=True)
    )
    bounds = lower, upper, number(op.attributes["step"])
    return _counted(e, op, bounds, [take_tensor(e, value, op) for value in start])


@rule("scf.while")
def while_(e: Emitter, op: Op) -> list[Held]:
    before, after = op.regions
    start = [e[value] for value in before[0].arguments] if op is e.root else operands_taken(e, op)
    variables = _variables(e, before[0].arguments, start)
    with e.code.block() as done, e.code.block("loop") as again:
        e.tick()
        passed, end = write_region(e, before, variables)[1:], before[0].ops[-1]
        e.code.add(f"(br_if {done} (i64.eqz {e.condition(op, end.operands[0])}))")
        _carry(e, variables, write_region(e, after, passed))
        e.code.add(f"br {again}")
    return passed


@rule("scf.parallel")
def parallel(e: Emitter, op: Op) -> list[Held]:
    *bounds, start = op.operand_groups()
    ends = list(zip(*map(e.indices, bounds), strict=True))
    totals = _variables(e, op.results, [take_tensor(e, value, op) for value in start])
    with open_loops(e, op, ends) as counters:
        terms = write_region(e, op.regions[0], counters)
        steps = zip(op.regions[0][0].ops[-1].regions, totals, terms, strict=True)
        _carry(e, totals, [write_region(e, region, pair)[0] for region, *pair in steps])
    return totals


@rule("affine.parallel")
def affine_parallel(e: Emitter, op: Op) -> list[Held]:
    ends = [
        [extreme(e, kind, results[share]) for share in shares]
        for kind, (map_, own, shares) in zip(("max", "min"), parallel_bounds(op), strict=True)
        for results in [evaluate_map(e, map_, op.operands[own])]
    ]
    kinds, forms = reduction_kinds(e.compiler.sites[op]), [form_of(v.type) for v in op.results]
    if not all(map(elements.is_element, (value.type for value in op.results))):
        raise Unsuited
    totals = _variables(e, op.results, list(map(identity, kinds, forms)))
    with open_loops(
        e, op, list(zip(*ends, map(number, op.attributes["steps"]), strict=True))
    ) as at:
        terms = write_region(e, op.regions[0], at)
        pairs = (map(e.arrays.scalar, pair) for pair in zip(totals, terms, strict=True))
        _carry(
            e, totals, [combine(e, kind, *pair) for kind, pair in zip(kinds, pairs, strict=True)]
        )
    return totals


@rule("scf.forall")
def forall(e: Emitter, op: Op) -> list[Held]:
    *dynamic, tensors = op.operand_groups()
    bounds = [e.mixed(op, *pair) for pair in zip(FORALL_BOUNDS, dynamic, strict=True)]
    body, given = op.regions[0][0], [e[value] for value in tensors]
    outputs = _variables(e, op.results, [copy_tensor(e, tensor) for tensor in given])
    if tensors and e.conflicts == "refuse":
        raise Unsuited
    marks = [blank_like(e, tensor) for tensor in given]
    shared = dict(
        zip(body.arguments[len(bounds[0]) :], zip(outputs, marks, strict=True), strict=True)
    )
    with open_loops(e, op, list(zip(*bounds, strict=True))) as counters:
        write_region(e, op.regions[0], [*counters, *given])
        for insertion in body.ops[-1].children():
            if not e.means(insertion, "tensor.parallel_insert_slice"):
                raise Unsuited
            _insert(e, insertion, *shared[insertion.operands[1]])
    return outputs


def _insert(e: Emitter, op: Op, output: Held, marks: Held) -> None:
    """Writes a `tensor.parallel_insert_slice`. `marks` has a 1 in each element inserted so far."""
    (piece, tensor, *position), code = op.operands, e.code
    with code.block() as done:
        with code.attempt(done):
            write_slice(e, op, output)
            part, sizes, _ = slice_elements(e, op, marks, piece)
            with e.arrays.nest(sizes) as point:
                if e.conflicts == "notice":
                    suspect(e, compare("ne", Expr(elements.read_bytes(part.at(point), 1)), 0))
                code.add(elements.write_bytes(part.at(point), 1, number(1)))
        operands = [e[piece], output, *(e[value] for value in position)]
        cells = [e.frame.cells(tensor.type)]
        e.arrays.assign([output], e.hand_over(op, operands, cells, prepare_insertion))


def _cases(e: Emitter, op: Op, cases: Sequence[tuple[str, list[Block]]]) -> list[Held]:
    """Writes the first region whose condition holds."""
    results = _variables(e, op.results)
    with e.code.block() as done:
        for condition, blocks in cases:
            if blocks and blocks[0].ops:
                with e.code.when(condition):
                    e.arrays.assign(results, write_region(e, blocks, []))
                    e.code.add(f"br {done}")
    return results


@rule("scf.if")
def if_(e: Emitter, op: Op) -> list[Held]:
    holds = elements.is_true(e.condition(op, op.operands[0]))
    return _cases(e, op, [(holds, op.regions[0]), (negate(holds), op.regions[1])])


@rule("affine.if")
def affine_if(e: Emitter, op: Op) -> list[Held]:
    condition = op.attributes["condition"]
    sides = zip(
        evaluate_map(e, condition.constraints, op.operands), condition.is_equality, strict=True
    )
    fails = any_of(
        *(compare("ne" if is_equality else "lt_s", side, 0) for side, is_equality in sides)
    )
    return _cases(e, op, [(negate(fails), op.regions[0]), (fails, op.regions[1])])


@rule("scf.index_switch")
def index_switch(e: Emitter, op: Op) -> list[Held]:
    flag, (default, *regions) = e.condition(op, op.operands[0]), op.regions
    conditions = [compare("eq", flag, case) for case in op.attributes["cases"]]
    return _cases(e, op, [*zip(conditions, regions, strict=True), (negate(""), default)])


@rule("cf.assert", "llvm.intr.assume")
def assert_(e: Emitter, op: Op) -> None:
    e.code.guard(compare("eq", e.index(op.operands[0]), 0))


@rule("llvm.intr.lifetime.start", "memref.prefetch", "affine.prefetch")
def hint(e: Emitter, op: Op) -> list[Held]:
    return [number(0)] * len(op.results)
