"""The `gpu.subgroup_mma` ops. No lane owns a known part of a matrix, so each holds all of it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from workbench.interpreter.dialects.xegpu.ops import matrix_product
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.kernels import require_all_lanes
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory.place import MemRef, Place
from workbench.interpreter.numeric.values import Aggregate, expand, rearrange, widen
from workbench.ir.gpu_types import as_vector
from workbench.ir.types import Type, dtype_of

_ELEMENTWISE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("addf", "addi"), np.add),
    **dict.fromkeys(("subf", "subi"), np.subtract),
    **dict.fromkeys(("mulf", "muli"), np.multiply),
    **dict.fromkeys(("negatef", "negates"), np.negative),
    "divf": np.divide,
    "maxf": np.maximum,
    "minf": np.minimum,
    "extf": widen,
}


def _matrix(value: Any) -> Aggregate:
    return Aggregate((value,), (2,))


def _place(op: Site, memref: MemRef, indices: tuple[Any, ...], type_: Type) -> Place:
    if memref.cell:
        op.unsupported("its memref holds vectors")
    corner, matrix = memref.flat(memref.linear(indices)), as_vector(type_)
    require_all_lanes(op, corner.address, corner.offset)
    strides = (op.attributes["leadDimension"], 1)[:: -1 if "transpose" in op.attributes else 1]
    start = corner.address, dtype_of(matrix), corner.offset
    return Place(*start, 0, matrix.shape, strides, memref.space, collective=True)


@define("gpu.subgroup_mma_load_matrix", effects=True)
def load_matrix(op: Site, memref: MemRef, *indices: Any) -> Aggregate:
    return _matrix(op.load(_place(op, memref, indices, op.type)))


@define("gpu.subgroup_mma_store_matrix")
def store_matrix(op: Site, matrix: Aggregate, memref: MemRef, *indices: Any) -> None:
    op.store(_place(op, memref, indices, op.operand_types[0]), matrix.items[0])


@define("gpu.subgroup_mma_constant_matrix", carries=True)
def constant_matrix(op: Site, value: Any) -> Aggregate:
    type_ = as_vector(op.type)
    ones = np.ones(type_.shape, bool)
    return _matrix(rearrange(value, lambda each: np.broadcast_arrays(expand(each, 2), ones)[0]))


@define("gpu.subgroup_mma_compute", rounds=True)
def compute(op: Site, *matrices: Aggregate) -> Aggregate:
    """`a_transpose` and `b_transpose` only tell how the operands were loaded."""
    require_all_lanes(op)
    type_, operands = as_vector(op.type), [matrix.items[0] for matrix in matrices]
    return _matrix(propagate_undefined(lambda *arrays: matrix_product(type_, *arrays), *operands))


@define("gpu.subgroup_mma_elementwise", rounds=True)
def elementwise(op: Site, *matrices: Aggregate) -> Aggregate:
    if (kind := op.attributes["opType"].word) not in _ELEMENTWISE:
        op.unsupported(f"{kind} is not modelled")
    return _matrix(
        propagate_undefined(_ELEMENTWISE[kind], *(matrix.items[0] for matrix in matrices))
    )
