"""Carries IR from the worker to the caller as `ir.model` objects.

It travels as nested tuples that name values by number: pickling the linked objects themselves
would recurse along every chain of blocks.
"""

from typing import Any

from workbench.ir.bindings import ir
from workbench.ir.export_attributes import AttributeExporter
from workbench.ir.model import Block, Op, Value
from workbench.ir.native import opened

FlatOp = tuple[Any, ...]


def flatten_text(text: str) -> FlatOp:
    with opened(text) as module:
        return flatten(module, text)


def flatten(module: Any, text: str) -> FlatOp:
    """Runs in the worker, on a module that was parsed from `text`."""
    exporter = AttributeExporter(text)
    names = ir.AsmState(module)
    numbers: dict[Any, int] = {}

    def number(value: Any) -> int:
        return numbers.setdefault(value, len(numbers))

    def define(values: Any) -> list[tuple[Any, ...]]:
        return [(number(v), v.get_name(names), exporter.type(v.type)) for v in values]

    def flatten_region(region: Any, line: int) -> list[tuple[Any, ...]]:
        blocks = {block: index for index, block in enumerate(region.blocks)}
        return [
            (define(block.arguments), [flatten_op(op.operation, line, blocks) for op in block])
            for block in blocks
        ]

    def flatten_op(op: Any, parent_line: int, siblings: dict[Any, int]) -> FlatOp:
        line = getattr(op.location, "start_line", 0) if _is_in_text(op.location) else 0
        line = line or parent_line
        return (
            op.name,
            exporter.attributes_of(op),
            line,
            [number(operand) for operand in op.operands],
            define(op.results),
            [flatten_region(region, line) for region in op.regions],
            [siblings[block] for block in op.successors],
        )

    return flatten_op(module, 1, {})


def _is_in_text(location: Any) -> bool:
    return bool(location.is_a_file()) if hasattr(location, "is_a_file") else True


def rebuild(flat: FlatOp) -> Op:
    """Runs in the caller."""
    values: dict[int, Value] = {}
    uses: list[tuple[Op, list[int]]] = []

    def define(flat_values: list[tuple[Any, ...]], owner: Op | Block) -> list[Value]:
        defined = []
        for index, (number, name, type_) in enumerate(flat_values):
            values[number] = Value(name, type_, owner, index)
            defined.append(values[number])
        return defined

    def rebuild_op(flat: FlatOp, block: Block | None, siblings: list[Block]) -> Op:
        name, attributes, line, operands, results, regions, successors = flat
        op = Op(name, attributes, line, block, successors=[siblings[i] for i in successors])
        op.results = define(results, op)
        uses.append((op, operands))
        for region in regions:
            blocks = [Block(op) for _ in region]
            for inner, (arguments, ops) in zip(blocks, region, strict=True):
                inner.arguments = define(arguments, inner)
                inner.ops = [rebuild_op(child, inner, blocks) for child in ops]
            op.regions.append(blocks)
        return op

    module = rebuild_op(flat, None, [])
    for op, operands in uses:
        op.operands = [values[number] for number in operands]
    return module
