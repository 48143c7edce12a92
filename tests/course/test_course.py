import re

import nbformat
import pytest

import workbench as wb
from tests.refresh_notebooks import NOTEBOOKS
from workbench.course.exercises import all_exercises

MAP, *LESSONS = NOTEBOOKS


def text_of(path):
    return "\n".join(cell.source for cell in nbformat.read(path, as_version=4).cells)


@pytest.mark.parametrize("name", all_exercises())
def test_the_solution_passes_and_a_plausible_mistake_does_not(name):
    exercise = wb.exercise(name)
    right, wrong = exercise.check(exercise.solution), exercise.check(exercise.mistake)
    assert right.passed, right
    assert not wrong.passed and wrong.evidence, wrong
    assert "image/png" in wrong._repr_mimebundle_()


@pytest.mark.parametrize("name", all_exercises())
def test_nonsense_is_a_failed_attempt_and_no_traceback(name):
    assert not any(
        wb.exercise(name).check(answer).passed for answer in (..., "nonsense {", [[1], 2])
    )


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_each_lesson_has_its_parts(path):
    text = text_of(path)
    assert "you will be able to" in text.lower()
    assert len(set(re.findall(r'wb\.exercise\("([\w-]+)"\)', text))) >= 2
    assert "wb.quiz(" in text and f"({MAP.name})" in text
    assert f"({path.name})" in text_of(MAP)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_notebooks_are_small_and_strict(path):
    saved = path.read_text(encoding="utf-8")
    assert len(saved) < 400_000 and "image/png" in saved
    assert "widget-view" not in saved and "NBVAL" not in saved and "nbval-" not in saved
    assert all(path.with_name(link).exists() for link in re.findall(r"\(([\w-]+\.ipynb)\)", saved))
