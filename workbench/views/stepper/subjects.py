"""What the stepper needs of a program and of a trace, which are defined above the views."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from workbench.check.witness import Witness
from workbench.ir.model import Op
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.runs.result import Run
from workbench.triage.failure import ReducibleFailure
from workbench.triage.report import TriagedReport


class ShownProgram(Protocol):
    stage: Stage

    @property
    def text(self) -> str: ...

    @property
    def module(self) -> Op: ...

    @property
    def step(self) -> str | None: ...

    def lower(self, pipeline: str | None = None, *, wait: bool = True) -> ShownTrace: ...

    def run(self, *args: Any, **options: Any) -> Run: ...


class ShownReduction(Protocol):
    summary: str
    finding: str
    pipeline: str
    witness: Witness | None
    interrupted: bool

    @property
    def text(self) -> str: ...

    @property
    def reproducer(self) -> str: ...


class ShownTrace(Protocol):
    steps: Sequence[Step]
    failure: ReducibleFailure | None
    report: TriagedReport | None
    done: bool
    pipeline: str

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[ShownProgram]: ...

    def __getitem__(self, index: int) -> ShownProgram: ...

    def subscribe(self, subscriber: Callable[[Any], object]) -> None: ...

    def cancel(self) -> None: ...

    def edit(self, pipeline: str, *, wait: bool = True) -> ShownTrace: ...

    def check(self, *args: Any, **options: Any) -> TriagedReport: ...
