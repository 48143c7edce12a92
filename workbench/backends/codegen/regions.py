"""The control flow that several dialects share: loops, branches, and regions of many blocks."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

from workbench.backends.codegen.cells import Cells
from workbench.backends.codegen.emit import Index, Scalar, compare, scalar, select
from workbench.backends.codegen.flow import (
    Point,
    begin,
    branch,
    jump,
    label,
    loop,
    nest,
    scope,
    when,
)
from workbench.backends.codegen.frame import Frame
from workbench.backends.codegen.numbers import ceiling_divide
from workbench.backends.codegen.target import EXIT, machine, team
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import TensorType, Type, VectorType

_WORTH_A_TEAM = 256
_NEEDS_THE_TEAM = ("linalg.", "gpu.", "xegpu.", "func.call", "memref.copy", "llvm.call")


def types_of(values: Sequence[Value]) -> list[Type]:
    return [value.type for value in values]


def carrying(frame: Frame, op: Op, initial: Sequence[Value]) -> Cells:
    cells = Cells(types_of(initial))
    cells.set([frame.values[v] for v in initial], [frame.is_spare(v, op) for v in initial])
    return cells


def counted_loop(
    frame: Frame, op: Op, bounds: Sequence[Index], initial: Sequence[Value], predicate: str = "slt"
) -> list[Any]:
    start, stop, step = bounds
    cells = carrying(frame, op, initial)
    with solo_if_scalar(op), loop(start, stop, step, predicate) as index, team().iteration():
        cells.set(frame.run(op.regions[0][0], [index, *cells.get()]))
    return cells.get()


def first_of(
    frame: Frame, op: Op, choices: Sequence[tuple[Scalar | None, list[Block]]]
) -> list[Any]:
    """Runs the first region whose condition holds. The last has none."""
    cells, after = Cells(types_of(op.results)), label()
    for condition, region in choices:
        then, otherwise = label(), label()
        if condition is not None:
            branch(condition, then, otherwise)
            begin(then)
        with scope(), team().perhaps():
            cells.set(frame.run(region[0]) if region else [])
        jump(after)
        begin(after if condition is None else otherwise)
    return cells.get()


def _suits_one_thread(op: Op, allowed: tuple[str, ...] = ()) -> bool:
    for inner in op.walk():
        if inner.name.startswith(_NEEDS_THE_TEAM) or (
            inner is not op and inner.name.endswith(allowed)
        ):
            return False
        for type_ in types_of(inner.results):
            if isinstance(type_, TensorType):
                return False
            if isinstance(type_, VectorType) and prod(type_.shape) >= _WORTH_A_TEAM:
                return False
    return True


@contextmanager
def solo_if_scalar(op: Op) -> Iterator[None]:
    """Leaves a loop to one thread where the team would only wait at a barrier after each store."""
    if team().size > 1 and not op.results and _suits_one_thread(op, (".parallel", ".forall")):
        with machine().touching_anything(), team().leader():
            yield
    else:
        yield


@contextmanager
def parallel_loop(
    op: Op, starts: Sequence[Index], stops: Sequence[Index], steps: Sequence[Index]
) -> Iterator[Point]:
    """Spreads the iterations over the team where each is small and none carries a result."""
    counts = [
        ceiling_divide(scalar(b) - a, scalar(s))
        for a, b, s in zip(starts, stops, steps, strict=True)
    ]
    counts = [select(compare("sgt", count, 0), count, 0) for count in counts]

    def indices(point: Point) -> Point:
        return tuple(i * s + a for i, a, s in zip(point, starts, steps, strict=True))

    if team().size > 1 and not op.results and _suits_one_thread(op):
        with machine().touching_anything(), team().spread(counts) as point:
            yield indices(point)
    else:
        with nest(counts) as point, team().iteration():
            yield indices(point)


def run_region(
    frame: Frame, blocks: list[Block], arguments: Sequence[Any], results: Sequence[Type]
) -> list[Any]:
    """Lowers a region of any number of blocks, and gives what it returns."""
    if len(blocks) == 1 and not blocks[0].ops[-1].name.endswith(".unreachable"):
        return frame.run(blocks[0], arguments)
    labels = {block: label() for block in blocks}
    cells = {block: Cells(types_of(block.arguments)) for block in blocks}
    returned, after = Cells(results), label()

    def go(block: Block, values: Sequence[Any]) -> None:
        with team().perhaps():
            cells[block].set(values)
            team().settle()
        jump(labels[block])

    for block in _dominators_first(blocks[0]):
        last = block.ops[-1]
        if block is not blocks[0]:
            begin(labels[block])
            team().settled()
        with scope():
            operands = frame.run(block, arguments if block is blocks[0] else cells[block].get())
            if last.successors:
                _branch(frame, last, operands, go)
            elif last.name.endswith(".unreachable"):
                jump(EXIT)
            else:
                returned.set(operands)
                team().settle()
                jump(after)
    begin(after)
    team().settled()
    return returned.get() if results else []


def _branch(
    frame: Frame, op: Op, operands: list[Any], go: Callable[[Block, Sequence[Any]], None]
) -> None:
    if op.name.endswith(".br"):
        return go(op.successors[0], operands)
    (flag,), first, rest = frame.groups(op)
    if op.name.endswith(".cond_br"):
        cases, default = [(flag, op.successors[0], first)], (op.successors[1], rest)
    else:
        cases, default, given = [], (op.successors[0], first), iter(rest)
        values = op.attributes["case_values"].array() if op.successors[1:] else ()
        for value, block in zip(values, op.successors[1:], strict=True):
            cases.append(
                (compare("eq", flag, int(value)), block, [next(given) for _ in block.arguments])
            )
    for condition, block, values in cases:
        with when(condition):
            go(block, values)
            begin(label())
    go(*default)


def _dominators_first(entry: Block) -> list[Block]:
    """The reachable blocks, each after the one that it was first reached from."""
    order, seen = [entry], {entry}
    for block in order:
        for successor in block.ops[-1].successors:
            if successor not in seen:
                seen.add(successor)
                order.append(successor)
    return order
