"""Where a stage's ops stand: in its own text, and in the text that the user loaded."""

import re
from contextlib import suppress
from typing import Any

from workbench.contexts import collection_paused
from workbench.errors import WorkbenchError
from workbench.explain.replay import once_each
from workbench.ir.diagnostics import PARSED_TEXT
from workbench.ir.ir_text import kept_lines, op_name_on
from workbench.ir.model import Op
from workbench.ir.native.modules import line_in_text
from workbench.ir.snapshot import Snapshot
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Stage
from workbench.passes.building import nested_ops

_POSITION = re.compile(rf'"{PARSED_TEXT}":([1-9]\d*):(\d+)')
Position = tuple[int, int]
"""A line and a column."""
Located = tuple[str, list[Position]]
"""An op's name, and the positions in parsed text that its location names."""


@once_each
def op_lines(stage: Stage) -> dict[int, str]:
    """The name of the op on each line that starts one."""
    if ops := listed_ops(stage):
        return {line: name for name, line in ops if line}
    numbered = enumerate(stage.snapshot.text.split("\n"), 1)
    return {number: name for number, line in numbered if (name := op_name_on(line))}


@once_each
def listed_ops(stage: Stage) -> list[tuple[str, int]]:
    """The name and line of every op, in the order of the text. A hidden op has line 0."""
    snapshot = stage.snapshot
    if snapshot.is_bytecode:
        with suppress(WorkbenchError):  # several times quicker than the whole IR as plain data
            return Snapshot(snapshot.text.encode(), snapshot.build).apply(_lines_of_ops)
    module = module_of(stage)
    return [(op.name, op.line * is_printed(op)) for op in module.walk()] if module else []


@collection_paused()
def _lines_of_ops(module: Any) -> list[tuple[str, int]]:
    listed: list[tuple[str, int]] = []
    last = 0
    for op in (module, *nested_ops(module)):
        line = line_in_text(op.location)
        is_masked = bool(listed) and listed[-1][0] == "vector.mask" and op.name != "vector.yield"
        listed.append((op.name, line if line > last or is_masked else 0))
        last = max(last, line)
    return listed


@once_each
def module_of(stage: Stage) -> Op | None:
    """`None` if it holds a dialect that cannot be read."""
    try:
        return stage.snapshot.module
    except WorkbenchError:
        return None


@once_each
def source_lines(stage: Stage) -> dict[int, int]:
    """For the loaded input: the line of the user's text that each of its lines was."""
    if not stage.snapshot.is_bytecode:
        return kept_lines(stage.source, stage.snapshot.text)
    pairs = zip(listed_ops(stage), locations_of(stage), strict=True)
    return {line: at[0][0] for (_, line), (_, at) in pairs if line and at}


@once_each
def locations_of(stage: Stage) -> list[Located]:
    """Of every op, in the text that the user loaded."""
    return stage.snapshot.apply(located_ops)


@collection_paused()
def located_ops(module: Any) -> list[Located]:
    """In the worker: every op, in the order of the text."""
    return [(op.name, _positions_in(op.location)) for op in (module, *nested_ops(module))]


def _positions_in(location: Any) -> list[Position]:
    if hasattr(location, "is_a_file") and location.is_a_file():  # quicker than printing it
        is_parsed = location.filename == PARSED_TEXT and location.start_line
        return [(location.start_line, location.start_col)] if is_parsed else []
    return [(int(line), int(column)) for line, column in _POSITION.findall(str(location))]
