"""Carries IR from the worker to the caller as `ir.model` objects.

It travels as nested tuples that name values by number: pickling the linked objects themselves
would recurse along every chain of blocks.
"""

from collections.abc import Iterable
from typing import Any

from workbench.contexts import collection_paused
from workbench.ir.bindings import ir
from workbench.ir.generic_form import revealed
from workbench.ir.model import Block, Op, Value
from workbench.ir.native.export_attributes import AttributeExporter
from workbench.ir.native.export_flags import flags_on
from workbench.ir.native.modules import line_in_text, opened
from workbench.ir.unreadable import Remade, without_descriptor_slices

FlatOp = tuple[Any, ...]


@collection_paused()
def flatten_text(text: str) -> FlatOp:
    with opened(text) as module:
        return flatten(module, text)


def flatten_remade(data: Remade, text: str) -> FlatOp:
    """Only parsing gives the lines, so those come from a likeness that can be parsed."""
    likeness = flatten_text(without_descriptor_slices(text))
    with opened(data) as module:
        return _on_lines_of(likeness, flatten(module, text))


def _on_lines_of(likeness: FlatOp, op: FlatOp) -> FlatOp:
    name, attributes, _, operands, results, regions, successors = op
    regions = [
        [
            (arguments, list(map(_on_lines_of, like, ops)))
            for (_, like), (arguments, ops) in zip(*pair, strict=True)
        ]
        for pair in zip(likeness[5], regions, strict=True)
    ]
    return name, attributes, likeness[2], operands, results, regions, successors


def flatten(module: Any, text: str) -> FlatOp:
    """Runs in the worker, on a module that was parsed from `text`."""
    return Flattener(module, text).op(module, 1, {})


class Flattener:
    """A class, since closures that call each other would keep the module's context alive."""

    def __init__(self, module: Any, text: str) -> None:
        self._exporter = AttributeExporter(text)
        self._lines = text.encode().split(b"\n")
        self._names = ir.AsmState(module)
        self._numbers: dict[Any, int] = {}

    def op(self, op: Any, parent_line: int, siblings: dict[Any, int]) -> FlatOp:
        line, name = line_in_text(op.location) or parent_line, revealed(op.name)
        text, regions = b"".join(self._lines[line - 1 : line]), op.regions
        return (
            name,
            self._exporter.attributes_of(op) | flags_on(text, name),
            line,
            [self._number(operand) for operand in op.operands],
            self._define(op.results, self.result_names(op)),
            [self._region(regions[at], line) for at in range(len(regions))],
            [siblings[block] for block in op.successors],
        )

    def result_names(self, op: Any) -> list[str]:
        return [result.get_name(self._names) for result in op.results]

    def argument_name(self, argument: Any) -> str:
        return str(argument.get_name(self._names))

    def _region(self, region: Any, line: int) -> list[tuple[Any, ...]]:
        blocks = {block: index for index, block in enumerate(region.blocks)}
        return [
            (
                self._define(block.arguments, map(self.argument_name, block.arguments)),
                [self.op(op.operation, line, blocks) for op in block],
            )
            for block in blocks
        ]

    def _define(self, values: Any, names: Iterable[str]) -> list[tuple[Any, ...]]:
        return [
            (self._number(value), name, self._exporter.type(value.type))
            for value, name in zip(values, names, strict=True)
        ]

    def _number(self, value: Any) -> int:
        return self._numbers.setdefault(value, len(self._numbers))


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
