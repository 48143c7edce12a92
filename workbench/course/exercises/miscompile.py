"""Exercises of the lesson on hunting a miscompile."""

from numbers import Integral
from typing import Any

import numpy as np

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import lowers, predicts
from workbench.loading import example, example_text, load_program
from workbench.views.of_runs.array import show

_HALF_OF_THE_SUM = """func.func @mean(%a: i8, %b: i8) -> i8 {
  %two = arith.constant 2 : i8
  %sum = arith.addi %a, %b : i8
  %mean = arith.divsi %sum, %two : i8
  return %mean : i8
}"""
_SUM_OF_THE_HALVES = """func.func @mean(%a: i8, %b: i8) -> i8 {
  %two = arith.constant 2 : i8
  %half_a = arith.divsi %a, %two : i8
  %half_b = arith.divsi %b, %two : i8
  %mean = arith.addi %half_a, %half_b : i8
  return %mean : i8
}"""


def _is_a_witness(answer: Any) -> str:
    is_pair = np.iterable(answer) and len(numbers := list(answer)) == 2
    if not is_pair or not all(isinstance(n, Integral) and -128 <= int(n) <= 127 for n in numbers):
        raise Wrong("give a list of two whole numbers, [a, b], each from -128 to 127.")
    a, b = map(int, numbers)
    before, after = (
        load_program(text).run(a, b) for text in (_HALF_OF_THE_SUM, _SUM_OF_THE_HALVES)
    )
    if before.results[0] == after.results[0]:
        said = f"both functions return {before.results[0]} for a = {a} and b = {b}."
        raise Wrong(
            said,
            show([before.value("%0"), before.results[0]], "Before: %sum and %mean"),
            show([*map(after.value, ["%0", "%1", "%2"])], "After: %half_a, %half_b and %mean"),
        )
    return f"the first returns {before.results[0]}, and the second {after.results[0]}."


def _spoiled_elements() -> list[bool]:
    trace, line = example("five-steps").lower(), np.arange(10, dtype=np.float32)
    return list(trace[0].run(line).args[0] != trace[-1].run(line).args[0])


find_a_witness = Exercise(
    "Give two numbers, a and b, for which (a + b) / 2 and a / 2 + b / 2 differ in i8.",
    _is_a_witness,
    hint="What does each division drop when its number is odd? And can a + b leave the range?",
    solution=[1, 1],
    mistake=[3, 4],
)
go_round_the_bug = Exercise(
    "Lower the transposed read to an xegpu.load that gives the right answer.",
    lowers(example_text("transposed-read"), ("vector.transfer_read",), having=("xegpu.load",)),
    hint="One of the other two passes in the table does the whole job by itself.",
    solution="transfer-to-scatter",
    mistake="canonicalize,convert-vector-to-xegpu",
)
predict_the_damage = Exercise(
    "For each of the ten elements, predict whether the vectorized loop gets it wrong (1) or not (0).",
    predicts(_spoiled_elements, "the wrong elements"),
    hint="The loop now has two iterations, at 0 and at 4. How many elements does each one write?",
    solution=[0, 0, 0, 0, 0, 1, 1, 1, 0, 0],
    mistake=[0, 0, 0, 0, 1, 0, 0, 0, 0, 0],
)
