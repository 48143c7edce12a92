"""The nvgpu dialect's matrix multiply, matrix load and asynchronous copy."""

import math
from typing import Any

import numpy as np

from workbench.interpreter.dialects.gpu.ops import TOKEN
from workbench.interpreter.dialects.nvidia import warp
from workbench.interpreter.dialects.vector.ops import bits_as
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory.alignment import check_alignment
from workbench.interpreter.memory.async_copies import AsyncCopies
from workbench.interpreter.memory.place import MemRef, Place
from workbench.interpreter.numeric.integers import width_of
from workbench.interpreter.numeric.values import expand, rearrange, reshape


@prepare("nvgpu.mma.sync", rounds=True)
def mma_sync(op: Site) -> Meaning:
    """An operand has a row for each register."""
    m, n, k = op.attributes["mmaShape"]
    fragments = warp.mma_fragments(op, m, n, k, width_of(op.operand_types[0]))

    def run(*operands: Any) -> Any:
        warp.join_warp(op)
        a, b, c = (
            warp.assemble(op, reshape(value, 2, each.cells.shape[1:]), each.cells, each.shape)
            for value, each in zip(operands, fragments, strict=True)
        )
        total = warp.multiply(op.type, a, b, c, is_tf32="tf32Enabled" in op.attributes)
        return reshape(warp.distribute(total, fragments[2].cells), 1, op.type.shape)

    return run


def _address(place: Place) -> Any:
    return place.address + place.offset * place.dtype.itemsize


def _require_whole_bytes(op: Site) -> None:
    if width_of(op.operand_types[0]) % 8:
        op.unsupported("its elements are narrower than a byte")


@prepare("nvgpu.ldmatrix", effects=True)
def ldmatrix(op: Site) -> Meaning:
    _require_whole_bytes(op)
    count, transposed = op.attributes["numTiles"], op.attributes["transpose"]

    def run(source: MemRef, *indices: Any) -> Any:
        address = _address(source.flat(source.linear(indices)))
        held = bits_as(warp.load_matrices(op, address, count, transposed), warp.HALF_WORD, op.type)
        return rearrange(held, lambda each: reshape(each, 1, op.type.shape))

    return run


@prepare("nvgpu.device_async_copy", effects=True)
def device_async_copy(op: Site) -> Meaning:
    """It reads only `srcElements`, where that is given, and fills the rest with zeros."""
    _require_whole_bytes(op)
    count = op.attributes["dstElements"]
    size = math.ceil(count * width_of(op.operand_types[0]) / 8)

    def row(memref: MemRef, indices: Any) -> Place:
        place = memref.block(indices, (count,))
        place.outside = None  # as with `vector.load`, only the buffer's bounds apply
        return place

    def run(*operands: Any) -> Any:
        (target,), to, (source,), start, given = op.groups(operands)
        limit = given[0] if given else count
        op.fault_if((limit < 0) | (limit > count), "undefined", "reads more than it writes")
        reading, writing = row(source, start), row(target, to)
        check_alignment(op, _address(reading), size, mask=np.not_equal(limit, 0))
        check_alignment(op, _address(writing), size)
        value = op.load(reading, np.arange(count) < expand(limit, 1))
        op.machine.state(AsyncCopies).start(op, writing, value)
        return TOKEN

    return run


@define("nvgpu.device_async_create_group", "nvvm.cp.async.commit.group", effects=True)
def commit_group(op: Site, *tokens: Any) -> Any:
    """The group has all copies since the last one, whichever tokens are given."""
    op.machine.state(AsyncCopies).commit(op)
    return TOKEN


@define("nvgpu.device_async_wait", "nvvm.cp.async.wait.group", carries=True)
def wait_group(op: Site, *token: Any) -> None:
    op.machine.state(AsyncCopies).wait(
        op, op.attributes.get("numGroups", op.attributes.get("n", 0))
    )
