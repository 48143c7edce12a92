"""For a program without launches whose entry needs the host: sends its heavy ops to the GPU."""

from collections.abc import Callable
from typing import Any

from workbench.backends.codegen.dialects.func import needs_the_host
from workbench.backends.codegen.frame import Frame
from workbench.backends.codegen.geometry import geometry_of
from workbench.backends.codegen.moves import copy, element, owning
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import as_tile, held_as
from workbench.ir.model import Op
from workbench.ir.types import FloatType, IntegerType, TensorType, Type, VectorType
from workbench.runs.entry import callee_of, ops_run_by
from workbench.runs.launch import Launch

ALONE = Launch("workgroup", (1, 1, 1), (1, 1, 1))
_HEAVY = ("linalg.", "scf.for", "scf.parallel", "affine.for", "affine.parallel", "func.call")


def _has_fixed_size(type_: Type) -> bool:
    if isinstance(type_, TensorType | VectorType):
        return type_.shape is not None and None not in type_.shape
    return isinstance(type_, IntegerType | FloatType)


def offloading(frame: Frame, op: Op, lower: Callable[[], list[Any]]) -> list[Any]:
    here = machine()
    if (
        here.in_kernel
        or not op.name.startswith(_HEAVY)
        or not all(_has_fixed_size(v.type) for v in op.results)
    ):
        return lower()
    work = callee_of(op) or op
    if (
        not work.regions[:1]
        or not work.regions[0]
        or any(needs_the_host(inner, frame.unit.request) for inner in (op, *ops_run_by(work)))
    ):
        return lower()
    results = [here.buffer(getattr(v.type, "shape", ()), held_as(v.type)) for v in op.results]

    def body() -> None:
        for value, view in zip(lower(), results, strict=True):
            copy(as_tile(value), view)

    here.launch(geometry_of(ALONE, op, ALONE.grid, ALONE.block), body)
    return [
        owning(view) if hasattr(value.type, "shape") else element(view.tile(), ())
        for value, view in zip(op.results, results, strict=True)
    ]
