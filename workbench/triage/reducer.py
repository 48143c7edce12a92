"""Shrinks a case for as long as it shows the same bug.

Each move proposes changes. One is kept if the IR is valid, the case is smaller, its input has no
new fault, and it goes wrong in the same way at the same pass. The moves that can remove most come
first, and all are repeated until none gains anything.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice

import numpy as np

from workbench.check.blame import check_stages
from workbench.check.replay import observed
from workbench.errors import WorkbenchError
from workbench.lowering.stage import Failure, Stage
from workbench.running.dispatch import run_stage, with_arguments
from workbench.runs.entry import functions_in, qualified
from workbench.runs.probe import Probe
from workbench.runs.request import Progress, RunRequest
from workbench.triage import cutting, moves, sizes
from workbench.triage.case import Case, Sighting, lower, observe, repeated
from workbench.triage.edit import Specimen
from workbench.triage.lit_test import bare_test, lit_test
from workbench.triage.native_run import shows_natively
from workbench.triage.scripts import with_scripts_inside
from workbench.triage.sizes import Proposal
from workbench.wording import counted

Move = Callable[[Specimen], Iterable[Proposal]]
_LEAST_SECONDS = 5.0
_LEAST_WORK = 1e5
_PATIENCE = 10
"""A candidate may take this many times as long as the original, before it counts as endless."""
_LARGE_SIZE = 64


@dataclass(frozen=True, eq=False)
class Reduction:
    original: Sighting
    smallest: Sighting
    trials: int
    is_interrupted: bool

    @cached_property
    def stage(self) -> Stage:
        """The small program, as if it had been loaded from under its RUN line and its witness."""
        return self.smallest.case.with_text(bare_test(self.smallest)).stage

    @cached_property
    def lit_test(self) -> str:
        """It holds its scripts, and starts after any innocent pass that `mlir-opt` lacks."""
        reducer = _Reducer(with_scripts_inside(self.smallest))
        with suppress(KeyboardInterrupt):
            if not self.is_interrupted:
                if any(step.python for step in self.smallest.case.steps[:-1]):
                    reducer.reduce_for_the_last_pass()
                reducer.exhaust(cutting.drop_transform_ops)
        return lit_test(reducer.best.sighting)

    @property
    def summary(self) -> str:
        was, now = self.original.case, self.smallest.case
        ending = ", until it was interrupted" * self.is_interrupted
        return (
            f"Reduced {counted(was.op_count, 'op')} to {now.op_count:,}, and "
            f"{counted(len(was.steps), 'pass')} to {len(now.steps)}{ending}."
        )


def reduce(
    sighting: Sighting,
    progress: Progress | None = None,
    timeout: float | None = None,
    on_smaller: Callable[[Case], None] | None = None,
) -> Reduction:
    """An interrupt ends it early, with the smallest case so far."""
    if sighting.symptom.kind == "interrupted":
        raise WorkbenchError("The pass was interrupted, so there is no bug to reduce.")
    if not (start := repeated(sighting, timeout)):
        raise WorkbenchError(
            f"{sighting.symptom.step} is known only by its result, and reducing has to run it "
            "again. Load its input, and lower that with the pass; opt= names your own tool."
        )
    reducer = _Reducer(start, progress, timeout, on_smaller)
    try:
        reducer.run()
        best = reducer.best.sighting
        # As loaded from its text, so that its messages name its own lines.
        again = observe(best.case.with_text(best.case.stage.snapshot.text), timeout)
    except KeyboardInterrupt:
        return Reduction(sighting, reducer.best.sighting, reducer.trials, True)
    return Reduction(sighting, again or best, reducer.trials, False)


class _Reducer:
    def __init__(
        self,
        start: Sighting,
        progress: Progress | None = None,
        timeout: float | None = None,
        on_smaller: Callable[[Case], None] | None = None,
    ) -> None:
        self.best, self.trials = Specimen(start), 0
        self._start, self._progress, self._on_smaller = start, progress, on_smaller
        seconds = [stage.seconds for stage in start.stages]
        seconds += [run.run_seconds for run in (start.reference, start.actual) if run]
        is_hang = start.symptom.kind == "timeout" and isinstance(start.outcome, Failure)
        self._timeout = timeout if is_hang else max(_LEAST_SECONDS, _PATIENCE * max(seconds))
        work = observed(start.reference).work if start.reference else 0
        self._most_work = max(_LEAST_WORK, _PATIENCE * work)
        self._fewest_ops = start.case.op_count
        self._refused: set[object] = set()
        self._conditions: list[Callable[[Sighting], bool]] = []

    def run(self) -> None:
        start = self._start
        self.exhaust(_drop_passes)
        self._conditions.append(self._shows_under_all_passes)
        if start.reference is None and _runs_soundly(start.case.stage):
            self._conditions.append(lambda found: _runs_soundly(found.case.stage))
        self._exhaust_all()
        self.exhaust(_drop_passes)
        self._leave_one_pass()
        if self.best.case.witness:
            self._simplify_arguments()  # a smaller array may lack the few elements that mattered
            self.exhaust(sizes.shrink_sizes)
            self._polish_witness()

    def _exhaust_all(self) -> None:
        before = None
        while before is not self.best:
            before = self.best
            self.exhaust(cutting.drop_unused_symbols, moves.start_in_callee, cutting.slice_backward)
            self.exhaust(cutting.drop_transform_ops)
            self.exhaust(partial(sizes.shrink_sizes, above=_LARGE_SIZE), sizes.shrink_grid)
            share = 1
            while share < 2 * self.best.case.op_count:
                self.exhaust(cutting.drop_results, partial(cutting.drop_ops, share=share))
                share = (
                    self.best.case.op_count
                    if share < self.best.case.op_count <= 2 * share
                    else 2 * share
                )
            self.exhaust(moves.inline_calls, moves.unwrap_regions, moves.isolate_blocks)
            self.exhaust(
                moves.drop_carried_values,
                moves.drop_call_results,
                moves.bypass_ops,
                moves.fold_to_constants,
            )
            if before is self.best:
                self.exhaust(moves.drop_attributes, sizes.splat_constants, sizes.shrink_integers)
                self.exhaust(sizes.shrink_sizes, moves.merge_arguments)

    def _leave_one_pass(self) -> None:
        """Reduces what the guilty pass was given, and keeps that if it ends up no larger."""
        before = self.best
        try:
            self.reduce_for_the_last_pass()
        finally:
            if self.best.case.op_count > before.case.op_count:
                self.best = before

    def reduce_for_the_last_pass(self) -> None:
        case, given = self.best.case, self.best.sighting.given
        alone = partial(case.starting_at, given, case.steps[-1:])
        if len(case.steps) > 1 and self._attempt(alone, may_grow=True):
            self._exhaust_all()

    def _polish_witness(self) -> None:
        """A check with no arguments should find the bug, even in the bare text of the program."""
        if not _is_found_unaided(self.best.sighting):
            unpinned = self.best
            self.exhaust(moves.pin_arguments, may_grow=True)
            if self.best is not unpinned and not _is_found_unaided(self.best.sighting):
                self.best = unpinned
        else:
            plain = self.best
            self.exhaust(cutting.lift_constants)
            if self.best is not plain and not _is_found_unaided(self.best.sighting):
                self.best = plain
        # Machine code may happen to get the right value on this input, as from poison.
        if (shows := shows_natively(self.best.sighting)) is not None:
            self._conditions.append(lambda found: bool(shows_natively(found)))
            if not shows and not any(self._attempt(e, True) for e in sizes.vary_numbers(self.best)):
                self._conditions.pop()
        self._simplify_arguments()

    def _simplify_arguments(self) -> None:
        witness = self.best.case.witness
        for index in range(len(witness.args) if witness else 0):
            any(self._attempt(each, True) for each in sizes.simplify_argument(self.best, index))

    def exhaust(self, *chosen: Move, may_grow: bool = False) -> None:
        """After a success, a move goes on from the same place in its new list of proposals."""
        for move in chosen:
            position, is_done = 0, False
            while not is_done:
                is_done = True
                for proposal in islice(move(self.best), position, None):
                    if self._attempt(proposal, may_grow):
                        is_done = False
                        break
                    position += 1

    def _attempt(self, proposal: Proposal, may_grow: bool) -> bool:
        if self._progress:
            self._progress(1 - math.log(self._fewest_ops) / math.log(self._start.case.op_count + 1))
        with suppress(WorkbenchError):
            case = proposal()
            if not (may_grow or _size_of(case) < _size_of(self.best.case)):
                return False
            if (key := _fingerprint(case)) in self._refused:
                return False
            self._refused.add(key)
            self.trials += 1
            found = observe(case, self._timeout, self._most_work)
            if found and self._is_same_bug(found) and all(each(found) for each in self._conditions):
                self.best = Specimen(found)
                if self._on_smaller and case.op_count < self._fewest_ops:
                    self._on_smaller(case)
                self._fewest_ops = min(self._fewest_ops, case.op_count)
                return True
        return False

    def _is_same_bug(self, found: Sighting) -> bool:
        known = self.best.sighting
        if found.symptom != known.symptom or found.is_undefined > known.is_undefined:
            return False
        if found.expects_nan > known.expects_nan:  # which is a question of its own
            return False
        faults, allowed = (
            {fault.kind for fault in each.reference.faults} if each.reference else set()
            for each in (found, known)
        )
        return faults <= allowed

    def _shows_under_all_passes(self, found: Sighting) -> bool:
        """So that the user's own pipeline still shows the bug on the small program."""
        if len(found.case.steps) == len(steps := self._start.case.steps):
            return True
        again = observe(replace(found.case, steps=steps), self._timeout)
        return bool(again and again.symptom == found.symptom)


def _drop_passes(specimen: Specimen) -> Iterator[Proposal]:
    case = specimen.case
    for chunk in cutting.chunks(range(len(case.steps) - 1)):
        steps = tuple(step for index, step in enumerate(case.steps) if index not in chunk)
        yield partial(replace, case, steps=steps)


def _size_of(case: Case) -> tuple[int, ...]:
    parts = sum(map(case.stage.snapshot.text.count, '%,={"'))  # values, types and attributes
    return case.op_count, len(case.steps), parts, sizes.sum_of_sizes(case)


def _fingerprint(case: Case) -> object:
    witness = case.witness
    given = witness and (
        witness.entry,
        witness.grid,
        *(np.asarray(a).tobytes() for a in witness.args),
    )
    return hash((case.stage.snapshot.text, tuple(map(id, case.steps)), given))


def _runs_soundly(stage: Stage) -> bool:
    """Whether no function faults on seeded arguments. One that cannot run here has no fault."""
    for function in functions_in(stage.snapshot.module):
        with suppress(WorkbenchError):
            request = with_arguments(stage, RunRequest(entry=qualified(function), timeout=1.0))
            request = replace(request, probe=Probe(_LEAST_WORK))
            if any(fault.kind != "timeout" for fault in run_stage(stage, request).faults):
                return False
    return True


def _is_found_unaided(sighting: Sighting) -> bool:
    case = sighting.case
    stages = lower(case.stage, case.steps, None)
    assert case.witness and not isinstance(stages, Failure)
    with suppress(WorkbenchError):
        return check_stages(stages, None, (), case.witness.backend, {}).first_bad is not None
    return False
