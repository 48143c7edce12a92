"""Whole-vector ops."""

from typing import Any

import numpy as np

from workbench.interpreter.definitions import define
from workbench.interpreter.place import MemRef, Place
from workbench.interpreter.site import Site
from workbench.interpreter.values import batch_shape, expand, rank_of, reshape


@define("vector.step")
def step(op: Site) -> Any:
    return np.arange(op.type.shape[0])


@define("vector.shape_cast")
def shape_cast(op: Site, vector: Any) -> Any:
    return reshape(vector, rank_of(op.operand_types[0]), op.type.shape)


@define("vector.broadcast")
def broadcast(op: Site, value: Any) -> Any:
    own, shape = getattr(op.operand_types[0], "shape", ()), op.type.shape
    aligned = reshape(value, len(own), (1,) * (len(shape) - len(own)) + own)
    return np.broadcast_to(aligned, batch_shape(value, len(own)) + shape)


def _transferred(op: Site, memref: MemRef, indices: Any, shape: tuple[int, ...]) -> Place:
    results = op.attributes["permutation_map"].results
    dims = [result.value if result.kind == "dim" else None for result in results]
    clip = [dim for dim, sure in zip(dims, op.attributes["in_bounds"], strict=True) if not sure]
    return memref.block(indices, shape, dims, clip)


@define("vector.transfer_read", effects=True)
def transfer_read(op: Site, *operands: Any) -> Any:
    (memref,), indices, (padding,), _ = op.groups(operands)
    place = _transferred(op, memref, indices, op.type.shape)
    return op.load(place, padding=expand(padding, len(op.type.shape)))


@define("vector.transfer_write", effects=True, carries=True)
def transfer_write(op: Site, *operands: Any) -> None:
    (vector,), (memref,), indices, _ = op.groups(operands)
    op.store(_transferred(op, memref, map(op.defined, indices), op.operand_types[0].shape), vector)
