"""Finds runs in which no order of the arithmetic can round, so that any difference is a fault.

A long sum may round by more than one of its terms. A sum of ones and minus ones cannot round
while it is short enough, and then a lost term shows.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import FloatType, element_of
from workbench.lowering.stage import Stage
from workbench.running.dispatch import run_stage
from workbench.running.outputs import is_float, outputs_of, widened
from workbench.runs.entry import callee_of
from workbench.runs.request import RunRequest

# None of these gives a larger size than it would if all its operands were positive.
_MONOTONE = re.compile(
    r"(memref|tensor|bufferization|vector|affine|scf|cf|func|gpu|xegpu|ub)\.(?!get_global)"
    r"|linalg\.(?!softmax|winograd)|arith\.(addf|mulf|extf|truncf|constant)|math\.(fma|absf)"
    r"|stablehlo\.(add|multiply|dot|convolution|reduce$|return|constant|reshape|transpose|broadcast)"
)


def with_unit_floats(request: RunRequest) -> RunRequest:
    """Each float argument becomes 1 or -1, by its sign."""
    return with_floats(request, lambda values: np.where(values.real < 0, -1, 1))


def with_floats(request: RunRequest, change: Callable[[NDArray[Any]], Any]) -> RunRequest:
    def changed(value: Any) -> Any:
        array = np.asarray(value)
        return change(widened(array)).astype(array.dtype)[()] if is_float(array) else value

    return replace(request, args=tuple(map(changed, request.args)), watch=())


def cannot_round(stage: Stage, request: RunRequest, unit: float) -> bool:
    """`unit` is the epsilon of the narrowest type that the stage rounds to."""
    floats = [widened(array) for array in map(np.asarray, request.args) if is_float(array)]
    if not floats or not all(np.isin(array, (-1, 0, 1)).all() for array in floats):
        return False
    if not only_adds_and_multiplies(stage):
        return False
    # With ones alone nothing cancels, so no partial sum in any order is larger than these.
    largest = run_stage(stage, with_floats(request, np.ones_like))
    sums = [array for array in outputs_of(largest).values() if is_float(array)]
    return not largest.faults and all((np.abs(widened(each)) < 2 / unit).all() for each in sums)


def only_adds_and_multiplies(stage: Stage) -> bool:
    return all(map(_keeps_whole_numbers, stage.snapshot.module.walk()))


def _keeps_whole_numbers(op: Op) -> bool:
    if not any(isinstance(element_of(v.type), FloatType) for v in op.operands + op.results):
        return True
    if op.name.endswith(".constant") and (value := op.attributes.get("value")) is not None:
        numbers = widened(np.asarray(value.array() if isinstance(value, Elements) else value))
        return bool(((numbers >= 0) & (numbers == np.floor(numbers))).all())
    if "callee" in op.attributes:
        callee = callee_of(op)
        return bool(callee and callee.regions[0])
    kind = str(op.attributes.get("kind", op.attributes.get("op")))
    return bool(_MONOTONE.match(op.name)) and "min" not in kind
