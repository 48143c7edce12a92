"""Reads the pipeline on a file's RUN line. The line is never run as a command."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from workbench.errors import WorkbenchError
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.pipeline import parse_command
from workbench.lowering.stage import Stage
from workbench.lowering.step import PRELOAD_LIBRARY, Step

_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)$", re.MULTILINE)
_SUBSTITUTION_ROUNDS = 8
_COMMAND_LENGTH = 100_000


class NoRunLine(WorkbenchError):
    """The file has no RUN line that gives passes to an `*-opt` tool."""


class UnusablePass(WorkbenchError):
    """A RUN line names a pass or option that this MLIR lacks. `usable` are the steps before it."""

    def __init__(self, message: str, line: int, usable: Sequence[Step]) -> None:
        super().__init__(message, line)
        self.usable = list(usable)


def run_line_steps(stage: Stage, resolve: Callable[[list[Step]], list[Step]]) -> list[Step]:
    """The passes of the first RUN line that gives any to an `*-opt` tool, as `resolve` has them."""
    for start, command in _commands(stage.source):
        line = stage.source.count("\n", 0, start) + 1
        where = f"{stage.name}:{line}: in this RUN line:"
        try:
            steps = parse_command(command)
        except WorkbenchError as error:
            raise WorkbenchError(f"{where} {error}", line) from None
        usable: list[Step] = []
        for step in steps:
            try:
                usable += resolve([_with_paths_filled(step, stage.path)])
            except WorkbenchError as error:
                raise UnusablePass(f"{where} {error}", line, usable) from None
        if steps:
            return usable
    raise NoRunLine(
        f"{stage.name} has no RUN line that gives passes to mlir-opt. "
        'Name a pipeline, such as "canonicalize,cse".'
    )


def _with_paths_filled(step: Step, path: Path | None) -> Step:
    """lit's `%s` is the test, and `%S` and `%p` its folder. Tests name their libraries by them."""
    given = step.option("transform-library-paths") or ""
    if step.name != PRELOAD_LIBRARY or path is None or "%" not in given:
        return step
    places = {"%s": str(path), "%S": str(path.parent), "%p": str(path.parent)}
    libraries = [
        re.sub("%[sSp]", lambda found: places[found[0]], name.strip("\"'"))
        for name in split_outside_brackets(given)
    ]
    quoted = ",".join(f'"{name}"' for name in libraries)
    return replace(step, options=f"transform-library-paths={quoted}")


def _commands(source: str) -> Iterator[tuple[int, str]]:
    """Each RUN command with its offset, continuations joined and lit's DEFINEs filled in."""
    definitions: dict[str, str] = {}
    pending, start = "", 0
    for directive in _DIRECTIVE.finditer(source):
        start = start if pending else directive.start()
        pending += directive[2].strip()
        if pending.endswith("\\"):
            pending = pending[:-1] + " "
            continue
        if directive[1] == "RUN":
            yield start, _filled(pending, definitions)
        else:
            name, _, value = pending.partition("=")
            definitions[name.strip()] = value.strip()
        pending = ""
    if pending:
        yield start, _filled(pending, definitions)


def _filled(command: str, definitions: dict[str, str]) -> str:
    for _ in range(_SUBSTITUTION_ROUNDS):
        for name, value in definitions.items():
            if len(command) + command.count(name) * len(value) < _COMMAND_LENGTH:
                command = command.replace(name, value)
    return command
