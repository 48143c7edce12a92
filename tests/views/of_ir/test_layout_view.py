import re

import numpy as np
import pytest

import workbench as wb
from workbench.ir.snapshot import Snapshot
from workbench.lowering.stage import Stage
from workbench.views.blocks import Field, Text, walk
from workbench.views.grid import Grid
from workbench.views.of_ir.layout import LayoutView, owners_text
from workbench.views.stepper.stepper import Stepper

PARENT = "#xegpu.layout<sg_layout = [4, 2], sg_data = [2, 8]>"
PROGRAM = f"""
func.func @f(%m: memref<16x16xf16>) {{
  %step = vector.step {{layout_result_0 = #xegpu.slice<{PARENT}, dims = [1]>}} : vector<8xindex>
  %d = xegpu.create_nd_tdesc %m : memref<16x16xf16> -> !xegpu.tensor_desc<16x16xf16, {PARENT}>
  %v = xegpu.load_nd %d[0, 0] : !xegpu.tensor_desc<16x16xf16, {PARENT}> -> vector<16x16xf16>
  %plain = arith.constant dense<1> : vector<4xi32>
  return
}}"""


def of_kind(block, kind):
    return [found for found in walk(block) if isinstance(found, kind)]


def test_a_slice_lists_every_sharer_beside_its_parent():
    drawn = LayoutView(wb.layout(f"#xegpu.slice<{PARENT}, dims = [0]>", 16)).draw()
    own, parent = of_kind(drawn, Grid)
    assert [own.label(n) for n in own.numbers[[0, 8]]] == ["0,2,4,6", "1,3,5,7"]
    assert own.members[1] == [1, 3, 5, 7]
    assert np.array_equal(parent.numbers, np.arange(8).reshape(4, 2).repeat(2, 0).repeat(8, 1))


def test_an_inner_level_can_be_seen_for_one_subgroup():
    text = "#xegpu.layout<sg_layout = [2, 1], sg_data = [8, 16], inst_data = [4, 16]>"
    (grid,) = of_kind(
        LayoutView(wb.layout(text, (16, 16))).draw(level="instruction", subgroup=1), Grid
    )
    assert grid.numbers[:, 0].tolist() == [0] * 4 + [1] * 4 + [0] * 4 + [1] * 4
    assert grid.marked_cells(grid.marks[0]).tolist() == list(range(128, 256))


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        ({"shape": "15x16"}, "does not fit"),
        ({"attribute": "#xegpu.layout<sg>"}, "Cannot read"),
        ({"shape": "65536x65536"}, "too large"),
    ],
)
def test_what_is_typed_stays_beside_the_reason_for_refusing_it(edit, reason):
    drawn = LayoutView(wb.layout(PARENT, (16, 16))).draw(**edit)
    assert reason in of_kind(drawn, Text)[0].text
    assert set(edit.values()) <= {field.value for field in of_kind(drawn, Field)}


def test_owners_are_abridged_without_loss():
    assert owners_text([0, 1, 2, 3, 8, 9]) == "0–3,8,9"
    assert owners_text(range(0, 48, 6)) == "0,6,…,42"


def clicked(program, line, token, **more):
    number, text = next(
        (n, text) for n, text in enumerate(program.text.split("\n"), 1) if line in text
    )
    at = {"stage": 0, "line": number, "column": text.index(token), **more}
    stepper = Stepper(program)
    return stepper.claim(at), [
        field.value for field in of_kind(stepper.pane("Layout", at, {}), Field)
    ]


def test_a_click_finds_the_layout_and_the_shape_that_it_is_on():
    program = wb.load(PROGRAM)
    assert clicked(program, "vector.step", "sg_data") == (
        "Layout",
        [f"#xegpu.slice<{PARENT}, dims = [1]>", "8"],
    )
    assert clicked(program, "create_nd", "#xegpu") == ("Layout", [PARENT, "16x16"])
    loaded = re.search(r"(%\w+) = xegpu.load_nd", program.text)[1]
    assert clicked(program, "load_nd", loaded, value=loaded) == ("Values", [PARENT, "16x16"])
    assert clicked(program, "dense<1>", "%cst", value="%cst") == ("Values", ["", ""])


def test_an_alias_in_another_tools_text_is_followed():
    body = "func.func @f() {\n  %0 = vector.step {layout_result_0 = #rows} : vector<8xindex>\n  return\n}"
    text = f"#all = {PARENT}\n#rows = #xegpu.slice<#all, dims = [1]>\nmodule {{\n{body}\n}}\n"
    assert clicked(
        wb.Program(Stage(Snapshot(text.encode()), "dump", text)), "vector.step", "#rows"
    ) == (
        "Layout",
        [f"#xegpu.slice<{PARENT}, dims = [1]>", "8"],
    )
