"""One function under check: its first input, and its search on each stage."""

from dataclasses import replace

from workbench.check.replay import Finding, Runner, Trial, observed
from workbench.check.search.explorer import Explorer
from workbench.check.witness import Witness
from workbench.errors import WorkbenchError
from workbench.ir.model import Block, Op
from workbench.lowering.stage import Stage
from workbench.running.dispatch import frozen
from workbench.running.launches import with_found_launch
from workbench.running.outputs import gives_only_nans, has_defined_output
from workbench.runs.entry import is_public, own_signature
from workbench.runs.request import RunRequest, Unsupported
from workbench.runs.result import Triple
from workbench.runs.signatures import entry_of


class Target:
    def __init__(self, request: RunRequest, runner: Runner, seed: int, is_required: bool) -> None:
        """The verdict cannot be `same` unless a required target runs without a fault."""
        self.name, self.is_required = request.entry, is_required
        self._request, self._runner, self._seed = request, runner, seed
        self.first: Trial | None = None
        """Its first input, on the first stage that could run it. Every stage gets this input."""
        self.refusal = ""
        self._explorer: Explorer | None = None
        self._compared: dict[Stage, list[Trial]] = {}

    def start(self, stage: Stage, last: Stage) -> None:
        """Makes the stage the one to compare with, if it is the first that can run."""
        if self.first:
            return
        try:
            found = with_found_launch(stage, self._request)
            name = self.name or entry_of(stage).symbol
            witness = replace(Witness.of(frozen(found)), externals=self._request.externals)
            self.first = Trial(stage, replace(witness, entry=name), self._runner)
        except WorkbenchError as error:
            if self.is_required and not isinstance(error, Unsupported):
                raise
            self.refusal = error.message
            return
        self.name = name
        if not self._request.args:
            self._explorer = Explorer(self.first, self._request, self._seed, last)
            self.first = self._explorer.first

    def is_entry(self, function: Op) -> bool:
        """Whether a later version of the function must still give its answer. A pass may
        specialize one that it has made private, and gut a private one that nothing calls."""
        if self.is_required or is_public(function) or not self.first:
            return True
        has_output = any("print" in op.name or "call" in op.name for op in function.walk())
        was_private = not is_public(entry_of(self.first.stage, self.name))
        return was_private and (has_output or bool(own_signature(function).results))

    def finding(self, stage: Stage, backends: list[str]) -> tuple[Finding, Trial | None]:
        """What the stage makes of the first input, and the trial that shows it if it departs."""
        if not (trial := self.first):
            return Finding("not run", self.refusal), None
        found = trial.finding(stage)
        for on in ["interpreter", *backends]:
            if found.mark == "same":
                found = trial.finding(stage, on=on)
            if found.is_bad:
                if culprit := self._confirmed(trial, stage, on):
                    return found, culprit
                found = replace(found, mark="same", note="up to rounding", is_bad=False)
        return found, None

    def _confirmed(self, trial: Trial, stage: Stage, on: str) -> Trial | None:
        if self._explorer:
            return self._explorer.confirmed(trial, stage, on)
        return trial.on(on) if trial.confirms(stage, on) else None

    def explore(self, stage: Stage, work: float, on: str = "interpreter") -> Trial | None:
        """Searches for an input on which the stage departs."""
        return self._explorer.explore(stage, work, on) if self._explorer else None

    def explore_deeply(self, stage: Stage, work: float, patience: float) -> None:
        """What it finds is tried first on every other stage."""
        if self._explorer:
            self._explorer.explore(stage, work, patience=patience)

    def simplest(self, culprit: Trial, stage: Stage, work: float) -> Trial:
        return self._explorer.simplest(culprit, stage, work) if self._explorer else culprit

    def _trials_on(self, stage: Stage) -> list[Trial]:
        """The inputs on which that stage gave the input's answer."""
        tried = self._explorer.passed_by(stage) if self._explorer else []
        return [self.first, *tried] if self.first else []

    def why_nothing_compared(self, stage: Stage) -> str:
        """Empty if one of that stage's inputs had an answer that could have told it apart."""
        trials = self._trials_on(stage)
        if not any(has_defined_output(each.reference, each.stage) for each in trials):
            return "it gives no result, buffer, global or output"
        if len(trials) > 1 and all(gives_only_nans(each.reference) for each in trials):
            return "it gives only NaN on every input that was tried"
        return ""

    def blocks_run(self, stage: Stage) -> set[Block]:
        runs = (each.finding(stage, on="interpreter").run for each in self._trials_on(stage))
        screened = self._explorer.screen.blocks if self._explorer else set()
        return screened.union(*(observed(run).blocks for run in runs if run))

    def count_inputs(self, stage: Stage | None = None) -> int:
        """On that stage, or on any."""
        if not self.first or self.first.spoiling_faults:
            return 0
        return 1 + (self._explorer.count_inputs(stage) if self._explorer else 0)

    @property
    def launches(self) -> list[tuple[Triple, Triple]]:
        trials = [self.first, *(self._explorer.trials if self._explorer else ())]
        runs = (each.reference for each in trials if each)
        return [(launch.grid, launch.block) for run in runs for launch in run.launches]
