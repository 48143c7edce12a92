"""What the GPU lessons' judges say and draw."""

import numpy as np
import pytest

import workbench as wb
from workbench.views.blocks import Text, walk
from workbench.views.kit.discovery import view_of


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


def test_a_large_picture_marks_only_the_cell_that_the_message_names():
    attempt = wb.exercise("bands-of-c").check(
        "#xegpu.layout<sg_layout = [2, 2], sg_data = [16, 16]>"
    )
    (mark,) = attempt.evidence[0].grid.marks
    assert np.argwhere(mark.cells).tolist() == [[0, 16]] and "cell [0, 16]" in attempt.message


def test_a_layout_for_the_wrong_level_is_told_which_fields_it_needs():
    answer = "#xegpu.layout<lane_layout = [4, 1], lane_data = [1, 8]>"
    assert "needs sg_layout and sg_data" in wb.exercise("deal-the-rows").check(answer).message


def test_a_barrier_outside_the_kernel_is_named():
    exercise = wb.exercise("place-the-barrier")
    answer = exercise.solution.replace("gpu.barrier", "").replace("return", "gpu.barrier\nreturn")
    assert "line 20 is outside the gpu.launch" in exercise.check(answer).message


def test_a_fault_is_said_once():
    exercise = wb.exercise("guard-the-tail")
    blocks = walk(view_of(exercise.check(exercise.mistake)).draw())
    assert sum(isinstance(each, Text) and "out-of-bounds" in each.text for each in blocks) == 1


@pytest.mark.parametrize("predicate", ["ule", "uge", "eq"])
def test_a_wrong_guard_is_not_blamed_on_the_grid(predicate):
    exercise = wb.exercise("guard-the-tail")
    said = exercise.check(exercise.solution.replace("ult", predicate)).message
    assert "element 10 of %data" in said and "guard" in said and "grid" not in said


def test_a_typing_mistake_is_not_blamed_on_another_release():
    exercise = wb.exercise("guard-the-tail")
    said = exercise.check(exercise.solution.replace("ult", "lt")).message
    assert said.startswith("your answer:5:") and "ult" in said and "release" not in said
