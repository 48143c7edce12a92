"""Why a pass left an op alone: the patterns that it tried, and what each one said."""

from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from typing import Any

from workbench import limits
from workbench.drawable import Drawable
from workbench.explain.finding import find_ops
from workbench.explain.pattern_log import PatternLog, Visit, pattern_log
from workbench.explain.replay import PassRun, once_each
from workbench.ir.model import Op
from workbench.lowering.op_paths import printed_ops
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


def why(result: Stage | Failure, op: int | str | None = None) -> Why:
    """`op` is a line, an op name or a `%value`. Without it, every op that was tried."""
    run = PassRun.of(result)
    outcome = (
        "failed" if not run.made else "changed the IR" if run.made.changed else "changed nothing"
    )
    headline = f"{run.step} {outcome}."
    if run.obstacle:
        return Why(headline, (), (run.obstacle,), (run.made or run.given).snapshot.text)
    log = _log_of(result)
    is_whole = run.made is not None and log.cut_short is None
    snapshot = run.made.snapshot if run.made and is_whole else run.given.snapshot
    visits = _visits_by_op(snapshot.module, log)
    lines = snapshot.text.split("\n")
    everything = list(printed_ops(snapshot.module).values())
    tried = [each for each in everything if each in visits and visits[each].attempts]
    ops = [
        UnchangedOp(
            each.name,
            each.line,
            lines[each.line - 1].strip(),
            tuple(
                PatternAttempt(*pair) for pair in visits.get(each, Visit("", None)).attempts.items()
            ),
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
        untried = Counter(each.name for each in everything[1:]) - Counter(op.name for op in tried)
        names = [f"{name} ({count})" for name, count in untried.most_common()]
        notes += [f"No pattern was tried on {listed(names, 8)}."] * bool(names)
    elif op is None and not notes:
        notes.append(_why_untried(None, log, run))
    return Why(headline, tuple(ops), tuple(notes), snapshot.text)


def _without_catch_alls(ops: list[UnchangedOp]) -> tuple[list[UnchangedOp], list[str]]:
    """A pattern that is tried on ops of every kind would bury the rest, so it is told once."""
    kinds: defaultdict[PatternAttempt, dict[str, None]] = defaultdict(dict)
    for op in ops:
        for attempt in op.attempts:
            kinds[attempt][op.op] = None
    general = {
        attempt: list(names) for attempt, names in kinds.items() if len(names) >= _MANY_KINDS
    }
    notes = [f"On {listed(names, 4)}: {attempt}" for attempt, names in general.items()]
    return [op for op in ops if not general.keys() >= set(op.attempts)], notes[:_SHOWN_OPS]


@once_each
def _log_of(result: Stage | Failure) -> PatternLog:
    return pattern_log(PassRun.of(result), dumps=False, most_bytes=limits.PATTERN_LOG_BYTES)


def _visits_by_op(module: Op, log: PatternLog) -> dict[Op, Visit]:
    by_address = {visit.address: visit for visit in log.visits}
    found: dict[Op, Visit] = {}
    others: defaultdict[str, list[Op]] = defaultdict(list)
    for path, op in printed_ops(module).items():
        visit = by_address.get(log.addresses.get(path, 0))
        if visit and visit.op == op.name:
            found[op] = visit
        else:
            others[op.name].append(op)
    # The walking driver names no address, but it goes in the order of the text.
    walked: defaultdict[str, list[Visit]] = defaultdict(list)
    for visit in log.visits:
        if visit.address is None and (visit.attempts or not visit.trying):
            walked[visit.op].append(visit)
    for name, visits in walked.items():
        if len(visits) == len(others[name]) and not any(op.regions for op in others[name]):
            found.update(zip(others[name], visits, strict=True))
    return found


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
    if run.input.build == "jaxlib":
        return "MLIR gives no reason: jaxlib's build of it does not log its patterns."
    return "MLIR gives no reason: this pass tried no rewrite pattern here."
