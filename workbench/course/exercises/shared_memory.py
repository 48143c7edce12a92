"""Exercises of the lesson on shared local memory."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import computes, predicts, uses
from workbench.loading import example_text, load_program

_RACING = example_text("slm-missing-barrier")
_ORDERED = _RACING.replace("// gpu.barrier", "gpu.barrier").split("\n", 2)[2]
_THREE_ROWS = example_text("slm-add").replace("4x32", "3x24")


def _live_lanes() -> list[int]:
    accesses = load_program(_THREE_ROWS).lower()[-1].run().accesses().accesses
    shared = [each for each in accesses if each.buffer.space == "workgroup"]
    first_read = next(index for index, each in enumerate(shared) if each.kind == "read")
    return [int(store.mask.sum()) for store in shared[:first_read]]


count_the_lanes = Exercise(
    "A 3×24 f16 tile takes three stores. Predict how many lanes of each are not masked off.",
    predicts(_live_lanes, "the number of live lanes"),
    hint="The buffer is flattened first, so a chunk of 32 does not stop at the end of a row.",
    solution=[32, 32, 8],
    mistake=[24, 24, 24],
)
place_the_barrier = Exercise(
    "Add a barrier so that the two threads swap their tiles with no race.",
    computes(_ORDERED, uses("gpu.barrier")),
    hint="Every write to the shared buffer must lie before the barrier, and every read after it.",
    solution=_ORDERED,
    mistake=_RACING.replace("gpu.terminator", "gpu.barrier\n    gpu.terminator"),
)
