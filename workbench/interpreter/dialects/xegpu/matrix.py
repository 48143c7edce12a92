"""XeGPU's matrices in shared local memory, which may be stored by columns and in blocks."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.memref.views import first_address
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.kernels import threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef, Place, as_index, count_along
from workbench.interpreter.numeric.values import expand
from workbench.ir.arrays import row_major
from workbench.ir.syntax import integers_in
from workbench.ir.types import Type, dtype_of
from workbench.ir.xegpu_types import TensorDescType, tensor_desc_type


@define("xegpu.create_mem_desc")
def create_mem_desc(op: Site, source: MemRef) -> MemRef:
    kind = tensor_desc_type(op.type)
    address = first_address(source)
    return MemRef(address, 0, kind.shape, _strides(kind), dtype_of(kind.element), "workgroup")


@define("xegpu.load_matrix", effects=True)
def load_matrix(op: Site, matrix: MemRef, *offsets: Any) -> Any:
    return op.load(_place(op, matrix, offsets, op.operand_types[0], op.type))


@define("xegpu.store_matrix", effects=True, carries=True)
def store_matrix(op: Site, value: Any, matrix: MemRef, *offsets: Any) -> None:
    type_, matrix_type = op.operand_types[:2]
    op.store(_place(op, matrix, [op.defined(n) for n in offsets], matrix_type, type_), value)


def _place(op: Site, matrix: MemRef, offsets: Sequence[Any], type_: Type, value: Type) -> Place:
    kind, shape = tensor_desc_type(type_), getattr(value, "shape", ())
    rank, threads = len(shape), op.machine.threads
    indices = [expand(as_index(n), rank) for n in op.mixed("const_offsets", offsets)]
    steps = [count_along(count, axis, rank) for axis, count in enumerate(shape)]
    by_lanes = bool(threads and threads.launch.level == "lane")
    collective = "subgroup_block_io" in op.attributes
    if collective and by_lanes:  # the subgroup reads a run, and its lanes take turns
        lanes = threads_of(op)
        steps[-1:] = [sum(steps[-1:]) * lanes.launch.lanes + expand(lanes.lane_id, rank)]
    if rank == len(indices):
        indices, beyond = [index + step for index, step in zip(indices, steps, strict=True)], 0
    else:  # a run that is contiguous in memory
        beyond = sum(steps)
    place = matrix.at(indices, rank)
    place.offset, place.collective = position_in(kind, indices) + beyond, collective
    return place


def _strides(kind: TensorDescType) -> tuple[int, ...]:
    return integers_in(kind.options.get("stride", "")) or row_major(kind.shape)


def position_in(kind: TensorDescType, indices: Sequence[Any]) -> Any:
    """Each block is contiguous. Blocks, and elements in a block, lie in the strides' order."""
    strides, block = _strides(kind), integers_in(kind.options.get("block", ""))
    if not block or block == kind.shape:
        return sum(index * stride for index, stride in zip(indices, strides, strict=True))
    position, inner = 0, 1
    for dim in np.argsort(strides, kind="stable"):
        outer = math.prod(block) * strides[dim] // inner
        position = position + indices[dim] // block[dim] * outer + indices[dim] % block[dim] * inner
        inner *= block[dim]
    return position
