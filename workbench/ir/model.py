"""IR as plain data: what the interpreter and the views read. It holds no MLIR objects."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # importing it takes NumPy, which lowering alone does not need
    from workbench.ir.types import Type


def consecutive(counts: Iterable[int]) -> list[slice]:
    """Slices of these lengths, one after the other."""
    return [slice(*ends) for ends in pairwise(accumulate(counts, initial=0))]


@dataclass(eq=False, slots=True, repr=False)
class Value:
    name: str
    """As the stage's text spells it: `%19`, `%arg0`, `%3#1`. Unique only within its region."""
    type: Type
    owner: Op | Block
    index: int

    def __repr__(self) -> str:
        return f"{self.name}: {self.type}"


@dataclass(eq=False, slots=True, repr=False)
class Block:
    parent: Op
    arguments: list[Value] = field(default_factory=list)
    ops: list[Op] = field(default_factory=list)

    @property
    def region(self) -> list[Block]:
        return next(region for region in self.parent.regions if self in region)


@dataclass(eq=False, slots=True, repr=False)
class Op:
    name: str
    attributes: dict[str, Any]
    """Properties and discardable attributes together; see `ir.attributes`."""
    line: int
    """In the stage's text, from 1. An op that the printer leaves out has its parent's line."""
    block: Block | None
    operands: list[Value] = field(default_factory=list)
    results: list[Value] = field(default_factory=list)
    regions: list[list[Block]] = field(default_factory=list)
    successors: list[Block] = field(default_factory=list)

    @property
    def parent(self) -> Op | None:
        return self.block.parent if self.block else None

    @property
    def symbol(self) -> str | None:
        name: str | None = self.attributes.get("sym_name")
        return name

    def operand_groups(self) -> list[list[Value]]:
        """The operands, split as `operandSegmentSizes` says."""
        return [self.operands[each] for each in consecutive(self.attributes["operandSegmentSizes"])]

    def children(self) -> Iterator[Op]:
        return (op for region in self.regions for block in region for op in block.ops)

    def walk(self) -> Iterator[Op]:
        """This op and all inside it, in the order of the text."""
        pending = [self]
        while pending:
            op = pending.pop()
            yield op
            if op.regions:
                pending.extend(reversed(list(op.children())))

    def ancestors(self) -> Iterator[Op]:
        op = self.parent
        while op is not None:
            yield op
            op = op.parent

    def __repr__(self) -> str:
        return f"<{self.name} at line {self.line}>"


def values_in(op: Any) -> list[Any]:
    """The values that an op defines: its results and its blocks' arguments. It may be native."""
    arguments = (value for region in op.regions for block in region for value in block.arguments)
    return [*op.results, *arguments]
