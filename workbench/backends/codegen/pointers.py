"""Addresses, loads and stores in the code being written."""

from dataclasses import replace
from typing import Any, TypeVar

from numpy.typing import NDArray

from workbench.backends.codegen.emit import (
    POINTER,
    Index,
    Scalar,
    cast,
    current,
    impure,
    integer,
    known,
    pure,
    scalar,
    size_of,
    spelled,
    statement,
)

_Size = TypeVar("_Size", int, Scalar)


def aligned(size: _Size) -> _Size:
    """Bytes, rounded up so that what follows them suits the widest access."""
    return (size + 15) & -16


def address_of(name: str, space: int) -> Scalar:
    if not space:
        return pure(POINTER, f"llvm.mlir.addressof @{name} : {POINTER}")
    address = pure(POINTER, f"llvm.mlir.addressof @{name} : {POINTER}<{space}>")
    return pure(POINTER, f"llvm.addrspacecast %s : {POINTER}<{space}> to {POINTER}", address)


def table(values: NDArray[Any]) -> Scalar:
    """The address of a read-only copy of the array."""
    module, data = current().module, values.tobytes() or b"\0"
    if data not in module.definitions:
        module.definitions[data] = (
            f"llvm.mlir.global private constant @{module.fresh('table')}"
            f'(dense<"0x{data.hex()}"> : tensor<{len(data)}xi8>) {{addr_space = '
            f"{module.constant_space} : i32, alignment = 16}} : !llvm.array<{len(data)} x i8>"
        )
    definition = module.definitions[data]
    name = definition[definition.index("@") + 1 : definition.index("(")]
    return address_of(name, module.constant_space)


def advance(pointer: Scalar, offset: Index, type_: str = "i8") -> Scalar:
    if known(offset) == 0:
        return pointer
    step = f"i{8 * size_of(type_)}"
    text = f"llvm.getelementptr %s[%s] : ({POINTER}, i64) -> {POINTER}, {step}"
    moved = pure(POINTER, text, pointer, scalar(offset))
    return replace(moved, root=pointer.root, alignment=pointer.alignment)


def stored_type(type_: str) -> str:
    return f"i{8 * size_of(type_)}" if type_[0] == "i" else type_


def _alignment_note(pointer: Scalar, type_: str) -> str:
    is_lower = pointer.alignment is not None and pointer.alignment < size_of(type_)
    return f" {{alignment = {pointer.alignment}}}" if is_lower else ""


def load(pointer: Scalar, type_: str) -> Scalar:
    stored = stored_type(type_)
    text = f"llvm.load %s{_alignment_note(pointer, stored)} : {POINTER} -> {spelled(stored)}"
    return cast("trunc", impure(stored, text, pointer), type_)


def store(value: Scalar, pointer: Scalar) -> None:
    value = cast("zext" if value.type == "i1" else "sext", value, stored_type(value.type))
    note = _alignment_note(pointer, value.type)
    statement(f"llvm.store %s, %s{note} : {spelled(value.type)}, {POINTER}", value, pointer)


def stack(count_: int, type_: str = "i8") -> Scalar:
    """Memory of this thread's own, which lasts until the function returns."""
    function = current()
    result, amount = function.value(POINTER), function.reference(integer(max(count_, 1)))
    function.stack_bytes += count_ * size_of(type_) + 64
    function.prologue.append(
        f"{result.name} = llvm.alloca {amount} x {spelled(stored_type(type_))} "
        f"{{alignment = {16 if count_ > 1 else size_of(type_)}}} : (i64) -> {POINTER}"
    )
    return result
