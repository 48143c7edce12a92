"""`llvm`: constants, memory and aggregates. Its arithmetic is with `arith`'s."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from workbench.backends.codegen.cells import leaves
from workbench.backends.codegen.dialects.arith import (
    INTEGER_PREDICATES,
    each,
    elementwise,
    result_type,
)
from workbench.backends.codegen.dialects.memref import outlives_its_turn
from workbench.backends.codegen.dialects.vector import reinterpreted
from workbench.backends.codegen.emit import (
    NULL,
    POINTER,
    Root,
    Scalar,
    cast,
    compare,
    constant,
    known,
    scalar,
)
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.llvm_types import TypeStorage, layout_of
from workbench.backends.codegen.moves import copy, element, lasting, owning, put, updated
from workbench.backends.codegen.numbers import Combining, convert
from workbench.backends.codegen.pointers import advance
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import (
    StridedView,
    Tile,
    Unlowerable,
    aligned_to,
    as_tile,
    constant_tile,
    splat,
)
from workbench.ir.attributes import Elements
from workbench.ir.model import Op
from workbench.ir.types import dtype_of, scalar_type
from workbench.runs.entry import lookup

_DYNAMIC_INDEX = -(2**31)
_ATOMIC_KINDS = {
    0: "assign", 1: "add", 2: "sub", 3: "and", 5: "or", 6: "xor", 7: "maxsi", 8: "minsi",
    9: "maxui", 10: "minui", 11: "add", 13: "maxnumf", 14: "minnumf",
    19: "maximumf", 20: "minimumf",
}  # fmt: skip


def _result_layout(op: Op) -> TypeStorage:
    return layout_of(op.results[0].type.text)


@lowers("llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero")
def zero(frame: Frame, op: Op) -> Any:
    def leaf(_: int, layout: TypeStorage) -> Scalar | Tile:
        value = NULL if layout.scalar == POINTER else constant(0, layout.scalar)
        return value if layout.shape is None else splat(value, layout.shape)

    return _result_layout(op).build(leaf)


@lowers("llvm.mlir.constant")
def constant_(frame: Frame, op: Op) -> Any:
    value = op.attributes["value"]
    if not isinstance(value, Elements | int | float | tuple):
        raise Unlowerable("its value is of a kind that is not supported")
    rest = value.array().reshape(-1) if isinstance(value, Elements) else np.ravel(value)

    def leaf(offset: int, layout: TypeStorage) -> Scalar | Tile:
        first = offset // layout.alignment
        if layout.shape is None:
            return constant(rest[first], layout.scalar)
        part = rest[first : first + layout.size // layout.alignment].reshape(layout.shape)
        return constant_tile(part.astype(dtype_of(scalar_type(layout.scalar))), layout.scalar)

    return _result_layout(op).build(leaf)


def initial_bytes(op: Op) -> NDArray[np.uint8] | None:
    """Of an `llvm.mlir.global`, unless code computes them."""
    value, layout = op.attributes.get("value"), layout_of(op.attributes["global_type"].text)
    if isinstance(value, str):
        return np.frombuffer(value.encode(errors="surrogateescape"), np.uint8)
    if isinstance(value, Elements):
        return np.frombuffer(value.array().tobytes(), np.uint8)
    if value is not None:
        return np.array([value]).astype(dtype_of(op.attributes["global_type"])).view(np.uint8)
    is_blank = all(inner.name.endswith(("undef", "zero", "return")) for inner in op.children())
    return np.zeros(layout.size, np.uint8) if is_blank else None


@lowers("llvm.mlir.addressof")
def address_of(frame: Frame, op: Op) -> Scalar:
    definition, here = lookup(op, op.attributes["global_name"]), machine()
    if definition not in frame.unit.globals:
        raise Unlowerable("it names a function, or a global that code initializes")
    view = frame.unit.globals[definition]
    if definition.attributes.get("addr_space") == 3 and here.in_kernel:
        size = known(view.shape[0]) or here.dynamic_shared or 0
        view = here.once(
            definition, lambda: replace(view, pointer=replace(here.shared(size), root=Root()))
        )
    return view.pointer


@lowers("llvm.alloca")
def alloca(frame: Frame, op: Op, count: Scalar) -> Scalar:
    size = convert(count, "i64") * layout_of(op.attributes["elem_type"].text).size
    if outlives_its_turn(op):
        return replace(machine().allocate(size), root=Root())
    return machine().buffer([(size + 7) // 8], "i64", Root()).pointer


@lowers("llvm.getelementptr")
def element_pointer(frame: Frame, op: Op, base: Any, *dynamic: Any) -> Scalar | Tile:
    def locate(pointer: Scalar, *given: Scalar) -> Scalar:
        rest = iter(given)
        numbers = op.attributes["rawConstantIndices"]
        first, *inner = (
            convert(next(rest), "i64") if n == _DYNAMIC_INDEX else scalar(n) for n in numbers
        )
        layout = layout_of(op.attributes["elem_type"].text)
        offset = first * layout.size
        for index in inner:
            if layout.fields:
                start, layout = layout.fields[index.known or 0]
                offset += start
            else:
                layout = layout.element or layout_of(layout.scalar)
                offset += index * layout.size
        return advance(pointer, offset)

    return each(locate, POINTER, base, *dynamic)


def _at(pointer: Scalar, offset: int, layout: TypeStorage) -> StridedView:
    return StridedView.dense(advance(pointer, offset), layout.scalar, layout.shape or ())


@lowers("llvm.load")
def load(frame: Frame, op: Op, pointer: Scalar) -> Any:
    whole = _result_layout(op)
    pointer = aligned_to(whole.alignment, pointer)  # a packed struct's fields have none

    def leaf(offset: int, layout: TypeStorage) -> Scalar | Tile:
        tile = _at(pointer, offset, layout).tile()
        return (
            element(tile, ()) if layout.shape is None else tile if whole.scalar else lasting(tile)
        )

    return whole.build(leaf)


@lowers("llvm.store", writes=["memory"])
def store(frame: Frame, op: Op, value: Any, pointer: Scalar) -> None:
    parts, whole = iter(leaves(value)), layout_of(op.operands[0].type.text)
    pointer = aligned_to(whole.alignment, pointer)
    whole.build(lambda *place: copy(as_tile(next(parts)), _at(pointer, *place)))


@lowers("llvm.atomicrmw", writes=["memory"])
def atomic(frame: Frame, op: Op, pointer: Scalar, value: Scalar) -> Scalar:
    kind = _ATOMIC_KINDS.get(op.attributes["bin_op"])
    if kind is None:
        raise Unlowerable("this kind of update is not supported")
    return updated(StridedView.dense(pointer, value.type, ()), (), Combining(kind, value))


@lowers("llvm.extractvalue")
def extract_value(frame: Frame, op: Op, container: Any) -> Any:
    for index in op.attributes["position"]:
        container = container[index]
    return container


@lowers("llvm.insertvalue")
def insert_value(frame: Frame, op: Op, container: Any, value: Any) -> Any:
    def inserted(whole: Any, position: tuple[int, ...]) -> Any:
        if not position:
            return lasting(value) if isinstance(value, Tile) else value
        index = position[0]
        return (*whole[:index], inserted(whole[index], position[1:]), *whole[index + 1 :])

    return inserted(container, op.attributes["position"])


@lowers("llvm.extractelement")
def extract_element(frame: Frame, op: Op, vector: Tile, index: Scalar) -> Scalar:
    return element(vector, [convert(index, "i64")])


@lowers("llvm.insertelement", writes=["values"])
def insert_element(frame: Frame, op: Op, _: Tile, value: Scalar, index: Scalar) -> Tile:
    view = frame.writable(op.operands[0], op)
    put(value, view, [convert(index, "i64")])
    return owning(view)


@elementwise("llvm.icmp")
def compare_(op: Op, left: Scalar, right: Scalar) -> Scalar:
    return compare(INTEGER_PREDICATES[op.attributes["predicate"]], left, right)


@elementwise("llvm.ptrtoint")
def pointer_to_integer(op: Op, pointer: Scalar) -> Scalar:
    if result_type(op) != "i64":
        raise Unlowerable("addresses have 64 bits in every space here")
    return cast("ptrtoint", pointer, "i64")


@elementwise("llvm.inttoptr")
def integer_to_pointer(op: Op, address: Scalar) -> Scalar:
    return cast("inttoptr", convert(address, "i64", signed=False), POINTER)


@lowers("llvm.addrspacecast", "llvm.freeze")
def unchanged(frame: Frame, op: Op, value: Any) -> Any:
    return value


@lowers("llvm.bitcast")
def bitcast(frame: Frame, op: Op, value: Scalar | Tile) -> Scalar | Tile:
    if value.type == POINTER:
        return value
    tile = reinterpreted(value if isinstance(value, Tile) else splat(value, [1]), result_type(op))
    return element(tile, [0]) if _result_layout(op).shape is None else tile
