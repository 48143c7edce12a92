"""Puts the dumps of single ops back together, as the whole module after each pass.

MLIR runs a row of passes on one function before it starts on the next, and threads interleave
those. A stage has one pass applied to every op that it ran on.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby

from workbench.lowering.foreign.dumps import Dump
from workbench.lowering.foreign.placing import Placed
from workbench.lowering.units import Label, Unit

_Pass = tuple[str | None, tuple[str, ...]]


@dataclass(frozen=True)
class Moment:
    name: str | None
    """The pass that led to it; `None` for a change that no dump accounts for."""
    anchors: tuple[str, ...]
    unit: Unit
    dumps: tuple[Dump, ...]


def moments_of(unit: Unit, placed: Sequence[Placed], backwards: bool) -> list[Moment]:
    """What became of the unit. Going `backwards`, the dump before a pass shows it undone."""

    def follow(unit: Unit, placed: Sequence[Placed], depth: int) -> list[Moment]:
        moments = []
        for is_own, group in groupby(placed, lambda each: len(each.route) == depth):
            if is_own:
                for each in group:
                    is_result = each.dump.is_after != backwards
                    if is_result or each.unit is not unit:
                        name, unit = each.dump.name if is_result else each.within, each.unit
                        moments.append(Moment(name, each.anchors, unit, (each.dump,)))
                continue
            inside = by_child(group, depth)
            labels = [label for label in {**unit.children, **inside} if label in inside]
            lines = {
                label: follow(
                    unit.children.get(label, inside[label][0].unit), inside[label], depth + 1
                )
                for label in (labels[::-1] if backwards else labels)
            }
            for (name, anchors), row in _aligned(lines):
                unit = unit.with_children({label: each.unit for label, each in row.items()})
                dumps = tuple(dump for each in row.values() for dump in each.dumps)
                moments.append(Moment(name, anchors, unit, dumps))
        return moments

    return follow(unit, placed, 0)


def by_child(placed: Iterable[Placed], depth: int) -> dict[Label, list[Placed]]:
    children = defaultdict(list)
    for each in placed:
        children[each.route[depth]].append(each)
    return children


def _aligned(lines: dict[Label, list[Moment]]) -> list[tuple[_Pass, dict[Label, Moment]]]:
    """One order of passes that holds each child's. Children may skip passes, or have others."""
    rows: list[tuple[_Pass, dict[Label, Moment]]] = []
    for label, moments in lines.items():
        known = [each for each, _ in rows]
        own = [(moment.name, moment.anchors) for moment in moments]
        edits = [("equal", 0, len(own), 0, len(own))]
        if known != own:
            edits = [*SequenceMatcher(None, known, own, autojunk=False).get_opcodes()]
        merged = []
        for edit, start, end, own_start, own_end in edits:
            merged += rows[start:end]
            if edit != "equal":
                merged += [(each, {}) for each in own[own_start:own_end]]
            for back, moment in enumerate(reversed(moments[own_start:own_end]), 1):
                merged[-back][1][label] = moment
        rows = merged
    return rows
