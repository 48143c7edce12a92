"""Transfers between memory spaces, as memref and affine spell them. Each is done at once."""

from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from workbench.interpreter.dialects.affine import evaluator
from workbench.interpreter.engine.definitions import Meaning, define, prepare
from workbench.interpreter.engine.site import Site
from workbench.interpreter.memory import access
from workbench.interpreter.memory.place import MemRef, Place
from workbench.interpreter.numeric.values import expand
from workbench.ir.types import MemRefType


@prepare("memref.dma_start", "affine.dma_start")
def dma_start(op: Site) -> Meaning:
    """With a stride, the gaps are on the side whose memory space has the lower number."""
    types = [type_ for type_ in op.operand_types if isinstance(type_, MemRefType)]
    source_at, target_at, tag_at = (_element(op, role) for role in ("src", "dst", "tag"))
    spaces = [type_.space if isinstance(type_.space, int) else 0 for type_ in types]

    def run(*operands: Any) -> None:
        rest = iter(operands)
        source, target = source_at(rest), target_at(rest)
        if op.name == "affine.dma_start":
            tag_at(rest)
        count = op.uniform(next(rest), "the count")
        if op.name == "memref.dma_start":
            tag_at(rest)
        stride, chunk = [op.uniform(number, "the stride") for number in rest] or (1, 1)
        op.fault_if(chunk <= 0, "undefined", f"moves {chunk} elements at each stride")
        op.check_size([count], types[0])
        dense = np.arange(count)
        spread = dense // chunk * stride + dense % chunk
        reads, writes = (dense, spread) if spaces[0] > spaces[1] else (spread, dense)
        access.copy(op, _place(*source, reads), _place(*target, writes))

    return run


@define("memref.dma_wait", "affine.dma_wait")
def dma_wait(op: Site, *operands: Any) -> None:
    """The transfer has ended already."""


def _element(op: Site, role: str) -> Callable[[Iterator[Any]], tuple[MemRef, Sequence[Any]]]:
    """Takes a memref and its indices from the operands."""
    map_ = op.attributes.get(f"{role}_map")
    evaluate = evaluator(op, map_) if map_ else list

    def take(rest: Iterator[Any]) -> tuple[MemRef, Sequence[Any]]:
        memref = next(rest)
        count = map_.dims + map_.symbols if map_ else len(memref.sizes)
        return memref, evaluate(list(islice(rest, count)))

    return take


def _place(memref: MemRef, indices: Sequence[Any], offsets: Any) -> Place:
    return memref.flat(expand(memref.linear(indices), 1) + offsets, 1)
