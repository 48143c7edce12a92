"""Ops on whole memrefs whose sizes differ between threads, as the last tiles of a tiling do."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning
from workbench.interpreter.engine.site import Position, Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import pick


def group_by_sizes(op: Site, meaning: Meaning) -> Meaning:
    """Runs an op that has no results once for each group of threads that agree on the sizes."""
    machine = op.machine

    def run(*operands: Any, **regions: Any) -> Sequence[Any]:
        sizes = [size for each in operands if isinstance(each, MemRef) for size in each.sizes]
        if not (varying := [size for size in sizes if type(size) is not int]):
            meaning(*operands, **regions)
            return ()
        waiting: Any = np.True_
        while (first := machine.find_first(waiting, 0)) is not None:
            alike = reduce(np.logical_and, (size == pick(size, first) for size in varying))
            with machine.restrict_to(alike):
                meaning(*(_sized_as(each, first) for each in operands), **regions)
            waiting = waiting & ~alike
            machine.tick(op.ir)
        return ()

    return meaning if op.result_types else run


def _sized_as(operand: Any, thread: Position) -> Any:
    if not isinstance(operand, MemRef):
        return operand
    return replace(operand, sizes=operand.of_thread(thread).sizes)
