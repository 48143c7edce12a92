"""Why a pass left an op alone: the patterns that it tried, and what each one said."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from workbench.contexts import collection_paused
from workbench.drawable import Drawable
from workbench.explain.excerpt import is_too_long_to_log
from workbench.explain.finding import find_ops
from workbench.explain.pattern_log import PatternLog, Visit
from workbench.explain.replay import PassRun
from workbench.explain.visits import examine_excerpt, examine_whole
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.user.python_passes import PatternPass
from workbench.wording import listed, shortened

_SHOWN_OPS = 25
_MANY_KINDS = 4
NO_REASON = "did not match, and MLIR gives no reason"


@dataclass(frozen=True)
class PatternAttempt:
    pattern: str
    reason: str | None

    def __str__(self) -> str:
        return f"{self.pattern}: {self.reason or NO_REASON}"


@dataclass(frozen=True)
class UnchangedOp:
    op: str
    line: int
    """In the stage's text; for a pass that failed, in the text that it was given."""
    text: str
    attempts: tuple[PatternAttempt, ...]
    note: str
    """Where no pattern was tried, why not."""

    def __str__(self) -> str:
        reasons = [str(attempt) for attempt in self.attempts] or [self.note]
        return "\n    ".join([f"line {self.line}: {shortened(self.text)}", *reasons])


@dataclass(frozen=True, repr=False)
class Why(Drawable):
    headline: str
    ops: tuple[UnchangedOp, ...]
    """Those asked about; or else all that a pattern was tried on."""
    notes: tuple[str, ...]
    text: str
    """The IR that the lines are in."""

    @property
    def reasons(self) -> list[str]:
        return [attempt.reason for op in self.ops for attempt in op.attempts if attempt.reason]

    def as_data(self) -> dict[str, Any]:
        ops = [asdict(op) for op in self.ops]
        return {"headline": self.headline, "ops": ops, "notes": list(self.notes)}

    def __repr__(self) -> str:
        shown = [str(op) for op in self.ops[:_SHOWN_OPS]]
        if len(self.ops) > _SHOWN_OPS:
            shown.append(f"... and {len(self.ops) - _SHOWN_OPS} more ops; ask about one by line.")
        return "\n".join([self.headline, *shown, *self.notes])


@collection_paused()
def why(result: Stage | Failure, op: int | str | None = None) -> Why:
    """`op` is a line, an op name or a `%value`. Without it, every op that was tried."""
    run = PassRun.of(result)
    outcome = (
        "failed" if not run.made else "changed the IR" if run.made.changed else "changed nothing"
    )
    headline = f"{run.step} {outcome}."
    if run.logging_obstacle:
        return Why(headline, (), (run.logging_obstacle,), (run.made or run.given).snapshot.text)
    is_long = not run.step.opt and is_too_long_to_log(run.given.snapshot)
    found = examine_excerpt(result, op) if is_long else examine_whole(result)
    log, snapshot, visits = found.log, found.snapshot, found.visits
    lines = snapshot.text.split("\n")
    everything = [each for each in snapshot.module.walk() if is_printed(each)]
    tried = [each for each in everything if each in visits and visits[each].attempts]
    attempts = {
        visit: tuple(PatternAttempt(*pair) for pair in visit.attempts.items())
        for visit in set(visits.values())
    }
    ops = [
        UnchangedOp(
            each.name,
            each.line,
            lines[each.line - 1].strip(),
            attempts[visits[each]] if each in visits else (),
            _why_untried(visits.get(each), log, run),
        )
        for each in (tried if op is None else find_ops(snapshot.module, op))
    ]
    # A diagnostic's line is in the user's file, not in this stage as the other lines here are.
    said = run.made.diagnostics if run.made else ()
    notes = [f"{run.given.name}, {each}" if each.line else str(each) for each in said]
    notes += [] if run.made else [str(result)]
    if op is None:
        ops, general = _without_catch_alls(ops)
        notes += general
    notes += [f"The vectorizer logged: {text}" for text in dict.fromkeys(log.vectorizer_said)][-6:]
    if log.cut_short:
        notes.append(f"{log.cut_short}, so this covers its start; lines are those of its input.")
    elif op is None and log.visits and run.made:
        examined = (each for each in everything[1:] if not is_long or each in visits)
        untried = Counter(each.name for each in examined) - Counter(op.name for op in tried)
        names = [f"{name} ({count})" for name, count in untried.most_common()]
        notes += [f"No pattern was tried on {listed(names, 8)}."] * bool(names)
    elif op is None and not notes:
        notes.append(_why_untried(None, log, run))
    return Why(headline, tuple(ops), (*notes, *found.notes), snapshot.text)


def _without_catch_alls(ops: list[UnchangedOp]) -> tuple[list[UnchangedOp], list[str]]:
    """A pattern that is tried on ops of every kind would bury the rest, so it is told once."""
    kinds: defaultdict[PatternAttempt, dict[str, None]] = defaultdict(dict)
    distinct = {(op.op, id(op.attempts)): op for op in ops}  # like ops share their attempts
    for op in distinct.values():
        for attempt in op.attempts:
            kinds[attempt][op.op] = None
    general = {
        attempt: list(names) for attempt, names in kinds.items() if len(names) >= _MANY_KINDS
    }
    notes = [f"On {listed(names, 4)}: {attempt}" for attempt, names in general.items()]
    told = {key for key, op in distinct.items() if general.keys() >= set(op.attempts)}
    return [op for op in ops if (op.op, id(op.attempts)) not in told], notes[:_SHOWN_OPS]


def _why_untried(visit: Visit | None, log: PatternLog, run: PassRun) -> str:
    if visit and visit.attempts:
        return ""
    if visit and visit.trying:
        return f"It was not left alone: {visit.trying} applied to it."
    if not visit and log.visits and (log.cut_short or not run.made):
        return "No pattern refused it: it was rewritten, or the pass stopped before it."
    if visit and "legal by the target" in visit.verdict:
        return "No pattern was tried: the pass counts this op as legal, so it needs no converting."
    if visit or isinstance(run.step.python, PatternPass):
        return "No pattern was tried: the pass has none for this op."
    if log.visits:
        return "No pattern was tried: the pass made this op, or never looked at it."
    if not run.step.opt and run.input.build == "jaxlib":
        return "MLIR gives no reason: jaxlib's build of it does not log its patterns."
    return "MLIR gives no reason: this pass tried no rewrite pattern here."
