import numpy as np
import pytest

import workbench as wb
from tests.lowering.programs import SUMS, TILE, match, matmul, script, vectorize
from workbench.views.blocks import Code, Text, walk
from workbench.views.grid import Grid
from workbench.views.kit.diff import Diff
from workbench.views.kit.discovery import view_of

MATCH = match("%mm", "linalg.matmul")


def drawn(subject, kind, **controls):
    return [block for block in walk(view_of(subject).draw(**controls)) if isinstance(block, kind)]


def lit_text(code):
    return [code.text.split("\n")[line - 1].strip() for line in code.lit]


def test_masks_are_those_of_the_tile_at_that_iteration():
    sizes = vectorize("%tile", "vector_sizes [4, 4, 4]")
    stage = wb.load(matmul(6, 7, 4)).lower(script=script(MATCH, TILE, sizes))[1]
    space = stage.iteration_space("vector.transfer_read")
    m, n, _ = np.indices((4, 4, 4))
    a, b, c = (grid.marks[0].cells for grid in drawn(space, Grid))
    assert np.array_equal(a, m >= 2)
    assert np.array_equal(b, n >= 3)
    assert np.array_equal(c, ((m >= 2) | (n >= 3))[..., 0])
    assert not any(grid.marks for grid in drawn(space, Grid, iteration=0))
    assert [bool(grid.marks) for grid in drawn(space, Grid, iteration=1)] == [False, True, True]


def test_a_huge_space_is_drawn_by_its_corner():
    space = wb.load(matmul(512, 512, 512)).iteration_space()
    assert all(np.size(grid.values) <= 4096 for grid in drawn(space, Grid))
    assert any("Drawn: the first" in text.text for text in drawn(space, Text))


def test_each_result_shows_its_own_lines():
    trace = wb.load(SUMS).lower("canonicalize,convert-arith-to-llvm")
    assert lit_text(drawn(trace.origins(2, "llvm.mul"), Code, stage=0)[0])[0].startswith(
        "%3 = arith.muli"
    )
    assert "constant 3" in drawn(trace[1].rewrites(), Diff, rewrite=1)[0].after
    assert any("arith.muli" in line for line in lit_text(drawn(trace[1].why(), Code)[0]))
    steps = wb.load(matmul()).lower(script=script(MATCH))[1].substages
    assert [lit_text(code)[0][:13] for code in drawn(steps, Code)] == [MATCH[:13], "linalg.matmul"]


def test_a_quiz_keeps_its_answers_out_of_its_text():
    quiz = wb.quiz(wb.Question("Which?", ["this", "that"], "that", "Because."))
    assert repr(quiz) == "Check yourself\n1. Which?\n   a) this\n   b) that"
    assert (quiz.score([0]), quiz.score([1])) == (0, 1)
    with pytest.raises(wb.WorkbenchError, match="not one of its options"):
        wb.Question("Which?", ["this", "that"], 2, "Because.")
