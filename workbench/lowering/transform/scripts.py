"""Gives `transform-interpreter` the scripts that are not in the program's own file."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench.errors import WorkbenchError
from workbench.ir.cleaning import Part, code_only, parts_of, plain_spaces
from workbench.ir.files import decoded, read_path
from workbench.ir.parsing import parse_part
from workbench.ir.syntax import split_outside_brackets
from workbench.lowering.step import PRELOAD_LIBRARY, TRANSFORM_INTERPRETER, Script, Step

_FIRST_OP = re.compile(r'^[ \t]*"?(?:(?:transform|func|pdl)\.\w+[" ]|module\b)', re.MULTILINE)


def read_script(given: Any, *, checked: bool = True) -> Script:
    """From a path, the script's text, or a loaded program."""
    if hasattr(given, "stage"):
        name, text = given.stage.name, given.stage.source
    elif isinstance(given, str) and "{" in given:
        name, text = "<script>", given
    elif isinstance(given, str | os.PathLike):
        path = Path(given).expanduser()
        name, text = path.name, decoded(read_path(path))
    else:
        raise WorkbenchError(f"A {type(given).__name__} is no script. Give a path or its text.")
    parts = [part for part in parts_of(plain_spaces(text)) if "named_sequence" in part.text]
    if not parts:
        raise WorkbenchError(
            f"{name}:1: a script needs a `transform.named_sequence @__transform_main`.", 1
        )
    text = parts[0].in_place
    if "with_named_sequence" not in code_only(text):
        start = found.start() if (found := _FIRST_OP.search(text)) else 0  # aliases stay outside
        opening = "module attributes {transform.with_named_sequence} {"
        text = f"{text[:start]}{opening} {text[start:]}\n}}"
    if checked:
        parse_part(Part(1, text), name)
    return Script(name, text)


def with_scripts(steps: Sequence[Step], given: Sequence[Script]) -> list[Step]:
    """Each interpreter step carries its scripts, so that it can be run again by itself."""
    preloaded: list[Script] = []
    planned = []
    for step in steps:
        if step.name == PRELOAD_LIBRARY:
            preloaded += _libraries(step)
        own = given or [script for script in step.scripts if not script.preloaded]
        interprets = step.name == TRANSFORM_INTERPRETER
        planned.append(replace(step, scripts=(*preloaded, *own)) if interprets else step)
    return planned


def _libraries(step: Step) -> list[Script]:
    libraries = []
    for name in split_outside_brackets(step.option("transform-library-paths") or ""):
        given = Path(name.strip("\"'"))
        for path in sorted(given.glob("*.mlir")) if given.is_dir() else [given]:
            with suppress(WorkbenchError):  # the preloading pass itself reports that
                if path.is_file():
                    libraries.append(Script(path.name, decoded(read_path(path)), preloaded=True))
    return libraries
