"""Slices of tensors, and writes into them."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from workbench.interpreter.engine.data_movement import (
    check_inside,
    copy_for_writing,
    move_elements,
    place_elements,
    shape_of,
    take_elements,
)
from workbench.interpreter.engine.definitions import Meaning, prepare
from workbench.interpreter.engine.in_place import find_sole_sources
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import as_index, count_along
from workbench.interpreter.numeric.values import (
    Undefined,
    batch_shape,
    expand,
    rank_of,
    reshape,
    split,
)
from workbench.wording import times

Box = tuple[slice, ...]


def box_of(
    shape: Sequence[int], starts: Sequence[Any], sizes: Sequence[int], steps: Sequence[Any]
) -> Box | None:
    """As NumPy slices, if all threads name the same elements and the shape has them all."""
    box = []
    for bound, start, size, step in zip(shape, starts, sizes, steps, strict=True):
        if not type(start) is type(step) is int or step <= 0:
            return None
        end = start + (size - 1) * step + 1
        if size and (start < 0 or end > bound):
            return None
        box.append(slice(start, end, step) if size else slice(0))
    return tuple(box)


def updater(op: Site) -> Callable[[Any, Box, Any], Any]:
    """`update(tensor, box, part)` gives the tensor with `part` in the box.

    A loop that fills a tensor piece by piece would copy all of it for each piece. So where nothing
    else can see the tensor, and an update made it, the next update writes to it in place.
    """
    rank, made = rank_of(op.type), op.machine.updated_tensors
    sources = () if op.machine.watchers else find_sole_sources(op.ir)

    def update(tensor: Any, box: Box, part: Any) -> Any:
        is_ours = not op.machine.shape and any(made.get(source) is tensor for source in sources)
        is_ours = is_ours and op.machine.request.fast_paths
        (data, where), (new, new_where) = split(tensor), split(part)
        lead = batch_shape(new, rank)
        data = data if is_ours else copy_for_writing(data, rank, lead)
        data[..., *box] = new
        result = data
        if where is not None or new_where is not None:
            if where is None or not is_ours:
                where = np.array(np.broadcast_to(False if where is None else where, data.shape))
            where[..., *box] = False if new_where is None else new_where
            if where.any():
                cause = (tensor if new_where is None else part).cause
                result = Undefined(data, where, cause)
        made[op.ir.operands[1]] = result
        return result

    return update


class Slice:
    """What an `extract_slice` or an `insert_slice` names in this run of it."""

    def __init__(self, op: Site, tensor: Any, operands: Sequence[Any]) -> None:
        names = ("static_offsets", "static_sizes", "static_strides")
        groups = zip(names, op.groups(operands)[-3:], strict=True)
        self.starts, sizes, self.steps = (
            [as_index(op.defined(number)) for number in op.mixed(*pair)] for pair in groups
        )
        self.op, self.sizes = op, [op.uniform(size, "a size") for size in sizes]
        if min(self.sizes, default=0) < 0:
            op.fault("undefined", f"names a slice of shape {times(self.sizes)}")
        self.shape = shape_of(tensor, len(sizes))
        self.box = box_of(self.shape, self.starts, self.sizes, self.steps)

    def indices(self, verb: str) -> list[Any]:
        rank = len(self.sizes)
        self.op.check_size([max(self.sizes)], self.op.type)
        spans = enumerate(zip(self.starts, self.sizes, self.steps, strict=True))
        indices = [
            expand(start, rank) + count_along(size, axis, rank) * expand(step, rank)
            for axis, (start, size, step) in spans
        ]
        if math.prod(self.sizes):
            self.op.check_size(self.sizes, self.op.type)
            check_inside(self.op, verb, indices, self.shape, rank)
        return indices


def kept_dimensions(op: Site) -> list[int]:
    """Those of a slice that its result has. It may leave out dimensions of size 1."""
    kept: list[int] = []
    for dim, size in enumerate(op.attributes["static_sizes"]):
        if size != 1 or op.type.shape[len(kept) : len(kept) + 1] == (1,):
            kept.append(dim)
    return kept


@prepare("tensor.extract_slice", carries=True)
def extract_slice(op: Site) -> Meaning:
    rank, kept = rank_of(op.operand_types[0]), kept_dimensions(op)

    def run(*operands: Any) -> Any:
        part = Slice(op, operands[0], operands)
        indices = part.indices("reads") if part.box is None else []

        def cut(tensor: Any) -> Any:
            if part.box is None:
                piece = take_elements(tensor, rank, indices, rank)
            else:
                piece = tensor[..., *part.box]
                # An update may still write to a tensor that it made, but never to a view.
                piece = piece.copy() if tensor.base is None else piece
            return reshape(piece, rank, [part.sizes[dim] for dim in kept])

        return move_elements(cut, operands[0])

    return run


@prepare("tensor.insert_slice", carries=True)
def insert_slice(op: Site) -> Meaning:
    rank, own, update = rank_of(op.type), rank_of(op.operand_types[0]), updater(op)

    def run(*operands: Any) -> Any:
        piece, tensor = operands[:2]
        part, given = Slice(op, tensor, operands), shape_of(piece, own)
        if [size for size in given if size != 1] != [size for size in part.sizes if size != 1]:
            text = f"inserts {times(given)} elements into a slice of {times(part.sizes)}"
            op.fault("out-of-bounds", text)
        piece = move_elements(lambda array: reshape(array, own, part.sizes), piece)
        if part.box is not None:
            return update(tensor, part.box, piece)
        indices = part.indices("writes")
        return move_elements(
            lambda x, new: place_elements(x, rank, indices, rank, new), tensor, piece
        )

    return run


@prepare("tensor.insert", carries=True)
def insert(op: Site) -> Meaning:
    rank, update = rank_of(op.type), updater(op)

    def run(value: Any, tensor: Any, *indices: Any) -> Any:
        at, shape = [as_index(op.defined(index)) for index in indices], shape_of(tensor, rank)
        if (box := box_of(shape, at, [1] * rank, [1] * rank)) is not None:
            return update(tensor, box, move_elements(lambda x: expand(x, rank), value))
        check_inside(op, "writes", at, shape, 0)
        return move_elements(lambda x, new: place_elements(x, rank, at, 0, new), tensor, value)

    return run
