"""Lays two traces side by side, and finds where their IR and their answers first part."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from workbench.check.replay import Finding, replay
from workbench.check.report import Report
from workbench.check.side_by_side import SideBySide, compare
from workbench.check.witness import Witness
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.finding import defined_by
from workbench.ir.attributes import Elements
from workbench.ir.changes import changes
from workbench.ir.ir_text import changed_lines
from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.wording import shortened

if TYPE_CHECKING:
    from workbench.trace import Trace

_SHOWN_LINES = 8


class StagePair(NamedTuple):
    """The index of a stage in each trace."""

    left: int
    right: int


@dataclass(frozen=True, eq=False, repr=False)
class Divergence(Drawable):
    left: list[Stage]
    right: list[Stage]
    pairs: list[StagePair]
    """The alignment. Beside a pass that only one trace has, the other stays at its stage."""
    first_ir: StagePair | None
    """The first stages whose IR differs."""
    first_answer: StagePair | None = None
    """The first stages whose answers differ."""
    witness: Witness | None = None
    """The input on which they do."""
    side_by_side: SideBySide | None = None
    """Their two runs on it."""
    doubts: tuple[str, ...] = ()
    """What could not be compared."""

    def label(self, pair: StagePair) -> str:
        left, right = (
            f"stage {index} ({stages[index].step or 'the input'})"
            for index, stages in zip(pair, (self.left, self.right), strict=True)
        )
        return left if left == right else f"{left} on the left and {right} on the right"

    def texts(self, pair: StagePair) -> tuple[str, str]:
        return self.left[pair.left].snapshot.text, self.right[pair.right].snapshot.text

    @property
    def ir_summary(self) -> str:
        if self.first_ir is None:
            return "The IR is the same at every stage."
        return f"The IR first differs at {self.label(self.first_ir)}."

    @property
    def answer_summary(self) -> str:
        if self.first_answer is not None and self.side_by_side is not None:
            runs, where = self.side_by_side, self.label(self.first_answer)
            said = "; ".join(runs.complaints(1))
            return f"The answers first differ at {where}. On the {runs.labels[1]}, {said}"
        if self.doubts:
            return "No answers were seen to differ, but not all could be compared."
        return "The answers are the same at every stage."

    def __repr__(self) -> str:
        diff = changed_lines(*self.texts(self.first_ir)) if self.first_ir else []
        rows = [self.ir_summary, *(f"    {shortened(line)}" for line in diff[:_SHOWN_LINES])]
        rows += [f"    ... {len(diff) - _SHOWN_LINES} more lines"] * (len(diff) > _SHOWN_LINES)
        rows += [self.answer_summary, *([f"Witness: {self.witness}"] if self.witness else [])]
        return "\n".join([*rows, *self.doubts])


def diverge(trace: Trace, other: Trace, *args: Any, **options: Any) -> Divergence:
    """The first stage at which two traces' IR differs, and the first at which their answers do.

    Stages are aligned by the names of their passes. Takes the arguments and options of `check`.
    """
    if not (hasattr(trace, "steps") and hasattr(other, "steps")):
        raise WorkbenchError("diverge takes two traces, such as those that program.lower() gives.")
    left, right = ([program.stage for program in each.wait()] for each in (trace, other))
    pairs = list(_aligned(left, right))
    first = next((p for p in pairs if not _is_same_ir(left[p.left], right[p.right])), None)
    sides = {"left": trace, "right": other}
    doubts = [f"On the {n}, {t.failure.step} failed." for n, t in sides.items() if t.failure]
    found = Divergence(left, right, pairs, first, doubts=tuple(doubts))
    if first is None:
        return found
    # A slice is a trace of its own, so the user's traces keep their reports.
    checked = {name: each[:] for name, each in sides.items()}
    if not _is_same_ir(left[0], right[0]):
        checked["inputs"] = trace.of(trace[0], other[0])
    reports = {name: each.check(*args, **options) for name, each in checked.items()}
    for name, report in reports.items():
        if report.verdict == "unknown" and not report.failure:
            doubts.append(f"The check of the {name} is {report.summary}")
    parted = [each for report in reports.values() for each in _partings(found, report, reports)]
    unparted = replace(found, doubts=tuple(doubts))
    return min(parted, key=lambda each: each.first_answer or (), default=unparted)


def _aligned(left: Sequence[Stage], right: Sequence[Stage]) -> Iterator[StagePair]:
    names = [[each.step.name if each.step else "" for each in side[1:]] for side in (left, right)]
    pair = StagePair(0, 0)
    yield pair
    for _, *ends in SequenceMatcher(None, names[0], names[1], autojunk=False).get_opcodes():
        for ours, theirs in zip_longest(range(*ends[:2]), range(*ends[2:])):
            pair = StagePair(pair.left + (ours is not None), pair.right + (theirs is not None))
            yield pair


def _partings(
    found: Divergence, report: Report, reports: Mapping[str, Report]
) -> Iterator[Divergence]:
    """The first pair of stages that give different answers on the report's witness, if any do."""
    if not report.witness:
        return
    with suppress(WorkbenchError):  # it may not fit the other input
        left, right = (replay(side, report.witness) for side in (found.left, found.right))
        for pair in found.pairs:
            ours, theirs = left[pair.left], right[pair.right]
            is_suspect = ours.is_bad or theirs.is_bad or report is reports.get("inputs")
            if is_suspect and (runs := _if_they_differ(ours, theirs)):
                yield replace(found, first_answer=pair, witness=report.witness, side_by_side=runs)
                return


def _if_they_differ(ours: Finding, theirs: Finding) -> SideBySide | None:
    if not (ours.run and theirs.run):
        return None
    # What is undefined in the first run excuses anything in the second, so look both ways.
    both = compare(left=ours.run, right=theirs.run), compare(right=theirs.run, left=ours.run)
    return next((runs for runs in both if not runs.agree), None)


def _is_same_ir(ours: Stage, theirs: Stage) -> bool:
    """Names of values do not count, and nor does the syntax of another release."""
    if not changes(ours.snapshot.text, theirs.snapshot.text):
        return True
    with suppress(WorkbenchError):
        return _structure(ours.snapshot.module) == _structure(theirs.snapshot.module)
    return False


def _structure(module: Op) -> list[object]:
    ops = list(module.walk())
    blocks = (block for op in ops for region in op.regions for block in region)
    parts = [*(value for op in ops for value in defined_by(op)), *blocks]
    numbers = {part: number for number, part in enumerate(parts)}
    return [
        (
            op.name,
            {name: _comparable(value) for name, value in op.attributes.items()},
            [numbers[each] for each in (*op.operands, *op.successors)],
            [value.type.text for value in defined_by(op)],
            [[len(block.ops) for block in region] for region in op.regions],
        )
        for op in ops
    ]


def _comparable(attribute: object) -> object:
    if isinstance(attribute, Elements) and attribute.values is not None:
        return attribute.type.text, attribute.values.tobytes()
    return repr(attribute)
