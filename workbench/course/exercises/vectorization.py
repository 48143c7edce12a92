"""Exercises of the lesson on vectorization."""

import math
from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import listing_of, predicts, uses
from workbench.course.exercises.scripts import matmul, require_same_answer, scripted, tiling_script
from workbench.ir.types import VectorType

_LARGEST_VECTOR = 64
_MULTIPLYING = ("linalg.", "arith.mulf", "math.fma", "vector.fma", "vector.outerproduct")


def _masking(k: int) -> str:
    options = f"vector_sizes [4, 4, {k}] {{create_named_contraction}}"
    return tiling_script([4, 4, 0], f"transform.structured.vectorize %tile {options} : !handle")


def _mask_of_the_last_write() -> Any:
    stage = matmul(7, 6, 4).lower(script=_masking(4))[1]
    mask = stage.iteration_space("vector.transfer_write").nests[0].mask
    assert mask
    return stage.run().value(mask.name, iteration=-1)


def _vectorizes_in_small_tiles(answer: Any) -> str:
    trace = scripted(matmul(10, 9, 3), answer)
    stage, ops = trace[1], list(trace[1].module.walk())
    if others := [op for op in ops if op.name.startswith(_MULTIPLYING)]:
        said = f"{others[0].name} still does multiplying that a vector.contract should do. "
        said += "Vectorize the tile, with the option {create_named_contraction}."
        raise Wrong(said, listing_of(stage, others))
    uses("vector.contract")(stage)
    types = [result.type for op in ops for result in op.results]
    vectors = [each for each in types if isinstance(each, VectorType)]
    largest = max(vectors, key=lambda vector: math.prod(vector.shape))
    if math.prod(largest.shape) > _LARGEST_VECTOR:
        makers = [op for op in ops if any(result.type == largest for result in op.results)]
        raise Wrong(f"{largest} has over {_LARGEST_VECTOR} elements.", listing_of(stage, makers))
    require_same_answer(trace, "A vector size that is smaller than its tile leaves elements out.")
    return f"the largest vector is a {largest}, and the answer is the matmul's."


corner_mask = Exercise(
    task="C is 7×6, in tiles of 4×4, with vector sizes [4, 4, 4]. Give the mask of the write to "
    "the last tile, as four rows of four: 1 where it writes, 0 where it does not.",
    judge=predicts(_mask_of_the_last_write, "the mask"),
    hint="The last tile starts at row 4 and column 4. How many rows and columns are left?",
    solution=[[1, 1, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 0, 0]],
    mistake=[[1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], [0, 0, 0, 0]],
)

small_vectors = Exercise(
    task="Write a script that turns a memref matmul with m=10, n=9 and k=3 into a "
    f"vector.contract, with no vector of over {_LARGEST_VECTOR} elements.",
    judge=_vectorizes_in_small_tiles,
    hint="Tile first. Four divides neither 10 nor 9, so give vector_sizes, one for each of the "
    "three loops; or find tile sizes that divide.",
    solution=_masking(3),
    mistake=tiling_script([4, 4, 0]),
)
