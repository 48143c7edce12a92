"""An exercise, and an attempt at it."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workbench.course.exercises.advice import for_a_learner
from workbench.course.progress import record_pass
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError


class Wrong(Exception):
    """Raised by a judge. `evidence` is what shows where the answer is wrong."""

    def __init__(self, message: str, *evidence: Drawable) -> None:
        super().__init__(message)
        self.evidence = evidence


class CellSource(str):
    """An answer given as the Python that defines `answer`, where that needs an optional package."""


@dataclass(frozen=True, repr=False)
class Exercise(Drawable):
    task: str
    judge: Callable[[Any], str]
    """Runs an answer. Says what it achieves, or raises `Wrong`."""
    hint: str
    solution: Any
    mistake: Any
    """A plausible wrong answer, with which the tests show that the judge can say no."""
    name: str = ""
    """Filled in from the variable that holds the exercise."""

    def check(self, answer: Any) -> "Attempt":
        """Judges an answer. In a copy of the course, a pass is recorded for the map to show."""
        try:
            achieved = self.judge(answer)
        except Wrong as wrong:
            return Attempt(self, False, for_a_learner(str(wrong)), wrong.evidence)
        except WorkbenchError as error:
            return Attempt(self, False, for_a_learner(error.message))
        try:
            record_pass(self.name)
        except WorkbenchError as error:
            achieved += f"\nThe map cannot show this: {error.message}"
        return Attempt(self, True, achieved)

    @property
    def solution_text(self) -> str:
        """A whole cell, which runs when it is pasted over the exercise's."""
        return f'{_assignment_of(self.solution)}\nwb.exercise("{self.name}").check(answer)'

    def __repr__(self) -> str:
        return self.task


def _assignment_of(solution: Any) -> str:
    if isinstance(solution, CellSource):
        return f"{solution}\n"
    if inspect.isfunction(solution):  # without its annotations, whose names a lesson lacks
        body = inspect.getsource(solution).partition(":\n")[2]
        return f"def answer({', '.join(inspect.signature(solution).parameters)}):\n{body}\n"
    if isinstance(solution, str):
        lines = solution.strip("\n")
        return f'answer = """\n{lines}\n"""' if "\n" in lines else f"answer = {json.dumps(lines)}"
    return f"answer = {solution!r}"


@dataclass(frozen=True, repr=False)
class Attempt(Drawable):
    exercise: Exercise
    passed: bool
    message: str
    evidence: tuple[Drawable, ...] = ()

    def __repr__(self) -> str:
        return f"{'Right' if self.passed else 'Not yet'}: {self.message}"


@dataclass(frozen=True)
class LastStage(Drawable):
    """Evidence: where a pipeline ended, with the lines of the ops that should be gone."""

    text: str
    unwanted_lines: list[int]
    ops_by_dialect: dict[str, int]
