"""Exports IR from its generic form, with the lines and value names of the text that is shown."""

import re
from typing import Any

from workbench.ir.generic_form import EVERYTHING, PREFIX, Disguise
from workbench.ir.native.export import FlatOp, Flattener
from workbench.ir.native.modules import opened

_NAME = r"%[\w$.-]+"
_RESULTS = re.compile(rf"((?:{_NAME}(?::\d+)?\s*,\s*)*{_NAME}(?::\d+)?)\s*=\s*$")


def flatten_generic(generic: str, disguise: Disguise, shown: str | None) -> FlatOp:
    """Runs in the worker. The locations in `generic` point into `shown`.

    Without `shown`, `generic` has no locations and is itself what is shown.
    """
    disguised = disguise.apply(generic)
    with opened(disguised, bare=disguise == EVERYTHING) as module:
        tops = [op.operation for op in module.regions[0].blocks[0]]
        if [op.name for op in tops] == [f"{PREFIX}builtin.module"]:
            module = tops[0]
        return _ShownFlattener(module, generic, shown or disguised).op(module, 1, {})


class _ShownFlattener(Flattener):
    def __init__(self, module: Any, generic: str, shown: str) -> None:
        super().__init__(module, generic)
        self._lines = shown.encode().split(b"\n")  # MLIR counts columns in bytes

    def result_names(self, op: Any) -> list[str]:
        names = []
        written = _RESULTS.search(self._around(op.location)[0][-2000:]) if op.results else None
        for name, count in re.findall(rf"({_NAME})(?::(\d+))?", written[1] if written else ""):
            names += [f"{name}#{index}" for index in range(int(count))] if count else [name]
        is_hidden = op.parent is not None and op.location == op.parent.location
        return (
            names if len(names) == len(op.results) and not is_hidden else super().result_names(op)
        )

    def argument_name(self, argument: Any) -> str:
        written = re.match(_NAME, self._around(argument.location)[1])
        return written[0] if written else super().argument_name(argument)

    def _around(self, location: Any) -> tuple[str, str]:
        """The location's line, before its column and from there on."""
        if not location.is_a_file() or not 0 < location.start_line <= len(self._lines):
            return "", ""
        line, column = self._lines[location.start_line - 1], location.start_col - 1
        return line[:column].decode(errors="ignore"), line[column:][:500].decode(errors="ignore")
