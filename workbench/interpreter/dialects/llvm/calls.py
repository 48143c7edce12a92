"""Calls and returns. Branches are in `cf`."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.calls import resolve_callee
from workbench.interpreter.engine.definitions import Meaning, Region, define_yields, prepare
from workbench.interpreter.engine.site import Site
from workbench.ir.model import Op
from workbench.runs.entry import callee_of

define_yields("llvm.return")


class _FunctionTable(dict[int, tuple[Op, Region]]):
    """The functions whose address was taken, by that address."""


def function_address(op: Site, function: Op) -> Any:
    """A number that lies in no buffer, and that an indirect call can look up."""
    if not function.regions[0]:
        op.unsupported(f"@{function.symbol} has no body")
    table = op.machine.state(_FunctionTable)
    address = next(
        (at for at, (known, _) in table.items() if known is function), 16 * len(table) + 16
    )
    table[address] = function, op.machine.function(function)
    return np.int64(address)


@prepare("llvm.call", effects=True, carries=True, variadic=True)
def call(op: Site) -> Meaning:
    if callee := callee_of(op.ir):
        return resolve_callee(op, callee)

    def indirect(address: Any, *arguments: Any) -> Any:
        table = op.machine.state(_FunctionTable)
        if (found := table.get(op.uniform(op.defined(address), "the callee"))) is None:
            op.fault("undefined", "calls through a pointer that is no function's")
        return found[1](*arguments)

    return indirect
