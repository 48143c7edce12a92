"""The course's exercises, one module for each lesson. `my_name` there is `exercise("my-name")`."""

import pkgutil
from dataclasses import replace
from difflib import get_close_matches
from functools import cache
from importlib import import_module

from workbench.course.exercises.base import Exercise
from workbench.errors import WorkbenchError


@cache
def all_exercises() -> dict[str, Exercise]:
    modules = (import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__))
    found = {
        name.replace("_", "-"): value
        for module in modules
        for name, value in vars(module).items()
        if isinstance(value, Exercise)
    }
    return {name: replace(value, name=name) for name, value in found.items()}


def exercise(name: str) -> Exercise:
    """An exercise of the course. Its `check(answer)` runs your answer and shows where it errs."""
    if name not in all_exercises():
        nearest = get_close_matches(str(name), all_exercises(), n=1, cutoff=0)[0]
        raise WorkbenchError(f"There is no exercise named {name}. Did you mean {nearest}?")
    return all_exercises()[name]
