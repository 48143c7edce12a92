"""Exercises of the lesson on layouts and slices."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.owners import lays_out

_STRIPES = "#xegpu.layout<sg_layout = [4, 1], sg_data = [1, 8]>"
_COLUMN_MAJOR = "#xegpu.layout<sg_layout = [2, 4], sg_data = [4, 2], order = [0, 1]>"
_PAIRS = "#xegpu.layout<lane_layout = [1, 16], lane_data = [1, 2]>"
_PARENT = "#xegpu.layout<sg_layout = [2, 4], sg_data = [4, 2]>"

deal_the_rows = Exercise(
    "Give row r of an 8×8 vector to subgroup r mod 4.",
    lays_out(_STRIPES, (8, 8)),
    hint="A tile is what a subgroup gets in one turn: here, one whole row. Round-robin does the rest.",
    solution=_STRIPES,
    mistake="#xegpu.layout<sg_layout = [4, 1], sg_data = [2, 8]>",
)
number_downwards = Exercise(
    "Cut 8×8 into tiles of 4×2 for eight subgroups, numbered down each column first.",
    lays_out(_COLUMN_MAJOR, (8, 8)),
    hint="order starts with the axis along which the numbers rise fastest. Down is axis 0.",
    solution=_COLUMN_MAJOR,
    mistake=_PARENT,
)
pairs_for_lanes = Exercise(
    "Give columns 2n and 2n + 1 of a 4×32 vector to lane n.",
    lays_out(_PAIRS, (4, 32), "lane"),
    hint="The 16 lanes still stand in one row. lane_data is what each takes in one turn.",
    solution=_PAIRS,
    mistake="#xegpu.layout<lane_layout = [1, 16], lane_data = [2, 1]>",
)
slice_for_columns = Exercise(
    "Write the slice for a vector that holds one value for each column of the parent.",
    lays_out(f"#xegpu.slice<{_PARENT}, dims = [0]>", (8,)),
    hint="dims names the axes that are taken away, not those that stay.",
    solution=f"#xegpu.slice<{_PARENT}, dims = [0]>",
    mistake=f"#xegpu.slice<{_PARENT}, dims = [1]>",
)
