"""Each file of `answers/` has further RIGHT and WRONG answers to the exercises of one lesson."""

import runpy
from pathlib import Path

import pytest

import workbench as wb
from workbench.course.exercises import all_exercises

FILES = [runpy.run_path(path) for path in sorted(Path(__file__).with_name("answers").glob("*.py"))]
RIGHT = {name: answers for file in FILES for name, answers in file["RIGHT"].items()}
WRONG = {name: answers for file in FILES for name, answers in file["WRONG"].items()}


def exercise_or_skip(name):
    if name in {name for file in FILES if "NEEDS" in file for name in file["RIGHT"]}:
        pytest.importorskip(next(file["NEEDS"] for file in FILES if name in file["RIGHT"]))
    return wb.exercise(name)


@pytest.mark.parametrize("name", all_exercises())
def test_each_exercise_has_several_right_answers_and_the_usual_cheats(name):
    solution = wb.exercise(name).solution
    assert len({repr(answer) for answer in (solution, *RIGHT[name])}) >= 2
    is_code = not isinstance(solution, list) and not str(solution).startswith("#")  # or a layout
    assert "constant" in WRONG[name] and ("dead code" in WRONG[name] or not is_code)


@pytest.mark.parametrize("name", all_exercises())
def test_right_answers_pass(name):
    exercise = exercise_or_skip(name)
    for answer in (exercise.solution, *RIGHT[name]):
        assert (attempt := exercise.check(answer)).passed, (answer, attempt)


@pytest.mark.parametrize("name", all_exercises())
def test_wrong_answers_and_nonsense_fail(name):
    exercise = exercise_or_skip(name)
    for answer in (*WRONG[name].values(), ..., None, "", "nonsense {", [[1], 2]):
        assert not exercise.check(answer).passed, answer


@pytest.mark.parametrize("name", all_exercises())
def test_a_plausible_mistake_is_drawn(name):
    exercise = exercise_or_skip(name)
    wrong = exercise.check(exercise.mistake)
    assert not wrong.passed and wrong.evidence, wrong
    assert "image/png" in wrong._repr_mimebundle_()


def test_a_message_has_the_learners_own_names_and_lines():
    exercise = wb.exercise("square-them-all")
    answer = "\n\n// mine\n" + exercise.solution.replace("%data", "%numbers")
    said = exercise.check(answer.replace("constant 8", "constant 9")).message
    assert "line 9: memref.load reads element 8 of %numbers" in said
    said = exercise.check(answer.replace("constant 8", "constant 7")).message
    assert "%numbers[7] is 7, not 49" in said


def test_a_prediction_that_is_not_made_yet_gets_only_a_prompt():
    attempt = wb.exercise("predict-the-damage").check(...)
    assert attempt.message.startswith("replace the `...`") and not attempt.evidence
