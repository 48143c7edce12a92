"""Transfers between memory spaces, as memref and affine spell them. Each is done at once."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from workbench.backends.codegen.dialects.affine import apply_map
from workbench.backends.codegen.emit import POINTER, Scalar
from workbench.backends.codegen.flow import Point
from workbench.backends.codegen.frame import Frame, lowers
from workbench.backends.codegen.moves import gather, scatter
from workbench.backends.codegen.pointers import advance
from workbench.backends.codegen.tiles import StridedView, Tile, derived
from workbench.ir.model import Op
from workbench.ir.types import MemRefType


def _start(op: Op, role: str, rest: Iterator[Any]) -> Scalar:
    """Takes a memref and its indices from the operands, and gives that element's address."""
    view: StridedView = next(rest)
    map_ = op.attributes.get(f"{role}_map")
    indices = list(islice(rest, map_.dims + map_.symbols if map_ else len(view.shape)))
    return view.address(apply_map(map_, indices) if map_ else indices)


@lowers("memref.dma_start", "affine.dma_start", writes=["memory"])
def start(frame: Frame, op: Op, *operands: Any) -> None:
    """With a stride, the gaps are on the side whose memory space has the lower number."""
    rest, element = iter(operands), operands[0].type
    source, target = _start(op, "src", rest), _start(op, "dst", rest)
    if op.name == "affine.dma_start":
        _start(op, "tag", rest)
    count = next(rest)
    if op.name == "memref.dma_start":
        _start(op, "tag", rest)
    stride, chunk = list(rest) or (1, 1)

    def places(first: Scalar, has_gaps: bool) -> Tile:
        def address(point: Point) -> Scalar:
            (n,) = point
            return advance(first, n // chunk * stride + n % chunk if has_gaps else n, element)

        return derived([count], POINTER, address)

    types = [value.type for value in op.operands if isinstance(value.type, MemRefType)]
    spaces = [type_.space if isinstance(type_.space, int) else 0 for type_ in types]
    views = [operand for operand in operands if isinstance(operand, StridedView)]
    moved = gather(places(source, spaces[0] <= spaces[1]), views[0].root, element)
    scatter(moved, places(target, spaces[0] > spaces[1]), views[1].root)


@lowers("memref.dma_wait", "affine.dma_wait")
def wait(*_: Any) -> None:
    """The transfer has ended already."""
