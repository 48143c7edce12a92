"""What the stepper needs of a program and of a trace, which are defined above the views."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol

from workbench.check.report import Report
from workbench.ir.model import Op
from workbench.lowering.stage import Failure, Stage
from workbench.lowering.step import Step
from workbench.runs.result import Run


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


class ShownTrace(Protocol):
    steps: Sequence[Step]
    failure: Failure | None
    report: Report | None
    done: bool
    pipeline: str

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[ShownProgram]: ...

    def __getitem__(self, index: int) -> ShownProgram: ...

    def subscribe(self, subscriber: Callable[[Any], object]) -> None: ...

    def cancel(self) -> None: ...

    def edit(self, pipeline: str, *, wait: bool = True) -> ShownTrace: ...

    def check(self, *args: Any, **options: Any) -> Report: ...
