import re
from itertools import pairwise
from pathlib import Path

import nbformat
import pytest

import workbench as wb
from workbench.course.exercises import all_exercises
from workbench.course.grading import run_cells
from workbench.course.lessons import MAP, NOTEBOOKS, all_lessons, cells_of

each_lesson = pytest.mark.parametrize("lesson", all_lessons(), ids=lambda lesson: lesson.path.stem)
GLOSSARY = NOTEBOOKS / "glossary.ipynb"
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


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("[0-9]*.ipynb")), ids=lambda path: path.stem)
def test_the_first_cell_to_run_is_hard_to_miss(path):
    opening, first_code = nbformat.read(path, as_version=4).cells[:2]
    assert opening.source.splitlines()[-1].startswith("> **Run this first.**")
    assert first_code.source.startswith("# Run this cell first.")
    assert "import workbench as wb" in first_code.source


def minutes_of(lesson):
    return int(re.search(r"^About (\d+) minutes\.", cells_of(lesson.path, "markdown")[0], re.M)[1])


@each_lesson
def test_the_map_gives_a_lessons_own_title_and_time(lesson):
    row = f"| {lesson.number} | [{lesson.title}]({lesson.path.name}) | {minutes_of(lesson)} |"
    assert row in text_of(NOTEBOOKS / MAP)


each_route = pytest.mark.parametrize("route", ["Newcomer", "GPU kernels", "Compiler engineer"])


def lessons_and_minutes_of(route):
    row = re.search(rf"^\| \*\*{route}\*\* \|(.*?)\| (\d+) \|", text_of(NOTEBOOKS / MAP), re.M)
    lessons = {f"[{each.number}]({each.path.name})": each for each in all_lessons()}
    return [lessons[stop.strip()] for stop in row[1].split("→")], int(row[2])


@each_route
def test_a_route_takes_as_long_as_its_lessons(route):
    lessons, minutes = lessons_and_minutes_of(route)
    assert sum(map(minutes_of, lessons)) == minutes


@each_route
def test_a_route_can_be_followed_by_itself(route):
    lessons, _ = lessons_and_minutes_of(route)
    known = {lessons[0].path.name}
    for before, lesson in pairwise(lessons):
        assert f"({lesson.path.name})" in cells_of(before.path, "markdown")[-1]
        builds_on = re.search(r"It builds on .*", cells_of(lesson.path, "markdown")[0])[0]
        needed = set(re.findall(r"\((\S+\.ipynb)\)", builds_on))
        assert needed <= known, lesson.title
        known.add(lesson.path.name)


@pytest.mark.parametrize("path", sorted(NOTEBOOKS.glob("*.ipynb")), ids=lambda path: path.stem)
def test_each_glossary_link_has_its_heading(path):
    headings = re.findall(r"^### (.*)", text_of(GLOSSARY), re.M)
    link = r"\]\(#(.*?)\)" if path == GLOSSARY else r"\(glossary\.ipynb#(.*?)\)"
    assert set(re.findall(link, text_of(path))) <= {term.replace(" ", "-") for term in headings}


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
