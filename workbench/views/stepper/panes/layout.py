"""The layout that was clicked in the IR: an attribute, an alias, or a value that has one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from workbench.errors import WorkbenchError
from workbench.ir.model import Op
from workbench.layouts import Level
from workbench.layouts.families import FAMILIES
from workbench.layouts.family import LayoutFamily, Written
from workbench.views.blocks import ViewBlock
from workbench.views.of_ir.conversion import conversion_between
from workbench.views.of_ir.layout import explorer
from workbench.views.stepper.pane import Pane, Selection

_ALIAS = r"#\w+\b(?![.<])"
_START = re.compile("|".join([*(family.opening.pattern for family in FAMILIES), _ALIAS]))


class _Spelled(NamedTuple):
    """An attribute on a line of IR."""

    columns: range
    text: str
    """With its aliases expanded."""
    family: LayoutFamily


class LayoutPane(Pane):
    title = "Layout"
    order = 10
    is_repeatable = True
    until_click = ("attribute", "shape")

    def applies(self) -> bool:
        return self.session.programs[0].stage.snapshot.build == "upstream"

    def claims(self, at: Selection) -> bool:
        if _conversion_at(at) or _implied_at(at):
            return True
        return any(at.column in each.columns for each in _spelled_on(at))

    def draw(
        self,
        at: Selection,
        attribute: str | None = None,
        shape: str | Sequence[int] | None = None,
        level: Level | None = None,
        subgroup: int | None = None,
    ) -> ViewBlock:
        if attribute is None and shape is None and (sides := _conversion_at(at)):
            return conversion_between(*sides, level, height=260)
        found = _selected(at)
        text, own_shape = found or ("", None)
        return explorer(
            text if attribute is None else attribute,
            own_shape if shape is None else shape,
            level,
            subgroup,
            height=260,
            absence=f"{at.value} has no layout in this stage." if at.value else "",
        )

    def saved(self, stage: int) -> Iterator[Selection]:
        program = self.session.programs[stage]
        lines = program.text.split("\n") if _families_in(program.text) else []
        for number, line in enumerate(lines, 1):
            at = Selection(stage, program, number)
            if "#" in line and (spelled := _spelled_on(at)):
                yield from (replace(at, column=each.columns.start) for each in spelled)
                if result := re.match(r"\s*(%[\w$.-]+)", line):
                    yield replace(at, value=result[1])


def _families_in(text: str) -> list[LayoutFamily]:
    return [family for family in FAMILIES if family.is_in(text)]


def _op_at(at: Selection) -> Op | None:
    try:
        return at.op
    except WorkbenchError:  # another tool's text need not parse here
        return None


def _conversion_at(at: Selection) -> tuple[Written, Written] | None:
    """The two sides of the op on the line, unless one of its operands or layouts was clicked."""
    spelled = _spelled_on(at)
    if not spelled or any(at.column in each.columns for each in spelled):
        return None
    op = _op_at(at)
    if op is None or (at.value and at.ssa not in op.results):
        return None
    return spelled[0].family.converted_by(op)


def _implied_at(at: Selection) -> Written | None:
    """A layout that the IR does not spell: that of the value clicked, or of the op's result."""
    families = [each for each in FAMILIES if not each.is_spelled and each.is_in(at.program.text)]
    if not families or not (op := _op_at(at)):
        return None
    is_on_name = (at.word or "").strip('"') == op.name
    values = [at.ssa] if at.ssa else op.results[:is_on_name]
    found = (each.of_value(value, at.program.module) for each in families for value in values)
    return next(filter(None, found), None)


def _selected(at: Selection) -> Written | None:
    if implied := _implied_at(at):
        return implied
    if at.value:
        families = _families_in(at.program.text)
        found = (each.of_value(at.ssa, at.program.module) for each in families if at.ssa)
        return next(filter(None, found), None)
    spelled = _spelled_on(at)
    for columns, text, family in [each for each in spelled if at.column in each.columns] or spelled:
        return family.on_line(text, at.text[: columns.start], _op_at(at))
    return None


def _spelled_on(at: Selection) -> list[_Spelled]:
    """Each outermost layout, or alias of one, on the line."""
    found: list[_Spelled] = []
    for start in _START.finditer(at.text):
        if found and start.start() < found[-1].columns.stop:
            continue
        end, depth = start.end(), start[0].count("<")
        while depth and end < len(at.text):
            depth += {"<": 1, ">": -1}.get(at.text[end], 0)
            end += 1
        text = _expand_aliases(at.text[start.start() : end], at.program.text)
        columns = range(start.start(), end + 1)
        found += [_Spelled(columns, text, each) for each in FAMILIES if each.opening.match(text)]
    return found


def _expand_aliases(text: str, program: str) -> str:
    def expand(alias: re.Match[str]) -> str:
        definition = re.search(rf"^{alias[0]} = (#.*)", program, re.MULTILINE)
        # Only what stands before a definition can be used in it.
        return _expand_aliases(definition[1], program[: definition.start()]) if definition else ""

    return re.sub(_ALIAS, expand, text)
