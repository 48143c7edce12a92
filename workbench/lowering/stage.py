"""The record of a lowering: its stages, and what stopped it."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.ir.diagnostics import Diagnostic
from workbench.ir.snapshot import Snapshot
from workbench.lowering.source_map import SourceLine
from workbench.lowering.step import Step


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    snapshot: Snapshot
    name: str
    """What the user loaded, for messages: a file's name, or `<string>`."""
    source: str
    """The text that the user loaded, which the lines of diagnostics refer to."""
    step: Step | None = None
    previous: Stage | None = None
    diagnostics: tuple[Diagnostic, ...] = ()
    seconds: float = 0.0
    opt: str | None = None
    """The user's own `*-opt` tool, which later pipelines run in too."""
    path: Path | None = None
    """For an input that was read from a file, where that is."""
    source_map: Mapping[int, tuple[SourceLine, ...]] = field(default_factory=dict)
    """For a line of IR that a Python front end made, the lines of Python that it came from."""
    inherited: dict[type, object] = field(default_factory=dict)
    """For a first stage, the record of a stage before it that is not at hand; see `runs.record`."""
    unlogged_pass: str | None = None
    """For the last stage of a log, the pass that it was given to, if the log lacks the result."""
    record: dict[type, object] = field(default_factory=dict, init=False)
    """The parts of its own record that have been derived so far, by their class."""

    @cached_property
    def changed(self) -> bool:
        if self.previous is None or self.snapshot == self.previous.snapshot:
            return False
        if self.snapshot.counted_ops and self.snapshot.op_names != self.previous.snapshot.op_names:
            return True  # with no need to print either
        # Bytecode also differs when only locations do.
        return self.snapshot.text != self.previous.snapshot.text

    @cached_property
    def notices(self) -> tuple[Diagnostic, ...]:
        """What the pass said, and a warning for each undefined block access that is new here."""
        known = self.previous._undefined_blocks if self.previous and self._undefined_blocks else ()
        return (*self.diagnostics, *(each for each in self._undefined_blocks if each not in known))

    @cached_property
    def _undefined_blocks(self) -> tuple[Diagnostic, ...]:
        if b"tensor_desc" not in self.snapshot.data:
            return ()
        from workbench.passes.xegpu.block_check import check_blocks

        try:
            return self.snapshot.apply(check_blocks)
        except WorkbenchError:  # another tool's text need not parse
            return ()

    def lineage(self) -> list[Stage]:
        """The loaded input, then each stage up to this one."""
        stages = [self]
        while earlier := stages[-1].previous:
            stages.append(earlier)
        return stages[::-1]


@dataclass(frozen=True, eq=False, repr=False)
class Failure:
    step: str
    kind: str
    """`error`, `crash`, `timeout` or `interrupted`."""
    message: str
    line: int | None
    """In the text that the user loaded."""
    previous: Stage
    """What the pass was given."""
    failed_step: Step

    @property
    def given(self) -> Snapshot:
        return self.previous.snapshot

    @property
    def reproducer(self) -> str:
        return reproducer(self.given, [self.failed_step])

    def __repr__(self) -> str:
        return self.message


def reproducer(given: Snapshot, steps: Sequence[Step]) -> str:
    """One file: the IR, under a RUN line that runs those steps on it."""
    flag = shlex.quote(f"--pass-pipeline=builtin.module({','.join(step.nested for step in steps)})")
    return f"// RUN: mlir-opt %s {flag}\n{given.text}"
