"""Ways to judge an answer by running it. Each gives a function for `Exercise.judge`."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from workbench.course.exercises.base import LastStage, Wrong
from workbench.layouts import Level, layout
from workbench.loading import load_program
from workbench.running.dispatch import request_of, with_arguments
from workbench.trace import Trace
from workbench.views.of_runs.array import show

Judge = Callable[[Any], str]


def predicts(executed: Callable[[], ArrayLike], what: str) -> Judge:
    """The answer is numbers, which must be those that `executed` gets by running something."""

    def judge(answer: Any) -> str:
        expected = np.asarray(executed()).astype(np.float64)
        try:
            guess = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            raise Wrong(f"give {what} as numbers, in lists of equal length.") from None
        if guess.shape != expected.shape:
            raise Wrong(f"{what} must have the shape {expected.shape}; yours has {guess.shape}.")
        if (wrong := guess != expected).any():
            picture = show(answer, "Your answer, with the wrong cells marked", mark=wrong)
            raise Wrong(f"{wrong.sum()} of {wrong.size} numbers differ from {what}.", picture)
        return f"a run gives exactly {what} that you predicted."

    return judge


def lays_out(target: str, shape: tuple[int, ...], level: Level = "subgroup") -> Judge:
    """The answer is a layout that gives each cell the same owners as `target`, however spelled."""

    def judge(answer: Any) -> str:
        wanted, given = layout(target, shape), layout(answer, shape)
        ours, theirs = wanted.owners(level), given.owners(level)
        wrong = (ours.first != theirs.first) | (list(ours.sharers) != list(theirs.sharers))
        if wrong.any():
            cell = tuple(map(int, np.argwhere(wrong)[0]))
            raise Wrong(
                f"cell {list(cell)} should belong to {level} {ours.of(cell)}, "
                f"and you give it to {theirs.of(cell)}.",
                show(
                    theirs.first, f"Your first {level} of each cell; wrong ones marked", mark=wrong
                ),
                show(ours.first, "Wanted"),
            )
        return f"every cell has the wanted {level}s."

    return judge


def computes(numpy_version: Callable[..., NDArray[Any]], like: str, **launch: Any) -> Judge:
    """The answer is IR with the signature of `like`. It must run with no fault, and its result, or
    else its last argument, must be what `numpy_version` makes of the arguments."""

    def judge(answer: Any) -> str:
        args = with_arguments(load_program(like).stage, request_of((), launch)).args
        run = load_program(answer).run(*args, timeout=10, **launch)
        if run.faults:
            raise Wrong(repr(run.faults[0]), run.faults[0])
        expected, actual = (
            np.asarray(numpy_version(*args)),
            np.asarray((run.results or run.args)[-1]),
        )
        if actual.shape != expected.shape:
            raise Wrong(f"it gives the shape {actual.shape}, and NumPy {expected.shape}.")
        tolerance = 4e-3 if actual.itemsize < 4 else 1e-5
        wrong = ~np.isclose(actual.astype(float), expected.astype(float), tolerance, tolerance)
        if wrong.any():
            raise Wrong(
                f"it runs, but {wrong.sum()} of {wrong.size} values differ from NumPy's.",
                show(actual, "Yours, with the wrong cells marked", mark=wrong),
                show(expected, "NumPy"),
            )
        return "it runs with no fault, and gives what NumPy gives."

    return judge


def lowers(
    source: str, without: Sequence[str] = (), having: Sequence[str] = (), **launch: Any
) -> Judge:
    """The answer is a pipeline or a Python pass. It must keep the answer of `source`, and leave
    ops whose names start with each of `having`, and none that start with any of `without`."""

    def judge(answer: Any) -> str:
        trace: Trace = load_program(source).lower([answer], timeout=20)
        if trace.failure:
            raise Wrong(trace.failure.message)
        if (report := trace.check(timeout=10, **launch)).verdict != "same":
            raise Wrong(report.summary.removeprefix("differs: "), report.side_by_side or report)
        ops = list(trace[-1].module.walk())
        left = [op for op in ops if op.name.startswith(tuple(without))]
        dialects = Counter(op.name.partition(".")[0] for op in ops)
        last = LastStage(trace[-1].text, [op.line for op in left], dialects)
        if left:
            names = ", ".join(sorted({op.name for op in left}))
            raise Wrong(f"the last stage still has {names}.", last)
        for wanted in having:
            if not any(op.name.startswith(wanted) for op in ops):
                raise Wrong(f"the last stage has no {wanted} op.", last)
        return "it reaches the goal, and every stage gives the input's answer."

    return judge
