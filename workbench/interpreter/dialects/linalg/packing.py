"""Relayouts of a tensor into tiles, and back."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.interpreter.dialects.linalg.ops import elements_of, shape_of_operand, write_output
from workbench.interpreter.engine.data_movement import copy_for_writing, move_elements
from workbench.interpreter.engine.definitions import define
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.place import MemRef
from workbench.interpreter.numeric.values import batch_shape, expand, reshape, transpose
from workbench.wording import times


class Tiling:
    """The packed axes are a permutation of `split`, in which each tiled dimension is two."""

    def __init__(self, op: Site, plain: Sequence[int], packed: Sequence[int], tiles: Any) -> None:
        sizes = [op.uniform(op.defined(n), "a tile") for n in op.mixed("static_inner_tiles", tiles)]
        tiled = op.attributes["inner_dims_pos"]
        outer = op.attributes.get("outer_dims_perm") or range(len(plain))
        axes = [(dim, False) for dim in outer] + [(dim, True) for dim in tiled]
        self.order = [sorted(axes).index(axis) for axis in axes]
        self.split = [size for _, size in sorted(zip(axes, packed, strict=True))]
        tile = dict(zip(tiled, sizes, strict=True))
        self.padded = [packed[outer.index(dim)] * tile.get(dim, 1) for dim in range(len(plain))]
        self.inside = tuple(map(slice, plain))
        too_few = any(room < size for room, size in zip(self.padded, plain, strict=True))
        if too_few or list(packed[len(plain) :]) != sizes:
            text = f"has tiles of {times(sizes)}, which do not turn {times(plain)} into "
            op.fault("out-of-bounds", text + times(packed))


@define("linalg.pack", effects=True, carries=True, variadic=True)
def pack(op: Site, *operands: Any) -> Sequence[Any]:
    (source,), (target,), padding, tiles = op.groups(operands)
    plain, packed = shape_of_operand(op, source, 0), shape_of_operand(op, target, 1)
    tiling, rank = Tiling(op, plain, packed, tiles), len(plain)
    value = elements_of(op, source, 0) if isinstance(source, MemRef) else source

    def padded(array: Any, filling: Any) -> Any:
        filled = np.broadcast_to(expand(filling, rank), (*np.shape(filling), *tiling.padded))
        result = copy_for_writing(filled, rank, batch_shape(array, rank))
        result[..., *tiling.inside] = array
        return result

    if list(plain) != tiling.padded:
        if not padding:
            op.fault("undefined", f"has no padding value, and its tiles overhang {times(plain)}")
        value = move_elements(padded, value, padding[0])
    value = move_elements(lambda x: transpose(reshape(x, rank, tiling.split), tiling.order), value)
    return write_output(op, target, value)


@define("linalg.unpack", effects=True, carries=True, variadic=True)
def unpack(op: Site, source: Any, target: Any, *tiles: Any) -> Sequence[Any]:
    packed, plain = shape_of_operand(op, source, 0), shape_of_operand(op, target, 1)
    tiling = Tiling(op, plain, packed, tiles)

    def untiled(array: Any) -> Any:
        ordered = transpose(array, np.argsort(tiling.order).tolist())
        return reshape(ordered, len(packed), tiling.padded)[..., *tiling.inside]

    value = elements_of(op, source, 0) if isinstance(source, MemRef) else source
    return write_output(op, target, move_elements(untiled, value))
