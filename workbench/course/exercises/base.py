"""An exercise, and an attempt at it."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from workbench.drawable import Drawable
from workbench.errors import WorkbenchError


class Wrong(Exception):
    """Raised by a judge. `evidence` is what shows where the answer is wrong."""

    def __init__(self, message: str, *evidence: Drawable) -> None:
        super().__init__(message)
        self.evidence = evidence


@dataclass(frozen=True, repr=False)
class Exercise(Drawable):
    task: str
    judge: Callable[[Any], str]
    """Runs an answer. Says what it achieves, or raises `Wrong`."""
    hint: str
    solution: Any
    mistake: Any
    """A plausible wrong answer, with which the tests show that the judge can say no."""

    def check(self, answer: Any) -> "Attempt":
        try:
            return Attempt(self, True, self.judge(answer))
        except Wrong as wrong:
            return Attempt(self, False, str(wrong), wrong.evidence)
        except WorkbenchError as error:
            return Attempt(self, False, error.message)

    @property
    def solution_text(self) -> str:
        if inspect.isfunction(self.solution):
            return textwrap.dedent(inspect.getsource(self.solution))
        return self.solution if isinstance(self.solution, str) else repr(self.solution)

    def __repr__(self) -> str:
        return self.task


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
