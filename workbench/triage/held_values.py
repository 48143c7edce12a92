"""What each value of a program held when it ran on the witness."""

from collections import defaultdict
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from workbench.errors import WorkbenchError
from workbench.explain.finding import defined_by
from workbench.interpreter.execution import Execution
from workbench.interpreter.inspect.watching import Pick, sample
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, Type, dtype_of, shape_of
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Finished

_MOST_SAMPLES = 20_000
_MOST_OF_ONE_VALUE = 32
_UNKNOWN_SIZE = 4


class HeldValues:
    """Those of the first thread, for the first executions of each op and for a block's last."""

    def __init__(self, stage: Stage, request: RunRequest) -> None:
        self._held: defaultdict[Value, list[Any]] = defaultdict(list)
        self._samples_left = _MOST_SAMPLES
        with suppress(WorkbenchError):
            execution = Execution(stage, request)
            values = (each for op in stage.snapshot.module.walk() for each in defined_by(op))
            for value in filter(lambda each: can_be_held(each.type), values):
                execution.machine.watchers[value] = partial(self._see, execution, value)
            execution.run()
            execution.machine.release()

    def _see(self, execution: Execution, value: Value, held: Any) -> None:
        self._samples_left -= 1
        if self._samples_left < 0:
            raise Finished
        kept = self._held[value]
        if len(kept) == _MOST_OF_ONE_VALUE and not _needs_its_last(value):
            return  # sampling is most of a reduction's time in a hot loop
        seen = sample(execution.machine, value, held)
        with suppress(WorkbenchError):
            for iteration in (0, -1):  # a region that runs on whole arrays gives many at once
                pick = Pick((0, 0, 0), 0, 0, iteration)
                pick.see(seen)
                if pick.count > -iteration:
                    kept[_MOST_OF_ONE_VALUE - 1 :] = [pick.value()]

    def executions(self, value: Value) -> int:
        return len(self._held[value])

    def of(self, value: Value, execution: int = 0) -> Any:
        """Or made-up numbers, for a value that was never computed and for a blank buffer."""
        held = self._held[value]
        if not held:
            return distinct_numbers(value.type)
        found = held[min(execution, len(held) - 1)]
        is_blank = isinstance(value.type, MemRefType) and not np.asarray(found).tobytes().strip(
            b"\0"
        )
        return distinct_numbers(value.type, np.shape(found)) if is_blank else found


def _needs_its_last(value: Value) -> bool:
    """A move can keep a block's last run, which takes its arguments or other blocks' values."""
    block = value.owner.block if isinstance(value.owner, Op) else None
    return not block or len(block.region) > 1


def can_be_held(type_: Type) -> bool:
    """Whether a run can be given an argument of this type."""
    try:
        dtype_of(type_)
    except WorkbenchError:
        return False
    return True


def distinct_numbers(type_: Type, shape: tuple[int, ...] | None = None, first: int = 1) -> Any:
    """1, 2, 3 and so on, in which a misplaced element shows."""
    if shape is None:
        shape = tuple(_UNKNOWN_SIZE if size is None else size for size in shape_of(type_) or ())
    return (np.arange(np.prod(shape, dtype=int)) + first).reshape(shape).astype(dtype_of(type_))[()]
