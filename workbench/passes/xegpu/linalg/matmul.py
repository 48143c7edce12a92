"""Matrix products of f16 or bf16, by `xegpu.dpas` with an f32 accumulator."""

from itertools import product
from typing import Any

from workbench.ir.bindings import ir
from workbench.passes import building as build
from workbench.passes.building import LeftAlone
from workbench.passes.xegpu.linalg.access import TileAccess, access_to
from workbench.passes.xegpu.linalg.structure import (
    Operand,
    Span,
    Structured,
    for_each_tile,
    over_tiles,
)

_ROWS, _COLUMNS, _DEPTH = 8, 16, 16
"""Of one dpas."""
_TILE = 32


def lower_matmul(op: Structured) -> None:
    row, column, (*batches, depth) = _roles(op)
    left, right, output = op.operands
    if row not in left.loops:
        left, right = right, left
    sizes = {loop: op.size(loop) for loop in range(op.rank)}
    if any(isinstance(size, int) and size == 0 for size in sizes.values()):
        return

    def product_of(tile: dict[int, Span]) -> None:
        target = access_to(output.value, output.spans(tile))
        initial = _matrix(target, output, tile, (row, column), (_ROWS, _COLUMNS))
        padded = build.shape_of(initial)
        wide = _as_type(initial, "arith.extf", ir.F32Type.get())
        origins = list(product(range(0, padded[0], _ROWS), range(0, padded[1], _COLUMNS)))

        def accumulate(part: dict[int, Span], sums: list[Any]) -> list[Any]:
            a, b = (
                _matrix(access_to(operand.value, operand.spans(part)), operand, part, loops, unit)
                for operand, loops, unit in (
                    (left, (row, depth), (_ROWS, _DEPTH)),
                    (right, (depth, column), (_DEPTH, _COLUMNS)),
                )
            )
            return _dpas_steps(a, b, dict(zip(origins, sums, strict=True)))

        sums = [build.extract_slice(wide, origin, (_ROWS, _COLUMNS)) for origin in origins]
        summed = [(loop, sizes[loop], 1) for loop in batches] + [(depth, sizes[depth], _TILE)]
        sums = over_tiles(summed, accumulate, sums, tile)
        result = build.assembled(dict(zip(origins, sums, strict=True)), padded)
        result = build.extract_slice(result, (0, 0), (tile[row].size, tile[column].size))
        target.write(_as_type(result, "arith.truncf", target.element))

    steps = [(loop, sizes[loop], _TILE if loop in (row, column) else 1) for loop in output.loops]
    for_each_tile(steps, product_of)


def _roles(op: Structured) -> tuple[int, int, list[int]]:
    """The loops over the result's rows and columns, and those summed over."""
    if len(op.operands) != 3 or len(op.outputs) != 1 or not _multiplies_and_adds(op):
        raise LeftAlone("it is a reduction other than a matrix product")
    left, right, output = (set(operand.loops) for operand in op.operands)
    summed = set(range(op.rank)) - output
    plane = op.outputs[0].loops[-2:]
    owners = {(loop in left, loop in right) for loop in plane}
    if not summed or not summed <= left & right or owners != {(True, False), (False, True)}:
        raise LeftAlone("dpas needs two matrices, summed axes in both, and any batch axes first")
    a, b, c = (str(argument.type) for argument in op.arguments)
    if a != b or a not in ("f16", "bf16") or c not in (a, "f32"):
        raise LeftAlone(
            f"dpas multiplies f16 or bf16 into that type or f32, and this is {a} × {b} into {c}"
        )
    return plane[0], plane[1], sorted(summed)


def _multiplies_and_adds(op: Structured) -> bool:
    def unwidened(value: Any) -> Any:
        is_widened = build.producer_name(value) == "arith.extf"
        return build.producer(value).operands[0] if is_widened else value

    is_arithmetic = all(inner.name.startswith("arith.") for inner in op.body)
    if not is_arithmetic or build.producer_name(op.yielded[0]) != "arith.addf":
        return False
    terms = [term for term in build.producer(op.yielded[0]).operands if term != op.arguments[2]]
    if len(terms) != 1 or build.producer_name(terms[0]) != "arith.mulf":
        return False
    return set(map(unwidened, build.producer(terms[0]).operands)) == set(op.arguments[:2])


def _matrix(
    access: TileAccess,
    operand: Operand,
    tile: dict[int, Span],
    loops: tuple[int, int],
    unit: tuple[int, int],
) -> Any:
    """The operand's tile with those loops as its axes, padded with zeros to whole units."""
    stored = [loop for loop in operand.loops if loop in loops]
    matrix = build.reshape(access.read(), [tile[loop].size for loop in stored])
    matrix = build.transpose(matrix, [stored.index(loop) for loop in loops])
    padded = [-(-size // n) * n for size, n in zip(build.shape_of(matrix), unit, strict=True)]
    return build.assembled({(0, 0): matrix}, padded)


def _dpas_steps(a: Any, b: Any, sums: dict[tuple[int, int], Any]) -> list[Any]:
    (rows, depth), columns = build.shape_of(a), build.shape_of(b)[1]
    for k in range(0, depth, _DEPTH):
        lefts = {m: build.extract_slice(a, (m, k), (_ROWS, _DEPTH)) for m in range(0, rows, _ROWS)}
        rights = {
            n: build.extract_slice(b, (k, n), (_DEPTH, _COLUMNS))
            for n in range(0, columns, _COLUMNS)
        }
        sums = {
            (m, n): build.emit("xegpu.dpas", [lefts[m], rights[n], total], total.type)
            for (m, n), total in sums.items()
        }
    return list(sums.values())


def _as_type(value: Any, cast: str, element: Any) -> Any:
    result = build.vector_type(build.shape_of(value), element)
    return value if value.type == result else build.emit(cast, [value], result)
