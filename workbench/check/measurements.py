"""Variants of one program, each compiled and timed on the same arguments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from workbench.check.side_by_side import compare
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.op_counts import OpCounts, op_counts
from workbench.lowering.stage import Stage
from workbench.running.dispatch import BACKENDS, request_of, run_stage, with_arguments
from workbench.runs.result import Run


class _Program(Protocol):
    stage: Stage


@dataclass(frozen=True, eq=False)
class Measurement:
    ops: OpCounts
    run: Run
    agrees: bool
    """With the first variant."""

    @property
    def verdict(self) -> str:
        if self.run.faults:
            return f"faults ({self.run.faults[0].kind})"
        return "same answer" if self.agrees else "another answer"


class Measurements(Drawable):
    """Its text form leaves out times and counts, which vary with the machine and the compiler."""

    def __init__(
        self,
        stages: Mapping[str, Stage],
        args: tuple[Any, ...],
        on: str,
        options: Mapping[str, Any],
    ) -> None:
        self.on, self._stages = on, stages
        self._request = with_arguments(next(iter(stages.values())), request_of(args, options))
        self.variants: dict[str, Measurement] = {}
        self.again()

    def again(self) -> None:
        """Measures every variant anew."""
        runs = {name: run_stage(s, self._request, self.on) for name, s in self._stages.items()}
        first = next(iter(runs.values()))
        self.variants = {
            name: Measurement(op_counts(self._stages[name]), run, compare(first, run).agree)
            for name, run in runs.items()
        }

    def __repr__(self) -> str:
        lines = (f"{name}: {each.verdict}" for name, each in self.variants.items())
        return "\n".join([f"Measured on {self.on}, against the first:", *lines])


def measure(
    variants: Mapping[str, _Program], *args: Any, on: str = "cpu", **options: Any
) -> Measurements:
    """Op counts, fusions and run time of each named program. Options are those of `run`."""
    programs = variants.values() if isinstance(variants, Mapping) else ()
    if not programs or not all(hasattr(program, "stage") for program in programs):
        raise WorkbenchError("measure takes a dict of programs, by the names to show for them.")
    if on not in BACKENDS:
        raise WorkbenchError(f"measure runs on one of {', '.join(BACKENDS)}, not on {on!r}.")
    return Measurements({name: p.stage for name, p in variants.items()}, args, on, options)
