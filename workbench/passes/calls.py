"""Which functions call or launch which."""

from collections import defaultdict
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build

KERNELS = ("gpu.func", "gpu.launch", "func.func")
LAUNCHES = ("gpu.launch", "gpu.launch_func")


def kernel_of(op: Any) -> Any:
    """The launch or function whose threads run the op, or None."""
    return next((parent for parent in build.ancestors(op) if parent.name in KERNELS), None)


def ops_of(kernel: Any) -> list[Any]:
    """The ops that its threads run, which are not those inside a launch that it makes."""
    ops = build.nested_ops(kernel)
    launched = {inner for op in ops if op.name == "gpu.launch" for inner in build.nested_ops(op)}
    return [op for op in ops if op not in launched]


def callee_of(call: Any) -> Any:
    module = next(op for op in build.ancestors(call) if op.name.endswith(".module"))
    return ir.SymbolTable(module)[call.attributes["callee"].value].operation


def with_callees(op: Any) -> list[Any]:
    """It, and the functions that run as part of it, through any chain of calls."""
    found = [op]
    for each in found:
        for call in (each, *ops_of(each)):
            if call.name == "func.call" and (callee := callee_of(call)) not in found:
                found.append(callee)
    return found


def ops_run_by(op: Any) -> list[Any]:
    """Those inside it, and inside the functions that it calls."""
    return [inner for each in with_callees(op) for inner in ops_of(each)]


class Calls:
    """All those in the file that `op` is part of."""

    def __init__(self, op: Any) -> None:
        # By name, since the hash of an op changes with its operands and attributes.
        self._calls: dict[str, list[Any]] = defaultdict(list)
        self._launches: dict[tuple[str, ...], list[Any]] = defaultdict(list)
        for each in build.nested_ops([op, *build.ancestors(op)][-1]):
            if each.name == "func.call":
                self._calls[each.attributes["callee"].value].append(each)
            elif each.name == "gpu.launch_func":
                self._launches[tuple(each.attributes["kernel"].value)].append(each)

    def to(self, kernel: Any) -> list[Any]:
        if kernel.name == "gpu.launch":
            return []
        return [call for call in self._calls[_name_of(kernel)] if callee_of(call) == kernel]

    def launches_of(self, kernel: Any) -> list[Any]:
        if kernel.name == "gpu.launch":
            return [kernel]
        if kernel.parent.name != "gpu.module":
            return []
        return self._launches[_name_of(kernel.parent), _name_of(kernel)]

    def with_callers(self, *kernels: Any) -> list[Any]:
        """They, and the kernels whose threads reach them through any chain of calls."""
        found = list(kernels)
        for function in found:
            for caller in map(kernel_of, self.to(function)):
                if caller is not None and caller not in found:
                    found.append(caller)
        return found


def _name_of(symbol: Any) -> str:
    return str(symbol.attributes["sym_name"].value)
