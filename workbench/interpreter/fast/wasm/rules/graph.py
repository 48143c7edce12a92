"""Turns blocks and branches into WebAssembly's nested blocks and loops, by their dominators."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack

from workbench.interpreter.dialects.cf import cases_of, shares_of
from workbench.interpreter.engine.definitions import operands_of
from workbench.interpreter.engine.flow_graph import FlowGraph
from workbench.interpreter.fast.wasm.code import Expr, Unsuited, compare
from workbench.interpreter.fast.wasm.elements import is_true
from workbench.interpreter.fast.wasm.emitter import Emitter, rule
from workbench.interpreter.fast.wasm.rules.control import operands_taken, write_region
from workbench.interpreter.fast.wasm.values import Held, TensorRef
from workbench.ir.flags import promises_of
from workbench.ir.model import Block, Op, Value
from workbench.ir.types import Type

Leave = Callable[[Block, Block | None, list[Held]], None]
"""Writes a way out of the graph: from which block, to which (none for a return), and with what."""


class GraphWriter:
    def __init__(self, e: Emitter, graph: FlowGraph, leave: Leave) -> None:
        if not graph.is_reducible:
            raise Unsuited
        self._e, self._graph, self._leave = e, graph, leave
        self._loops: dict[Block, str] = {}
        self._ends: dict[Block, str] = {}
        """The label of the WebAssembly block that ends where this one starts."""
        self._variables: dict[Block, list[Held]] = {}
        self._joins: dict[Block, list[Block]] = defaultdict(list)
        for block, dominator in graph.dominator.items():
            if len(graph.entrances(block)) > 1:
                self._joins[dominator].append(block)

    def write(self, arguments: list[Held]) -> None:
        self._given = dict(zip(self._graph.entry.arguments, arguments, strict=True))
        self._pass(self._graph.entry, arguments)
        self._write(self._graph.entry)

    def _write(self, block: Block) -> None:
        """Writes a block, and after it those that it dominates."""
        e, joins = self._e, self._joins[block]
        with ExitStack() as loop:
            if self._graph.latches(block):
                self._loops[block] = loop.enter_context(e.code.block("loop"))
                e.tick()
            for join in reversed(joins):
                self._ends[join] = e.code.name("label")
                e.code.add(f"block {self._ends[join]}")
            e.write_block(block)
            self._branch(block, block.ops[-1])
            for join in joins:
                e.code.add("end")
                self._write(join)

    def _branch(self, block: Block, end: Op) -> None:
        e = self._e
        if e.means(end, "cf.br"):
            self._jump(block, end.successors[0], end.operands)
        elif e.means(end, "cf.cond_br"):
            (condition,), taken, not_taken = end.operand_groups()
            with e.code.when(is_true(e.condition(end, condition))):
                self._jump(block, end.successors[0], taken)
            self._jump(block, end.successors[1], not_taken)
        elif e.means(end, "cf.switch"):
            flag, passed = e.condition(end, end.operands[0]), end.operands[1:]
            default, *ways = zip(end.successors, (passed[s] for s in shares_of(end)), strict=True)
            for case, way in zip(cases_of(end).tolist(), ways, strict=True):
                with e.code.when(compare("eq", flag, case)):
                    self._jump(block, *way)
            self._jump(block, *default)
        elif _is_yield(e, end):
            self._leave(block, None, operands_taken(e, end))
        elif e.means(end, "llvm.unreachable"):
            e.hand_over_op(end)
        else:
            raise Unsuited

    def _jump(self, block: Block, to: Block, operands: Sequence[Value]) -> None:
        graph, passed = self._graph, [self._e[value] for value in operands]
        if to not in graph.order:
            return self._leave(block, to, passed)
        self._pass(to, passed)
        if graph.order[to] <= graph.order[block]:
            self._e.code.add(f"br {self._loops[to]}")
        elif to in self._ends:
            self._e.code.add(f"br {self._ends[to]}")
        else:
            self._write(to)

    def _pass(self, to: Block, passed: list[Held]) -> None:
        e = self._e
        if len(self._graph.predecessors[to]) + (to is self._graph.entry) == 1:
            if to is not self._graph.entry and any(isinstance(x, TensorRef) for x in passed):
                raise Unsuited
            return e.bind(to.arguments, passed)
        if any(isinstance(held, TensorRef) for held in passed):
            raise Unsuited
        if to not in self._variables:
            self._variables[to] = [
                e.arrays.variable(value.type, not self._is_counter(value, set()))
                for value in to.arguments
            ]
            e.bind(to.arguments, self._variables[to])
        e.arrays.assign(self._variables[to], passed)

    def _is_counter(self, value: Value, assumed: set[Value]) -> bool:
        """Whether it only ever gets sums of defined integers, so that it needs no note."""
        owner, e = value.owner, self._e
        if value in assumed:
            return True
        assumed.add(value)
        if (owner if isinstance(owner, Block) else owner.block) not in self._graph.order:
            return isinstance(e[value], Expr) and not e[value].note
        if isinstance(owner, Op):
            is_sum = e.means(
                owner, "arith.addi", "arith.subi", "arith.constant", "llvm.mlir.constant"
            )
            operands = (self._is_counter(operand, assumed) for operand in owner.operands)
            return is_sum and not promises_of(owner) and all(operands)
        given = self._given.get(value)
        if given is not None and (not isinstance(given, Expr) or given.note):
            return False
        ends = (block.ops[-1] for block in self._graph.predecessors[owner])
        incoming = (passed[value.index] for end in ends for passed in _passed_to(end, owner))
        return all(self._is_counter(each, assumed) for each in incoming)


def _is_yield(e: Emitter, end: Op) -> bool:
    """Whether a terminator only hands on its operands. A check wraps the run's own meaning."""
    return e.compiler.definitions[end].prepare(e.compiler.sites[end]) is operands_of


def _passed_to(end: Op, block: Block) -> list[Sequence[Value]]:
    if "case_operand_segments" in end.attributes:
        groups = [end.operands[1:][share] for share in shares_of(end)]
    else:
        groups = end.operand_groups()[1:] if len(end.successors) == 2 else [end.operands]
    return [group for group, to in zip(groups, end.successors, strict=True) if to is block]


def inline(
    e: Emitter, blocks: list[Block], arguments: list[Held], types: Sequence[Type]
) -> list[Held]:
    """Writes a region of any number of blocks in place, and returns what it gives."""
    if len(blocks) == 1 and _is_yield(e, blocks[0].ops[-1]):
        return write_region(e, blocks, arguments)
    results = [e.arrays.variable(type_) for type_ in types]
    with e.code.block() as done:

        def leave(block: Block, to: Block | None, passed: list[Held]) -> None:
            e.arrays.assign(results, passed)
            e.code.add(f"br {done}")

        GraphWriter(e, FlowGraph(blocks[0]), leave).write(arguments)
    return results


@rule("scf.execute_region")
def execute_region(e: Emitter, op: Op) -> list[Held]:
    return inline(e, op.regions[0], [], [value.type for value in op.results])


def write_natural_loop(e: Emitter, header: Block, body: set[Block]) -> None:
    """Writes the loop that starts at `header` as all of the compiled code."""
    graph = FlowGraph(header, body)
    wanted = {v for block in header.region if block not in body for v in e.compiler.needs(block)}

    def leave(block: Block, to: Block | None, passed: list[Held]) -> None:
        passed_through = (each for each in graph.order if graph.dominates(each, block))
        made = (
            v
            for b in passed_through
            for v in (*b.arguments, *(r for op in b.ops for r in op.results))
        )
        e.leave(to, passed, [value for value in made if value in wanted])

    GraphWriter(e, graph, leave).write([e[value] for value in header.arguments])
