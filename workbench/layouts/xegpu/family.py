"""Finds XeGPU's layouts in IR, with the shapes that they apply to."""

import re
from collections.abc import Iterator
from typing import Any

from workbench.ir.model import Op, Value
from workbench.ir.syntax import integers_in
from workbench.layouts.family import LayoutFamily, ShapeGiven, Written
from workbench.layouts.xegpu.layout import Layout, read_layout
from workbench.layouts.xegpu.parsing import find_layout

_DESCRIPTOR = re.compile(r"!xegpu\.(?:tensor|mem)_desc<((?:\d+x)*)")
_OPERAND_KEYS = {"layout_a": 0, "layout_b": 1, "layout_cd": 2, "input_layout": 0}


class XegpuLayouts(LayoutFamily):
    opening = re.compile(r"#xegpu\.(?:layout|slice)<")

    def read(self, text: str, shape: ShapeGiven) -> Layout:
        return read_layout(text, shape)

    def of_value(self, value: Value, module: Op) -> Written | None:
        if (shape := _shape_of(value)) is None:
            return None
        found = (find_layout(str(candidate)) for candidate in _candidates(value, module))
        return next((Written(str(attribute), shape) for attribute in found if attribute), None)

    def on_line(self, attribute: str, before: str, op: Op | None) -> Written:
        return Written(attribute, _shape_at(op, before, attribute))


FAMILY = XegpuLayouts()


def _shape_at(op: Op | None, before: str, attribute: str) -> tuple[int, ...] | None:
    """The shape that a layout applies to, told by the text before it on its line."""
    key = re.search(r"(\w+) = $", before)
    if not key:
        descriptors = _DESCRIPTOR.findall(before)
        return integers_in(descriptors[-1].replace("x", " ")) if descriptors else None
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
