import numpy as np

from workbench.course.exercises.scripts import tiling_script

TILES = [[rows, columns] for rows in (4, 1) for columns in (3, 3, 1)]
NOTHING = "transform.named_sequence @__transform_main(%p: !transform.any_op) { transform.yield }"
TO_LOOPS = "%all = transform.structured.convert_to_loops %tile : (!handle) -> !handle"

RIGHT = {
    "tile-three-loops": [tiling_script([6, 2, 2]), tiling_script([3, 5, 4])],
    "predict-the-tiles": [np.array(TILES), tuple(map(tuple, TILES))],
}
WRONG = {
    "tile-three-loops": {
        "constant": NOTHING,
        "dead code": tiling_script([4, 5, 2]).replace("__transform_main", "unused") + NOTHING,
        "one loop whole": tiling_script([2, 2, 8]),
        "too small": tiling_script([1, 1, 1]),
        "too large": tiling_script([6, 5, 4]),
        "no matmul": tiling_script([4, 5, 2], TO_LOOPS),
    },
    "predict-the-tiles": {"constant": [[4, 3]] * 6, "too few": TILES[:3]},
}
