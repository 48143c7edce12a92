"""Ops without a reduction: fill, copy, broadcast, transpose, map and the elementwise ones."""

import re
from collections.abc import Callable
from functools import cache
from math import prod
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.building import Index, LeftAlone
from workbench.passes.xegpu import scattering
from workbench.passes.xegpu.linalg.access import TileAccess, access_to, filled_outside
from workbench.passes.xegpu.linalg.structure import Operand, Span, Structured, for_each_tile

_TILE_ELEMENTS = 2048
_TILE_WIDTH = 64
_INTEGER_DIVISION = re.compile(r"arith\.(\w*div|rem)[su]i|math\.ipowi")


def lower_elementwise(op: Structured) -> None:
    for inner in op.body:
        is_arithmetic = inner.name.startswith(("arith.", "math."))
        if not (is_arithmetic or inner.name == "linalg.index") or build.is_vector(inner.results[0]):
            raise LeftAlone(f"its body holds {inner.name}, which has no vector form")
    # The tile lies along the last two axes of the first output.
    loops = op.outputs[0].loops
    sizes = [op.size(loop) for loop in loops]
    if any(isinstance(size, int) and size == 0 for size in sizes):
        return
    steps = [1] * len(loops[:-2]) + _tile_shape(sizes[-2:])
    for_each_tile(list(zip(loops, sizes, steps, strict=True)), lambda tile: _compute(op, tile))


def _tile_shape(sizes: list[Index]) -> list[int]:
    known = [size if isinstance(size, int) else _TILE_ELEMENTS + 1 for size in sizes]
    if prod(known) <= _TILE_ELEMENTS:
        return known
    if len(known) == 1:
        return [_TILE_ELEMENTS // 8]
    width = min(known[1], _TILE_WIDTH)
    return [min(known[0], _TILE_ELEMENTS // _TILE_WIDTH), width]


def _compute(op: Structured, tile: dict[int, Span]) -> None:
    axis_of = {loop: axis for axis, loop in enumerate(tile)}
    shape = [span.size for span in tile.values()] or [1]

    @cache
    def access(operand: Operand) -> TileAccess:
        return access_to(operand.value, operand.spans(tile))

    @cache
    def read(operand: Operand) -> Any:
        if not operand.is_memref:
            return build.broadcast(operand.value, shape)
        values = access(operand).read()
        values = build.reshape(values, [tile[loop].size for loop in operand.loops] or [1])
        return build.spread(values, [axis_of[loop] for loop in operand.loops], shape)

    def position(loop: int) -> Any:
        along = scattering.shifted(build.step(tile[loop].size), tile[loop].start)
        return build.spread(along, [axis_of[loop]], shape)

    pairs = zip(op.arguments, op.operands, strict=False)  # linalg.map may omit its output
    vectors = {argument: read(operand) for argument, operand in pairs if build.has_uses(argument)}
    results = _vectorized(op, vectors, list(tile.values()), position)
    for output, result in zip(op.outputs, results, strict=True):
        in_order = build.transpose(result, [axis_of[loop] for loop in output.loops])
        access(output).write(in_order)


def _vectorized(
    op: Structured, vectors: dict[Any, Any], spans: list[Span], position: Callable[[int], Any]
) -> list[Any]:
    """What the body yields, given the vectors of its arguments."""
    shape = [span.size for span in spans] or [1]

    def vector(scalar: Any) -> Any:
        if scalar not in vectors:
            vectors[scalar] = build.broadcast(scalar, shape)
        return vectors[scalar]

    for inner in op.body:
        if inner.name == "linalg.index":
            vectors[inner.result] = position(inner.attributes["dim"].value)
        elif inner.name != "arith.constant":
            types = [build.vector_type(shape, result.type) for result in inner.results]
            operands = list(map(vector, inner.operands))
            if _INTEGER_DIVISION.match(inner.name):  # lanes that stick out must not divide by 0
                operands[1] = filled_outside(spans, operands[1], 1)
            made = ir.Operation.create(inner.name, types, operands, build.attributes_of(inner))
            vectors.update(zip(inner.results, made.results, strict=True))
    return list(map(vector, op.yielded))
