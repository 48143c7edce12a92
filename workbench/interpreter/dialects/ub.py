"""Poison, and code that must not be reached."""

from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import Undefined
from workbench.ir.types import DialectType, MemRefType, is_pointer


@prepare("ub.poison")
def poison(op: Site) -> Meaning:
    if isinstance(op.type, MemRefType):
        nowhere = MemRef.of(op.type, 0, 0, [size or 0 for size in op.type.shape or ()])
        return lambda: nowhere
    if isinstance(op.type, DialectType) and not is_pointer(op.type):
        return lambda: None  # a token or a handle, which `select` takes for no value
    shape = [size or 0 for size in getattr(op.type, "shape", None) or ()]
    return lasting_poison(op, np.broadcast_to(np.zeros((), op.dtype), shape)[()])


def lasting_poison(op: Site, zeros: Any) -> Meaning:
    """Makes the value once. Its cause names no thread, since all of them get it."""
    value = Undefined(
        zeros, np.broadcast_to(True, zeros.shape)[()], op.describe("undefined", "gives poison")
    )

    def run() -> Undefined:
        op.machine.compiler.guard_meanings()
        return value

    return run


@define("ub.unreachable", "llvm.unreachable", terminator=True)
def unreachable(op: Site) -> None:
    op.fault("undefined", "is reached")
