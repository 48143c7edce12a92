"""Ways to judge an answer by running it. Each gives a function for `Exercise.judge`."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from workbench.check.side_by_side import compare
from workbench.course.exercises.base import LastStage, Wrong
from workbench.course.exercises.programs import as_typed, counting_arguments, function_of, live_ops
from workbench.ir.model import Op, Value
from workbench.loading import load_program
from workbench.program import Program
from workbench.running.dispatch import origin_of
from workbench.runs.entry import find_entry, functions_in, is_function, own_signature
from workbench.runs.result import Run
from workbench.trace import Trace
from workbench.views.of_runs.array import Array, show
from workbench.wording import counted

Judge = Callable[[Any], str]
Goal = Callable[[Program], None]
"""Raises `Wrong` if a program is not what the task asks for, whatever it computes."""


def predicts(executed: Callable[[], ArrayLike], what: str) -> Judge:
    """The answer is numbers, which must be those that `executed` gets by running something."""

    def judge(answer: Any) -> str:
        if answer is ...:
            raise Wrong(f"replace the `...` with your prediction of {what}, and run this again.")
        expected = np.asarray(executed()).astype(np.float64)
        asked = f"give {what} as {_in_words(expected.shape)}"
        try:
            guess = np.asarray(answer, dtype=np.float64)
        except (TypeError, ValueError, OverflowError):
            raise Wrong(f"{asked}, in square brackets and with no quotes.") from None
        if guess.shape != expected.shape:
            raise Wrong(f"{asked}. You gave {_in_words(guess.shape)}.")
        if (wrong := guess != expected).any():
            picture = show(answer, "Your answer, with the wrong cells marked", mark=wrong)
            raise Wrong(
                f"a run differs from your prediction in {wrong.sum()} of its {wrong.size} numbers.",
                picture,
            )
        return f"a run gives exactly {what} that you predicted."

    return judge


def _in_words(shape: tuple[int, ...]) -> str:
    if not shape:
        return "no list"
    lists = (counted(size, "list") for size in shape[:-1])
    return " of ".join(["a list", *lists, counted(shape[-1], "number")])


def computes(
    reference: str, *goals: Goal, drawn_as: tuple[int, ...] | None = None, **launch: Any
) -> Judge:
    """The answer is IR that meets each goal, and that a search cannot tell from `reference`.

    It is first run on 0, 1, 2 and so on, which make the clearest picture. `drawn_as` is the shape
    of the matrix that a flat argument holds.
    """

    def judge(answer: Any) -> str:
        yours = as_typed(answer)
        wanted = _under_the_name_of(yours, reference)
        options = {"entry": find_entry(yours.module).symbol, "timeout": 10, **launch}
        args: Sequence[Any] = counting_arguments(wanted)
        _require_same(wanted.run(*args, **options), yours.run(*args, **options), args, drawn_as)
        for goal in goals:
            goal(yours)
        report = Trace.of(wanted, yours).check(**options)
        if report.witness:
            args = report.witness.args
            _require_same(report.witness.run(wanted), report.witness.run(yours), args, drawn_as)
        if report.verdict != "same":
            raise Wrong(report.notes[-1] or report.summary)
        return "it has no fault, and a search found no input on which its answer is wrong."

    return judge


def uses(*names: str) -> Goal:
    """The program's answer must come from an op whose name starts with each of these."""

    def goal(program: Program) -> None:
        for name in names:
            if not any(op.name.startswith(name) for op in live_ops(program)):
                unused = any(op.name.startswith(name) for op in program.module.walk())
                lack = f"nothing uses the result of the {name}" if unused else f"there is no {name}"
                raise Wrong(f"{lack}, which the task asks for.", listing_of(program))

    return goal


def listing_of(program: Program, marked: Sequence[Op] = ()) -> LastStage:
    """The text, and a count of the ops that can be seen in its functions."""
    inside = (op for function in functions_in(program.module) for op in function.walk())
    seen = (op for op in inside if op.parent and op.line != op.parent.line and not is_function(op))
    dialects = Counter(op.name.partition(".")[0] for op in seen)
    return LastStage(program.text, [op.line for op in marked], dialects)


def _under_the_name_of(yours: Program, reference: str) -> Program:
    """The reference, with its function renamed to the learner's, whose types must match."""
    given, wanted = function_of(yours), find_entry(load_program(reference).module)
    if own_signature(given) != own_signature(wanted):
        raise Wrong(
            f"@{given.symbol} must have the type {own_signature(wanted)}, "
            f"and yours has {own_signature(given)}."
        )
    return load_program(reference.replace(f"@{wanted.symbol}(", f'@"{given.symbol}"('))


def _require_same(
    wanted: Run, yours: Run, args: Sequence[Any], drawn_as: tuple[int, ...] | None
) -> None:
    if yours.faults:
        raise Wrong(repr(yours.faults[0]), yours.faults[0])
    found = next((each for each in compare(wanted, yours).differences[1] if each.is_wrong), None)
    if found is None:
        return
    names = [value.name for value in _arguments_of(yours)]
    pictures = _pictures_of(
        [np.reshape(arg, drawn_as) for arg in args] if drawn_as else args, yours
    )
    if found.wrong is not None:
        pictures += [
            show(np.asarray(found.actual), "Yours, wrong cells marked", mark=found.wrong),
            show(np.asarray(found.expected), "Wanted"),
        ]
    said = re.sub(r"^argument (\d+)", lambda arg: names[int(arg[1])], found.message)
    raise Wrong(f"on the input drawn below, {said.replace('result 0', 'result')}.", *pictures)


def _pictures_of(args: Sequence[Any], run: Run) -> list[Array]:
    named = zip(_arguments_of(run), args, strict=True)
    return [show(arg, f"{value.name} at the start") for value, arg in named]


def _arguments_of(run: Run) -> list[Value]:
    origin = origin_of(run)
    assert origin
    arguments = find_entry(origin[0].snapshot.module).regions[0][0].arguments
    return arguments[: len(run.args)]


def lowers(
    source: str,
    without: Sequence[str] = (),
    having: Sequence[str] = (),
    through: Sequence[str] = (),
    **launch: Any,
) -> Judge:
    """The answer is a pipeline or a Python pass. It must keep the answer of `source`, and leave
    ops whose names start with each of `having`, and none that start with any of `without`.
    Each op named in `through` must be in use at some stage."""

    def judge(answer: Any) -> str:
        if answer is ...:
            raise Wrong("replace the `...` with your pipeline, and run this again.")
        if isinstance(answer, Trace | Program):
            raise Wrong("give the pipeline itself. The exercise calls lower for you.")
        trace: Trace = load_program(source).lower([answer], timeout=20)
        if trace.failure:
            raise Wrong(trace.failure.message)
        _require_kept_answer(trace, timeout=10, **launch)
        if left := [op for op in trace[-1].module.walk() if op.name.startswith(tuple(without))]:
            # MLIR does not print most yields, so the learner would look for them in vain.
            names = ", ".join(sorted({op.name for op in left if not op.name.endswith(".yield")}))
            raise Wrong(f"the last stage still has {names}.", listing_of(trace[-1], left))
        uses(*having)(trace[-1])
        for name in through:
            if not any(op.name == name for stage in trace for op in live_ops(stage)):
                raise Wrong(f"no stage uses {name}, which the task asks for.")
        return "it reaches the goal, and a search found no input on which the answer changes."

    return judge


def _require_kept_answer(trace: Trace, **options: Any) -> None:
    report = trace.check(**options)
    if report.verdict == "same":
        return
    if report.witness:  # 0, 1, 2 and so on make a clearer picture, if they show it too
        plain = trace.check(*counting_arguments(trace[0]), **options)
        report = plain if plain.first_bad == report.first_bad else report
    said = report.summary.removeprefix("differs: ")
    if not report.witness or not report.reference or not report.side_by_side:
        raise Wrong(said, report)
    raise Wrong(said, *_pictures_of(report.witness.args, report.reference), report.side_by_side)
