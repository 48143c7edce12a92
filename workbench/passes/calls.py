"""Which functions call which."""

from collections import defaultdict
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build

KERNELS = ("gpu.func", "gpu.launch", "func.func")


def kernel_of(op: Any) -> Any:
    """The launch or function whose threads run the op, or None."""
    return next((parent for parent in build.ancestors(op) if parent.name in KERNELS), None)


def callee_of(call: Any) -> Any:
    module = next(op for op in build.ancestors(call) if op.name.endswith(".module"))
    return ir.SymbolTable(module)[call.attributes["callee"].value].operation


class Calls:
    """All those in the file that `op` is part of."""

    def __init__(self, op: Any) -> None:
        # By name, since the hash of an op changes with its operands and attributes.
        self._named: dict[str, list[Any]] = defaultdict(list)
        for call in build.nested_ops([op, *build.ancestors(op)][-1]):
            if call.name == "func.call":
                self._named[call.attributes["callee"].value].append(call)

    def to(self, kernel: Any) -> list[Any]:
        if kernel.name == "gpu.launch":
            return []
        named = self._named[kernel.attributes["sym_name"].value]
        return [call for call in named if callee_of(call) == kernel]

    def with_callers(self, kernel: Any) -> list[Any]:
        """It, and the kernels whose threads reach it through any chain of calls."""
        found = [kernel]
        for function in found:
            for caller in map(kernel_of, self.to(function)):
                if caller is not None and caller not in found:
                    found.append(caller)
        return found
