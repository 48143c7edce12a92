"""Runs the input program on the arguments that a search makes up, and keeps the sound runs."""

from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from workbench.check.replay import Trial, observed
from workbench.check.search.inputs import Args
from workbench.check.search.pointer_kernels import cut_to_footprint, smaller_problems
from workbench.errors import WorkbenchError
from workbench.running.launches import other_launches, with_covering_launch
from workbench.running.seeded_inputs import takes_pointers
from workbench.runs.call import call_of
from workbench.runs.launch import is_kernel
from workbench.runs.request import RunRequest
from workbench.runs.result import Triple
from workbench.runs.signatures import input_entry

SPARE_WORK = 2e4
"""An input may cost this much, or a few times what the first one did."""
_MAKING_WORK = 150
_QUICK_NUDGES = 2
"""A difference that they do not explain is then confirmed with more."""


class TrialPool:
    def __init__(self, first: Trial, given: RunRequest) -> None:
        """`given` is what the user fixed of the launch."""
        self.first, self._given, self._runner = first, given, first.runner
        self.trials: list[Trial] = []
        """The further inputs on which the input program is sound."""
        self._function = input_entry(first.stage, first.witness.entry)
        self._known: dict[Hashable, Trial | None] = {_key(first.witness.args, 0): first}

    def promote(self, trial: Trial) -> None:
        """Makes it the first input, which every stage gets."""
        old = self.first
        self._known[_key(old.witness.args, 0)] = None
        self.first, self.trials = trial, [each for each in self.trials if each is not trial]

    def has_tried(self, args: Args, seed: int) -> bool:
        return _key(args, seed) in self._known

    def trial(
        self,
        args: Args,
        seed: int | None = 0,
        *,
        counts: bool = True,
        is_resized: bool = False,
        launch: tuple[Triple | None, Triple | None] | None = None,
    ) -> Trial | None:
        """The input program's run on those arguments; `None` unless it is sound on them.

        `seed` is for the stand-ins. Without a `launch`, it gets the one that covers the arguments.
        """
        key, first = _key(args, seed or 0, launch), self.first
        if key in self._known:
            return self._known[key]
        self._runner.work += _MAKING_WORK + sum(map(np.size, args)) / 20
        witness = replace(first.witness, args=args, stand_ins=seed, searched=True)
        most_work, trial = max(SPARE_WORK, 8 * observed(first.reference).work), None
        with suppress(WorkbenchError):  # too large, or refused by a function of the user's
            if launch:
                witness = replace(witness, grid=launch[0], block=launch[1])
            elif is_resized or list(map(np.shape, args)) != list(map(np.shape, first.witness.args)):
                request = replace(
                    witness.request(first.stage), grid=self._given.grid, block=self._given.block
                )
                request = with_covering_launch(first.stage, request, most_work, self._runner.run)
                witness = replace(witness, grid=request.grid, block=request.block)
            trial = Trial(first.stage, witness, self._runner, most_work, _QUICK_NUDGES)
            if not self._is_sound(trial) or observed(trial.reference).work > most_work:
                trial = None
        if counts:
            self._known[key] = trial
            self.trials += [trial] if trial else []
        return trial

    def _is_sound(self, trial: Trial) -> bool:
        """It may have the harmless faults that the first input has."""
        first = self.first
        usual = {each.kind for each in first.reference.faults if each not in first.spoiling_faults}
        faults = trial.reference.faults
        return not trial.spoiling_faults and all(each.kind in usual for each in faults)

    @cached_property
    def edges(self) -> list[Trial]:
        """For a kernel on pointers, small inputs. Every changed stage gets the first."""
        if not takes_pointers(self._function):
            return []
        problems = smaller_problems(self._function, self.first.witness.args)
        loose = filter(None, (self.trial(each, counts=False, is_resized=True) for each in problems))
        cut = (self.trial(cut_to_footprint(each), is_resized=True) for each in loose)
        return list(dict.fromkeys(filter(None, cut)))

    def on_other_launches(self) -> Iterator[Trial]:
        """The first input of a kernel, where it is sound on other launches too."""
        first, given = self.first, replace(self._given, entry=self.first.witness.entry)
        if is_kernel(self._function) and first.reference.launches and not call_of(first.stage):
            for launch in other_launches(first.stage, given, first.reference.launches[0]):
                if trial := self.trial(first.witness.args, launch=launch):
                    yield trial


def _key(args: Args, seed: int, launch: Hashable = None) -> Hashable:
    forms = [(np.shape(a), getattr(a, "layout", None), hash(np.asarray(a).tobytes())) for a in args]
    return seed, launch, *forms
