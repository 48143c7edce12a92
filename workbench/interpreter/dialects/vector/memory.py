"""Vectors to and from memrefs and tensors."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from workbench.interpreter.dialects.memref.views import first_address
from workbench.interpreter.dialects.tensor.ops import as_read
from workbench.interpreter.dialects.tensor.slices import box_of, updater
from workbench.interpreter.dialects.vector.ops import enclosing_mask
from workbench.interpreter.engine.data_movement import (
    check_inside,
    move_elements,
    place_elements,
    shape_of,
    spread,
    take_elements,
)
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory import spills
from workbench.interpreter.memory.alignment import aligned
from workbench.interpreter.memory.place import MemRef, Place, as_index, count_along
from workbench.interpreter.numeric.values import batch_shape, expand, intersect, rank_of, select
from workbench.ir.arrays import row_major
from workbench.ir.types import VectorType


class Transfer:
    """Which elements of its source a `transfer_read` or a `transfer_write` names."""

    def __init__(self, op: Site, source: Any, vector: Any) -> None:
        results = op.attributes["permutation_map"].results
        self.op, self.rank = op, len(source.shape)
        self.dims = [result.value if result.kind == "dim" else None for result in results]
        self.shape = vector.shape[: len(self.dims)]
        self.cell = len(vector.shape) - len(self.dims)
        """The axes of one element, in a memref of vectors."""
        self.used = sorted(dim for dim in self.dims if dim is not None)
        unsure = zip(self.dims, op.attributes["in_bounds"], strict=True)
        self.clip = [dim for dim, is_sure in unsure if not is_sure and dim is not None]
        if isinstance(source.element, VectorType) and rank_of(source):
            op.unsupported("tensors of vectors are not modelled")

    def mask(self, given: Sequence[Any]) -> Any:
        """Over the vector's axes. The IR has it over the source's, without the broadcast ones."""
        mask = self.op.defined(given[0], len(self.used) or 1) if given else enclosing_mask(self.op)
        if mask is None:
            return None
        axes: list[int | None] = [self.dims.index(dim) for dim in self.used]
        return spread(mask, axes or [None], len(self.shape) + self.cell)

    def place(self, memref: MemRef, starts: Sequence[Any]) -> Place:
        return memref.block(starts, self.shape, self.dims, self.clip)

    def box(self, tensor: Any, starts: Sequence[Any]) -> tuple[slice, ...] | None:
        sizes = dict(zip(self.dims, self.shape, strict=True))
        counts = [sizes.get(dim, 1) for dim in range(self.rank)]
        return box_of(shape_of(tensor, self.rank), starts, counts, [1] * self.rank)

    def elements(
        self, verb: str, tensor: Any, starts: Sequence[Any], mask: Any
    ) -> tuple[list[Any], Any]:
        """Their indices into a tensor, and the mask without those that are out of bounds."""
        own, sizes = len(self.shape), shape_of(tensor, self.rank)
        indices = [expand(start, own) for start in starts]
        for axis, dim in enumerate(self.dims):
            if dim is not None:
                indices[dim] = indices[dim] + count_along(self.shape[axis], axis, own)
        for dim in self.clip:
            mask = intersect(mask, (indices[dim] >= 0) & (indices[dim] < sizes[dim]))
        check_inside(self.op, verb, indices, sizes, own, mask)
        return indices, mask


@prepare("vector.transfer_read", effects=True, carries=True)
def transfer_read(op: Site) -> Meaning:
    transfer = Transfer(op, op.operand_types[0], op.type)
    own, shape = len(transfer.shape), op.type.shape
    axes = [transfer.dims.index(d) if d in transfer.used else None for d in range(transfer.rank)]

    def run(*operands: Any) -> Any:
        (source,), starts, (padding,), masks = op.groups(operands)
        starts, mask = [as_index(op.defined(start)) for start in starts], transfer.mask(masks)
        padding = move_elements(lambda x: spread(x, range(own, len(shape)), len(shape)), padding)
        if isinstance(source, MemRef):
            value = op.load(transfer.place(source, starts), mask, padding)
        elif (box := transfer.box(source, starts)) is not None:
            value = move_elements(
                lambda x: spread(np.array(x[..., *box]), axes, own), as_read(op, source)
            )
            value = value if mask is None or mask.all() else select(mask, value, padding, 0)
        else:
            indices, mask = transfer.elements("reads", source, starts, mask)
            value = move_elements(
                lambda x: take_elements(x, transfer.rank, indices, own), as_read(op, source)
            )
            value = value if mask is None else select(mask, value, padding, 0)
        if shape_of(value, len(shape)) == shape:
            return value
        return move_elements(
            lambda x: np.broadcast_to(x, batch_shape(x, len(shape)) + shape), value
        )

    return run


@prepare("vector.transfer_write", effects=True, carries=True)
def transfer_write(op: Site) -> Meaning:
    transfer = Transfer(op, op.operand_types[1], op.operand_types[0])
    own, rank = len(transfer.shape), transfer.rank
    update = updater(op) if op.result_types else None

    def run(*operands: Any) -> Any:
        (vector,), (target,), starts, masks = op.groups(operands)
        starts, mask = [as_index(op.defined(start)) for start in starts], transfer.mask(masks)
        if update is None:
            return op.store(transfer.place(target, starts), vector, mask)
        if (box := transfer.box(target, starts)) is not None:
            part = move_elements(lambda x: spread(x, transfer.dims, rank), vector)
            if mask is not None and not mask.all():
                old = move_elements(lambda x: x[..., *box], target)
                part = select(spread(mask, transfer.dims, rank), part, old, 0)
            return update(target, box, part)
        indices, mask = transfer.elements("writes", target, starts, mask)
        return move_elements(
            lambda x, v: place_elements(x, rank, indices, own, v, mask), target, vector
        )

    return run


def contiguous(
    op: Site, memref: MemRef, starts: Sequence[Any], type_: Any, mask: Any = None
) -> Place:
    """A vector may run on past the end of a row, as long as it stays in the buffer."""
    starts = [op.defined(start) for start in starts]
    shape = () if memref.cell else type_.shape
    if len(shape) > len(starts):
        place = replace(memref.at(starts), shape=shape, strides=row_major(shape), indices=None)
    else:
        place = memref.block(starts, shape)
        place.outside = None
    return aligned(op, place, mask)


def _defined_mask(op: Site, mask: Any) -> Any:
    """All these ops have it as their last operand but one."""
    return op.defined(mask, rank_of(op.operand_types[-2]))


@define("vector.load", effects=True)
def load(op: Site, memref: MemRef, *starts: Any) -> Any:
    return spills.load(op, contiguous(op, memref, starts, op.type))


@define("vector.store", carries=True)
def store(op: Site, vector: Any, memref: MemRef, *starts: Any) -> None:
    spills.store(op, contiguous(op, memref, starts, op.operand_types[0]), vector)


@define("vector.maskedload", effects=True, carries=True)
def maskedload(op: Site, memref: MemRef, *operands: Any) -> Any:
    *starts, mask, passthru = operands
    mask = _defined_mask(op, mask)
    return spills.load(op, contiguous(op, memref, starts, op.type, mask), mask, passthru)


@define("vector.maskedstore", carries=True)
def maskedstore(op: Site, memref: MemRef, *operands: Any) -> None:
    *starts, mask, vector = operands
    mask = _defined_mask(op, mask)
    spills.store(op, contiguous(op, memref, starts, op.operand_types[-1], mask), vector, mask)


def _offset_by(op: Site, memref: MemRef, starts: Sequence[Any], offsets: Any, own: int) -> Place:
    first = expand(memref.linear([op.defined(start) for start in starts]), own)
    step = expand(memref.strides[-1], own) if memref.strides else 1
    return memref.flat(first + as_index(offsets) * step, own)


def packed_positions(mask: Any) -> Any:
    """For each element that the mask selects, how many it selects before it."""
    return np.cumsum(mask, -1) - mask


def _packed(op: Site, memref: MemRef, starts: Sequence[Any], mask: Any) -> Place:
    """Neighbouring elements, of which only the first need be aligned."""
    positions = packed_positions(mask)
    return aligned(op, _offset_by(op, memref, starts, positions, 1), mask & (positions == 0))


@define("vector.expandload", effects=True, carries=True)
def expandload(op: Site, memref: MemRef, *operands: Any) -> Any:
    *starts, mask, passthru = operands
    mask = _defined_mask(op, mask)
    place = _packed(op, memref, starts, mask)
    return spills.load(op, place, mask, passthru)


@define("vector.compressstore", carries=True)
def compressstore(op: Site, memref: MemRef, *operands: Any) -> None:
    *starts, mask, vector = operands
    mask = _defined_mask(op, mask)
    spills.store(op, _packed(op, memref, starts, mask), vector, mask)


def _flattened(op: Site, verb: str, tensor: Any, starts: Any, offsets: Any, mask: Any) -> Any:
    """The tensor as one row, and the positions in it."""
    rank, own = rank_of(op.operand_types[0]), rank_of(op.operand_types[-1])
    shape = shape_of(tensor, rank)
    first = sum(op.defined(at) * n for at, n in zip(starts, row_major(shape), strict=True))
    positions = [expand(first, own) + as_index(offsets)]
    check_inside(op, verb, positions, [math.prod(shape)], own, mask)
    return move_elements(
        lambda x: x.reshape(*batch_shape(x, rank), math.prod(shape)), tensor
    ), positions


@define("vector.gather", effects=True, carries=True)
def gather(op: Site, source: Any, *operands: Any) -> Any:
    *starts, offsets, mask, passthru = operands
    own, mask = rank_of(op.type), intersect(_defined_mask(op, mask), enclosing_mask(op))
    offsets = op.defined(offsets, own, mask)
    if isinstance(source, MemRef):
        place = aligned(op, _offset_by(op, source, starts, offsets, own), mask)
        return spills.load(op, place, mask, passthru)
    row, positions = _flattened(op, "reads", as_read(op, source), starts, offsets, mask)
    return select(
        mask, move_elements(lambda x: take_elements(x, 1, positions, own), row), passthru, 0
    )


@define("vector.scatter", effects=True, carries=True)
def scatter(op: Site, target: Any, *operands: Any) -> Any:
    *starts, offsets, mask, vector = operands
    own, mask = rank_of(op.operand_types[-1]), _defined_mask(op, mask)
    offsets = op.defined(offsets, own, mask)
    if isinstance(target, MemRef):
        place = aligned(op, _offset_by(op, target, starts, offsets, own), mask)
        return spills.store(op, place, vector, mask)
    row, positions = _flattened(op, "writes", target, starts, offsets, mask)
    row = move_elements(lambda x, v: place_elements(x, 1, positions, own, v, mask), row, vector)
    shape = shape_of(target, rank_of(op.type))
    return move_elements(lambda x: x.reshape(*x.shape[:-1], *shape), row)


@define("vector.type_cast")
def type_cast(op: Site, memref: MemRef) -> MemRef:
    return MemRef.of(op.type, first_address(memref), 0, op.type.shape)
