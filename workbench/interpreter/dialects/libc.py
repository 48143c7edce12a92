"""The parts of the C library, and of CUDA's libdevice, that lowered programs call."""

import re
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from workbench.interpreter.buffers import allocation_of
from workbench.interpreter.definitions import Meaning, runner_function
from workbench.interpreter.dialects import gpu, math, memref
from workbench.interpreter.dialects.llvm.memory import copy_bytes, raw_memref_type, set_bytes
from workbench.interpreter.dialects.printing import print_for_each_thread
from workbench.interpreter.numeric import floats
from workbench.interpreter.numeric.reductions import tainted
from workbench.interpreter.place import Place
from workbench.interpreter.site import Site
from workbench.interpreter.values import split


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
    op.fault("assertion", f"fails: {_string(op, message[0])}" if message else "aborts the program")


def _string(op: Site, pointer: Any) -> str:
    address = op.uniform(op.defined(pointer), "the string")
    allocation = op.machine.memory.owner(address)
    rest = allocation.bytes[max(address - allocation.base, 0) :].tobytes() if allocation else b""
    length = rest.find(0) if 0 in rest else len(rest)
    # Loaded with its terminator, so that a missing one is a fault like any other.
    op.defined(op.load(Place(address, np.dtype(np.int8), shape=(length + 1,), strides=(1,))), 1)
    return rest[:length].decode(errors="replace")


@runner_function("printString")
def print_string(op: Site, pointer: Any) -> None:
    print_for_each_thread(op, partial(str, _string(op, pointer)))


@runner_function("puts")
def puts(op: Site, pointer: Any) -> Any:
    print_for_each_thread(op, partial(str, _string(op, pointer) + "\n"))
    return np.int32(1) if op.result_types else None  # cf.assert's lowering declares none


@runner_function("putchar")
def putchar(op: Site, character: Any) -> Any:
    print_for_each_thread(op, lambda code: chr(int(code) % 256), character)
    return character


@runner_function("printf")
def printf(op: Site, template: Any, *arguments: Any) -> Any:
    form, lengths = _string(op, template), [0]

    def text_of(*values: Any) -> str:
        rest = iter(values)

        def convert(match: re.Match[str]) -> str:
            given = list(islice(rest, match[3] != "%"))
            if match[3] == "s" and given:
                return match[0] % _string(op, given[0])
            return gpu.formatted(op, match[0], given)

        text = gpu.CONVERSION.sub(convert, form)
        lengths[0] = len(text.encode())
        return text

    print_for_each_thread(op, text_of, *arguments)
    return np.int32(lengths[0])


@runner_function("vprintf")
def vprintf(op: Site, template: Any, packed: Any) -> Any:
    """CUDA's, which takes the arguments as a struct."""
    arguments, end = [], 0
    for _, length, letter in gpu.CONVERSION.findall(_string(op, template)):
        if letter != "%":
            is_long = letter in "ps" or length in ("l", "ll", "z", "j", "t")
            dtype = np.dtype("f8" if letter in "fFeEgG" else "i8" if is_long else "i4")
            end += -end % dtype.itemsize
            arguments.append(op.load(Place(op.defined(packed) + end, dtype)))
            end += dtype.itemsize
    return printf(op, template, *arguments)


def _on_floats(function: Meaning, is_exact: bool, op: Site, *arguments: Any) -> Any:
    data, dtype = [split(argument)[0] for argument in arguments], op.dtype
    result = function(*data) if is_exact else floats.in_double(function, dtype)(*data)
    result = result.astype(dtype, copy=False)
    return tainted(result, (), *arguments)


_C_NAMES = {"absf": "fabs", "powf": "pow"}
_EXACT: dict[str, Meaning] = {
    **math.EXACT_FUNCTIONS,
    "fma": floats.fused_multiply_add,
    "fmax": floats.maximum_number,
    "fmin": floats.minimum_number,
    "fmod": np.fmod,
    "rint": np.rint,
    "nearbyint": np.rint,
    "sqrt": np.sqrt,
    "finite": np.isfinite,
}
_ROUNDED: dict[str, Meaning] = {
    **math.FUNCTIONS,
    "exp10": partial(np.power, 10.0),
    "hypot": np.hypot,
    "powi": np.power,
}
for _name, _function in (_EXACT | _ROUNDED).items():
    _stem = _C_NAMES.get(_name, _name)
    _names = [f"{prefix}{_stem}{suffix}" for prefix in ("", "__nv_") for suffix in ("", "f")]
    _names += [f"__nv_{_stem}d", f"__nv_fast_{_stem}f"]
    runner_function(*_names)(partial(_on_floats, _function, _name in _EXACT))
runner_function("__nv_abs")(partial(_on_floats, np.abs, True))
