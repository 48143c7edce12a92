"""Exercises of the lesson on tiling."""

import math
from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import listing_of, predicts
from workbench.course.exercises.scripts import matmul, require_same_answer, scripted, tiling_script
from workbench.ir.model import Op
from workbench.ir.types import MemRefType
from workbench.wording import times

_SIZES = (12, 10, 8)
_LEAST, _MOST = 24, 64


def _loop_sizes(op: Op) -> tuple[int | None, ...]:
    a, _, c = (each.type.shape or () for each in op.operands if isinstance(each.type, MemRefType))
    return (*c, a[1])


def _tiles_all_loops(answer: Any) -> str:
    trace = scripted(matmul(*_SIZES), answer)
    tiles = [op for op in trace[1].module.walk() if op.name == "linalg.matmul"]
    listing = listing_of(trace[1], tiles)
    if not tiles:
        raise Wrong("no linalg.matmul is left. Tiling leaves a smaller one.", listing)
    sizes, *others = {_loop_sizes(op) for op in tiles}
    static = [size for size in sizes if size is not None]
    if others or len(static) < len(sizes):
        raise Wrong("the tiles differ in size. Choose sizes that divide 12, 10 and 8.", listing)
    for loop, (size, whole) in enumerate(zip(static, _SIZES, strict=True)):
        if size == whole:
            raise Wrong(f"the loop d{loop} is still whole, with {whole} steps in a tile.", listing)
    said = f"each tile does {times(static)} = {math.prod(static)} multiplications"
    if not _LEAST <= math.prod(static) <= _MOST:
        raise Wrong(f"{said}, which is not from {_LEAST} to {_MOST}.", listing)
    require_same_answer(trace)
    return f"{said}, and the answer is the matmul's."


def _shapes_of_the_tiles() -> list[tuple[int, ...]]:
    stage = matmul(5, 7, 2).lower(script=tiling_script([4, 3, 0]))[1]
    tile = next(op for op in stage.module.walk() if op.name == "linalg.matmul").operands[2]
    run = stage.run()
    count = math.ceil(5 / 4) * math.ceil(7 / 3)
    return [run.value(tile.name, iteration=index).shape for index in range(count)]


tile_three_loops = Exercise(
    task="Tile all three loops of a matmul with the sizes 12, 10 and 8. Every tile must have the "
    f"same size, and do at least {_LEAST} and at most {_MOST} multiplications.",
    judge=_tiles_all_loops,
    hint="A tile does as many multiplications as the product of its three sizes. With three "
    "loops, write %loops:3, and list four handles after the arrow.",
    solution=tiling_script([4, 5, 2]),
    mistake=tiling_script([4, 4, 4]),
)
predict_the_tiles = Exercise(
    task="C is 5×7, and is tiled by [4, 3, 0]. Give the rows and columns of each tile, in order.",
    judge=predicts(_shapes_of_the_tiles, "the tiles' shapes"),
    hint="Five rows in fours are 4 and 1. Cut the seven columns in the same way. The inner loop "
    "goes through all the columns before the outer loop moves down.",
    solution=[[4, 3], [4, 3], [4, 1], [1, 3], [1, 3], [1, 1]],
    mistake=[[4, 3], [1, 3], [4, 3], [1, 3], [4, 1], [1, 1]],
)
