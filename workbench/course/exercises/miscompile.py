"""Exercises of the lesson on hunting a miscompile."""

from workbench.course.exercises.base import Exercise
from workbench.course.exercises.judges import lowers, predicts
from workbench.loading import example, example_text


def _spoiled_elements() -> list[bool]:
    report = example("five-steps").lower().check()
    wrong = report.findings[report.suspects[-1]].differences[0].wrong
    assert wrong is not None
    return list(wrong)


go_round_the_bug = Exercise(
    "Lower the transposed read to an xegpu.load that gives the right answer.",
    lowers(example_text("transposed-read"), ("vector.transfer_read",), having=("xegpu.load",)),
    hint="Lesson 4 used another pass for the same job.",
    solution="transfer-to-scatter",
    mistake="canonicalize,convert-vector-to-xegpu",
)
predict_the_damage = Exercise(
    "For each of the ten elements, predict whether the vectorized loop gets it wrong (1) or not (0).",
    predicts(_spoiled_elements, "the pattern of wrong elements"),
    hint="Five steps in fours take two rounds, and the second round is as wide as the first.",
    solution=[0, 0, 0, 0, 0, 1, 1, 1, 0, 0],
    mistake=[0, 0, 0, 0, 1, 0, 0, 0, 0, 0],
)
