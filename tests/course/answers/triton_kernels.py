import numpy as np

import workbench as wb
from workbench.course.exercises.base import CellSource

NEEDS = "triton"
ADDS, SCALES = (wb.exercise(name).solution for name in ("add-the-masks", "coalesce-the-scaling"))


def changed(source, *pairs):
    for old, new in pairs:
        assert old in source
        source = source.replace(old, new)
    return CellSource(source)


RIGHT = {
    "add-the-masks": [
        changed(ADDS, ("offsets < n", "n - 1 >= offsets"), ("total", "both")),
        changed(ADDS, ("x + offsets, mask=inside", "x + tl.minimum(offsets, n - 1)")),
    ],
    "count-the-sectors": [(8, 16, 32, 32), np.array([8.0, 16, 32, 32])],
    "coalesce-the-scaling": [
        changed(SCALES, ("row * 32", "(31 - row) * 32")),
        changed(
            SCALES,
            ("tl.arange(0, 32)", "tl.program_id(0) % 4 * 8 + tl.arange(0, 8)[None, :]"),
            ("row * 32", "(row // 4 * 4 + tl.arange(0, 4)[:, None]) * 32"),
        ),
    ],
}
WRONG = {
    "add-the-masks": {
        "constant": changed(ADDS, ("offsets < n", "offsets < 400")),
        "dead code": changed(ADDS, ("total, mask=inside", "total")),
        "nothing stored": changed(ADDS, ("offsets < n", "offsets < 0")),
        "one too many": changed(ADDS, ("offsets < n", "offsets <= n")),
    },
    "count-the-sectors": {"constant": 32},
    "coalesce-the-scaling": {
        "constant": changed(SCALES, ("tl.load(x + offsets) * tl.load(scales + columns)", "0.0")),
        "dead code": changed(SCALES, ("tl.store(out + offsets, ", "unused = (")),
        "scaled by row": changed(SCALES, ("scales + columns", "scales + row")),
    },
}
