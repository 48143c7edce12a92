"""What MLIR says about a piece of IR, as plain data."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_POSITION = re.compile(r'"((?:[^"\\]|\\.)*)":(\d+):(\d+)')
_EXCERPT_WIDTH = 160
PARSED_TEXT = "-"
"""The file name in the locations that MLIR gives to text parsed from a string."""


@dataclass(frozen=True)
class Diagnostic:
    severity: str
    """`error`, `warning`, `remark` or `note`; or `output` for what a pass printed."""
    message: str
    line: int | None = None
    """In the text that the user loaded."""
    column: int | None = None

    def __str__(self) -> str:
        where = f"line {self.line}: " if self.line else ""
        return f"{where}{self.severity}: {self.message}"


def position_of(location: Any) -> tuple[int | None, int | None]:
    """The first line and column in a native location that point into the loaded text."""
    for name, line, column in _POSITION.findall(str(location)):
        if name == PARSED_TEXT and int(line):
            return int(line), int(column)
    return None, None


def diagnostics_of(native: Any) -> list[Diagnostic]:
    """A native diagnostic and its notes, less the notes that only print the op again."""
    severity = native.severity.name.lower()
    found = [Diagnostic(severity, str(native.message), *position_of(native.location))]
    for note in native.notes:
        if not str(note.message).startswith("see current operation"):
            found += diagnostics_of(note)
    return found


def diagnostics_of_error(error: Any) -> list[Diagnostic]:
    """What an `ir.MLIRError` carries."""
    return [found for native in error.error_diagnostics for found in diagnostics_of(native)]


@contextmanager
def collected_diagnostics(context: Any) -> Iterator[list[Diagnostic]]:
    """Gathers all that `context` reports inside the block, errors included."""
    found: list[Diagnostic] = []

    def collect(native: Any) -> bool:
        found.extend(diagnostics_of(native))
        return True

    context.emit_error_diagnostics = True
    handler = context.attach_diagnostic_handler(collect)
    try:
        yield found
    finally:
        handler.detach()
        context.emit_error_diagnostics = False


def line_at(text: str, line: int | None) -> str:
    """Counted from 1. Empty if there is no such line."""
    return "".join(text.split("\n", line)[line - 1 : line]) if line else ""


def excerpt(text: str, line: int | None, column: int | None = None) -> str:
    """That line of `text`, with a caret under the column. Empty if there is no such line."""
    if not (source := line_at(text, line)):
        return ""
    # MLIR counts columns in bytes.
    before = source.encode()[: (column or 1) - 1].decode(errors="ignore").expandtabs()
    start = max(0, len(before) - _EXCERPT_WIDTH // 2) if len(source) > _EXCERPT_WIDTH else 0
    shown = "    " + source.expandtabs()[start : start + _EXCERPT_WIDTH]
    return f"{shown}\n    {' ' * (len(before) - start)}^" if column else shown
