"""Exercises of the lesson on vectorization."""

import math
from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import predicts
from workbench.ir.types import VectorType
from workbench.loading import load_program
from workbench.program import Program

_LARGEST_VECTOR = 64
_HANDLE = "!transform.any_op"


def _matmul(m: int, n: int, k: int) -> Program:
    a, b, c = (f"memref<{rows}x{columns}xf32>" for rows, columns in [(m, k), (k, n), (m, n)])
    op = f"linalg.matmul ins(%a, %b : {a}, {b}) outs(%c : {c})"
    program: Program = load_program(
        f"func.func @matmul(%a: {a}, %b: {b}, %c: {c}) {{\n{op}\nreturn\n}}"
    )
    return program


def _tiling_then(last_line: str) -> str:
    return f"""transform.named_sequence @__transform_main(%root: {_HANDLE}) {{
  %op = transform.structured.match ops{{["linalg.matmul"]}} in %root
      : ({_HANDLE}) -> {_HANDLE}
  %tile, %loops:2 = transform.structured.tile_using_for %op tile_sizes [4, 4]
      : ({_HANDLE}) -> ({_HANDLE}, {_HANDLE}, {_HANDLE})
  {last_line}
  transform.yield
}}"""


def _masking(k: int) -> str:
    options = f"vector_sizes [4, 4, {k}] {{create_named_contraction}}"
    return _tiling_then(f"transform.structured.vectorize %tile {options} : {_HANDLE}")


def _mask_of_the_last_write() -> Any:
    stage = _matmul(7, 6, 4).lower(script=_masking(4))[1]
    mask = stage.iteration_space("vector.transfer_write").nests[0].mask
    assert mask
    return stage.run().value(mask.name, iteration=-1)


def _vectorizes_in_small_tiles(answer: Any) -> str:
    trace = _matmul(10, 9, 3).lower(script=answer, timeout=20)
    if trace.failure:
        raise Wrong(trace.failure.message, trace.why())
    stage = trace[1]
    if stage.op_counts["linalg.matmul"]:
        raise Wrong("the matmul is still there.", stage.iteration_space("linalg.matmul"))
    if not stage.op_counts["vector.contract"]:
        raise Wrong("there is no vector.contract.", stage.op_counts)
    types = [result.type for op in stage.module.walk() for result in op.results]
    vectors = [each for each in types if isinstance(each, VectorType)]
    largest = max(vectors, key=lambda vector: math.prod(vector.shape))
    if math.prod(largest.shape) > _LARGEST_VECTOR:
        raise Wrong(f"{largest} has over {_LARGEST_VECTOR} elements.", stage.iteration_space())
    if (report := trace.check(timeout=10)).verdict != "same":
        raise Wrong(report.summary, report.side_by_side or report)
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
    mistake=_tiling_then(""),
)
