"""Writes out a region of several blocks.

A block that has one way in stands where the branch to it does. Each other one is a *head*: a loop
of its own, to which the variable `at` leads.
"""

from collections import Counter

from workbench.interpreter.dialects.cf import cases_of, shares_of
from workbench.interpreter.engine.definitions import operands_of
from workbench.interpreter.fast.scalar.control import forever, holds
from workbench.interpreter.fast.scalar.source import Source
from workbench.ir.model import Block, Op, Value

_LONGEST_CHAIN = 12


def heads_of(blocks: list[Block]) -> list[Block]:
    ways_in = Counter(to for block in blocks for to in block.ops[-1].successors)
    depths, pending = {blocks[0]: 0}, [blocks[0]]
    while pending:
        block = pending.pop()
        for to in block.ops[-1].successors:
            if to not in depths:
                depths[to] = 0 if ways_in[to] > 1 else (depths[block] + 1) % _LONGEST_CHAIN
                pending.append(to)
    return [block for block, depth in depths.items() if not depth]


class BlockGraph:
    def __init__(self, source: Source, heads: list[Block]) -> None:
        self._source = source
        self._numbers = {head: number for number, head in enumerate(heads)}

    def write(self) -> None:
        first, *others = self._numbers
        if not others and not first.ops[-1].successors:
            return self._block(first, first)
        with self._source.indented("while True"):
            self._choose(list(self._numbers))

    def _choose(self, heads: list[Block]) -> None:
        source, half = self._source, len(heads) // 2
        if not half:
            with source.indented(forever(source, heads[0].ops[-1])):
                self._block(heads[0], heads[0])
            return
        with source.indented(f"if at < {self._numbers[heads[half]]}"):
            self._choose(heads[:half])
        with source.indented("else"):
            self._choose(heads[half:])

    def _block(self, block: Block, head: Block) -> None:
        source, end = self._source, block.ops[-1]
        source.write(block.ops[:-1])
        if source.machine.compiler.meanings[end] is operands_of:
            source.line(f"return ({source.names(end.operands)})")
        elif not end.successors:
            source.line(f"return {source.general_call(end)}", end)
        elif source.means(end, "cf.br"):
            self._jump(end.successors[0], end.operands, head)
        elif source.means(end, "cf.switch"):
            self._switch(end, head)
        else:
            (condition,), taken, not_taken = end.operand_groups()
            with source.indented(f"if {holds(source, end, condition)}", end):
                self._jump(end.successors[0], taken, head)
            self._jump(end.successors[1], not_taken, head)

    def _switch(self, end: Op, head: Block) -> None:
        source, (flag, *passed) = self._source, end.operands
        default, *ways = zip(end.successors, (passed[s] for s in shares_of(end)), strict=True)
        source.line(f"flag = {source.bound(source.site(end).defined)}({source.name(flag)})", end)
        for case, way in zip(cases_of(end).tolist(), ways, strict=True):
            with source.indented(f"if flag == {case:d}"):
                self._jump(*way, head)
        self._jump(*default, head)

    def _jump(self, to: Block, passed: list[Value], head: Block) -> None:
        self._source.assign(to.arguments, passed)
        if to is head:
            self._source.line("continue")
        elif to in self._numbers:
            self._source.line(f"at = {self._numbers[to]}; break")
        else:
            self._block(to, head)
