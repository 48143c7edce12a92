"""Looking inside a pass means running it again, on demand. This says what to run, and on what."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, wraps
from pathlib import Path
from typing import Any, TypeVar

from workbench import limits
from workbench.errors import WorkbenchError
from workbench.ir.native.worker import Job
from workbench.ir.snapshot import Snapshot
from workbench.lowering.foreign.debug_log import has_debug_log
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step

_Subject = TypeVar("_Subject")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class PassRun:
    given: Stage
    step: Step
    made: Stage | None
    """`None` if the pass failed."""

    @classmethod
    def of(cls, result: Stage | Failure) -> "PassRun":
        if isinstance(result, Failure):
            return cls(result.previous, result.failed_step, None)
        if result.step is None or result.previous is None:
            raise WorkbenchError(
                "This is the first stage, so there is no pass to look into. "
                "Lower it and take a later one, such as trace[1]."
            )
        return cls(result.previous, result.step, result)

    @classmethod
    def to_repeat(cls, result: Stage | Failure) -> "PassRun":
        run = cls.of(result)
        if run.obstacle:
            raise WorkbenchError(run.obstacle)
        return run

    @property
    def obstacle(self) -> str | None:
        """Why it cannot be run again here."""
        if self.step.builds:
            return None
        tool = self.step.opt
        where = f"ran in {Path(tool).name}" if tool else "is known only by its result"
        return f"{self.step} {where}, so the workbench cannot look inside it."

    @property
    def can_be_logged(self) -> bool:
        """Whether its patterns can be watched: here, or in a tool that has MLIR's debug log."""
        return bool(self.step.builds or (self.step.opt and has_debug_log(self.step.opt)))

    @property
    def logging_obstacle(self) -> str | None:
        if self.can_be_logged:
            return None
        advice = " That takes a build with assertions, which has --debug-only."
        return f"{self.obstacle}{advice if self.step.opt else ''}"

    @cached_property
    def input(self) -> Snapshot:
        """In a form that the pass's build reads."""
        return self.given.snapshot.for_one_of(self.step.builds)

    def on(self, other: Snapshot) -> "PassRun":
        """The same pass on other IR, where it has not run yet."""
        return PassRun(Stage(other, self.given.name, self.given.source), self.step, None)

    def job(self, function: Callable[..., _Result], **options: Any) -> Job[..., _Result]:
        return Job(function, build=self.input.build, timeout=limits.PASS_SECONDS, **options)


def once_each(compute: Callable[[_Subject], _Result]) -> Callable[[_Subject], _Result]:
    """Keeps the result on the stage that it is about, for as long as that lives."""

    @wraps(compute)
    def remembered(subject: _Subject) -> _Result:
        key = f"{compute.__module__}.{compute.__name__}"
        if key not in vars(subject):
            vars(subject)[key] = compute(subject)
        result: _Result = vars(subject)[key]
        return result

    return remembered
