"""Exercises of the lesson on the three levels of a matmul."""

from typing import Any

import numpy as np

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import predicts
from workbench.course.exercises.owners import lays_out
from workbench.loading import example

_BANDS = "#xegpu.layout<sg_layout = [4, 1], sg_data = [8, 32]>"


def _held_by_a_lane() -> Any:
    stage = example("matmul-workgroup").lower()[-1]
    a = np.arange(32 * 16, dtype=np.float16).reshape(32, 16)
    run = stage.run(a, np.zeros((16, 32), np.float16), np.zeros((32, 32), np.float32))
    first_load = next(op for op in stage.module.walk() if op.name == "xegpu.load_nd")
    return run.value(first_load.results[0].name, subgroup=2, lane=3)


one_lanes_share = Exercise(
    "With A[r, c] = 16r + c, predict what lane 3 of subgroup 2 gets from the first load of A.",
    predicts(_held_by_a_lane, "the lane's share"),
    hint="Subgroup 2 starts at row 16. Its first instruction has 8 rows, and lane 3 holds column 3.",
    solution=[259, 275, 291, 307, 323, 339, 355, 371],
    mistake=[3, 19, 35, 51, 67, 83, 99, 115],
)
bands_of_c = Exercise(
    "Lay out the 32×32 result so that each of four subgroups has a band of eight whole rows.",
    lays_out(_BANDS, (32, 32)),
    hint="The grid of subgroups is 4×1, and the tile is what one of them holds.",
    solution=_BANDS,
    mistake="#xegpu.layout<sg_layout = [1, 4], sg_data = [32, 8]>",
)
