"""A check's report as a trace gives it to the user: with the steps from verdict to bug report."""

from __future__ import annotations

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from workbench.check.report import Report
from workbench.errors import WorkbenchError
from workbench.user_files import write_output

if TYPE_CHECKING:
    from workbench.explain.rewrites import Rewrite
    from workbench.program import ReducedProgram
    from workbench.runs.request import Progress
    from workbench.triage.culprit import Culprit
    from workbench.triage.failure import Reducer

_QUICK_LINES = 400
_QUICK_WORK = 1e5


@dataclass(frozen=True, eq=False, repr=False)
class TriagedReport(Report):
    """Each method imports what it needs, since most checks find nothing."""

    _reducer: Reducer = field(kw_only=True)

    @classmethod
    def of(cls, report: Report, reducer: Reducer) -> TriagedReport:
        given = {each.name: getattr(report, each.name) for each in fields(Report)}
        return cls(**given, _reducer=reducer)

    @property
    def rewrite(self) -> Rewrite | None:
        """The one pattern application or transform op after which the answer differs."""
        return self.culprit.rewrite if self.culprit else None

    @cached_property
    def culprit(self) -> Culprit | None:
        """That rewrite; or why there is none, with the changed ops that the wrong output needs."""
        return self.quick_culprit or self._find_culprit(may_reduce=True)

    @cached_property
    def quick_culprit(self) -> Culprit | None:
        """The same, if the program is short enough for that to take about a second."""
        if self.first_bad is None:
            return None
        lines = max(
            each.snapshot.text.count("\n") for each in self.stages[: self.first_bad + 1][-2:]
        )
        is_quick = lines <= _QUICK_LINES and all(
            not run.observed or run.observed.work < _QUICK_WORK for run in self.runs.values()
        )
        return self._find_culprit(may_reduce=False) if is_quick else None

    def _find_culprit(self, may_reduce: bool) -> Culprit | None:
        from workbench.triage.case import sighting_of
        from workbench.triage.culprit import find_culprit

        return None if self.first_bad is None else find_culprit(sighting_of(self), may_reduce)

    def reduce(self, *, progress: Progress | None = None) -> ReducedProgram:
        """The smallest program found that goes wrong in the same way at the same pass.

        An interrupt ends the search, and gives the smallest so far.
        """
        return self._reducer(self, progress)

    @cached_property
    def reproducer(self) -> str | None:
        """A lit test that needs no other file: the IR, its pass, the witness and CHECK lines."""
        from workbench.triage.case import sighting_of
        from workbench.triage.lit_test import reproducer_of

        return None if self.first_bad is None else reproducer_of(sighting_of(self))

    def save_reproducer(self, path: Path | str) -> None:
        if self.reproducer is None:
            raise WorkbenchError(f"There is nothing to reproduce: the verdict is {self.verdict}.")
        write_output(Path(path), self.reproducer)

    def __repr__(self) -> str:
        culprit = vars(self).get("culprit") or self.quick_culprit
        return f"{super().__repr__()}\n{culprit}" if culprit else super().__repr__()
