"""What each op of a kernel reads and writes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from workbench.passes import building as build
from workbench.passes.calls import Calls, callee_of, kernel_of, ops_run_by, with_callees
from workbench.passes.xegpu.distribution.aliasing import (
    ALLOCATIONS,
    Buffer,
    buffers_behind,
    is_address,
)

_CONTROL_FLOW = re.compile(r"scf\.|affine\.(for|if|parallel)$|memref\.alloca_scope$")
_PASSES_ON = re.compile(r"s?cf\.|.*(return|yield|prefetch.*)$|memref\.(dim|rank|extract_)")
_READS = re.compile(r".*(load|transfer_read|gather|to_tensor)")
_STORES = re.compile(r".*(store|transfer_write|scatter)")
_COPIES_ITS_OPERAND = ("func.call", "memref.realloc", "bufferization.clone")


@dataclass(frozen=True)
class Effect:
    buffer: Buffer
    writes: bool


def is_control_flow(op: Any) -> bool:
    return bool(len(op.regions) and _CONTROL_FLOW.match(op.name))


def statements(parent: Any) -> Iterator[Any]:
    """The ops under its control flow. A linalg op or a call is one, with all that it runs."""
    for op in (op.operation for region in parent.regions for block in region for op in block):
        if is_control_flow(op):
            yield from statements(op)
        else:
            yield op


def only_stores(op: Any) -> bool:
    """Whether every subgroup may run it, since each then stores the same values."""
    return op.name == "vector.mask" or bool(_STORES.match(op.name))


def effects_of(statement: Any, calls: Calls) -> set[Effect]:
    """Without those on the buffers of the functions that it calls, which no other op can see."""
    if statement.name != "func.call" and not len(statement.regions):
        return set(_own_effects(statement, calls))
    ops, callees = [statement, *ops_run_by(statement)], with_callees(statement)
    effects = {effect for op in ops for effect in _own_effects(op, calls)}
    return {effect for effect in effects if not is_allocated_in(callees, effect.buffer)}


def is_allocated_in(kernels: list[Any], buffer: Buffer) -> bool:
    if isinstance(buffer, str) or build.producer_name(buffer) not in ALLOCATIONS:
        return False
    allocator = kernel_of(build.producer(buffer))
    return allocator is not None and allocator in kernels


def _own_effects(op: Any, calls: Calls) -> Iterator[Effect]:
    addresses = _addresses_of(op)
    written = _written_among(op, addresses) if addresses else []
    for address in addresses:
        for buffer in buffers_behind(address, calls):
            yield Effect(buffer, address in written)


def _addresses_of(op: Any) -> list[Any]:
    """The operands through which the op itself reaches memory."""
    if op.name in ("xegpu.load", "xegpu.store"):  # perhaps an integer
        return [op.operands[op.name == "xegpu.store"]]
    if op.name == "func.call" and len(callee_of(op).regions[0].blocks):
        return []
    is_view = any(map(is_address, op.results)) and op.name not in _COPIES_ITS_OPERAND
    if is_view or is_control_flow(op) or _PASSES_ON.match(op.name):
        return []
    return list(filter(is_address, op.operands))


def _written_among(op: Any, addresses: list[Any]) -> list[Any]:
    prints = op.name == "func.call" and op.attributes["callee"].value.startswith("print")
    if prints or _READS.match(op.name):
        return []
    if op.name.startswith("linalg.") and len(op.regions):
        outputs = len(list(op.regions[0].blocks[0].operations)[-1].operands)
        return addresses[-outputs:]
    if op.name == "gpu.memcpy":
        return addresses[:1]
    return addresses[-1:] if op.name.startswith(("memref.copy", "linalg.")) else addresses
