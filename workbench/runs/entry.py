"""Which function a run starts in, and the signature that callers see."""

import difflib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op
from workbench.ir.types import FunctionType
from workbench.lowering.stage import Stage

FUNCTIONS = ("func.func", "gpu.func", "llvm.func")
_MODULES = ("builtin.module", "gpu.module")


def functions_in(module: Op) -> Iterator[Op]:
    """Those that have a body, in nested modules too."""
    for op in module.children():
        if op.name in FUNCTIONS and op.regions[0]:
            yield op
        elif op.name in _MODULES:
            yield from functions_in(op)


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
    public = [function for function in functions if _is_public(function)] or functions
    if len(public) > 1:
        called = {callee_of(op) for function in public for op in function.walk()}
        public = [function for function in public if function not in called] or public
    if len(public) == 1:
        return public[0]
    if not public:
        raise WorkbenchError("This IR has no function to run.")
    listed = ", ".join(str(function.symbol) for function in public[:12])
    raise WorkbenchError(f"There is no @main. Choose the function to run with entry=: {listed}.")


def earlier_modules(stage: Stage) -> Iterator[tuple[Stage, Op]]:
    """The stages before this one, oldest first. Those of a dump log need not parse."""
    for earlier in stage.lineage()[:-1]:
        try:
            if earlier.previous is None or earlier.changed:
                yield earlier, earlier.snapshot.module
        except WorkbenchError:
            continue


def entry_versions(stage: Stage, name: str | None = None) -> tuple[Op, Op]:
    """The entry as the earliest stage had it, and as this one has it."""
    module = stage.snapshot.module
    for _, earlier in earlier_modules(stage):
        try:
            original = find_entry(earlier, name)
            return original, find_entry(module, qualified(original) if name else original.symbol)
        except WorkbenchError:
            continue
    return (entry := find_entry(module, name)), entry


def entry_of(stage: Stage, name: str | None = None) -> Op:
    """This stage's version of the function that the input would start in."""
    return entry_versions(stage, name)[1]


def signature_of(stage: Stage, name: str | None = None) -> FunctionType:
    """What callers pass and get back: the input's signature, however it was lowered since."""
    return own_signature(entry_versions(stage, name)[0])


def own_signature(function: Op) -> FunctionType:
    declared: Any = function.attributes["function_type"]
    if isinstance(declared, FunctionType):
        return declared
    count = len(function.regions[0][0].arguments) if function.regions[0] else 0
    inputs = tuple(function.regions[0][0].arguments[i].type for i in range(count))
    returns = (op.operands for op in function.children() if op.name == "llvm.return")
    return FunctionType(declared.text, inputs, tuple(value.type for value in next(returns, [])))


def qualified(function: Op) -> str:
    scope = function.parent
    inner = scope and scope.parent and scope.symbol
    return f"{inner}::{function.symbol}" if inner else str(function.symbol)


def _is_public(function: Op) -> bool:
    linkage = str(function.attributes.get("linkage", ""))
    return (
        function.attributes.get("sym_visibility", "public") == "public"
        and not any(word in linkage for word in ("private", "internal"))
        and not str(function.symbol).startswith("_mlir_ciface_")
    )
