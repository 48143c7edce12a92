"""Functions that a program only declares, as they look after conversion to the llvm dialect."""

from workbench.ir.model import Op
from workbench.ir.types import FunctionType
from workbench.lowering.stage import Stage
from workbench.runs.entry import qualified
from workbench.runs.record import recorded
from workbench.runs.signatures import Signatures

_C_INTERFACE = "_mlir_ciface_"


def only_forwards(function: Op) -> bool:
    """Whether its body is the one that `llvm.emit_c_interface` gives a declaration."""
    wrapper = (f"{_C_INTERFACE}{function.symbol}",)
    return any(
        getattr(op.attributes.get("callee"), "path", ()) == wrapper for op in function.walk()
    )


def declared_type(stage: Stage, function: Op) -> FunctionType | None:
    """As it was before any conversion to the llvm dialect."""
    declared = function.attributes["function_type"]
    if isinstance(declared, FunctionType):
        return declared
    signature = recorded(stage, Signatures).functions[qualified(function)]
    return None if signature.only_llvm else signature.buffered
