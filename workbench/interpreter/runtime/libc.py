"""The C library's memory, strings and `abort`. Its math is in `libm`."""

from functools import partial
from typing import Any

import numpy as np

from workbench.interpreter.dialects.llvm.memory import copy_bytes, raw_memref_type, set_bytes
from workbench.interpreter.dialects.memref import ops as memref
from workbench.interpreter.engine.definitions import runner_function
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.buffers import allocation_of
from workbench.interpreter.memory.place import Place
from workbench.interpreter.runtime.printing import print_for_each_thread


@runner_function("malloc", "mlirAlloc", "_mlir_memref_to_llvm_alloc")
def malloc(op: Site, size: Any) -> Any:
    machine, count = op.machine, op.uniform(op.defined(size), "the size")
    name = f"the memory allocated at line {op.line}"
    type_ = raw_memref_type(count, None)
    buffer = machine.memory.allocate_memref(op, name, type_, [count], machine.shape)
    allocation = allocation_of(op, buffer)
    allocation.heap, allocation.shared = True, machine.threads is None
    return np.int64(buffer.address)


@runner_function("aligned_alloc", "mlirAlignedAlloc", "_mlir_memref_to_llvm_aligned_alloc")
def aligned_alloc(op: Site, alignment: Any, size: Any) -> Any:
    return malloc(op, size)


@runner_function("calloc")
def calloc(op: Site, count: Any, each: Any) -> Any:
    size = op.defined(count) * op.defined(each)
    return memset(op, malloc(op, size), np.int8(0), size)


@runner_function("free", "mlirFree", "mlirAlignedFree", "_mlir_memref_to_llvm_free")
def free(op: Site, address: Any) -> None:
    if first := op.uniform(op.defined(address), "the pointer"):
        memref.free(op, first)


@runner_function("memset")
def memset(op: Site, target: Any, byte: Any, size: Any) -> Any:
    set_bytes(op, target, byte, size)
    return target


@runner_function("memcpy", "memmove")
def memcpy(op: Site, target: Any, source: Any, size: Any) -> Any:
    copy_bytes(op, target, source, size)
    return target


@runner_function("abort", "__assertfail")
def abort(op: Site, *message: Any) -> None:
    """What `cf.assert` is lowered to."""
    text = f"fails: {string_at(op, message[0])}" if message else "aborts the program"
    op.fault("assertion", text)


def string_at(op: Site, pointer: Any) -> str:
    address = op.uniform(op.defined(pointer), "the string")
    allocation = op.machine.memory.owner(address)
    rest = allocation.bytes[max(address - allocation.base, 0) :].tobytes() if allocation else b""
    length = rest.find(0) if 0 in rest else len(rest)
    # Loaded with its terminator, so that a missing one is a fault like any other.
    op.defined(op.load(Place(address, np.dtype(np.int8), shape=(length + 1,), strides=(1,))), 1)
    return rest[:length].decode(errors="replace")


@runner_function("printString")
def print_string(op: Site, pointer: Any) -> None:
    print_for_each_thread(op, partial(str, string_at(op, pointer)))


@runner_function("puts")
def puts(op: Site, pointer: Any) -> Any:
    print_for_each_thread(op, partial(str, string_at(op, pointer) + "\n"))
    return np.int32(1) if op.result_types else None  # cf.assert's lowering declares none


@runner_function("putchar")
def putchar(op: Site, character: Any) -> Any:
    print_for_each_thread(op, lambda code: chr(int(code) % 256), character)
    return character
