"""Variants of one program, each compiled and timed on the same arguments."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import median
from time import monotonic
from typing import Any, Protocol

from workbench.check.side_by_side import compare
from workbench.drawable import Drawable
from workbench.errors import WorkbenchError
from workbench.explain.op_counts import OpCounts, op_counts
from workbench.lowering.stage import Stage
from workbench.running.dispatch import BACKENDS, request_of, run_stage, with_arguments
from workbench.runs.result import Run
from workbench.wording import duration

_FEWEST_TIMES = 3
_MOST_ROUNDS = 7
_ENOUGH_SECONDS = 2.0
_CLEAR_GAP = 1.1


class _Program(Protocol):
    stage: Stage


@dataclass(frozen=True, eq=False)
class Measurement:
    ops: OpCounts
    run: Run
    agrees: bool
    """With the first variant."""
    times: tuple[float, ...]
    """Each run time that was measured, in seconds. A variant that faults has none."""

    @property
    def verdict(self) -> str:
        if self.run.faults:
            return f"faults ({self.run.faults[0].kind})"
        return "same answer" if self.agrees else "another answer"

    @property
    def seconds(self) -> float:
        """The median of `times`."""
        return median(self.times) if self.times else math.nan

    @property
    def spread(self) -> str:
        if not self.times:
            return ""
        middle, least, most = map(duration, (self.seconds, min(self.times), max(self.times)))
        return f"{middle} ({least} to {most})"

    @property
    def _usual_range(self) -> tuple[float, float]:
        """From the least time to the most, less the slowest fifth, which a busy machine causes."""
        times = sorted(self.times)
        return times[0], times[-1 - len(times) // 5]

    def speed_against(self, other: "Measurement") -> str:
        """It is faster or slower only if its times lie clear of the other's."""
        if self is other or not (self.times and other.times):
            return ""
        (low, high), (others_low, others_high) = self._usual_range, other._usual_range
        if high * _CLEAR_GAP < others_low:
            return f"{other.seconds / self.seconds:.3g}× faster"
        if others_high * _CLEAR_GAP < low:
            return f"{self.seconds / other.seconds:.3g}× slower"
        return "no clear difference in time"


class Measurements(Drawable):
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
        """Measures every variant anew. They take turns, so a busy moment slows all of them."""
        started, runs = monotonic(), self._run_each(self._stages)
        times = {name: _times_of(run) for name, run in runs.items() if not run.faults}
        for _ in range(1, _MOST_ROUNDS):
            is_late = monotonic() - started > _ENOUGH_SECONDS
            wanted = [name for name in times if not is_late or len(times[name]) < _FEWEST_TIMES]
            for name, run in self._run_each(wanted).items():
                times[name] += _times_of(run)
        first = next(iter(runs.values()))
        self.variants = {
            name: Measurement(
                op_counts(self._stages[name]),
                run,
                compare(first, run).agree,
                tuple(times.get(name, ())),
            )
            for name, run in runs.items()
        }

    def _run_each(self, names: Iterable[str]) -> dict[str, Run]:
        return {name: run_stage(self._stages[name], self._request, self.on) for name in names}

    @property
    def first(self) -> Measurement:
        return next(iter(self.variants.values()))

    def listing(self, with_times: bool = True) -> str:
        lines = [f"Measured on {self.on}, against the first:"]
        for name, each in self.variants.items():
            timing = [each.spread, each.speed_against(self.first)] if with_times else []
            lines.append(f"{name}: {', '.join(filter(None, [each.verdict, *timing]))}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self.listing()


def _times_of(run: Run) -> list[float]:
    """XLA times several runs of what it compiled."""
    return list(run.facts.get("times") or [run.run_seconds])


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
