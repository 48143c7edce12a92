"""XeVM, the step after lane-level XeGPU: the same block accesses and multiply, on raw pointers."""

import re
from typing import Any

import numpy as np

from workbench.interpreter.dialects.xegpu.block import BlockDesc, LaneShare
from workbench.interpreter.dialects.xegpu.ops import hint, lane_product
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.kernels import threads_of
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory.place import MemRef, Place, as_index
from workbench.interpreter.numeric.values import expand, rank_of
from workbench.ir.gpu_types import space_of
from workbench.ir.syntax import integers_in
from workbench.ir.types import VectorType, dtype_of, scalar_type
from workbench.ir.xegpu_types import TensorDescType

define("xevm.blockprefetch2d", "xevm.prefetch", "xevm.memfence", carries=True)(hint)


def _viewed(vector: Any, dtype: np.dtype[Any]) -> Any:
    return propagate_undefined(lambda array: np.ascontiguousarray(array).view(dtype), vector)


def _space(op: Site) -> str | None:
    return space_of(next(iter(integers_in(op.operand_types[0].text)), None))


def _tile(op: Site, register: VectorType) -> tuple[LaneShare, Meaning, np.dtype[Any]]:
    """How lanes share the tile; the descriptor that the operands stand for; and its dtype."""
    attributes, element = op.attributes, scalar_type(f"i{op.attributes['elem_size_in_bits']}")
    dtype, options = dtype_of(element), {"array_length": str(attributes.get("v_blocks", 1))}
    kind = TensorDescType(
        (attributes["tile_height"], attributes["tile_width"]), element, options, False
    )
    count = register.shape[0] * dtype_of(register).itemsize // dtype.itemsize
    share = LaneShare(
        op, kind, VectorType("", (count,), element), attributes.get("transpose", False)
    )

    def describe(*operands: Any) -> BlockDesc:
        address, width, height, pitch, x, y = (as_index(op.defined(value)) for value in operands)
        sizes, strides = (height, width // dtype.itemsize), (pitch // dtype.itemsize, 1)
        return BlockDesc(MemRef(address, 0, sizes, strides, dtype, _space(op)), (y, x))

    return share, describe, dtype


@prepare("xevm.blockload2d", effects=True)
def blockload2d(op: Site) -> Meaning:
    share, describe, _ = _tile(op, op.type)
    return lambda *operands: _viewed(share.load(describe(*operands)), op.dtype)


@prepare("xevm.blockstore2d", carries=True)
def blockstore2d(op: Site) -> Meaning:
    share, describe, dtype = _tile(op, op.operand_types[-1])
    return lambda *operands: op.store(
        share.place(describe(*operands[:-1])), _viewed(operands[-1], dtype)
    )


def _run_of_lanes(op: Site, address: Any, type_: Any) -> Place:
    """Lane l has elements l, l + 16, ... of one contiguous run."""
    threads, rank = threads_of(op), rank_of(type_)
    rounds = np.arange(type_.shape[0]) if rank else 0
    offset = expand(threads.lane_id, rank) + rounds * threads.launch.lanes
    address = expand(op.defined(address), rank)
    return Place(address, dtype_of(type_), offset, rank, space=_space(op), collective=True)


@define("xevm.blockload", effects=True)
def blockload(op: Site, address: Any) -> Any:
    return op.load(_run_of_lanes(op, address, op.type))


@define("xevm.blockstore", carries=True)
def blockstore(op: Site, address: Any, value: Any) -> None:
    op.store(_run_of_lanes(op, address, op.operand_types[1]), value)


@prepare("xevm.mma", rounds=True)
def mma(op: Site) -> Meaning:
    named = dict(re.findall(r"(\w) = (\w+)", op.attributes["types"].text))
    dtypes = [dtype_of(scalar_type(re.sub(r"^([su])", r"\1i", named[name]))) for name in "ab"]
    return lambda a, b, *c: lane_product(op, *map(_viewed, (a, b), dtypes), *c)
