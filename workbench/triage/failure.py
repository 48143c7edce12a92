"""A failure as a trace gives it to the user."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING

from workbench.lowering.stage import Failure

if TYPE_CHECKING:
    from workbench.check.report import Report
    from workbench.program import ReducedProgram
    from workbench.runs.request import Progress

    Reducer = Callable[[Report | Failure, Progress | None], ReducedProgram]
    """Comes from above, where programs are defined."""


@dataclass(frozen=True, eq=False, repr=False)
class ReducibleFailure(Failure):
    _reducer: Reducer

    @classmethod
    def of(cls, failure: Failure, reducer: Reducer) -> ReducibleFailure:
        return cls(*(getattr(failure, field.name) for field in fields(Failure)), reducer)  # type: ignore[call-arg]

    def reduce(self, *, progress: Progress | None = None) -> ReducedProgram:
        """The smallest program found on which the same pass fails in the same way."""
        return self._reducer(self, progress)

    @cached_property
    def reproducer(self) -> str:
        """A lit test that needs no other file: the IR that the pass was given, and its RUN line."""
        # Lowering alone needs neither the interpreter nor NumPy.
        from workbench.triage.case import sighting_of
        from workbench.triage.lit_test import reproducer_of

        return reproducer_of(sighting_of(self))
