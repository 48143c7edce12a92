"""The search for one function: it makes inputs, keeps those that reach something new, and stops
when its work is spent. It never looks at the clock, so its answer repeats."""

import re
from collections import defaultdict
from collections.abc import Generator, Hashable, Iterator
from contextlib import suppress
from itertools import chain, count, islice
from typing import Any

import numpy as np

from workbench.check.constants import constants_of
from workbench.check.replay import Finding, Trial, observed
from workbench.check.scope import optional_blocks
from workbench.check.search.inputs import Args, Inputs, in_turn
from workbench.check.search.screening import Screen
from workbench.check.search.simplifying import simplify
from workbench.check.search.steering import Gaps, steer
from workbench.check.search.sums import relative_error, sparse_inputs, thin_out
from workbench.check.search.trial_pool import SPARE_WORK, TrialPool
from workbench.check.search.values import Values
from workbench.errors import WorkbenchError
from workbench.ir.types import MemRefType
from workbench.lowering.stage import Stage
from workbench.running.outputs import is_float, share_of_nans, widened
from workbench.running.seeded_inputs import seeded_arguments
from workbench.runs.call import call_of
from workbench.runs.convention import convention_of
from workbench.runs.request import RunRequest
from workbench.runs.signatures import entry_of, input_entry

_PATIENCE = 20
"""Outside the deep search, this many inputs in a row that reach nothing new are enough."""
_PERSISTENCE = 4
_LEAST_DEEP_INPUTS = 3
_MOST_WORK_FOR_THE_LEAST = 3e6
_MOST_REPEATS = 40
_THINNING_WORK = 3e6
_STAND_IN_SEEDS = 98
_TRIES_FOR_A_BETTER_FIRST = 30
_NARROWS_INDICES = re.compile(r"index-bitwidth=(16|32)|32bit|spirv")


class Explorer:
    def __init__(self, first: Trial, given: RunRequest, seed: int, last: Stage) -> None:
        """`given` is what the user fixed of the launch, and `last` the lowering's last stage."""
        self._pool, self._runner = TrialPool(first, given), first.runner
        self._function = input_entry(first.stage, first.witness.entry)
        self._values = Values(
            np.random.default_rng(seed), first.tolerance.arithmetic, self._index_bits(last)
        )
        self._values.learn(self._function)
        self._parents = [first.witness.args]
        self._inputs = Inputs(self._function, self._parents, self._values)
        self.screen = Screen(self._function, self._inputs, self._values, bool(given.externals))
        self._has_stand_ins = first.witness.request(first.stage).externals != given.externals
        self._features: set[Hashable] = set(observed(first.reference).features)
        self._favourites: list[Trial] = []
        self._passed: defaultdict[Stage, dict[Trial, None]] = defaultdict(dict)
        self._explored: set[tuple[Stage, str]] = set()
        self._culprit: Trial | None = None
        self._seeds = count(1)
        if not call_of(first.stage):  # a fault in the user's own call is a finding
            self._improve_first()
        self._stream = self._make_stream(last)

    @property
    def first(self) -> Trial:
        return self._pool.first

    @property
    def trials(self) -> list[Trial]:
        """The further inputs on which the input program is sound."""
        return self._pool.trials

    def _index_bits(self, last: Stage) -> int:
        """Passes take it for granted that arithmetic on indices does not overflow."""
        is_narrowed = any(_NARROWS_INDICES.search(str(stage.step)) for stage in last.lineage())
        return 11 if is_narrowed else 22

    def _improve_first(self) -> None:
        """Looks for arguments on which the input program is sound and gives numbers."""
        faults = self.first.spoiling_faults
        if (
            (not faults and _gives_numbers(self.first, 0.5))
            or not self._parents[0]
            or any(f.kind in ("timeout", "race") for f in faults)
        ):
            return
        limit = self._runner.work + max(10 * SPARE_WORK, 3 * observed(self.first.reference).work)
        lines = {fault.line for fault in faults}
        has_nans = share_of_nans(self.first.reference) > 0
        mild = islice(self._inputs.within_domains(), _TRIES_FOR_A_BETTER_FIRST if has_nans else 3)
        others = islice(in_turn(self._inputs.streams()), _TRIES_FOR_A_BETTER_FIRST)
        for args in chain(mild, others):
            trial = self._pool.trial(args)
            if trial and _gives_numbers(trial, 0.1):
                ran = {op.line for block in observed(trial.reference).blocks for op in block.ops}
                if lines <= ran:
                    self._pool.promote(trial)
                    self._parents[0] = args
                    break
            if self._runner.work > limit:
                break

    def _make_stream(self, last: Stage) -> Iterator[Args]:
        is_bufferized = False
        with suppress(WorkbenchError):
            types = convention_of(last, self.first.witness.entry).buffered.inputs
            is_bufferized = any(isinstance(t, MemRefType) and t.offset is None for t in types)
        streams = self._inputs.streams(is_bufferized)
        if self.first.tolerance.could_hide_a_term and self._float_arrays:
            places = [n + step for n in constants_of(self._function)[0] for step in (-1, 0)]
            streams.insert(0, sparse_inputs(self._parents[0], self.first.tolerance, places))
        if call_of(last) and streams:  # the call may be too small to have several tiles
            return chain(islice(seeded_arguments(self._function), 1), in_turn(streams))
        return in_turn(streams) if streams else iter([()] * _STAND_IN_SEEDS * self._has_stand_ins)

    @property
    def _float_arrays(self) -> bool:
        return any(np.size(each) > 1 and is_float(np.asarray(each)) for each in self._parents[0])

    def explore(
        self, stage: Stage, work: float, on: str = "interpreter", patience: float = 0
    ) -> Trial | None:
        """An input on which the stage departs. With `patience`, this is the deep search."""
        if self._culprit and (found := self.confirmed(self._culprit, stage, on)):
            return found
        if self.first.spoiling_faults or (stage, on) in self._explored:
            return None
        self._explored.add((stage, on))
        self._values.learn(entry_of(stage, self.first.witness.entry))
        with np.errstate(all="ignore"):
            found = self._screen(stage, work) if on == "interpreter" else None
            found = found or self._try_inputs(stage, work, on, patience)
        self._culprit = found or self._culprit
        return found

    def _try_inputs(self, stage: Stage, work: float, on: str, patience: float) -> Trial | None:
        usual = self.first.finding(stage, on="interpreter").run
        cost = observed(usual).work if usual else 0
        least: float = _LEAST_DEEP_INPUTS if patience else 0
        least = min(least, _MOST_WORK_FOR_THE_LEAST // (cost + observed(self.first.reference).work))
        if work and (edges := self._pool.edges):
            least = max(least, 1) + (len(edges) - 1 if patience else 0)
        limit, idle, tried = self._runner.work + work - cost / 2, 0, 0
        branches = optional_blocks(entry_of(stage, self.first.witness.entry))
        inexact: list[tuple[float, Trial]] = []
        steerings = [self._steer(self.first, stage)] if on == "interpreter" else []
        candidates = self._candidates(stage, steerings, limit if not least else None)
        if on != "interpreter":
            plain = map(_without_tiny_floats, islice(self._inputs.of_one_shape(), _MOST_REPEATS))
            candidates = (self._pool.trial(args) for args in plain)
        for trial in candidates:
            # The deep search holds out while it has a branch to reach or a comparison to flip.
            has_aim = bool(patience and (steerings or branches - self._features))
            most_idle = patience * _PERSISTENCE if has_aim else patience or _PATIENCE
            if (self._runner.work > limit and tried >= least) or idle > most_idle:
                break
            idle += 1
            if not trial:
                least -= 0.25
                continue
            found = trial.finding(stage, max(SPARE_WORK, 8 * cost), on)
            tried += 1
            if found.is_bad and (culprit := self.confirmed(trial, stage, on)):
                return culprit
            if found.differences and _is_signs(trial.witness.args):
                inexact.append((relative_error(found), trial))
            if found.mark != "same" or not found.run:
                continue
            self._passed[stage][trial] = None
            if (
                new := (observed(found.run).features | observed(trial.reference).features)
                - self._features
            ):
                self._features |= new
                idle = idle if trial in self._favourites else 0
                self._keep(trial)
                steerings.append(self._steer(trial, stage))
        error, trial = max(inexact, key=lambda pair: pair[0], default=(0, self.first))
        if patience and error and trial.tolerance.could_hide_a_term:
            return self._thinned(trial, stage, on, max(work, min(_THINNING_WORK, 50 * cost)))
        return None

    def _keep(self, trial: Trial) -> None:
        if trial not in self._favourites:
            self._favourites.append(trial)
            self._parents.append(trial.witness.args)

    def _candidates(
        self, stage: Stage, steerings: list[Generator[Args, Gaps, None]], limit: float | None
    ) -> Iterator[Trial | None]:
        """Inputs that are known already, steered ones and new ones, in turn."""
        edges = self._pool.edges if limit is None else []
        earlier = list(dict.fromkeys(edges + self._favourites + self.trials))
        launches = (each for each in self._pool.on_other_launches() if each not in earlier)
        known = chain(earlier, launches)
        replies: dict[Generator[Args, Gaps, None], Gaps] = {}
        repeats = 0
        for turn in count():
            if repeats > _MOST_REPEATS or (limit is not None and self._runner.work > limit):
                return
            if turn % 3 == 2 and steerings:
                steering = steerings[-1]
                try:
                    args = (
                        steering.send(replies[steering]) if steering in replies else next(steering)
                    )
                except StopIteration:
                    steerings.remove(steering)
                    continue
                yield (trial := self._pool.trial(args))
                replies[steering] = self._gaps(trial, stage) if trial else {}
            elif trial := next(known, None):
                yield trial
            elif (made := next(self._stream, None)) is None:
                return
            else:
                seed = next(self._seeds) if self._has_stand_ins else 0
                is_repeat = self._pool.has_tried(made, seed)
                repeats = repeats + 1 if is_repeat else 0
                if not is_repeat:
                    yield self._pool.trial(made, seed)

    def _gaps(self, trial: Trial, stage: Stage) -> Gaps:
        run = trial.known_run(stage)
        return observed(trial.reference).gaps | (observed(run).gaps if run else {})

    def _steer(self, trial: Trial, stage: Stage) -> Generator[Args, Gaps, None]:
        """The comparisons that have not yet gone all three ways come first."""
        gaps = self._gaps(trial, stage)
        unseen = {op: sum((op, way) not in self._features for way in "<=>") for op in gaps}
        wanted = [op for op, gap in gaps.items() if unseen[op] or (gap and trial is not self.first)]
        if wanted:
            wanted.sort(key=lambda op: -unseen[op])
            yield from steer(self._inputs, trial.witness.args, gaps, wanted)

    def _screen(self, stage: Stage, work: float) -> Trial | None:
        for args in self.screen.suspects(stage, self.first) if work >= SPARE_WORK / 4 else ():
            trial = self._pool.trial(args, counts=False)
            if trial and (found := self.confirmed(trial, stage)):
                return found
        return None

    def confirmed(self, trial: Trial, stage: Stage, on: str = "interpreter") -> Trial | None:
        """The trial, or a plainer one, if the stage departs on it and nothing explains that."""
        if not trial.confirms(stage, on):
            return None
        found = trial.finding(stage, on=on)
        is_rounded = found.mark == "differs" and all(
            each.wrong is not None and each.key in trial.reference.rounding
            for each in found.differences
            if each.is_wrong
        )
        # A long sum in a narrow type stops growing, so another order may give many times as much.
        if is_rounded and trial.tolerance.arithmetic.stalls and self._float_arrays:
            work, before = _THINNING_WORK, self._runner.work
            thinned = self._thinned(trial, stage, on, work)
            if thinned or self._runner.work - before <= work:
                return thinned
        return trial.on(on)

    def _thinned(self, trial: Trial, stage: Stage, on: str, work: float) -> Trial | None:
        limit, last = self._runner.work + work, None

        def judge(args: Args) -> Finding | None:
            nonlocal last
            if self._runner.work > limit:
                return None
            last = self._pool.trial(args, trial.witness.stand_ins, counts=False)
            return last.finding(stage, on=on) if last else Finding("not run")

        is_found = thin_out(trial.witness.args, trial.tolerance, judge) is not None
        return last.on(on) if is_found and last and last.confirms(stage, on) else None

    def simplest(self, culprit: Trial, stage: Stage, work: float) -> Trial:
        """The plainest input that departs in the same way."""
        witness, best, limit = culprit.witness, culprit, self._runner.work + work
        mark, launch = culprit.finding(stage).mark, (witness.grid, witness.block)
        if observed(culprit.reference).work > work and witness.args is self.first.witness.args:
            return culprit

        def departs(args: Args) -> bool:
            nonlocal best
            args = self._inputs.with_values(args, {})
            if self._runner.work > limit or not (
                trial := self._pool.trial(args, witness.stand_ins, counts=False, launch=launch)
            ):
                return False
            found = trial.finding(stage, 10 * SPARE_WORK + work, witness.backend)
            best = trial if (is_kept := found.is_bad and found.mark == mark) else best
            return is_kept

        with np.errstate(all="ignore"):
            simplify(witness.args, [each.type for each in self._inputs.parameters], departs)
        if best is culprit or not best.confirms(stage, witness.backend):
            return culprit
        return best.on(witness.backend)

    def passed_by(self, stage: Stage) -> list[Trial]:
        return list(self._passed[stage])

    def count_inputs(self, stage: Stage | None) -> int:
        """Besides the first: on that stage, or on any."""
        if stage:
            return len(self._passed[stage]) + self.screen.counts.get(stage, 0)
        compared = {trial for each in self._passed.values() for trial in each}
        return len(compared) + max(self.screen.counts.values(), default=0) + bool(self._culprit)


def _gives_numbers(trial: Trial, most_nans: float) -> bool:
    """Whether it is worth comparing: its results are not all empty, and few of them are NaN."""
    run = trial.reference
    is_empty = bool(run.results) and not any(map(np.size, run.results))
    return not is_empty and share_of_nans(run) <= most_nans


def _is_signs(args: Args) -> bool:
    """Whether its float arrays hold only small whole numbers, whose sums hardly round."""
    arrays = (each for each in map(np.asarray, args) if is_float(each) and each.ndim)
    return all(np.isin(each.real.astype(float), (-1, 0, 1, -30)).all() for each in arrays)


def _without_tiny_floats(args: Args) -> Args:
    """Compiled code may flush subnormal numbers to zero."""

    def flushed(array: Any) -> Any:
        return np.where(np.abs(widened(array)) < 1e-30, np.zeros_like(array), array)[()]

    return tuple(flushed(each) if is_float(np.asarray(each)) else each for each in args)
