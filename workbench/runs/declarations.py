"""Functions that a program only declares, as they look after conversion to the llvm dialect."""

from workbench.ir.model import Op
from workbench.ir.types import FunctionType
from workbench.lowering.stage import Stage
from workbench.runs.entry import earlier_modules

_C_INTERFACE = "_mlir_ciface_"


def only_forwards(function: Op) -> bool:
    """Whether its body is the one that `llvm.emit_c_interface` gives a declaration."""
    wrapper = (f"{_C_INTERFACE}{function.symbol}",)
    return any(
        getattr(op.attributes.get("callee"), "path", ()) == wrapper for op in function.walk()
    )


def declared_type(stage: Stage, function: Op) -> FunctionType | None:
    """As it was before any conversion to the llvm dialect."""
    if function.name == "llvm.func":
        name = function.symbol
        earlier = (o for _, module in earlier_modules(stage) for o in module.children())
        function = [function, *(o for o in earlier if o.symbol == name and o.name != "llvm.func")][
            -1
        ]
    declared = function.attributes["function_type"]
    return declared if isinstance(declared, FunctionType) else None
