import re
from pathlib import Path

import nbformat
import pytest

import workbench as wb
from workbench.course.exercises import all_exercises
from workbench.course.grading import run_cells
from workbench.course.lessons import MAP, NOTEBOOKS, all_lessons, cells_of

each_lesson = pytest.mark.parametrize("lesson", all_lessons(), ids=lambda lesson: lesson.path.stem)
RELEASED = sorted(Path(__file__).with_name("released").glob("*.txt"))


def text_of(path):
    return "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)


@each_lesson
def test_each_lesson_has_its_parts(lesson):
    text = text_of(lesson.path)
    assert "you will be able to" in text.lower()
    assert len(lesson.exercises) >= 2
    assert "wb.quiz(" in text and f"({MAP})" in text
    assert f"({lesson.path.name})" in text_of(NOTEBOOKS / MAP)


def test_each_exercise_is_in_one_lesson():
    posed = [name for lesson in all_lessons() for name in lesson.exercises]
    assert sorted(posed) == sorted(all_exercises())


@each_lesson
def test_an_unchanged_starter_does_not_pass(lesson):
    # nbval checks that these outputs are what the cells give.
    for cell in nbformat.read(lesson.path, as_version=4).cells:
        if cell.cell_type == "code" and "wb.exercise(" in cell.source:
            assert cell.outputs[-1].data["text/plain"].startswith("Not yet"), cell.source


@each_lesson
def test_each_shown_solution_passes_when_pasted_into_its_cell(lesson):
    if "triton" in lesson.path.name:
        pytest.importorskip("triton")
    cells = []
    for cell in cells_of(lesson.path, "code"):
        posed = re.search(r'wb\.exercise\("([\w-]+)"\)\.check', cell)
        cells.append(wb.exercise(posed[1]).solution_text if posed else cell)
    last = max(index for index, cell in enumerate(cells) if "wb.exercise(" in cell)
    outcome = run_cells(tuple(cells[: last + 1]), 300)
    assert (outcome.passed, outcome.problems) == (set(lesson.exercises), ())


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: path.stem)
def test_a_copy_of_a_released_lesson_still_runs(path):
    outcome = run_cells(tuple(path.read_text(encoding="utf-8").split("\n# %%\n")), 300)
    assert (outcome.passed, outcome.problems) == (set(), ())


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("[0-9]*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_are_small_and_strict(path):
    saved = path.read_text(encoding="utf-8")
    assert len(saved) < 400_000 and "image/png" in saved
    assert "widget-view" not in saved and "NBVAL" not in saved and "nbval-" not in saved
    assert all(
        path.with_name(link).exists() for link in re.findall(r"\(([\w-]+\.ipynb)[#)]", saved)
    )
