"""Watches a run for a check: what ran, which way its conditions went, and what it cost.

It wraps the meanings of a few kinds of op. Compiled loops skip the wrappers, and report their
blocks and steps through the machine.
"""

import math
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.interpreter.engine.calls import CallLog
from workbench.interpreter.engine.definitions import Definition, Meaning
from workbench.interpreter.engine.machine import Machine
from workbench.interpreter.engine.site import Site
from workbench.interpreter.inspect.events import noting_events
from workbench.interpreter.inspect.other_choices import with_choices
from workbench.interpreter.memory.access import Access
from workbench.interpreter.memory.allocations import Allocation
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import split
from workbench.ir.model import Block, Op
from workbench.ir.types import TensorType, VectorType, element_of
from workbench.runs.probe import Observations, Probe

_COMPARES = re.compile(r"cmp|compare|\.(max|min)")
_ON_WHOLE_BUFFERS = re.compile(r"linalg\.(?!yield|index)|.*(copy|memcpy|memset|clone)$")
_WATCHED_EXECUTIONS = 32
"""Of each condition. A loop shows its ways soon, and watching costs more than the op."""

# Work, in units of one scalar op in Python.
_PER_RUN = 300
_PER_PREPARED_OP = 12
_PER_ARRAY_OP = 12
_ELEMENTS_PER_UNIT = 250
_COMPILED_STEPS_PER_UNIT = 500
_PER_COMPILATION = 3000
_PER_PYTHON_CALL = 300


class Prober:
    def __init__(self, machine: Machine, probe: Probe) -> None:
        """Call it before the machine prepares any op, and `finish` after the run."""
        self._machine, self._probe = machine, probe
        self._seen = Observations(work=_PER_RUN)
        self._visits: Counter[Block] = Counter()
        self._touched: dict[tuple[Allocation, bool], NDArray[np.bool_]] = {}
        self._last_op: Site | None = None
        self._progress = machine.request.progress
        machine.request = replace(machine.request, progress=self._tick)
        machine.instrument = self._instrument
        if probe.footprint:
            machine.observers.append(self._note_access)

    def finish(self) -> Observations:
        seen = self._seen
        seen.work, seen.steps = self._totals()
        seen.blocks = {*self._visits, *self._machine.compiled_blocks}
        seen.features |= seen.blocks
        seen.features |= {(block, min(count, 4)) for block, count in self._visits.items()}
        seen.touched = sum(
            int(np.count_nonzero(marks)) * allocation.size // max(marks.size, 1)
            for (allocation, _), marks in self._touched.items()
        )
        for (allocation, _), marks in self._touched.items():
            if (at := allocation.buffer.argument) is not None and marks.any():
                end = (marks.size - int(marks[::-1].argmax())) * allocation.size // marks.size
                seen.extents[at] = max(seen.extents.get(at, 0), end)
        return seen

    def _totals(self) -> tuple[float, float]:
        compiled = self._machine.compiled_steps
        work = compiled / _COMPILED_STEPS_PER_UNIT + _PER_COMPILATION * bool(compiled)
        work += _PER_PYTHON_CALL * len(self._machine.state(CallLog))
        return self._seen.work + work, self._seen.steps + compiled

    def _tick(self, share: float | None) -> None:
        self._enforce_limits()
        if self._progress:
            self._progress(share)

    def _enforce_limits(self) -> None:
        work, steps = self._totals()
        if work > self._probe.most_work and steps > self._probe.most_steps and self._last_op:
            self._last_op.fault("timeout", "was still running, long after it should have ended")

    def _instrument(self, op: Site, definition: Definition, meaning: Meaning) -> Meaning:
        self._seen.work += _PER_PREPARED_OP
        if self._probe.choices:
            meaning = with_choices(op, definition, meaning, self._probe.choices)
        if self._probe.events:
            meaning = noting_events(op, definition, meaning, self._seen.events)
        if op.ir.block and op.ir is op.ir.block.ops[-1]:
            self._last_op = self._last_op or op
            return self._counting_visits(op, op.ir.block, meaning)
        if _ON_WHOLE_BUFFERS.match(op.name) or isinstance(op.type, TensorType):
            meaning = self._counting_elements(op, meaning)
        is_comparison = bool(_COMPARES.search(op.name)) and len(op.operand_types) == 2
        if is_comparison or (op.type and element_of(op.type).text == "i1"):
            return self._watching_condition(op.ir, meaning, is_comparison)
        return meaning

    def _counting_visits(self, op: Site, block: Block, meaning: Meaning) -> Meaning:
        machine, seen, visits, most = self._machine, self._seen, self._visits, self._probe.most_work
        work, elements = _cost_of(block)

        def run(*operands: Any, **regions: Any) -> Any:
            visits[block] += 1
            if machine.shape:
                steps = elements * math.prod(machine.shape)
                seen.work += _PER_ARRAY_OP * len(block.ops) + steps / _ELEMENTS_PER_UNIT
                seen.steps += steps
            else:
                seen.work += work
                seen.steps += elements
            if seen.work > most:
                self._last_op = op
                self._enforce_limits()
            return meaning(*operands, **regions)

        return run

    def _counting_elements(self, op: Site, meaning: Meaning) -> Meaning:
        seen, is_nest = self._seen, bool(op.ir.regions) or "dot" in op.name or "conv" in op.name
        only_result = "slice" in op.name or op.name == "tensor.insert"

        def run(*operands: Any, **regions: Any) -> Any:
            result = meaning(*operands, **regions)
            sizes = [_size_of(each) for each in (result, *operands)]
            count = min(filter(None, sizes[:2]), default=0) if only_result else sum(sizes)
            # A matmul of n elements takes n^1.5 steps. No common op takes many more.
            steps = count**1.5 if is_nest else count
            seen.work += _PER_ARRAY_OP * (10 if is_nest else 1) + count / _ELEMENTS_PER_UNIT
            seen.steps += steps
            return result

        return run

    def _watching_condition(self, op: Op, meaning: Meaning, is_comparison: bool) -> Meaning:
        seen, left = self._seen, _WATCHED_EXECUTIONS
        note: Callable[[Op, Any, Any], None] = self._note_gap if is_comparison else self._note_mask

        def run(*operands: Any, **regions: Any) -> Any:
            nonlocal left
            result = meaning(*operands, **regions)
            if left:
                left -= 1
                seen.work += _PER_ARRAY_OP
                note(op, operands, result)
            return result

        return run

    def _note_gap(self, op: Op, operands: Any, result: Any) -> None:
        first, second = (split(each)[0] for each in operands)
        if not all(isinstance(each, np.ndarray | np.generic) for each in (first, second)):
            return
        if first.size and second.size and first.dtype.kind not in "cO":
            below, equal, above = first < second, first == second, first > second
            outcomes = {"<": below, "=": equal, ">": above, "NaN": ~(below | equal | above)}
            self._seen.features |= {(op, name) for name, where in outcomes.items() if where.any()}
            self._seen.gaps.setdefault(op, first.flat[0].item() - second.flat[0].item())
        self._note_mask(op, operands, result)

    def _note_mask(self, op: Op, _: Any, result: Any) -> None:
        mask = split(result)[0]
        if isinstance(mask, np.ndarray | np.generic) and mask.dtype.kind == "b":
            self._seen.features.add((op, bool(mask.any()), bool(mask.all())))

    def _note_access(self, access: Access, data: Any) -> None:
        allocation = access.allocation
        if allocation.buffer.argument is not None:
            key, size = (allocation, data is None), allocation.data.size
            marks = self._touched.get(key, np.zeros(0, bool))
            if marks.size != size:
                marks = np.repeat(marks, size // marks.size) if marks.size else np.zeros(size, bool)
                self._touched[key] = marks
            access.put(marks, np.True_)


@lru_cache(maxsize=4096)
def _cost_of(block: Block) -> tuple[float, int]:
    """The work of one visit by one thread, and how many elements its ops compute."""
    work, elements = 0.0, 0
    for op in block.ops:
        types = (value.type for value in op.results + op.operands)
        sizes = [math.prod(each.shape) for each in types if isinstance(each, VectorType)]
        work += _PER_ARRAY_OP + max(sizes) / _ELEMENTS_PER_UNIT if sizes else 1
        elements += max(sizes, default=1)
    return work, elements


def _size_of(value: Any) -> int:
    value = split(value)[0]
    if isinstance(value, MemRef):
        return math.prod(int(np.max(size)) for size in value.sizes)
    if isinstance(value, tuple | list):
        return sum(map(_size_of, value))
    return value.size if isinstance(value, np.ndarray) else 0
