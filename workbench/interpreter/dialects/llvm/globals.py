"""Globals, which are made and filled when their address is first taken."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.calls import function_address
from workbench.interpreter.dialects.llvm.layout import DataLayout, layout_of
from workbench.interpreter.dialects.llvm.memory import raw_memref_type, storer
from workbench.interpreter.dialects.llvm.values import constant_of
from workbench.interpreter.dialects.memref.ops import Globals
from workbench.interpreter.engine.definitions import Meaning, prepare
from workbench.interpreter.engine.kernels import DynamicSharedMemory, allocate_scoped
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.buffers import allocation_of
from workbench.ir.attributes import Elements
from workbench.ir.gpu_types import space_of
from workbench.ir.model import Op
from workbench.runs.entry import lookup


@prepare("llvm.mlir.addressof", effects=True)
def addressof(op: Site) -> Meaning:
    machine, target = op.machine, lookup(op.ir, op.attributes["global_name"])
    if target is None or target.name not in ("llvm.func", "llvm.mlir.global"):
        op.unsupported("it names neither a function nor a global")
    if target.parent and any(
        other.name == "llvm.mlir.global_ctors" and other.attributes["ctors"]
        for other in target.parent.children()
    ):
        op.unsupported("the module has global constructors, which are not run")
    if target.name == "llvm.func":
        address = function_address(op, target)
        return lambda: address
    layout, name = layout_of(target.attributes["global_type"]), f"@{target.symbol}"
    space, initialize = target.attributes.get("addr_space"), _initializer(op, target, layout)

    def run() -> Any:
        if machine.threads and space_of(space) == "workgroup":
            size = layout.size or machine.state(DynamicSharedMemory).bytes
            owner = target if layout.size else "dynamic"
            return np.int64(
                allocate_scoped(op, owner, name, raw_memref_type(size, 3), [size]).address
            )
        if target not in (buffers := machine.state(Globals)):
            type_ = raw_memref_type(layout.size, space)
            buffer = machine.memory.allocate_memref(op, name, type_, [layout.size])
            buffers[target] = buffer
            allocation = allocation_of(op, buffer)
            initialize(allocation)
            allocation.constant = "constant" in target.attributes
        return np.int64(buffers[target].address)

    return run


def _initializer(op: Site, declaration: Op, layout: DataLayout) -> Callable[[Any], None]:
    value, ops = declaration.attributes.get("value"), list(declaration.children())
    only = ops[0].name if len(ops) == 2 else None
    if only == "llvm.mlir.zero":
        value = np.zeros((), layout.dtype)
    elif isinstance(value, str):
        value = np.frombuffer(value.encode(errors="surrogateescape"), np.int8)
    elif isinstance(value, Elements) and value.array().nbytes == layout.size:
        value = value.array().ravel()
    elif value is not None or (ops and only not in ("llvm.mlir.undef", "llvm.mlir.poison")):
        made = op.machine.function(declaration) if ops else None
        constant = None if ops else constant_of(op, layout, value)
        write = storer(op, layout, None)
        return lambda memory: write(made()[0] if made else constant, np.int64(memory.base))

    def fill(allocation: Any) -> None:
        if value is not None and layout.size:
            allocation.adapt(value.dtype, 0)
            allocation.fill(value)

    return fill
