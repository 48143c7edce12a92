"""Writes a miscompile down for a bug report."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from workbench.errors import WorkbenchError
from workbench.lowering.stage import Stage, reproducer
from workbench.running.dispatch import with_arguments
from workbench.runs.entry import own_signature
from workbench.runs.request import RunRequest
from workbench.runs.signatures import entry_of, signature_of

_SPELLED_IF_SEEDED = 2**12
_SPELLED_IF_GIVEN = 2**20


@dataclass(frozen=True)
class Reproducer:
    stages: list[Stage]
    last_good: int
    request: RunRequest
    backend: str
    finding: str

    def text(self, name: str = "reproducer.mlir") -> str:
        start = self.last_good if self._stands_alone(self.stages[self.last_good]) else 0
        steps = [stage.step for stage in self.stages[start + 1 :] if stage.step]
        run_line, _, ir = reproducer(self.stages[start].snapshot, steps).partition("\n")
        notes = [f"Afterwards, {self.finding}", f"To see it: {shlex.join(self._command(name))}"]
        notes += [
            f"{step} is a Python pass, which this file does not hold."
            for step in steps
            if step.python and not type(step.python).__module__.startswith("workbench.passes")
        ]
        for index, value in enumerate(map(np.asarray, self.request.args)):
            form = f"Argument {index}, {value.dtype}{list(value.shape)}"
            if value.size <= (_SPELLED_IF_SEEDED if self._is_seeded else _SPELLED_IF_GIVEN):
                notes.append(f"{form}: {value.tolist()}")
            elif not self._is_seeded:
                notes.append(f"{form}, is too large to spell. save_reproducer writes it to a file.")
        if self.request.externals:
            names = ", ".join(f"@{name}" for name in self.request.externals)
            notes.append(f"Python supplied {names}, which this file does not hold.")
        comments = (f"// {line}" for note in notes for line in note.splitlines())
        return "\n".join([run_line, *comments, ir])

    def save(self, path: Path) -> None:
        path.write_text(self.text(path.name), encoding="utf-8")
        for name, value in self._argument_files(path.name).items():
            np.save(path.with_name(name), value, allow_pickle=False)

    def _argument_files(self, name: str) -> dict[str, np.typing.ArrayLike]:
        if self._is_seeded:
            return {}
        stem = Path(name).stem
        return {f"{stem}.arg{index}.npy": value for index, value in enumerate(self.request.args)}

    def _command(self, name: str) -> list[str]:
        words = ["workbench", "check", name]
        for option in ("entry", "grid", "block", "level", "lanes"):
            if (value := getattr(self.request, option)) is not None:
                words += [f"--{option}", ",".join(map(str, np.atleast_1d(value)))]
        words += ["--on", self.backend] if self.backend != "interpreter" else []
        return words + [word for file in self._argument_files(name) for word in ("--arg", file)]

    @cached_property
    def _is_seeded(self) -> bool:
        return self._gets_the_arguments(self.stages[0])

    def _gets_the_arguments(self, stage: Stage) -> bool:
        """Whether, loaded by itself, it would be given just the arguments that were run."""
        try:
            made = with_arguments(replace(stage, previous=None), replace(self.request, args=()))
        except WorkbenchError:  # none of these types can be made up
            return False
        ours, theirs = (
            [(np.shape(value), np.asarray(value).tobytes()) for value in request.args]
            for request in (self.request, made)
        )
        return ours == theirs

    def _stands_alone(self, stage: Stage) -> bool:
        """A stage that inherits its signature, arguments or launch needs the ones before it."""
        try:
            entry = entry_of(stage, self.request.entry)
        except WorkbenchError:
            return False
        if own_signature(entry) != signature_of(stage, self.request.entry):
            return False
        if self._is_seeded and not self._gets_the_arguments(stage):
            return False
        had_layouts = any("sg_layout" in each.snapshot.text for each in stage.lineage())
        return "sg_layout" in stage.snapshot.text or not (
            had_layouts or "xegpu." in stage.snapshot.text
        )
