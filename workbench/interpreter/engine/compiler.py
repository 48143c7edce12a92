"""Turns each block of a function into a Python function that calls its ops' meanings in order.

Values become local variables, so a scalar op costs little more than its meaning. Nothing that the
user wrote enters the generated source: it holds only numbered names.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import islice
from types import CodeType, TracebackType
from typing import TYPE_CHECKING, Any

from workbench.interpreter.engine.branches import ControlFlowGraph
from workbench.interpreter.engine.definitions import (
    Definition,
    Meaning,
    Region,
    definition_of,
    operands_of,
)
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import guard_meaning
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import TensorType, VectorType
from workbench.runs.request import Unsupported

if TYPE_CHECKING:
    from workbench.interpreter.engine.machine import Machine


class Compiler:
    """Prepares the ops of one run, and joins their meanings into Python functions."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.sites: dict[Op, Site] = {}
        self.definitions: dict[Op, Definition] = {}
        self.meanings: dict[Op, Meaning] = {}
        self._namespace: dict[str, Any] = {"partial": partial}
        self._numbers: dict[Any, int] = {}
        self._regions: dict[Block, tuple[Region, int]] = {}
        self._captures: dict[Block, list[Value]] = {}
        self._ops_by_line: dict[CodeType, list[Op | None]] = {}
        self._unknown: list[Op] = []
        self._guarding = False

    def region(self, blocks: list[Block]) -> Region:
        """Compiles a region to a function that takes its `captures`, and then its arguments."""
        if len(blocks) == 1 and not blocks[0].ops[-1].successors:
            return self._block(blocks[0])
        needs = {block: self.needs(block) for block in blocks}
        shared = {value for values in needs.values() for value in values}
        steps = [self._block(block, shared) for block in blocks]
        return ControlFlowGraph(self.machine, blocks, steps, self.captures(blocks)).run

    def captures(self, blocks: list[Block]) -> list[Value]:
        """The values that a region uses and does not define."""
        inside = set(blocks)
        needs = (value for block in blocks for value in self.needs(block))
        return list(dict.fromkeys(value for value in needs if _home(value) not in inside))

    def closure(self, blocks: list[Block], values: Iterator[Any]) -> Region | None:
        """A region as its op's meaning gets it. Its captures are the next of `values`."""
        if not blocks or not blocks[0].ops:
            return None
        region, captures = self._regions[blocks[0]]
        return partial(region, *islice(values, captures))

    def function(
        self, parameters: str, lines: list[tuple[str, Op | None]], namespace: dict[str, Any]
    ) -> Region:
        """Compiles a body, each line of which may belong to an op."""
        name, body = f"f{len(self._ops_by_line)}", "".join(f"\n {text}" for text, _ in lines)
        exec(_compiled(f"def {name}({parameters}):{body}"), namespace)
        function: Region = namespace.pop(name)
        self._ops_by_line[function.__code__] = [None, *(op for _, op in lines)]
        return function

    def guard_meanings(self) -> None:
        """Makes every op handle undefined operands. Until one appears, none pays for that."""
        if not self._guarding:
            for op, meaning in self.meanings.items():
                self._name("op", op, guard_meaning(self.sites[op], self.definitions[op], meaning))
            self._guarding = True

    def refuse_unknown_ops(self) -> None:
        first = {op.name: op for op in sorted(self._unknown, key=lambda op: -op.line)}
        if ops := sorted(first.values(), key=lambda op: op.line):
            listed = ", ".join(f"{op.name} (line {op.line})" for op in ops[:8])
            more = f" and {len(ops) - 8} more" if len(ops) > 8 else ""
            raise Unsupported(
                f"The interpreter cannot run {listed}{more}. "
                "Give an op a meaning with @wb.define_op, or run another stage.",
                ops[0].line,
            )

    def running_site(self, traceback: TracebackType | None) -> Site | None:
        """The innermost op that was running when an exception was raised."""
        op = None
        while traceback:
            if ops := self._ops_by_line.get(traceback.tb_frame.f_code):
                op = ops[traceback.tb_lineno - 1] or op
            traceback = traceback.tb_next
        return self.sites.get(op) if op else None

    def needs(self, block: Block) -> list[Value]:
        """The values that a block uses and does not define."""
        if block not in self._captures:
            used = (value for op in block.ops for value in self.uses(op))
            self._captures[block] = list(dict.fromkeys(v for v in used if _home(v) is not block))
        return self._captures[block]

    def uses(self, op: Op) -> list[Value]:
        """Lists an op's operands, and then the captures of each of its regions."""
        return op.operands + [value for region in op.regions for value in self.captures(region)]

    def _name(self, prefix: str, thing: Any, bound: Any = None) -> str:
        name = f"{prefix}{self._numbers.setdefault(thing, len(self._numbers))}"
        if bound is not None:
            self._namespace[name] = bound
        return name

    def _list(self, values: list[Value]) -> str:
        return "".join(f"{self._name('v', value)}, " for value in values)

    def _block(self, block: Block, shared: set[Value] | None = None) -> Region:
        """In a graph of blocks, `shared` values come from one dict and go to another."""
        lines: list[tuple[str, Op | None]] = []
        if shared is None:
            parameters = self._list(self.needs(block) + block.arguments)
        else:
            parameters = f"known, made, {self._list(block.arguments)}"
            for value in self.needs(block):
                lines.append((f"{self._name('v', value)} = known[{self._key(value)}]", None))
        last_user = {value: op for op in block.ops for value in self.uses(op)}

        def defined(values: list[Value], op: Op) -> None:
            for value in values:
                variable = self._name("v", value)
                if shared and value in shared:
                    lines.append((f"made[{self._key(value)}] = {variable}", op))
                if watcher := self.machine.watchers.get(value):
                    lines.append((f"{self._name('watch', value, watcher)}({variable})", op))

        defined(block.arguments, block.parent)
        for op in block.ops:
            dead = [v for v in dict.fromkeys(self.uses(op)) if last_user[v] is op and _is_large(v)]
            lines.append((self._statement(op, dead, in_graph=shared is not None), op))
            defined(op.results, op)
            if dead and op is not block.ops[-1]:
                lines.append((f"del {self._list(dead)}", op))
        return self.function(parameters, [*lines, ("return ()", None)], self._namespace)

    def _key(self, value: Value) -> str:
        return self._name("key", value, value)

    def _statement(self, op: Op, dead: list[Value], in_graph: bool) -> str:
        regions = "".join(f"{self._closure(region)}, " for region in op.regions)
        definition = definition_of(op.name)
        if definition is None:
            self._unknown.append(op)
            return "pass"
        site = self.sites[op] = Site(op, self.machine)
        self.definitions[op] = definition
        meaning = self.meanings[op] = self.machine.prepare(site, definition)
        called = guard_meaning(site, definition, meaning) if self._guarding else meaning
        name = self._name("op", op, called)
        arguments = self._list(op.operands) + (f"regions=({regions})" if regions else "")
        if (
            definition.elementwise
            and op.operands[0] in dead
            and op.operands[0] not in op.operands[1:]
        ):
            # With no other reference left, NumPy computes in the operand's own memory.
            first = self._name("v", op.operands[0])
            arguments = arguments.replace(first, f"({first}, {first} := None)[0]", 1)
        call = f"({arguments})" if meaning is operands_of else f"{name}({arguments})"
        if definition.terminator:
            return f"return None, {call}" if in_graph and not op.successors else f"return {call}"
        if definition.gives_one(op):
            return f"{self._name('v', op.results[0])} = {call}"
        return f"{self._list(op.results)}= {call}" if op.results else call

    def _closure(self, blocks: list[Block]) -> str:
        if not blocks or not blocks[0].ops:
            return "None"
        region, captures = self.region(blocks), self.captures(blocks)
        self._regions[blocks[0]] = region, len(captures)
        return f"partial({self._name('region', blocks[0], region)}, {self._list(captures)})"


def _home(value: Value) -> Block | None:
    return value.owner if isinstance(value.owner, Block) else value.owner.block


def _is_large(value: Value) -> bool:
    """Whether it may be an array; in the body of a linalg op, a scalar is one too."""
    home = _home(value)
    in_linalg = home is not None and home.parent.name.startswith("linalg.")
    return in_linalg or isinstance(value.type, VectorType | TensorType)


@lru_cache(maxsize=512)
def _compiled(source: str) -> CodeType:
    return compile(source, "<mlir>", "exec", optimize=0)  # templates count on their asserts
