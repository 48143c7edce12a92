import pytest

import workbench as wb
from workbench.errors import WorkbenchError
from workbench.layouts import find_layout, parse_layout

PLAIN = "#xegpu.layout<sg_layout = [4, 2, 6], sg_data = [1, 1, 32]>"


def test_aliases_comments_and_any_order_of_fields():
    pasted = """
      #abc = #xegpu.layout<sg_data=[1,1,32], sg_layout=[4,2,6]>  // the parent
      #ab = #xegpu.slice<#abc, dims = [2]>
      #xegpu.slice<#ab, dims = [0]>"""
    found = parse_layout(pasted)
    assert str(found) == f"#xegpu.slice<#xegpu.slice<{PLAIN}, dims = [2]>, dims = [0]>"
    assert (found.axes, found.effective("sg_layout"), found.subgroups) == ((1,), (2,), 48)


def test_a_lone_definition_is_its_layout():
    assert str(parse_layout(f"#a = {PLAIN}")) == PLAIN


def test_a_layout_is_found_inside_a_type():
    assert str(find_layout(f"!xegpu.tensor_desc<4x2x192xf16, {PLAIN}>")) == PLAIN
    assert find_layout("vector<4xf32>") is None


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "expected a layout such as"),
        ("sg_layout = [2]", "expected a layout such as"),
        ("#xegpu.slice<#a, dims = [0]>", "#a is not defined"),
        (f"#xegpu.slice<{PLAIN}, 3>", "expected `dims`"),
        (f"#xegpu.slice<{PLAIN}, dims = [3]>", "has rank 3"),
        (f"#xegpu.slice<{PLAIN}, dims = [1, 1]>", "different axes"),
        ("#xegpu.layout<sg_layot = [2]>", "expected sg_layout\\."),
        ("#xegpu.layout<sg_layout = [2], sg_layout = [2]>", "twice"),
        ("#xegpu.layout<sg_layout = [2", "expected `,` or `]`"),
        ("#xegpu.layout<sg_layout = [2.5]>", "whole number"),
        ("#xegpu.layout<sg_layout = [0]>", "positive"),
        ("#xegpu.layout<sg_layout = []>", "at least one of"),
        ("#xegpu.layout<sg_layout = [2], sg_data = [2, 2]>", "as many entries"),
        ("#xegpu.layout<inst_data = [2], lane_data = [2]>", "needs lane_layout"),
        ("#xegpu.layout<sg_layout = [2, 2], order = [1, 1]>", "each axis"),
        pytest.param("#xegpu.slice<" * 5000 + PLAIN, "nested more than", id="deep"),
    ],
)
def test_bad_text_is_refused_with_the_reason(text, reason):
    with pytest.raises(WorkbenchError, match=reason):
        parse_layout(text)


def test_an_error_points_at_its_place():
    with pytest.raises(WorkbenchError) as caught:
        parse_layout(f"#a = {PLAIN}\n#xegpu.slice<#b, dims = [0]>")
    assert caught.value.line == 2
    assert caught.value.message.endswith("    #xegpu.slice<#b, dims = [0]>\n" + " " * 17 + "^")


def test_a_descriptor_type_gives_its_shape():
    type_ = "!xegpu.tensor_desc<16x32xf16, #xegpu.layout<sg_layout = [2, 2]>>"
    assert wb.layout(type_).tile("subgroup") == (8, 16)


def test_a_descriptor_type_gives_its_layout():
    attribute = "#xegpu.layout<lane_layout = [1, 16], lane_data = [1, 1]>"
    layout = wb.layout(f"!xegpu.tensor_desc<8x16xf16, {attribute}>", shape=(8, 16))
    assert str(layout.attribute) == attribute
