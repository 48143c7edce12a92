"""Decides which loops are worth compiling, and runs them as compiled code.

That depends on the run alone, never on the clock or on what is compiled already.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock
from typing import Any
from weakref import finalize

from workbench.interpreter.engine.definitions import USER_DEFINITIONS, Meaning
from workbench.interpreter.engine.loop_estimates import LOOPS, LoopNest, NaturalLoop, natural_loops
from workbench.interpreter.engine.loops import LONG_NEST_STEPS
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.fast.wasm.code import Unsuited
from workbench.interpreter.fast.wasm.emitter import Conflicts, Emitter
from workbench.interpreter.fast.wasm.rules import calls, masked, moves, openmp  # noqa: F401
from workbench.interpreter.fast.wasm.rules.graph import write_natural_loop
from workbench.interpreter.fast.wasm.runner import CompiledLoop, LoopRunner, is_regular
from workbench.interpreter.fast.wasm.sandbox import FRAMES_START, Sandbox, capacity
from workbench.interpreter.numeric.other_library import is_other_library
from workbench.interpreter.numeric.values import split
from workbench.ir.model import Block, Op, Value, values_in

HOT_STEPS = 500
STEPS_PER_OP = 30
"""Compiling takes as long as running `HOT_STEPS` ops plainly, and these for each op of the loop."""
_Way = tuple[Block | None, list[Any], dict[Value, Any]]


@dataclass
class _StageCode:
    """All runs of a stage share its compiled loops. `None` stands for one that cannot be."""

    loops: dict[Hashable, CompiledLoop | None] = field(default_factory=dict)
    graphs: dict[Block, dict[Block, NaturalLoop]] = field(default_factory=dict)
    top: int = FRAMES_START
    lock: Lock = field(default_factory=Lock)


_stages: dict[int, _StageCode] = {}
"""By the id of the snapshot, since an equal one has ops of its own."""


class HotLoops:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine
        self.conflicts: Conflicts = "ignore"
        self._steps: defaultdict[Op | Block, float] = defaultdict(float)
        self._refused: set[Op | Block] = set()
        self._runners: dict[CompiledLoop, LoopRunner] = {}
        self._nests: dict[Op, LoopNest] = {}
        self.sandbox: Sandbox | None = None

    @cached_property
    def _code(self) -> _StageCode:
        snapshot = self._machine.stage.snapshot
        if id(snapshot) not in _stages:
            finalize(snapshot, _stages.pop, id(snapshot), None)
        return _stages.setdefault(id(snapshot), _StageCode())

    def wrap(self, op: Site, meaning: Meaning) -> Meaning:
        """Makes the meaning of a counted loop try compiled code first."""
        if op.name not in LOOPS:
            return meaning

        def run(*operands: Any, regions: Sequence[Any]) -> Any:
            results = self.run_op(op.ir, operands, regions)
            return meaning(*operands, regions=regions) if results is None else results

        return run

    def run_op(self, op: Op, operands: Sequence[Any], regions: Sequence[Any]) -> list[Any] | None:
        """Runs a loop from its start and returns its results, or `None` if it should not."""
        if not self._may_run(op):
            return None
        captured = (value for region in regions for value in region.args)
        # A `while` may be entered midway, with what it carries in place of its operands.
        names = self._machine.compiler.uses(op)
        if op.name == "scf.while":
            names[: len(operands)] = op.regions[0][0].arguments
        given = dict(zip(names, (*operands, *captured), strict=True))
        if op not in self._nests:
            self._nests[op] = LoopNest.of(op, bool)
        nest, loop = self._nests[op], self._machine.loops.get(op)
        steps, inside = nest.steps(given), filter(None, map(self._machine.loops.get, op.walk()))
        if steps >= LONG_NEST_STEPS and any(each.outruns_compiled_code(given) for each in inside):
            return None
        # While the plain meaning watches for conflicts, no loop inside can be compiled by itself.
        is_last_chance = nest.hides_work and loop and loop.is_watched
        if not self._is_hot(op, math.inf if is_last_chance else steps, nest.size):
            return None

        def write(e: Emitter) -> None:
            e.write_op(op)
            e.leave(None, [e[value] for value in op.results], [])

        way = self._run(op, op, list(op.walk())[1:], given, write)
        return way and way[1]

    def find_loops(self, entry: Block) -> Mapping[Block, NaturalLoop]:
        """Returns the loops of a region, by their first blocks."""
        if entry not in self._code.graphs:
            self._code.graphs[entry] = natural_loops(entry)
        return self._code.graphs[entry]

    def run_blocks(
        self,
        loop: NaturalLoop,
        known: Mapping[Value, Any],
        arguments: Sequence[Any],
        last: Block | None,
    ) -> _Way | None:
        """Runs a loop of blocks from its header, which `last` led to. Returns how it was left."""
        header = loop.header
        if not self._may_run(header):
            return None
        steps = loop.own_size if last in loop.blocks else loop.steps(known)
        if not self._is_hot(header, steps, loop.size):
            return None
        needs = (v for block in loop.blocks for v in self._machine.compiler.needs(block))
        given = {v: known[v] for v in needs if v not in loop.made}
        given |= zip(header.arguments, arguments, strict=True)
        ops = [each for block in loop.blocks for op in block.ops for each in op.walk()]
        return self._run(
            header,
            header.parent,
            ops,
            given,
            lambda e: write_natural_loop(e, header, set(loop.blocks)),
        )

    def _may_run(self, loop: Op | Block) -> bool:
        return self._machine.is_serial and loop not in self._refused

    def _is_hot(self, loop: Op | Block, steps: float, size: int) -> bool:
        self._steps[loop] += steps
        is_hot = self._steps[loop] >= HOT_STEPS + STEPS_PER_OP * size
        return is_hot and bool(self._machine.request.fast_paths)

    def _run(
        self,
        loop: Op | Block,
        root: Op,
        ops: list[Op],
        given: dict[Value, Any],
        write: Callable[[Emitter], None],
    ) -> _Way | None:
        machine = self._machine
        irregular = frozenset(v for v, value in given.items() if not is_regular(value, v.type))
        settings = (*USER_DEFINITIONS.items(), *machine.request.externals, *machine.watchers)
        key = (loop, irregular, frozenset(settings), is_other_library(), self.conflicts)
        with self._code.lock:
            if key not in self._code.loops:
                self._code.loops[key] = self._compile(root, ops, given, irregular, write)
        largest = max((getattr(split(x)[0], "nbytes", 0) for x in given.values()), default=0)
        is_large = largest > capacity() // 16  # a tensor may be copied several times
        if (compiled := self._code.loops[key]) is None or is_large:
            self._refused.add(loop)
            return None
        if compiled not in self._runners:
            try:
                self.sandbox = self.sandbox or Sandbox()
            except MemoryError:
                self._refused.add(loop)
                return None
            self._runners[compiled] = LoopRunner(
                compiled, root if loop is root else ops[0], machine, self.sandbox
            )
        runner = self._runners[compiled]
        return None if runner.is_running else runner.run(given)

    def _compile(
        self,
        root: Op,
        ops: list[Op],
        given: Mapping[Value, Any],
        irregular: frozenset[Value],
        write: Callable[[Emitter], None],
    ) -> CompiledLoop | None:
        blocks = {op.block for op in ops if op.block}
        made = {
            *(v for op in ops for v in values_in(op)),
            *(v for b in blocks for v in b.arguments),
        }
        if not made.isdisjoint(self._machine.watchers):
            return None
        try:
            e = Emitter(self._machine, root, self._code.top, len(ops), self.conflicts)
            e.take_inputs(list(given), irregular)
            write(e)
        except (Unsuited, RecursionError):
            return None
        if 2 * e.hand_overs > e.ops:
            return None
        self._code.top = e.frame.top
        return e.finish()

    def close(self) -> None:
        """Frees the sandbox now. Cycles of references would keep it until a collection."""
        while self._runners:
            self._runners.popitem()[1].close()
        if self.sandbox:
            self.sandbox.close()
        self.sandbox = None
