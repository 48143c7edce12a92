"""Vector accesses that run off a global and into the next one.

MLIR leaves those to the target, and some test programs count on globals lying side by side in the
order of the text. Such an access is reported as a fault, and the run goes on as the CPU would.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.engine.definitions import DEFINITIONS
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef, Place
from workbench.interpreter.numeric.values import intersect
from workbench.ir.attributes import SymbolRef
from workbench.ir.model import Op, Value
from workbench.runs.result import Trap

_ADDRESS_OPS = {"memref.global": "memref.get_global", "llvm.mlir.global": "llvm.mlir.addressof"}
_ALIGNMENT = 16


def load(op: Site, place: Place, mask: Any = None, padding: Any = None) -> Any:
    return _spilling(op, place, mask, lambda at: op.load(at, mask, padding))


def store(op: Site, place: Place, value: Any, mask: Any = None) -> None:
    _spilling(op, place, mask, lambda at: op.store(at, value, mask))


def _spilling(op: Site, place: Place, mask: Any, access: Callable[[Place], Any]) -> Any:
    try:
        return access(place)
    except Trap as trap:
        fault, buffer = trap.fault, trap.fault.buffer
        if op.machine.shape or fault.kind != "out-of-bounds" or not buffer or buffer.name[0] != "@":
            raise
        spans, each = _laid_out(op), place.scattered()
        home, first, _ = spans.get(buffer.name[1:]) or (0, 0, 0)
        position = each.address + each.offset * each.dtype.itemsize - home + first
        addresses = np.zeros_like(position)
        for base, start, end in spans.values():
            inside = (position >= start) & (position + each.dtype.itemsize <= end)
            addresses = np.where(inside, base + position - start, addresses)
        if np.any(intersect(addresses == 0, mask)):
            raise
    op.machine.report(fault)
    return access(Place(addresses, each.dtype, rank=each.rank))


def _laid_out(op: Site) -> dict[str, tuple[int, int, int]]:
    """For each global that has data, its address here, and where it starts and ends on a CPU."""
    module = next(scope for scope in op.ir.ancestors() if scope.name.endswith(".module"))
    spans, end = {}, 0
    for declaration in module.children():
        if declaration.name in _ADDRESS_OPS and not any(declaration.regions):
            base = _address_of(op, declaration)
            owner = op.machine.memory.owner(base)
            assert owner
            alignment = math.lcm(declaration.attributes.get("alignment", 1), _ALIGNMENT)
            start = end + -end % alignment
            spans[str(declaration.symbol)] = (base, start, end := start + owner.size)
    return spans


def _address_of(op: Site, declaration: Op) -> int:
    symbol = SymbolRef((str(declaration.symbol),))
    names = {"name": symbol, "global_name": symbol}
    result = Value("", declaration.attributes.get("type", op.type), op.ir, 0)
    asking = replace(op.ir, name=_ADDRESS_OPS[declaration.name], attributes=names, results=[result])
    found = DEFINITIONS[asking.name].prepare(Site(asking, op.machine))()
    return int(found.address if isinstance(found, MemRef) else found)
