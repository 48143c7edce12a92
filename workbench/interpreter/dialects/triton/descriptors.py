"""Tensor descriptors: blocks of a strided tensor, padded or cut at its edges."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.interpreter.dialects.triton.in_flight import report_unfinished
from workbench.interpreter.dialects.triton.shared import shape_in, tensor_in
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.engine.undefined_guard import propagate_undefined
from workbench.interpreter.memory import atomics
from workbench.interpreter.memory.place import MemRef, Place, as_index, count_along
from workbench.interpreter.numeric.floats import to_tf32
from workbench.interpreter.numeric.values import expand, rank_of, rearrange, reshape, select
from workbench.ir.types import Type, dtype_of

_PAD_WITH_NAN = 2
# In the order of the enum, which the IR holds as a number from 1; for floats, signed and unsigned.
_REDUCTIONS = {
    1: ("addf", "addi", "addi"),
    2: ("minnumf", "mins", "minu"),
    3: ("maxnumf", "maxs", "maxu"),
    6: ("andi",) * 3,
    7: ("ori",) * 3,
    8: ("xori",) * 3,
}


@dataclass(frozen=True, eq=False)
class TensorDescriptor:
    tensor: MemRef
    block: tuple[int, ...]
    pads_with_nan: Any = np.False_
    rounds_to_tf32: Any = np.False_

    @classmethod
    def of(
        cls, type_: Type, base: Any, sizes: Sequence[Any], strides: Sequence[Any], *flags: Any
    ) -> "TensorDescriptor":
        sizes, strides = tuple(map(as_index, sizes)), tuple(map(as_index, strides))
        tensor = MemRef(as_index(base), 0, sizes, strides, dtype_of(tensor_in(type_)), "global")
        return cls(tensor, shape_in(type_), *flags)

    def merged(self, mask: Any, other: "TensorDescriptor") -> "TensorDescriptor":
        return TensorDescriptor(
            self.tensor.merged(mask, other.tensor),
            self.block,
            select(mask, self.pads_with_nan, other.pads_with_nan, 0),
            select(mask, self.rounds_to_tf32, other.rounds_to_tf32, 0),
        )

    def block_at(self, op: Site, starts: Sequence[Any]) -> Place:
        corner = [op.defined(start) for start in starts]
        return self.tensor.block(corner, self.block, clip=range(len(corner)))

    def rows_at(self, rows: Any, column: Any) -> Place:
        columns = expand(column, 2) + count_along(self.block[-1], 1, 2)
        return self.tensor.at(np.broadcast_arrays(rows[..., None], columns), 2, clip=(0, 1))

    def read(self, op: Site, place: Place, shape: Sequence[int]) -> Any:
        """A load may drop leading axes of size 1."""
        rank = place.rank + len(place.shape)
        padding = np.where(expand(self.pads_with_nan, rank), np.nan, 0).astype(self.tensor.dtype)
        value = op.load(place, None, padding)
        if self.rounds_to_tf32.any():
            value = select(self.rounds_to_tf32, propagate_undefined(to_tf32, value), value, rank)
        return rearrange(value, lambda array: reshape(array, rank, shape))

    def shaped_as_block(self, value: Any, rank: int) -> Any:
        return rearrange(value, lambda array: reshape(array, rank, self.block))


@define("tt.make_tensor_descriptor")
def make_descriptor(op: Site, base: Any, *numbers: Any) -> TensorDescriptor:
    """One that stands for an argument from the host gets its flags as operands too."""
    rank = len(shape_in(op.type))
    flags = numbers[2 * rank :] or [np.bool_(op.attributes.get("padding") == _PAD_WITH_NAN)]
    return TensorDescriptor.of(op.type, base, numbers[:rank], numbers[rank : 2 * rank], *flags)


@define("tt.descriptor_load", effects=True)
def load(op: Site, descriptor: TensorDescriptor, *starts: Any) -> Any:
    return descriptor.read(op, descriptor.block_at(op, starts), op.type.shape)


@define("tt.descriptor_store", carries=True)
def store(op: Site, descriptor: TensorDescriptor, value: Any, *starts: Any) -> None:
    rank = rank_of(op.operand_types[1])
    block = descriptor.shaped_as_block(report_unfinished(op, value, rank), rank)
    op.store(descriptor.block_at(op, starts), block)


def reduce_into(op: Site, descriptor: TensorDescriptor, starts: Sequence[Any], block: Any) -> None:
    """Combines a block with what is there, atomically and by the op's `kind`."""
    if op.attributes["kind"] not in _REDUCTIONS:
        op.unsupported("increments and decrements are not modelled")
    signedness = 2 if "xui" in op.operand_types[0].text else 1
    kinds = _REDUCTIONS[op.attributes["kind"]]
    kind = kinds[signedness if descriptor.tensor.dtype.kind == "i" else 0]
    atomics.update(op, descriptor.block_at(op, starts), atomics.ATOMIC_KINDS[kind], block)


@define("tt.descriptor_reduce", rounds=True)
def reduce(op: Site, descriptor: TensorDescriptor, value: Any, *starts: Any) -> None:
    block = descriptor.shaped_as_block(value, rank_of(op.operand_types[1]))
    reduce_into(op, descriptor, starts, block)


@define("tt.descriptor_gather", effects=True)
def gather(op: Site, descriptor: TensorDescriptor, rows: Any, column: Any) -> Any:
    return descriptor.read(op, descriptor.rows_at(rows, column), op.type.shape)


@define("tt.descriptor_scatter")
def scatter(op: Site, descriptor: TensorDescriptor, rows: Any, column: Any, value: Any) -> None:
    op.store(descriptor.rows_at(rows, column), value)
