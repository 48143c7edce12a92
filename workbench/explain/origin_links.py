"""Links each op of a stage to the ops of the stage before that it came from.

The pass runs again on the earlier stage's own text, so that every location is a line of that text.
Where MLIR's locations say nothing, ops are matched by structure, or else stay unknown.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from workbench.errors import WorkbenchError
from workbench.explain.replay import PassRun, once_each
from workbench.ir.bindings import ir
from workbench.ir.diagnostics import PARSED_TEXT, position_of
from workbench.ir.ir_text import head_of, kept_lines, op_name_on, shape_of
from workbench.ir.model import Op, Value
from workbench.ir.native.modules import opened
from workbench.lowering.apply import apply_step
from workbench.lowering.op_paths import Path, is_printed, native_ops, printed_ops
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step

_POSITION = re.compile(rf'"{PARSED_TEXT}":(\d+):(\d+)')


@dataclass
class Links:
    sources: dict[int, set[int]] = field(default_factory=dict)
    """For a line of the stage, lines of the stage before. An op of unknown origin is absent."""
    guessed: set[tuple[int, int]] = field(default_factory=set)
    """The pairs (line, line before) that were matched by structure."""

    def guess(self, line: int, before: int) -> None:
        self.sources.setdefault(line, set()).add(before)
        self.guessed.add((line, before))


@once_each
def op_lines(stage: Stage) -> dict[int, str]:
    """The name of the op on each line that starts one."""
    if module := _module_of(stage):
        return {op.line: op.name for op in module.walk() if is_printed(op)}
    lines = enumerate(stage.snapshot.text.split("\n"), 1)
    return {number: name for number, line in lines if (name := op_name_on(line))}


@once_each
def _module_of(stage: Stage) -> Op | None:
    try:
        return stage.snapshot.module
    except WorkbenchError:  # an unknown dialect
        return None


@once_each
def source_lines(stage: Stage) -> dict[int, int]:
    """For the loaded input: the line of the user's text that each of its lines was."""
    if not stage.snapshot.is_bytecode:
        return kept_lines(stage.source, stage.snapshot.text)
    lines = stage.snapshot.apply(_source_lines)
    ops = printed_ops(stage.snapshot.module)
    return {op.line: line for path, op in ops.items() if (line := lines.get(path))}


def _source_lines(module: Any) -> dict[Path, int | None]:
    return {path: position_of(op.location)[0] for path, op in native_ops(module)}


@once_each
def links_of(stage: Stage) -> Links:
    if not stage.changed:
        return Links({line: {line} for line in op_lines(stage)})
    run = PassRun.of(stage)
    links = Links(_by_location(run, stage) if run.step.builds else {})
    _match_by_structure(links, run.given, stage)
    _match_merged(links, run.given)
    return links


def _by_location(run: PassRun, stage: Stage) -> dict[int, set[int]]:
    given = run.given.snapshot.text
    try:
        found = run.job(_locations_after)(given, run.step)
    except WorkbenchError:
        return {}
    ops = printed_ops(stage.snapshot.module)
    if any(found.get(path, ("",))[0] != op.name for path, op in ops.items()):
        return {}  # this run did not give the recorded stage
    before, lines = op_lines(run.given), given.split("\n")
    starts = _op_start_for_each_line(before, len(lines))

    def is_function(line: int, column: int) -> bool:
        text = lines[line - 1]
        head = head_of(text) if text.endswith("{") else None
        is_start = column == len(text) - len(text.lstrip()) + 1
        return bool(head and is_start and (head.symbol or head.op.endswith("module")))

    sources: dict[int, set[int]] = {}
    for path, op in ops.items():
        # Some passes give whatever they make the function's location, which tells nothing.
        is_container = bool(op.symbol) or op.name.endswith("module")
        positions = [each for each in found[path][1] if 0 < each[0] <= len(lines)]
        if kept := {starts[at[0]] for at in positions if is_container or not is_function(*at)}:
            sources.setdefault(op.line, set()).update(kept)
    return sources


def _op_start_for_each_line(ops: dict[int, str], count: int) -> list[int]:
    """A block's arguments, or a hidden body, lie on a line that starts no op."""
    starts = [min(ops)]
    for line in range(1, count + 1):
        starts.append(line if line in ops else starts[-1])
    return starts


def _locations_after(text: str, step: Step) -> dict[Path, tuple[str, list[tuple[int, int]]]]:
    with opened(text) as module:
        for _, op in native_ops(module):
            if op.location == ir.Location.unknown():  # the hidden body of a named linalg op
                op.location = op.parent.location
        if not apply_step(module, step)[0]:
            return {}
        return {
            path: (op.name, [(int(a), int(b)) for a, b in _POSITION.findall(str(op.location))])
            for path, op in native_ops(module)
        }


def _match_by_structure(links: Links, given: Stage, stage: Stage) -> None:
    """Among the ops still unlinked: equal lines, then kinds of op that are as many as before."""
    old_text, new_text = given.snapshot.text.split("\n"), stage.snapshot.text.split("\n")
    old_ops, new_ops = op_lines(given), op_lines(stage)
    used = {line for lines in links.sources.values() for line in lines}
    old = [line for line in old_ops if line not in used]
    new = [line for line in new_ops if line not in links.sources]
    kept = kept_lines(given.snapshot.text, stage.snapshot.text) if new else {}
    for after in new:
        if kept.get(after) in old_ops:
            links.guess(after, kept[after])
            used.add(kept[after])
    for by_shape in (True, False):
        groups: defaultdict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for line in (each for each in old if each not in used):
            groups[shape_of(old_text[line - 1]) if by_shape else old_ops[line]][0].append(line)
        for line in (each for each in new if each not in links.sources):
            groups[shape_of(new_text[line - 1]) if by_shape else new_ops[line]][1].append(line)
        for key, (befores, afters) in groups.items():
            # One constant in place of another is a new value, not the old one changed.
            if len(befores) == len(afters) and (by_shape or not key.endswith("constant")):
                for before, after in zip(befores, afters, strict=True):
                    links.guess(after, before)
                used.update(befores)


def _match_merged(links: Links, given: Stage) -> None:
    """CSE leaves no record. An op that vanished joins the last one before it of equal value."""
    module = _module_of(given)
    if module is None:
        return
    became: defaultdict[int, list[int]] = defaultdict(list)
    for line, befores in links.sources.items():
        for before in befores:
            became[before].append(line)
    lines = given.snapshot.text.split("\n")
    merged_into: dict[Value, Value] = {}
    survivors: dict[Any, Op] = {}
    for op in module.walk():
        if op.symbol:
            survivors.clear()
        if not op.results or op.regions or not is_printed(op):
            continue
        key = (shape_of(lines[op.line - 1]), *(merged_into.get(each, each) for each in op.operands))
        if op.line in became:
            survivors[key] = op
        elif survivor := survivors.get(key):
            merged_into.update(zip(op.results, survivor.results, strict=False))
            for line in became[survivor.line]:
                links.guess(line, op.line)
