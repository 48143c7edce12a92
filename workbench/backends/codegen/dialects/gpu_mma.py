"""The `gpu.subgroup_mma` ops, as plain loops. Each lane holds all of a matrix."""

from collections.abc import Callable, Sequence
from functools import partial

from workbench.backends.codegen.dialects.arith import each
from workbench.backends.codegen.emit import Scalar, compare
from workbench.backends.codegen.flow import when
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import copy, lasting
from workbench.backends.codegen.numbers import combine, float_op, negated, widen
from workbench.backends.codegen.reduce import matrix_product
from workbench.backends.codegen.target import machine
from workbench.backends.codegen.tiles import StridedView, Tile, Unlowerable, dot, held_as, splat
from workbench.ir.gpu_types import as_vector
from workbench.ir.model import Op
from workbench.ir.types import Type

Matrix = tuple[Tile]

_ELEMENTWISE: dict[str, Callable[..., Scalar]] = {
    **dict.fromkeys(("addf", "addi"), partial(combine, "add")),
    **dict.fromkeys(("mulf", "muli"), partial(combine, "mul")),
    "subf": partial(float_op, "fsub"),
    "subi": lambda a, b: a - b,
    "divf": partial(float_op, "fdiv"),
    "negatef": negated,
    "negates": lambda a: a * -1,
    "maxf": partial(combine, "maximumf"),
    "minf": partial(combine, "minimumf"),
    "extf": widen,
}


def _view(op: Op, memref: StridedView, indices: Sequence[Scalar], type_: Type) -> StridedView:
    if memref.vector:
        raise Unlowerable("its memref holds vectors")
    strides = (op.attributes["leadDimension"], 1)[:: -1 if "transpose" in op.attributes else 1]
    offset = dot(indices, memref.strides) + memref.offset
    return StridedView(memref.pointer, memref.type, as_vector(type_).shape, strides, offset)


@lowers("gpu.subgroup_mma_load_matrix")
def load_matrix(frame: Frame, op: Op, memref: StridedView, *indices: Scalar) -> Matrix:
    return (lasting(_view(op, memref, indices, op.results[0].type).tile()),)


@lowers("gpu.subgroup_mma_store_matrix", writes=["memory"])
def store_matrix(
    frame: Frame, op: Op, matrix: Matrix, memref: StridedView, *indices: Scalar
) -> None:
    """One lane stores it, once all have read what was there."""
    here = machine()
    here.subgroup_barrier()
    with when(compare("eq", here.position.lane, 0)), here.team.perhaps():
        copy(matrix[0], _view(op, memref, indices, op.operands[0].type))
    here.subgroup_barrier()


@lowers("gpu.subgroup_mma_constant_matrix")
def constant_matrix(frame: Frame, op: Op, value: Scalar) -> Matrix:
    return (splat(value, as_vector(op.results[0].type).shape),)


@lowers("gpu.subgroup_mma_compute")
def compute(frame: Frame, op: Op, left: Matrix, right: Matrix, start: Matrix) -> Matrix:
    signed = ["xui" not in operand.type.text for operand in op.operands]
    return (lasting(matrix_product(left[0], right[0], start[0], signed)),)


@lowers("gpu.subgroup_mma_elementwise")
def elementwise(frame: Frame, op: Op, *matrices: Matrix) -> Matrix:
    if (kind := op.attributes["opType"].word) not in _ELEMENTWISE:
        raise Unlowerable(f"{kind} is not supported")
    type_ = held_as(as_vector(op.results[0].type))
    result = each(_ELEMENTWISE[kind], type_, *(tile for (tile,) in matrices))
    assert isinstance(result, Tile)
    return (lasting(result),)
