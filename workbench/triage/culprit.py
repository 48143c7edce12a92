"""Finds the one rewrite, among all that a pass made, after which the answer differs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from workbench import limits
from workbench.check.replay import replay
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.excerpt import is_too_long_to_log
from workbench.explain.pattern_log import Change, PatternLog, pattern_log
from workbench.explain.replay import PassRun
from workbench.explain.rewrites import (
    Rewrite,
    describe_unseen,
    dumped_definition,
    text_as_logged,
)
from workbench.ir.ir_text import MODULE, kept_lines, spliced
from workbench.ir.model import Op
from workbench.ir.snapshot import Snapshot
from workbench.ir.types import shape_of
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import TRANSFORM_INTERPRETER, Step
from workbench.lowering.transform.audit import applications_of
from workbench.lowering.transform.record import Application
from workbench.runs.signatures import entry_of
from workbench.triage.case import Sighting, lower, repeated
from workbench.triage.dependence import ops_behind, ops_feeding
from workbench.triage.reducer import reduce
from workbench.wording import counted, listed, shortened

_SHOWN_LINES = 12
_MOST_SKIPPED = 20
_MOST_TRANSFORM_OPS = 10_000
_FOLDS_ONLY = "enable-patterns=none region-simplify=disabled"


@dataclass(frozen=True, repr=False)
class Culprit(Drawable):
    """What inside a pass changed the answer."""

    rewrite: Rewrite | None
    explanation: str
    """How the rewrite was found, or why there is none."""
    text: str = ""
    """The bad stage."""
    lines: tuple[int, ...] = ()
    """Without a rewrite: the lines of `text` that the pass changed, and the wrong output needs."""

    def __repr__(self) -> str:
        if self.rewrite:
            return f"{self.explanation}\n{self.rewrite!r}"
        text = self.text.split("\n")
        shown = [f"    line {n}: {shortened(text[n - 1].strip())}" for n in self.lines]
        more = [f"    ... {len(shown) - _SHOWN_LINES} more"] * (len(shown) > _SHOWN_LINES)
        return "\n".join([self.explanation, *shown[:_SHOWN_LINES], *more])


@dataclass(frozen=True)
class _Bisection:
    rewrite: Rewrite | None
    said: str
    is_final: bool = True
    """Otherwise a smaller program may tell more."""


def find_culprit(sighting: Sighting, may_reduce: bool = True) -> Culprit | None:
    """Gives `None` only if it would have to reduce the program first, and may not."""
    found = _bisect(repeated(sighting) or sighting)  # a log's pass may be one that runs here
    if not found.is_final:
        if not may_reduce:
            return None
        with suppress(WorkbenchError):
            reduction = reduce(sighting)
            if reduction.is_interrupted:
                raise KeyboardInterrupt
            found = _bisect(reduction.smallest)
            if found.rewrite:
                found = replace(found, said=f"On the reduced program, {found.said}")
    if found.rewrite or not sighting.stages[-1].previous:
        return Culprit(found.rewrite, found.said)
    lines = _changed_lines_behind(sighting)
    pointer = " What went wrong depends on these ops, which it changed:" * bool(lines)
    return Culprit(None, found.said + pointer, sighting.stages[-1].snapshot.text, lines)


def _bisect(sighting: Sighting) -> _Bisection:
    if sighting.symptom.detail == "back end" or not sighting.stages[-1].previous:
        return _Bisection(None, "No rewrite is to blame: the stage is right on the interpreter.")
    run = PassRun.of(sighting.stages[-1])
    if run.logging_obstacle:
        return _Bisection(None, run.logging_obstacle)
    if _is_bad(sighting, run.given.snapshot) is not False:
        return _Bisection(None, f"The input of {run.step} cannot run, so neither can its steps.")
    if run.step.name == TRANSFORM_INTERPRETER and run.step.builds:
        return _bisect_script(sighting, run)
    if is_too_long_to_log(run.given.snapshot):
        return _Bisection(None, f"MLIR is too slow to log {run.step} on this much IR.", False)
    log = pattern_log(run, dumps=True, most_bytes=4 * limits.PATTERN_LOG_BYTES)
    applied = [change for change in log.changes if change.logged]
    if log.cut_short:
        return _Bisection(None, f"{log.cut_short}.", False)
    if not applied:
        return _Bisection(None, f"{run.step} applied no rewrite pattern that MLIR logs.")
    if log.is_conversion:
        names = listed([*dict.fromkeys(change.pattern for change in applied if change.pattern)], 4)
        said = f"{run.step} is a dialect conversion, whose single steps are not valid IR."
        return _Bisection(None, f"{said} It applied {names}." if names else said)
    return _bisect_patterns(sighting, run, log)


def _bisect_patterns(sighting: Sighting, run: PassRun, log: PatternLog) -> _Bisection:
    """MLIR dumps a whole function after a pattern, but after a fold only the folded op's parent."""
    assert run.made
    heads = {at: head for at, each in enumerate(log.changes) if (head := dumped_definition(each))}
    made = run.made.snapshot
    ends = [-1, *heads, len(log.changes)]
    start, final = (text_as_logged(each.snapshot) for each in (run.given, run.made))

    @cache
    def text_after(step: int) -> str:
        if step == len(ends) - 1:
            return final
        text, dumps = start, ends[1 : step + 1]
        if modules := [at for at in dumps if heads[at].op == MODULE]:
            text = spliced(text, [str(log.changes[modules[-1]].dump)])
            dumps = dumps[dumps.index(modules[-1]) + 1 :]
        latest = {heads[at]: log.changes[at] for at in dumps}
        return spliced(text, [str(change.dump) for change in latest.values()])

    def state(step: int) -> Snapshot:
        return replace(made, data=text_after(step).encode())

    good, bad = _boundary(sighting, len(ends) - 1, state)
    changes = log.changes[ends[good] + 1 : ends[bad] + 1]
    suspects = [change for change in changes if change.logged]
    texts, total = (text_after(good), text_after(bad)), sum(bool(c.logged) for c in log.changes)
    if not suspects:
        return _Bisection(None, f"{run.step} goes wrong outside its rewrite patterns.")
    guilty, number = suspects[-1], sum(bool(c.logged) for c in log.changes[: ends[good] + 1]) + 1
    if guilty.pattern and suspects[1:] and not any(each.pattern for each in suspects[:-1]):
        # Folds stand before the pattern. With all folds done on both sides, only it is left.
        before, after = (_folded(run, state(each)) for each in (good, bad))
        if before and after and _is_bad(sighting, before) is False and _is_bad(sighting, after):
            texts, number = (before.text, after.text), number + len(suspects) - 1
            changes = suspects = [guilty]
    if len({(each.pattern, each.op) for each in suspects}) > 1:
        names = listed([*dict.fromkeys(map(_label, suspects))], 4)
        return _Bisection(None, f"It is one of {names}, between which the IR cannot run.", False)
    note = describe_unseen([each for each in changes if each is not guilty])
    said = _which(number, total, "rewrite", run.step)
    rewrite = Rewrite(guilty.pattern or "fold", guilty.op, *texts, note)
    return _Bisection(rewrite, said, is_final=len(suspects) == 1)


def _folded(run: PassRun, snapshot: Snapshot) -> Snapshot | None:
    folding = Step("canonicalize", _FOLDS_ONLY, builds=run.step.builds, opt=run.step.opt)
    with suppress(WorkbenchError):
        stages = lower(Stage(snapshot, run.given.name, "", opt=run.step.opt), [folding], None)
        return None if isinstance(stages, Failure) else stages[-1].snapshot
    return None


def _which(number: int, total: int, noun: str, step: Step) -> str:
    guilty = "it" if total == 1 else f"number {number:,}"
    return f"{step.name} applied {counted(total, noun)}, and {guilty} changes the answer:"


def _label(change: Change) -> str:
    return f"{change.pattern or 'fold'} on {change.op}"


def _bisect_script(sighting: Sighting, run: PassRun) -> _Bisection:
    assert run.made
    applied = [each for each in run.job(_transform_ops)(run.input.data, run.step) if each.bytecode]
    states = [run.given.snapshot, *(Snapshot(each.bytecode or b"") for each in applied)]
    good, bad = _boundary(sighting, len(states), states.__getitem__)
    if bad == len(states) or bad - good > 1:
        names = listed([each.place.op for each in applied[good:bad]], 4) or "its last ops"
        return _Bisection(None, f"It is one of {names}, between which the IR cannot run.")
    place = applied[good].place
    where = f"line {place.line} of {place.script or run.given.name}"
    said = _which(bad, len(applied), "transform op", run.step)
    return _Bisection(Rewrite(place.op, "", states[good].text, states[bad].text, where), said)


def _transform_ops(data: bytes, step: Step) -> list[Application]:
    limits.REWRITES = _MOST_TRANSFORM_OPS  # in the worker, and for this job only
    return [each for each in applications_of(data, step) if not each.runs_others]


def _boundary(sighting: Sighting, last: int, state: Callable[[int], Snapshot]) -> Sequence[int]:
    """A good state and a later bad one, with only states that cannot run between them."""
    verdict = cache(lambda at: _is_bad(sighting, state(at)))
    good, bad = 0, last
    while True:
        nearest = sorted(range(good + 1, bad), key=lambda at: abs(2 * at - good - bad))
        middle = next((at for at in nearest[:_MOST_SKIPPED] if verdict(at) is not None), None)
        if middle is None:
            return good, bad
        good, bad = (good, middle) if verdict(middle) else (middle, bad)


def _is_bad(sighting: Sighting, snapshot: Snapshot) -> bool | None:
    """For IR from inside the guilty pass. `None` if it cannot run."""
    made, witness = sighting.stages[-1], sighting.case.witness
    assert witness
    halfway = Stage(snapshot, made.name, made.source, made.step, made.previous)
    stages = [*sighting.stages[:-1], halfway]
    with suppress(WorkbenchError):
        finding = replay(stages, witness, [0, len(stages) - 2, len(stages) - 1])[-1]
        return finding.is_bad if finding.run else None
    return None


def _changed_lines_behind(sighting: Sighting) -> tuple[int, ...]:
    stage, witness, run = sighting.stages[-1], sighting.case.witness, sighting.actual
    assert witness and run
    entry = entry_of(stage, witness.entry)
    ops = [op for op in stage.snapshot.module.walk() if is_printed(op)]
    if sighting.wrong_outputs:
        needed = ops_behind(entry, sighting.wrong_outputs[0])
    else:
        faulting = (op for op in ops if run.faults and op.line == run.faults[0].line)
        needed = {each for op in faulting for each in ops_feeding(op)}
    kept = kept_lines(sighting.given.snapshot.text, stage.snapshot.text)
    changed = [op for op in ops if op in needed and op.line not in kept]
    telling = [op for op in changed if not _is_scalar_constant(op)] or changed
    return tuple(dict.fromkeys(op.line for op in telling))


def _is_scalar_constant(op: Op) -> bool:
    return op.name.endswith("constant") and not shape_of(op.results[0].type)
