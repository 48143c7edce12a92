"""What the stepper and its panes share: the trace, and how to run its stages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from workbench.errors import WorkbenchError
from workbench.lowering.stage import Failure
from workbench.runs.entry import functions_in
from workbench.runs.result import Run
from workbench.runs.signatures import entry_of
from workbench.views.stepper.subjects import ShownProgram, ShownTrace

if TYPE_CHECKING:
    from workbench.views.stepper.pane import Selection

_KEPT_RUNS = 8


class Session:
    def __init__(self, subject: Any, args: Sequence[Any], launch: dict[str, Any]) -> None:
        self.trace: ShownTrace | None = subject if hasattr(subject, "steps") else None
        self.programs: Sequence[ShownProgram] = [subject] if self.trace is None else subject
        self.args = tuple(args)
        watch = launch.get("watch", ())
        self.watched: Sequence[str] = [watch] if isinstance(watch, str) else watch
        """The values that a saved page holds. No run needs them, and most stages lack them."""
        self.launch = {name: given for name, given in launch.items() if name != "watch"}
        self._runs: dict[str, Run | WorkbenchError] = {}

    @property
    def failure(self) -> Failure | None:
        return None if self.trace is None else self.trace.failure

    def entry_at(self, at: Selection) -> str | None:
        """The entry that was given; or, where none goes without saying, the selected function."""
        given: str | None = self.launch.get("entry")
        try:
            entry_of(at.program.stage, given)
        except WorkbenchError:
            if given is None and at.line:
                above = [f.symbol for f in functions_in(at.program.module) if f.line <= at.line]
                return above[-1] if above else None
        return given

    def run(self, stage: int, entry: str | None, on: str = "interpreter") -> Run:
        """That stage's run on the stepper's arguments. The last few are kept, as are refusals."""
        options = self.launch | {"entry": entry, "on": on}
        key = repr((stage, sorted(options.items())))
        if (found := self._runs.pop(key, None)) is None:
            try:
                found = self.programs[stage].run(*self.args, **options)
            except WorkbenchError as refusal:
                found = refusal
        self._runs = dict(list(self._runs.items())[1 - _KEPT_RUNS :]) | {key: found}
        if isinstance(found, WorkbenchError):
            raise found
        return found
