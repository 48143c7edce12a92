"""Whether an op touches memory, as far as its form shows. MLIR's bindings do not tell."""

import re

from workbench.ir.model import Op, Value
from workbench.ir.types import DialectType, MemRefType

_WRITES_AND_GIVES = re.compile(r"call|atomic|cmpxchg|launch|realloc|\.(store|copy|dma)")
_TERMINATOR = re.compile(r"yield$|return$|condition$|terminator$|^scf\.(reduce|forall\.in_)")


def is_reference(value: Value) -> bool:
    """Whether it may lead to memory, as a memref, a pointer or a descriptor does."""
    return isinstance(value.type, MemRefType | DialectType)


def has_effect(op: Op) -> bool:
    """Whether the op itself, apart from the ops in its regions, may write or print."""
    if op.results:
        return bool(_WRITES_AND_GIVES.search(op.name))
    if op.regions:
        return any(map(is_reference, op.operands))
    return not (op.successors or _TERMINATOR.search(op.name) or "parallel_insert" in op.name)
