"""The call that a kernel was compiled for, which its stages run unless they are given another."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from workbench.errors import WorkbenchError
from workbench.lowering.stage import Stage
from workbench.runs.request import RunRequest
from workbench.runs.result import Triple


@dataclass(frozen=True, eq=False)
class KernelCall:
    """It is among what the first stage inherits."""

    args: tuple[object, ...]
    """Those that the IR takes."""
    grid: Triple
    constants: Mapping[int, object]
    """The positional arguments that the compiler built into the IR, by their position."""


def call_of(stage: Stage) -> KernelCall | None:
    return cast(KernelCall | None, stage.lineage()[0].inherited.get(KernelCall))


def as_called(stage: Stage, request: RunRequest) -> RunRequest:
    """The request, completed from the stage's call if it has one."""
    if (call := call_of(stage)) is None:
        return request
    args = request.args or call.args
    if call.constants and len(args) == len(call.args) + len(call.constants):
        for position, constant in call.constants.items():
            if not np.array_equal(np.asarray(args[position]), np.asarray(constant)):
                raise WorkbenchError(
                    f"Argument {position} is built into this kernel as {constant!r}. "
                    "Compile it again for another value."
                )
        args = tuple(each for position, each in enumerate(args) if position not in call.constants)
    return replace(request, args=args, grid=call.grid if request.grid is None else request.grid)
