"""Ops that make tensors and move their elements."""

from typing import Any

import numpy as np

from workbench.interpreter.dialects.triton.placement import Placement
from workbench.interpreter.engine.data_movement import define_move, take_elements
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import count_along
from workbench.interpreter.numeric import values
from workbench.interpreter.numeric.values import batch_shape, expand, intersect, rank_of


@prepare("tt.make_range")
def make_range(op: Site) -> Meaning:
    numbers = np.arange(op.attributes["start"], op.attributes["end"], dtype=op.dtype)
    numbers.flags.writeable = False
    return lambda: numbers


@define_move("tt.splat")
def splat(op: Site, scalar: Any) -> Any:
    return np.broadcast_to(expand(scalar, rank_of(op.type)), np.shape(scalar) + op.type.shape)


@define_move("tt.broadcast")
def broadcast(op: Site, tensor: Any) -> Any:
    return np.broadcast_to(tensor, batch_shape(tensor, rank_of(op.type)) + op.type.shape)


@define_move("tt.reshape", "tt.expand_dims", "tt.unsplat")
def reshape(op: Site, tensor: Any) -> Any:
    """Where `allow_reorder` leaves the order open, it is kept."""
    return values.reshape(tensor, rank_of(op.operand_types[0]), getattr(op.type, "shape", ()))[()]


@define_move("tt.trans")
def transpose(op: Site, tensor: Any) -> Any:
    return values.transpose(tensor, op.attributes["order"])


@define("ttg.convert_layout", "amdg.in_thread_transpose", "gluon.set_auto_layout", carries=True)
def convert_layout(op: Site, tensor: Any) -> Any:
    op.machine.state(Placement).note_scratch(op)
    return tensor


@define_move("tt.join")
def join(op: Site, left: Any, right: Any) -> Any:
    return np.stack(np.broadcast_arrays(left, right), -1)


@define_move("tt.split")
def split(op: Site, pairs: Any) -> Any:
    return pairs[..., 0][()], pairs[..., 1][()]


@define_move("tt.cat")
def concatenate(op: Site, left: Any, right: Any) -> Any:
    return np.concatenate(np.broadcast_arrays(left, right), -rank_of(op.type))


@define_move("amdg.extract_slice")
def extract_slice(op: Site, tensor: Any) -> Any:
    spans = zip(op.attributes["static_offsets"], op.type.shape, strict=True)
    return tensor[(..., *(slice(start, start + size) for start, size in spans))]


@define_move("amdg.concat")
def concatenate_tiles(op: Site, *tiles: Any) -> Any:
    """The tiles fill the result in row-major order."""
    parts, sizes = list(np.broadcast_arrays(*tiles)), op.operand_types[0].shape
    for axis in range(-1, -len(sizes) - 1, -1):
        count = op.type.shape[axis] // sizes[axis]
        parts = [np.concatenate(parts[at : at + count], axis) for at in range(0, len(parts), count)]
    return parts[0]


def gather_indices(shape: tuple[int, ...], axis: int, chosen: Any) -> list[Any]:
    """For each element of that shape its own index, but with `chosen` along one axis."""
    rank = len(shape)
    return [chosen if at == axis else count_along(n, at, rank) for at, n in enumerate(shape)]


@define_move("tt.gather", data=1)
def gather(op: Site, source: Any, chosen: Any) -> Any:
    rank, size = rank_of(op.type), op.operand_types[0].shape[op.attributes["axis"]]
    op.fault_if(
        (chosen < 0) | (chosen >= np.int64(size)),
        "out-of-bounds",
        lambda at: f"reads index {at(chosen)} along an axis of {size}",
        rank,
    )
    indices = gather_indices(op.type.shape, op.attributes["axis"], chosen)
    return take_elements(source, rank, indices, rank)


@define("tt.histogram")
def histogram(op: Site, numbers: Any, mask: Any = None) -> Any:
    """Numbers that have no bin are not counted."""
    (bins,) = op.type.shape
    numbers = np.where(
        intersect((numbers >= 0) & (numbers < np.int64(bins)), mask), numbers, np.int64(bins)
    )
    rows = numbers.reshape(-1, numbers.shape[-1])
    keys = rows + (bins + 1) * count_along(len(rows), 0, 2)
    counts = np.bincount(keys.ravel(), minlength=len(rows) * (bins + 1))
    return counts.reshape(*numbers.shape[:-1], -1)[..., :bins].astype(op.dtype)
