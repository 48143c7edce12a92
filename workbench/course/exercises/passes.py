"""Exercises of the lesson on passes and pipelines."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import lowers
from workbench.loading import example_text

_MATMUL = example_text("matmul")
_BUFFERIZE = "one-shot-bufferize{bufferize-function-boundaries}"

down_to_loops = Exercise(
    "Write a pipeline that leaves scf.for loops, and no linalg or tensor op.",
    lowers(_MATMUL, without=("linalg.", "tensor."), having=("scf.for",)),
    hint="convert-linalg-to-loops handles linalg ops on memrefs only. Which pass makes memrefs?",
    solution=f"{_BUFFERIZE},convert-linalg-to-loops",
    mistake=f"convert-linalg-to-loops,{_BUFFERIZE}",
)
down_to_branches = Exercise(
    "Go by way of affine loops, and end with cf branches and no affine, scf or linalg op.",
    lowers(
        _MATMUL,
        without=("linalg.", "affine.", "scf."),
        having=("cf.cond_br",),
        through=("affine.for",),
    ),
    hint="lower-affine makes scf loops, so the pass that removes those must come after it.",
    solution=f"{_BUFFERIZE},convert-linalg-to-affine-loops,lower-affine,convert-scf-to-cf",
    mistake=f"{_BUFFERIZE},convert-linalg-to-affine-loops,convert-scf-to-cf,lower-affine",
)
