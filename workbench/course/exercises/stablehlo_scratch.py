"""Exercises of the lesson on StableHLO's scatters and gathers."""

from typing import Any

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import lowers, predicts
from workbench.loading import example_text, load_program

_CHAIN = example_text("scratch-chain")


def _read_with_indices_outside() -> Any:
    text = _CHAIN.replace("dense<[3, 4]>", "dense<[-1, 7]>")
    text = text.replace("dense<[6, 4, 2, 1]>", "dense<[-5, 4, 3, 9]>")
    return load_program(text).run([1, 2, 3, 4], [10, 20]).results[0]


indices_outside = Exercise(
    task="With %a = [1, 2, 3, 4] and %b = [10, 20], the second scatter writes at [-1, 7] and the "
    "gather reads at [-5, 4, 3, 9]. What does it return?",
    judge=predicts(_read_with_indices_outside, "the result"),
    hint="A scatter drops a write that falls outside. A gather moves its index to the nearest end.",
    solution=[1, 3, 0, 20],
    mistake=[10, 3, 0, 20],
)

remove_the_scatters = Exercise(
    task="Give a pipeline that leaves no scatter in scratch-chain, and "
    "chooses among the sources with a select.",
    judge=lowers(_CHAIN, without=["stablehlo.scatter"], having=["stablehlo.select"]),
    hint="The first scatter's indices are still arithmetic. Read what the pass says about it.",
    solution="fold-constant-indices,gather-scatter-constant-forward",
    mistake="gather-scatter-constant-forward",
)
