"""Runs a region of several blocks, for threads that may branch apart and meet again."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from workbench.interpreter.engine.definitions import Region
from workbench.interpreter.numeric.values import intersect, rank_of, select
from workbench.ir.model import Block, Value

if TYPE_CHECKING:
    from workbench.interpreter.engine.machine import Machine

_EXIT = -1


class ControlFlowGraph:
    """A region of several blocks, which `run` follows from the first to a return."""

    def __init__(
        self, machine: Machine, blocks: list[Block], steps: list[Region], captures: list[Value]
    ) -> None:
        self._machine, self._blocks, self._steps, self._captures = machine, blocks, steps, captures
        self._numbers = numbers = {block: number for number, block in enumerate(blocks)}
        self._successors = [[numbers[to] for to in block.ops[-1].successors] for block in blocks]

    def run(self, *values: Any) -> tuple[Any, ...]:
        known = dict(zip(self._captures, values, strict=False))
        at, arguments = 0, values[len(self._captures) :]
        machine, steps, successors = self._machine, self._steps, self._successors
        hot_loops, last = machine.hot_loops, None
        loops = hot_loops.find_loops(self._blocks[0]) if hot_loops and machine.is_serial else {}
        while True:
            loop = loops.get(self._blocks[at])
            if loop and hot_loops and (way := hot_loops.run_blocks(loop, known, arguments, last)):
                to, passed, made = way
                at, arguments, last = self._numbers[cast(Block, to)], tuple(passed), None
                known |= made
                continue
            last = self._blocks[at]
            choice, passed = steps[at](known, known, *arguments)
            if choice is None:
                return tuple(passed)
            if type(choice) is np.ndarray and choice.ndim:
                return self._run_apart(known, at, choice, passed)
            at, arguments = successors[at][choice], passed[choice]
            if monotonic() > machine.next_tick:
                machine.tick(self._blocks[at].ops[-1])

    def _run_apart(
        self, known: dict[Value, Any], at: int, choice: Any, passed: Sequence[Any]
    ) -> tuple[Any, ...]:
        """Runs threads that have branched apart. The earliest block goes first, so they meet."""
        machine = self._machine
        outer = mask = machine.mask
        waiting: dict[int, tuple[Any, Sequence[Any]]] = {}

        def send(to: int, threads: Any, arguments: Sequence[Any], like: list[Value]) -> None:
            if to in waiting:
                earlier, theirs = waiting[to]
                arguments = [
                    select(threads, new, old, rank_of(value.type))
                    for new, old, value in zip(arguments, theirs, like, strict=True)
                ]
                threads = threads | earlier
            waiting[to] = (threads, arguments)

        try:
            while True:
                if choice is None:
                    send(_EXIT, mask, passed, self._blocks[at].ops[-1].operands)
                for index, to in enumerate(self._successors[at]):
                    if np.any(threads := intersect(mask, np.equal(choice, index))):
                        send(to, threads, passed[index], self._blocks[to].arguments)
                at = min(waiting, key=self._order.__getitem__)
                mask, arguments = waiting.pop(at)
                if at == _EXIT:
                    return tuple(arguments)
                machine.mask = None if mask.all() else mask
                made: dict[Value, Any] = {}
                choice, passed = self._steps[at](known, made, *arguments)
                for value, new in made.items():
                    old = known.get(value) if waiting else None
                    known[value] = select(mask, new, old, rank_of(value.type))
                machine.tick(self._blocks[at].ops[-1])
        finally:
            machine.mask = outer

    @cached_property
    def _order(self) -> dict[int, int]:
        """A topological order in which each loop's blocks come before its exits."""
        depth: dict[int, int] = defaultdict(int)
        predecessors = defaultdict(list)
        for block, successors in enumerate(self._successors):
            for successor in successors:
                predecessors[successor].append(block)
        finished = self._postorder(depth)
        for header, position in finished.items():
            body = {header}
            pending = [p for p in predecessors[header] if finished.get(p, position + 1) <= position]
            while pending:
                if (block := pending.pop()) not in body:
                    body.add(block)
                    pending += predecessors[block]
            if len(body) > 1 or header in predecessors[header]:
                for block in body:
                    depth[block] += 1
        return {_EXIT: 1} | {block: -at for block, at in self._postorder(depth).items()}

    def _postorder(self, depth: dict[int, int]) -> dict[int, int]:
        finished: dict[int, int] = {}
        seen, path = {0}, [0]
        while path:
            if fresh := [block for block in self._successors[path[-1]] if block not in seen]:
                path.append(min(fresh, key=lambda block: (depth[block], -block)))
                seen.add(path[-1])
            else:
                finished[path.pop()] = len(finished)
        return finished
