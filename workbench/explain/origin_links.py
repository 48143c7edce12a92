"""Links each op of a stage to the ops of the stage before that it came from.

It follows MLIR's locations. Where those say nothing, ops are matched by structure, or else stay
unknown.
"""

from bisect import bisect
from collections import defaultdict
from collections.abc import Container
from dataclasses import dataclass, field

from workbench.errors import WorkbenchError
from workbench.explain.effects import has_effect, is_reference
from workbench.explain.positions import (
    Located,
    Position,
    listed_ops,
    located_ops,
    locations_of,
    module_of,
    op_lines,
)
from workbench.explain.replay import PassRun, once_each
from workbench.ir.bindings import ir
from workbench.ir.ir_text import definitions, kept_lines, shape_of
from workbench.ir.model import Op, Value
from workbench.ir.native.modules import opened
from workbench.lowering.apply import apply_step
from workbench.lowering.op_paths import is_printed
from workbench.lowering.stage import Stage
from workbench.lowering.step import Step
from workbench.passes.building import nested_ops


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
def links_of(stage: Stage) -> Links:
    if not stage.changed:
        return Links({line: {line} for line in op_lines(stage)})
    run = PassRun.of(stage)
    links = Links(_by_location(run, stage) if run.step.builds else {})
    _match_by_structure(links, run.given, stage)
    _match_merged(links, run.given)
    return links


def _by_location(run: PassRun, stage: Stage) -> dict[int, set[int]]:
    given = run.given
    try:
        starts, found = _recorded_locations(given, stage) or _fresh_locations(run)
    except WorkbenchError:
        return {}
    ops = listed_ops(stage)
    if [name for name, _ in found] != [name for name, _ in ops]:
        return {}  # this run did not give the recorded stage
    ordered, containers, made = sorted(starts), _containers(given), _containers(stage)
    sources: dict[int, set[int]] = {}
    for (_, line), (_, positions) in zip(ops, found, strict=True):
        for at in positions if line else ():
            # The position of a block's argument lies after that of the op that holds it.
            before = starts.get(at) or starts[ordered[max(0, bisect(ordered, at) - 1)]]
            # Some passes give whatever they make the function's location, which tells nothing.
            if line in made or before not in containers or at not in starts:
                sources.setdefault(line, set()).add(before)
    return sources


_Locations = tuple[dict[Position, int], list[Located]]
"""The line of the pass's input that each position stands for, and the ops of its result."""


def _recorded_locations(given: Stage, stage: Stage) -> _Locations | None:
    """Where no two ops of the input share a location, the pass need not run again."""
    if not (given.snapshot.is_bytecode and stage.snapshot.is_bytecode):
        return None
    starts: dict[Position, int] = {}
    for (_, line), (_, positions) in zip(listed_ops(given), locations_of(given), strict=True):
        if len(positions) != 1 and (starts or positions):  # only the module may have none
            return None
        if line and starts.setdefault(positions[0] if positions else (0, 0), line) != line:
            return None
    found = locations_of(stage)
    return (starts, [(found[0][0], [min(starts)]), *found[1:]]) if starts else None


def _fresh_locations(run: PassRun) -> _Locations:
    """Runs the pass on its input's own text, so that every location is a line of that text."""
    text = run.given.snapshot.text
    lines = text.split("\n")
    starts = {}
    for line in op_lines(run.given):
        starts[line, len(lines[line - 1]) - len(lines[line - 1].lstrip()) + 1] = line
    return starts, run.job(_locations_after)(text, run.step)


def _containers(stage: Stage) -> set[int]:
    """The line of each function and module."""
    return {start + 1 for _, start, _ in definitions(stage.snapshot.text.split("\n"))}


def _locations_after(text: str, step: Step) -> list[Located]:
    with opened(text) as module:
        unknown = ir.Location.unknown()
        for op in nested_ops(module) if "linalg." in text else ():
            if op.location == unknown:  # the hidden body of a named linalg op
                op.location = op.parent.location
        return located_ops(module) if apply_step(module, step)[0] else []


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
    became: defaultdict[int, list[int]] = defaultdict(list)
    for line, befores in links.sources.items():
        for before in befores:
            became[before].append(line)
    lines = given.snapshot.text.split("\n")
    vanished = (lines[line - 1].strip() for line in op_lines(given) if line not in became)
    module = module_of(given) if any(text.startswith("%") for text in vanished) else None
    if module is None:
        return
    merged = _equal_survivors(module, lines, became.keys())
    used: set[Value] = set()
    for op in reversed(list(module.walk())):
        is_merged = op in merged and not used.isdisjoint(op.results)  # and not merely dead
        if is_merged:
            for line in became[merged[op].line]:
                links.guess(line, op.line)
        if is_merged or op.line in became:
            used.update(op.operands)


def _equal_survivors(module: Op, lines: list[str], surviving: Container[int]) -> dict[Op, Op]:
    """For each op that vanished, a surviving op in reach that is sure to give the same values."""
    merged: dict[Op, Op] = {}
    same_as: dict[Value, Value] = {}
    survivors: defaultdict[object, list[Op]] = defaultdict(list)
    writes = 0
    for op in module.walk():
        writes += has_effect(op)
        if op.symbol:
            survivors.clear()
        if not op.results or op.regions or has_effect(op) or not is_printed(op):
            continue
        # Two reads are equal only in one block, and with no write between them.
        memory = (op.block, writes) if any(map(is_reference, op.operands)) else None
        operands = (same_as.get(each, each) for each in op.operands)
        equal = survivors[shape_of(lines[op.line - 1]), memory, *operands]
        if op.line in surviving:
            equal.append(op)
        elif survivor := next((each for each in equal[:-9:-1] if _is_in_reach(each, op)), None):
            merged[op] = survivor
            same_as.update(zip(op.results, survivor.results, strict=False))
    return merged


def _is_in_reach(earlier: Op, op: Op) -> bool:
    """Whether `op` lies in the region of `earlier`, at any depth."""
    around = (each.block for each in (op, *op.ancestors()))
    block = next((each for each in around if each and each.parent is earlier.parent), None)
    return bool(block and earlier.block and block.region is earlier.block.region)
