"""Reads the pipeline on a file's RUN line. The line is never run as a command."""

import re
from collections.abc import Callable, Iterator

from workbench.errors import WorkbenchError
from workbench.lowering.pipeline import parse_command
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.lowering.transform.scripts import with_scripts

_DIRECTIVE = re.compile(r"^[ \t]*//+[ \t]*(RUN|DEFINE|REDEFINE):(.*)$", re.MULTILINE)
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")
_SUBSTITUTION_ROUNDS = 8
_COMMAND_LENGTH = 100_000
# What makes MLIR write a file or start a program, from a pass's options or from a transform script.
_REACHES_OUTSIDE = re.compile(
    r"snapshot-op-locations|\b(?:toolkit|opts|cmd-options|cubin-toolkit)\\?\"?\s*=\s*[^\s}]"
)


def run_line_steps(stage: Stage, resolve: Callable[[list[Step]], list[Step]]) -> list[Step]:
    """The passes of the first RUN line that gives any to an `*-opt` tool, as `resolve` has them."""
    for start, command in _commands(stage.source):
        try:
            if steps := parse_command(command):
                _check_harmless(steps, stage)
                return resolve(steps)
        except WorkbenchError as error:
            line = stage.source.count("\n", 0, start) + 1
            raise WorkbenchError(f"{stage.name}:{line}: in this RUN line: {error}", line) from None
    raise WorkbenchError(
        f"{stage.name} has no RUN line that gives passes to mlir-opt. "
        'Name a pipeline, such as "canonicalize,cse".'
    )


def _check_harmless(steps: list[Step], stage: Stage) -> None:
    scripts = [script.text for step in with_scripts(steps, []) for script in step.scripts]
    followed = " ".join([*map(str, steps), stage.snapshot.text, *scripts])
    unescaped = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), followed)
    if found := _REACHES_OUTSIDE.search(unescaped):
        raise WorkbenchError(
            f"`{found[0]}` could write a file or start a program, so the line is not followed. "
            "If you trust it, give the pipeline yourself."
        )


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
