"""What the GPU lessons' judges say and draw."""

import numpy as np

import workbench as wb


def labels(picture):
    grid = picture.grid
    return np.vectorize(grid.label)(grid.values).tolist()


def test_a_layouts_pictures_show_all_who_share_a_cell():
    answer = "#xegpu.layout<sg_layout = [4, 2], sg_data = [1, 8], order = [0, 1]>"
    yours, wanted = wb.exercise("deal-the-rows").check(answer).evidence
    assert labels(wanted) == [[f"{row % 4}"] * 8 for row in range(8)]
    assert labels(yours) == [[f"{row % 4},{row % 4 + 4}"] * 8 for row in range(8)]


def test_only_the_cells_whose_owners_differ_are_marked():
    answer = "#xegpu.layout<sg_layout = [4, 1], sg_data = [2, 8]>"
    (mark,) = wb.exercise("deal-the-rows").check(answer).evidence[0].grid.marks
    assert mark.cells.tolist() == [[row // 2 != row % 4] * 8 for row in range(8)]


def test_a_wrong_guard_is_not_blamed_on_the_grid():
    exercise = wb.exercise("guard-the-tail")
    said = exercise.check(exercise.mistake).message
    assert "element 10 of %data" in said and "guard" in said and "grid" not in said
