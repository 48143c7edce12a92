"""LLVM's intrinsics on memory and whole vectors."""

from typing import Any

from workbench.backends.codegen.c_memory import c_memory
from workbench.backends.codegen.dialects import vector_memory
from workbench.backends.codegen.dialects.arith import result_type
from workbench.backends.codegen.dialects.llvm import zero
from workbench.backends.codegen.emit import ANY_MEMORY, NULL, Root, Scalar, compare, scalar
from workbench.backends.codegen.flow import Point
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import addresses, element, gather, masked, scatter_in_order
from workbench.backends.codegen.numbers import convert, neutral
from workbench.backends.codegen.reduce import reduced
from workbench.backends.codegen.tiles import StridedView, Tile, as_tile, derived
from workbench.ir.model import Op

_REDUCTIONS = {
    "add": "add", "fadd": "add", "mul": "mul", "fmul": "mul",
    "and": "and", "or": "or", "xor": "xor",
    "smin": "minsi", "smax": "maxsi", "umin": "minui", "umax": "maxui",
    "fmin": "minnumf", "fmax": "maxnumf", "fminimum": "minimumf", "fmaximum": "maximumf",
}  # fmt: skip


@lowers(
    "llvm.intr.assume",
    "llvm.intr.stackrestore",
    "llvm.intr.stacksave",
    "llvm.intr.prefetch",
    "llvm.intr.lifetime.start",
    "llvm.intr.lifetime.end",
)
def hint(*_: Any) -> Scalar:
    return NULL


@lowers("llvm.intr.memcpy", "llvm.intr.memmove", "llvm.intr.memset", writes=["memory"])
def memory_intrinsic(frame: Frame, op: Op, *operands: Scalar) -> None:
    c_memory(op, op.name.removeprefix("llvm.intr."), operands)


def _places(pointers: Scalar | Tile, mask: Tile, type_: str) -> tuple[Tile, Root]:
    if isinstance(pointers, Tile):
        return pointers, ANY_MEMORY
    view = StridedView.dense(pointers, type_, mask.shape)
    return addresses(view, mask.shape, tuple), view.root


@lowers("llvm.intr.masked.load", "llvm.intr.masked.gather")
def masked_load(
    frame: Frame, op: Op, pointers: Scalar | Tile, mask: Tile, passthru: Tile | None = None
) -> Tile:
    type_ = result_type(op)
    return masked(gather(*_places(pointers, mask, type_), type_), mask, passthru or zero(frame, op))


@lowers("llvm.intr.masked.store", "llvm.intr.masked.scatter", writes=["memory"])
def masked_store(frame: Frame, op: Op, value: Tile, pointers: Scalar | Tile, mask: Tile) -> None:
    scatter_in_order(value, *_places(pointers, mask, value.type), mask)


@lowers("llvm.intr.masked.expandload")
def expand_load(frame: Frame, op: Op, pointer: Scalar, mask: Tile, passthru: Tile) -> Tile:
    view = StridedView.dense(pointer, passthru.type, mask.shape)
    return vector_memory.expand_load(frame, op, view, scalar(0), mask, passthru)


@lowers("llvm.intr.masked.compressstore", writes=["memory"])
def compress_store(frame: Frame, op: Op, value: Tile, pointer: Scalar, mask: Tile) -> None:
    view = StridedView.dense(pointer, value.type, mask.shape)
    vector_memory.compress_store(frame, op, view, scalar(0), mask, value)


@lowers(*(f"llvm.intr.vector.reduce.{name}" for name in _REDUCTIONS))
def reduction(frame: Frame, op: Op, *operands: Any) -> Scalar:
    kind, (*initial, vector) = _REDUCTIONS[op.name.rpartition(".")[2]], operands
    return element(
        reduced(kind, as_tile(initial[0] if initial else neutral(kind, vector.type)), vector), ()
    )


@lowers(*(f"llvm.intr.vp.reduce.{name}" for name in _REDUCTIONS))
def predicated_reduction(
    frame: Frame, op: Op, initial: Scalar, vector: Tile, mask: Tile, length: Scalar
) -> Scalar:
    def takes_part(point: Point) -> Scalar:
        return mask.at(point) & compare("ult", point[0], convert(length, "i64", signed=False))

    kind, enabled = (
        _REDUCTIONS[op.name.rpartition(".")[2]],
        derived(mask.shape, "i1", takes_part, mask),
    )
    return element(reduced(kind, as_tile(initial), vector, enabled), ())
