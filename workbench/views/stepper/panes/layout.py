"""The layout that was clicked in the IR: an attribute, an alias, or a value that has one."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from workbench.errors import WorkbenchError
from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.layouts import Level, find_layout
from workbench.views.blocks import ViewBlock
from workbench.views.of_ir.layout import explorer
from workbench.views.stepper.pane import Pane, Selection

_START = re.compile(r"#xegpu\.(?:layout|slice)<|#\w+\b(?![.<])")
_DESCRIPTOR = re.compile(r"!xegpu\.(?:tensor|mem)_desc<((?:\d+x)*)")
_OPERAND_KEYS = {"layout_a": 0, "layout_b": 1, "layout_cd": 2, "input_layout": 0}


class _Found(NamedTuple):
    attribute: str
    shape: tuple[int, ...] | None


class LayoutPane(Pane):
    title = "Layout"
    order = 10
    is_repeatable = True
    fleeting = ("attribute", "shape")

    def applies(self) -> bool:
        return self.session.programs[0].stage.snapshot.build == "upstream"

    def claims(self, at: Selection) -> bool:
        return at.column is not None and any(at.column in span for span, _ in _written_on(at))

    def draw(
        self,
        at: Selection,
        attribute: str | None = None,
        shape: str | Sequence[int] | None = None,
        level: Level | None = None,
        subgroup: int | None = None,
    ) -> ViewBlock:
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
        for number, line in enumerate(program.text.split("\n") if _has_any(program) else (), 1):
            at = Selection(stage, program, number)
            if "#" in line and (written := _written_on(at)):
                yield from (replace(at, column=span.start) for span, _ in written)
                if result := re.match(r"\s*(%[\w$.-]+)", line):
                    yield replace(at, value=result[1])


def _has_any(program: Any) -> bool:
    return "#xegpu.layout" in program.text


def _selected(at: Selection) -> _Found | None:
    if not _has_any(at.program):
        return None
    if at.value:
        return _of_value(at.ssa, at.program.module) if at.ssa else None
    written = _written_on(at)
    clicked = [each for each in written if at.column in each[0]]
    for span, attribute in clicked or written:
        return _Found(attribute, _shape_at(at, at.text[: span.start], attribute))
    return None


def _written_on(at: Selection) -> list[tuple[range, str]]:
    """Where each outermost layout or alias of one stands on the line, and its full text."""
    found: list[tuple[range, str]] = []
    for start in _START.finditer(at.text):
        if found and start.start() < found[-1][0].stop:
            continue
        end, depth = start.end(), start[0].count("<")
        while depth and end < len(at.text):
            depth += {"<": 1, ">": -1}.get(at.text[end], 0)
            end += 1
        text = _without_aliases(at.text[start.start() : end], at.program.text)
        if text.startswith(("#xegpu.layout<", "#xegpu.slice<")):
            found.append((range(start.start(), end + 1), text))
    return found


def _without_aliases(text: str, program: str) -> str:
    def expanded(alias: re.Match[str]) -> str:
        definition = re.search(rf"^{alias[0]} = (#xegpu\..*)", program, re.MULTILINE)
        # Only what stands before a definition can be used in it.
        return _without_aliases(definition[1], program[: definition.start()]) if definition else ""

    return re.sub(r"#\w+\b(?![.<])", expanded, text)


def _shape_at(at: Selection, before: str, attribute: str) -> tuple[int, ...] | None:
    """The shape that a layout applies to, told by the text before it on its line."""
    key = re.search(r"(\w+) = $", before)
    if not key:
        descriptors = _DESCRIPTOR.findall(before)
        return integers_in(descriptors[-1].replace("x", " ")) if descriptors else None
    try:
        op = at.op
    except WorkbenchError:  # another tool's text need not parse here
        op = None
    if op is None:
        return None
    if numbered := re.fullmatch(r"layout_(result|operand)_(\d+)", key[1]):
        values = (op.results if numbered[1] == "result" else op.operands)[int(numbered[2]) :][:1]
    else:
        values = op.operands[_OPERAND_KEYS[key[1]] :][:1] if key[1] in _OPERAND_KEYS else []
        values += [*op.results, *op.operands]
    parsed = find_layout(attribute)
    shapes = [shape for shape in map(_shape_of, values) if shape is not None]
    fitting = [shape for shape in shapes if parsed and len(shape) == parsed.rank]
    return next(iter(fitting or shapes), None)


def _shape_of(value: Value) -> tuple[int, ...] | None:
    if descriptor := _DESCRIPTOR.match(value.type.text):
        return integers_in(descriptor[1].replace("x", " "))
    return getattr(value.type, "shape", None) if value.type.text.startswith("vector") else None


def _of_value(value: Value, module: Op) -> _Found | None:
    if (shape := _shape_of(value)) is None:
        return None
    for candidate in _candidates(value, module):
        if found := find_layout(str(candidate)):
            return _Found(str(found), shape)
    return None


def _candidates(value: Value, module: Op) -> Iterator[Any]:
    """All that may hold the value's layout, the most direct first."""
    yield value.type
    if isinstance(op := value.owner, Op):
        for key in (f"layout_result_{value.index}", "layout", "target_layout", "layout_cd"):
            yield op.attributes.get(key)
        if op.name.startswith("xegpu.load"):
            yield op.operands[0].type
    elif op.parent.name == "scf.for" and value.index:
        yield op.parent.attributes.get(f"layout_result_{value.index - 1}")
    for user in module.walk():
        for position, operand in enumerate(user.operands):
            if operand is value:
                yield user.attributes.get(f"layout_operand_{position}")
                keys = (key for key, at in _OPERAND_KEYS.items() if at == position)
                yield from map(user.attributes.get, keys)
                if user.name.startswith("xegpu.store") and position == 0:
                    yield from (user.attributes.get("layout"), user.operands[1].type)
