"""A small module that holds chosen ops of a long one, with what a pattern would look at.

MLIR's pattern drivers number every value of a function for each op that they log, so their time
grows with the square of its length. On an excerpt it is bounded.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from workbench.ir.attributes import SymbolRef
from workbench.ir.bindings import ir
from workbench.ir.model import Op, Value
from workbench.ir.native.modules import bytecode_of
from workbench.ir.snapshot import Snapshot
from workbench.lowering.op_paths import native_children
from workbench.passes.building import attributes_of, nested_ops

_LOGGED_LINES = 1500
_WHOLE_OPS = 60
"""An op with no more than this inside it is copied whole."""
_USERS = 3
_OUTSIDE = "workbench.elsewhere"
"""Stands for the ops that were left out, as the maker or the user of a value."""


def is_too_long_to_log(snapshot: Snapshot) -> bool:
    return snapshot.text.count("\n") > _LOGGED_LINES


@dataclass(frozen=True)
class Excerpt:
    snapshot: Snapshot
    asked: list[Op]
    """Those of the wanted ops that there was room for."""
    originals: list[Op]
    """Every op that was copied, in the order of the text."""

    def copies(self) -> dict[Op, Op]:
        """The excerpt's op for each original."""
        copied = (op for op in self.snapshot.module.walk() if op.name != _OUTSIDE)
        return dict(zip(self.originals, copied, strict=False))


def excerpt(snapshot: Snapshot, wanted: Iterable[Op], most_ops: int) -> Excerpt:
    """Takes the wanted ops in their order, until it has about `most_ops`."""
    choice, asked = _Choice(snapshot.module), []
    for op in wanted:
        if choice.size >= most_ops:
            break
        choice.add_with_neighbours(op)
        asked.append(op)
    plan = choice.plan(snapshot.module)
    data = snapshot.apply(_copy_module, plan)
    return Excerpt(Snapshot(data, snapshot.build), asked, list(choice.walk(snapshot.module)))


_Plan = list[tuple[int, "_Plan | None"]]
"""The children to copy, each by its index: whole for `None`, or else with those of its own."""


class _Choice:
    def __init__(self, module: Op) -> None:
        self.size = 0
        self._whole: set[Op] = set()
        self._shells: set[Op] = {module}
        self._users: defaultdict[Value, list[Op]] = defaultdict(list)
        self._symbols: defaultdict[str | None, list[Op]] = defaultdict(list)
        for op in module.walk():
            for operand in op.operands:
                self._users[operand].append(op)
            if op.symbol:
                self._symbols[op.symbol].append(op)
        for op in module.children():
            if any(name.startswith("transform.") for name in (op.name, *op.attributes)):
                self._whole.add(op)

    def add_with_neighbours(self, op: Op) -> None:
        makers = [*_makers([op])]
        users = [user for result in op.results for user in self._users[result][:_USERS]]
        for each in (op, *makers, *_makers(makers), *users):
            self._add(each)

    def _add(self, op: Op) -> None:
        if op in self._shells or not self._whole.isdisjoint((op, *op.ancestors())):
            return
        while op.parent and op.parent.parent and _is_small(op.parent):
            op = op.parent
        if op.successors:  # the blocks of a long region are joined into one
            return
        is_whole = _is_small(op)
        (self._whole if is_whole else self._shells).add(op)
        copied = list(op.walk()) if is_whole else [op]
        self.size += len(copied)
        named = (v for each in copied for v in each.attributes.values() if isinstance(v, SymbolRef))
        needed = [each for symbol in named for each in self._symbols[symbol.path[-1]]]
        for each in (*needed, *([] if is_whole else _ends(op)), *filter(None, [op.parent])):
            self._add(each)

    def _chosen(self, op: Op) -> Iterator[tuple[int, Op]]:
        """The children to copy, with the one terminator of each region last."""
        ends, first = _ends(op), 0
        for region in op.regions:
            inside = [child for block in region for child in block.ops]
            chosen = [
                (index, child)
                for index, child in enumerate(inside, first)
                if child in self._whole or child in self._shells
                if child in ends or not _is_terminator(child)
            ]
            yield from sorted(chosen, key=lambda pair: pair[1] in ends)
            first += len(inside)

    def plan(self, op: Op) -> _Plan:
        pairs = self._chosen(op)
        return [(at, None if child in self._whole else self.plan(child)) for at, child in pairs]

    def walk(self, op: Op) -> Iterator[Op]:
        yield op
        for _, child in self._chosen(op):
            yield from child.walk() if child in self._whole else self.walk(child)


def _makers(ops: Iterable[Op]) -> Iterator[Op]:
    owners = (operand.owner for op in ops for operand in op.operands)
    return (owner for owner in owners if isinstance(owner, Op))


def _is_small(op: Op) -> bool:
    if sum(len(block.ops) for region in op.regions for block in region) > _WHOLE_OPS:
        return False
    return next(islice(op.walk(), _WHOLE_OPS, None), None) is None


def _is_terminator(op: Op) -> bool:
    return bool(op.block and op is op.block.ops[-1] and not op.block.parent.name.endswith("module"))


def _ends(op: Op) -> list[Op]:
    """For each region, the last terminator that leaves it."""
    lasts = ([block.ops[-1] for block in region if block.ops] for region in op.regions)
    leaving = ([end for end in ends if not end.successors] for ends in lasts)
    return [end for ends in leaving for end in ends[-1:] if _is_terminator(end)]


def _copy_module(module: Any, plan: _Plan) -> bytes:
    copier = _Copier()
    copy = copier.copy_shell(module, plan)
    copier.add_missing_users()
    return bytecode_of(copy)


class _Copier:
    """In the worker."""

    def __init__(self) -> None:
        self._copies: dict[Any, Any] = {}

    def copy_shell(self, op: Any, plan: _Plan) -> Any:
        operands = [self._copy_of(each) for each in op.operands]
        types = [result.type for result in op.results]
        shell = ir.Operation.create(
            op.name, types, operands, attributes_of(op), regions=len(op.regions), loc=op.location
        ).operation
        blocks = []
        for region, new_region in zip(op.regions, shell.regions, strict=True):
            for entry in islice(region, 1):
                block = new_region.blocks.append(*(each.type for each in entry.arguments))
                self._copies.update(zip(entry.arguments, block.arguments, strict=True))
                blocks += [block] * sum(len(each.operations) for each in region)
        children = native_children(op)
        for index, inner in plan:
            child = children[index]
            with ir.InsertionPoint(blocks[index]):
                copy = self._copy_whole(child) if inner is None else self.copy_shell(child, inner)
            self._copies.update(zip(child.results, copy.results, strict=True))
        return shell

    def _copy_whole(self, op: Any) -> Any:
        copy = op.clone(False).operation
        ops = [copy, *nested_ops(copy)]
        blocks = (block for each in ops for region in each.regions for block in region)
        own = {value for block in blocks for value in block.arguments}
        own.update(result for each in ops for result in each.results)
        for each in ops:
            for index, operand in enumerate(each.operands):
                if operand not in own:
                    each.operands[index] = self._copy_of(operand)
        ir.InsertionPoint.current.insert(copy)
        return copy

    def _copy_of(self, value: Any) -> Any:
        return self._copies.get(value) or ir.Operation.create(_OUTSIDE, [value.type]).result

    def add_missing_users(self) -> None:
        """Without them a value would be dead, or seem to have one use."""
        for original, copy in self._copies.items():
            had, has = (sum(1 for _ in islice(each.uses, 2)) for each in (original, copy))
            if had > has and not isinstance(copy.owner, ir.Block):
                with ir.InsertionPoint.after(copy.owner):
                    ir.Operation.create(_OUTSIDE, [], [copy] * (had - has))
