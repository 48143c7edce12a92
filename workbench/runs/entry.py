"""A module's functions: what they call, and which one a run starts in."""

import difflib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op
from workbench.ir.types import FunctionType

_MODULES = ("builtin.module", "gpu.module")


def is_function(op: Op) -> bool:
    """Whether it defines or declares a function, in any dialect but that of transform scripts."""
    has_signature = "function_type" in op.attributes and op.symbol is not None and bool(op.regions)
    return has_signature and not op.name.startswith("transform.")


def functions_in(module: Op, *, declared_too: bool = False) -> Iterator[Op]:
    """The functions that have a body, in nested modules too."""
    for op in module.children():
        if is_function(op) and (declared_too or op.regions[0]):
            yield op
        elif op.name in _MODULES:
            yield from functions_in(op, declared_too=declared_too)


def lookup(user: Op, symbol: SymbolRef) -> Op | None:
    """The op that a symbol names, from the nearest module that has it."""
    for scope in user.ancestors():
        found: Op | None = scope if scope.name in _MODULES else None
        for name in symbol.path:
            found = found and _symbols(found).get(name)
        if found:
            return found
    return None


@lru_cache(maxsize=16)
def _symbols(scope: Op) -> dict[str | None, Op]:
    return {op.symbol: op for op in scope.children()}


def callee_of(call: Op) -> Op | None:
    symbol = call.attributes.get("callee", call.attributes.get("kernel"))
    return lookup(call, symbol) if isinstance(symbol, SymbolRef) else None


def ops_run_by(kernel: Op) -> Iterator[Op]:
    """Its ops and those of the functions that it calls, but not of the kernels that it launches."""
    pending, seen = list(kernel.children()), {kernel}
    while pending:
        yield (op := pending.pop())
        if op.name != "gpu.launch":
            pending += op.children()
        if "callee" in op.attributes and (callee := callee_of(op)) and callee not in seen:
            seen.add(callee)
            pending += callee.children()


def find_entry(module: Op, name: str | None = None) -> Op:
    """The function of that name; or `main`, or else the only public function or kernel."""
    functions = list(functions_in(module))
    if name is not None and not isinstance(name, str):
        raise WorkbenchError(f"entry must be a function's name, not {name!r}.")
    wanted = (name or "main").replace("@", "")
    named = [f for f in functions if wanted in (f.symbol, qualified(f))]
    if named:
        return min(named, key=lambda function: len(list(function.ancestors())))
    names = [str(function.symbol) for function in functions]
    if name is not None:
        listed = ", ".join(difflib.get_close_matches(wanted, names, 8, 0)) or "none"
        raise WorkbenchError(f"There is no function @{wanted} with a body. There are: {listed}.")
    public = [function for function in functions if is_public(function)] or functions
    if len(public) > 1:
        called = {callee_of(op) for function in public for op in function.walk()}
        public = [function for function in public if function not in called] or public
    if len(public) == 1:
        return public[0]
    if not public:
        raise WorkbenchError("This IR has no function to run.")
    listed = ", ".join(str(function.symbol) for function in public[:12])
    raise WorkbenchError(f"There is no @main. Choose the function to run with entry=: {listed}.")


def own_signature(function: Op) -> FunctionType:
    """The signature that the function has in its own stage."""
    declared: Any = function.attributes["function_type"]
    if isinstance(declared, FunctionType):
        return declared
    count = len(function.regions[0][0].arguments) if function.regions[0] else 0
    inputs = tuple(function.regions[0][0].arguments[i].type for i in range(count))
    returns = (op.operands for op in function.children() if op.name == "llvm.return")
    return FunctionType(declared.text, inputs, tuple(value.type for value in next(returns, [])))


def qualified(function: Op) -> str:
    """Its name, after that of the nested module that holds it: `kernels::add`."""
    scope = function.parent
    inner = scope and scope.parent and scope.symbol
    return f"{inner}::{function.symbol}" if inner else str(function.symbol)


def is_public(function: Op) -> bool:
    linkage = str(function.attributes.get("linkage", ""))
    return (
        function.attributes.get("sym_visibility", "public") == "public"
        and not any(word in linkage for word in ("private", "internal"))
        and not str(function.symbol).startswith("_mlir_ciface_")
    )
