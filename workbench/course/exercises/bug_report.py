"""Exercises of the lesson on reporting a bug."""

from typing import Any

from workbench.course.exercises.base import Exercise, Wrong
from workbench.course.exercises.judges import listing_of, predicts
from workbench.course.exercises.programs import as_typed, function_of
from workbench.loading import load_program
from workbench.trace import Trace
from workbench.wording import listed

_PEELING = "scf-for-loop-peeling{peel-front=true}"
_MOST_OPS = 6
_OFFERED = ("sccp", "mem2reg", "cse", "symbol-dce", "canonicalize")
_THROUGH_MEMORY = """func.func @wrap(%position: index) -> index {
  %cell = memref.alloca() : memref<i8>
  %byte = arith.index_cast %position : index to i8
  memref.store %byte, %cell[] : memref<i8>
  %again = memref.load %cell[] : memref<i8>
  %serial = arith.index_cast %again : i8 to index
  return %serial : index
}"""
_LAST_POSITION = """func.func @f(%n: index) -> index {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %last = scf.for %i = %c0 to %n step %c4 iter_args(%seen = %n) -> index {
    scf.yield %c4 : index
  }
  return %last : index
}"""


def _require_a_miscompile(trace: Trace) -> str:
    if trace.failure:
        raise Wrong(trace.failure.message)
    report = trace.check(timeout=10)
    if report.verdict != "differs":
        said = f"this does not show the bug. The verdict is {report.summary}"
        raise Wrong(said, listing_of(trace[-1]))
    return f"the answer still changes, on {report.witness}."


def _is_small_and_wrong(answer: Any) -> str:
    yours = as_typed(answer)
    shown = _require_a_miscompile(load_program(yours.text).lower(_PEELING, timeout=20))
    count = sum(op.parent is not None for op in yours.module.walk()) - 1
    if count > _MOST_OPS:
        said = f"it shows the bug, but @{function_of(yours).symbol} has {count} ops."
        raise Wrong(f"{said} The goal is at most {_MOST_OPS}.", listing_of(yours))
    return f"it has {count} ops, and {shown}"


def _needs_every_pass(answer: Any) -> str:
    if isinstance(answer, list | tuple):
        answer = ",".join(map(str, answer))
    if not isinstance(answer, str):
        raise Wrong("give the pipeline as text, with commas between its passes.")
    trace = load_program(_THROUGH_MEMORY).lower(answer, timeout=20)
    if any(step.name not in _OFFERED for step in trace.steps):
        raise Wrong(f"use only {listed(_OFFERED, len(_OFFERED))}.")
    shown = _require_a_miscompile(trace)
    if len(trace.steps) > 2:
        raise Wrong(f"it shows the bug, but with {len(trace.steps)} passes. Two are enough.")
    return f"with just these passes {shown}"


def _right_serial_numbers() -> list[int]:
    program = load_program(_THROUGH_MEMORY)
    return [program.run(position).results[0] for position in (100, 200, 300)]


shrink_by_hand = Exercise(
    f"Cut the function down to at most {_MOST_OPS} ops on which {_PEELING} still goes wrong.",
    _is_small_and_wrong,
    hint="Keep one result, and delete what it does not need. The loop's body need not compute: "
    "it can yield a constant, if that is not the value that the loop starts with.",
    solution=_LAST_POSITION,
    mistake=_LAST_POSITION.replace("scf.yield %c4", "scf.yield %seen"),
)
drop_the_innocent_passes = Exercise(
    "Keep just two of the five passes, so that the function is still miscompiled.",
    _needs_every_pass,
    hint="The wrong pattern needs one cast to feed the other directly. Which pass removes the "
    "store and the load between them?",
    solution="mem2reg,canonicalize",
    mistake="canonicalize",
)
predict_the_check_line = Exercise(
    "Predict the right results of @wrap for 100, 200 and 300.",
    predicts(_right_serial_numbers, "the three results"),
    hint="Subtract 256 until the number lies from -128 to 127.",
    solution=[100, -56, 44],
    mistake=[100, 200, 44],
)
