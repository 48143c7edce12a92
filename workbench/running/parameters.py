"""What to make up for each parameter of a function."""

from collections.abc import Iterator

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.types import MemRefType, Type, dtype_of, element_of
from workbench.runs.dialect import Parameter
from workbench.runs.entry import callee_of, own_signature
from workbench.runs.launch import parameter_of


def parameters_of(function: Op) -> list[Parameter]:
    """A dialect may say what a pointer points to, and what its kernel promises of an integer."""
    found = []
    for index, type_ in enumerate(own_signature(function).inputs):
        if type_.text.startswith("!llvm.ptr"):
            type_ = _buffer_for(function, function.regions[0][0].arguments[index]) or type_
        found.append(parameter_of(function, index) or Parameter(type_))
    return found


def _buffer_for(function: Op, pointer: Value) -> MemRefType | None:
    """A buffer of the numbers that the function loads and stores through a bare pointer."""
    for type_ in _accessed_types(function, pointer, frozenset()):
        try:
            dtype_of(element := element_of(type_))
        except WorkbenchError:
            return None
        return MemRefType(f"memref<?x{element}>", (None,), element, (1,), 0)
    return None


def _accessed_types(function: Op, pointer: Value, callers: frozenset[Op]) -> Iterator[Type]:
    pointers = {pointer}
    for op in function.walk():
        if op.name == "llvm.getelementptr" and op.operands[0] in pointers:
            pointers.update(op.results)
        elif op.name == "llvm.load" and op.operands[0] in pointers:
            yield op.results[0].type
        elif op.name == "llvm.store" and op.operands[1] in pointers:
            yield op.operands[0].type
        elif op.name == "llvm.atomicrmw" and op.operands[0] in pointers:
            yield op.operands[1].type
        elif (callee := callee_of(op)) and callee.regions[0] and callee not in callers:
            for given, taken in zip(op.operands, callee.regions[0][0].arguments, strict=False):
                if given in pointers:
                    yield from _accessed_types(callee, taken, callers | {function})
