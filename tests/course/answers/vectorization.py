import numpy as np

from workbench.course.exercises.scripts import tiling_script

MASK = np.outer(np.arange(4, 8) < 7, np.arange(4, 8) < 6)
CONTRACT = "transform.structured.vectorize %tile {create_named_contraction} : !handle"
NOTHING = "transform.named_sequence @__transform_main(%p: !transform.any_op) { transform.yield }"
HALF_AS_LOOPS = [
    "%halves = transform.structured.split %tile after 3 {dimension = 0} : !handle",
    "%top, %bottom = transform.split_handle %halves : (!handle) -> (!handle, !handle)",
    CONTRACT.replace("%tile", "%top"),
    "%all = transform.structured.convert_to_loops %bottom : (!handle) -> !handle",
]

RIGHT = {
    "corner-mask": [MASK, MASK.tolist()],
    "small-vectors": [tiling_script([5, 0, 0], CONTRACT), tiling_script([2, 3, 1], CONTRACT)],
}
WRONG = {
    "corner-mask": {"constant": np.ones((4, 4)), "transposed": MASK.T},
    "small-vectors": {
        "constant": NOTHING,
        "dead code": tiling_script([5, 3, 0], CONTRACT).replace("__transform_main", "unused")
        + NOTHING,
        "half as loops": tiling_script([5, 3, 0], *HALF_AS_LOOPS),
        "no contraction": tiling_script(
            [2, 3, 0], CONTRACT.replace("{create_named_contraction}", "")
        ),
        "too large": tiling_script([10, 9, 0], CONTRACT),
    },
}
