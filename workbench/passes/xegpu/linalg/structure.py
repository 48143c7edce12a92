"""Any structured linalg op as loops, operands and a body; and its loops cut into tiles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from workbench.ir.bindings import ir, mlir_module
from workbench.passes import building as build
from workbench.passes.building import Index, LeftAlone
from workbench.passes.xegpu.buffers import require_addressable, size_of


@dataclass(frozen=True)
class Span:
    """The part of one loop, or of one memref dimension, that a tile covers."""

    start: Index
    size: int
    valid: Index
    """How many positions exist: `size`, or a value where the tile may stick out."""

    @property
    def is_full(self) -> bool:
        return isinstance(self.valid, int)


@dataclass(frozen=True)
class Operand:
    value: Any
    dims: tuple[int | None, ...]
    """For each dimension of a memref, the loop that indexes it; None for a constant 0."""

    @property
    def is_memref(self) -> bool:
        return isinstance(self.value.type, ir.MemRefType)

    @property
    def loops(self) -> list[int]:
        return [loop for loop in self.dims if loop is not None]

    def spans(self, tile: dict[int, Span]) -> tuple[Span, ...]:
        return tuple(Span(0, 1, 1) if loop is None else tile[loop] for loop in self.dims)


class Structured:
    def __init__(self, op: Any) -> None:
        maps = mlir_module("_mlir_libs._mlirDialectsLinalg").get_indexing_maps(op)
        if maps is None or not len(op.regions):
            raise LeftAlone("it is not a structured op with indexing maps")
        for value in op.operands:
            if isinstance(value.type, ir.ShapedType):
                require_addressable(value)
        pairs = zip(op.operands, maps, strict=True)
        self.operands = [Operand(value, _dims(map_.value)) for value, map_ in pairs]
        self.rank: int = maps[0].value.n_dims
        block = op.regions[0].blocks[0]
        self.arguments = list(block.arguments)
        *self.body, end = (inner.operation for inner in block.operations)
        self.yielded = list(end.operands)
        self.outputs = self.operands[-len(self.yielded) :]

    @property
    def is_elementwise(self) -> bool:
        return all(len(output.loops) == self.rank for output in self.outputs)

    def size(self, loop: int) -> Index:
        """The loop's trip count; an int if any operand's type states it."""
        places = [(o.value, o.dims.index(loop)) for o in self.operands if loop in o.dims]
        return size_of(*min(places, key=lambda place: place[0].type.is_dynamic_dim(place[1])))


def _dims(map_: Any) -> tuple[int | None, ...]:
    dims = tuple(r.position if isinstance(r, ir.AffineDimExpr) else None for r in map_.results)
    loops = [dim for dim in dims if dim is not None]
    others = {str(result) for result in map_.results if not isinstance(result, ir.AffineDimExpr)}
    if others - {"0"} or len(set(loops)) < len(loops):
        raise LeftAlone(f"its indexing map {map_} does more than permute and broadcast")
    return dims


Tile = dict[int, Span]
Loops = Sequence[tuple[int, Index, int]]
"""Each loop's position, size and step, outermost first."""


def over_tiles(
    loops: Loops, body: Callable[[Tile, list[Any]], list[Any]], carried: list[Any], outer: Tile
) -> list[Any]:
    """Calls `body(tile, carried)` inside an `scf.for` for each loop that has several tiles."""
    if not loops:
        return body(outer, carried)
    (position, size, step), *inner = loops
    if isinstance(size, int) and size <= step:
        return over_tiles(inner, body, carried, outer | {position: Span(0, size, size)})
    types = [value.type for value in carried]
    bounds = [build.index_value(bound) for bound in (0, size, step)]
    loop = ir.Operation.create("scf.for", types, [*bounds, *carried], regions=1)
    block = loop.regions[0].blocks.append(ir.IndexType.get(), *types)
    with ir.InsertionPoint(block):
        start, *arguments = block.arguments
        valid: Index = step
        if step > 1 and not (isinstance(size, int) and size % step == 0):
            valid = build.binary("arith.minsi", build.binary("arith.subi", bounds[1], start), step)
        tile = outer | {position: Span(start, step, valid)}
        build.emit("scf.yield", over_tiles(inner, body, arguments, tile))
    return list(loop.results)


def for_each_tile(loops: Loops, body: Callable[[Tile], None]) -> None:
    def carry_nothing(tile: Tile, _: list[Any]) -> list[Any]:
        body(tile)
        return []

    over_tiles(loops, carry_nothing, [], {})
