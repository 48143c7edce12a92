import re

from playwright.sync_api import expect

from tests.browser.support import MARKUP, cell_text, click_token, ir, selected
from tests.lowering.foreign.test_dump_log import TOY
from tests.lowering.programs import SUMS, TILE, match, matmul, script, suppressed, vectorize
from tests.support import CASES

MATCH = match("%mm", "linalg.matmul")
LOWERED = (
    f"import workbench as wb; trace = wb.load({SUMS!r}).lower('canonicalize,convert-arith-to-llvm')"
)


def scripted(program, *lines):
    return f"import workbench as wb; trace = wb.load({program!r}).lower(script={script(*lines)!r})"


def lit(output):
    return ir(output).locator(".cm-line.wb-lit")


def test_a_script_unfolds_with_its_handles_lit_and_its_hidden_failure_shown(lab):
    source = scripted(matmul(10, 8, 8), *suppressed(MATCH, TILE, vectorize("%tile")))
    output = lab.run(source, "trace.view(stage=1)")
    expect(output.locator(".wb-notices")).to_contain_text("Attempted to vectorize, but failed")
    steps = output.locator(".wb-substage")
    expect(steps).to_have_count(3)
    steps.nth(1).click()
    expect(output).to_contain_text("%loops#1")
    expect(lit(output)).to_have_text(
        [re.compile(op) for op in ("scf.for", "scf.for", "linalg.matmul")]
    )


def test_why_not_gives_the_pattern_and_its_reason(lab):
    path = str(CASES / "unchanged" / "column-read.mlir")
    source = f"import workbench as wb; trace = wb.load({path!r}).lower('convert-vector-to-xegpu')"
    output = lab.run(source, "trace.view(stage=1, pane='Why not')")
    expect(output.locator(".wb-pane")).to_contain_text("Only the innermost dimensions")
    expect(lit(output)).to_contain_text("vector.transfer_read")


def test_a_pass_unfolds_into_rewrites_when_asked(lab):
    output = lab.run(LOWERED, "trace.view(stage=1, pane='Ops')")
    expect(output.locator(".wb-pane tr", has_text="arith.addi")).to_contain_text("-2")
    output.get_by_role("button", name="Unfold rewrites").click()
    output.locator(".wb-substage", has_text="AddIAddConstant").click()
    expect(ir(output).locator(".cm-line.wb-added").first).to_contain_text("constant 3")


def test_a_click_on_an_op_shows_its_origins_and_hovering_its_meaning(lab):
    output = lab.run(LOWERED, "trace.view(stage=2)")
    click_token(output, "llvm.mul", "llvm.mul")
    pane = output.locator(".wb-pane")
    expect(pane).to_contain_text("<string>:8: %p = arith.muli %z, %c2")
    pane.locator("tr", has_text="input").click()
    expect(selected(output)).to_contain_text("input")
    expect(lit(output)).to_contain_text("arith.muli")
    ir(output).get_by_text("arith.muli", exact=True).hover()
    expect(lab.page.locator(".cm-tooltip")).to_contain_text("Multiplies two integers")


def test_the_graph_and_the_ir_follow_each_other(lab):
    output = lab.run(LOWERED, "view = trace.view(pane='Data flow'); view")
    pane = output.locator(".wb-pane")
    pane.locator(".wb-clickable", has_text="%1 = arith.addi").click()
    expect(ir(output).locator(".cm-line.wb-at")).to_contain_text("%1 = arith.addi")
    ir(output).locator(".cm-line", has_text="%0 = arith.addi").get_by_text(
        "i32", exact=True
    ).click()
    expect(pane.locator("svg .wb-chosen")).to_contain_text("%0 = arith.addi")
    pane.get_by_role("combobox").select_option(label="what the selection is made from")
    expect(pane.locator(".wb-clickable")).to_have_count(3)


def test_a_graph_by_itself_lights_the_line_of_a_node(lab):
    output = lab.run(LOWERED, "trace[0].graph()")
    output.locator(".wb-clickable", has_text="arith.muli").click()
    expect(output.locator(".cm-line.wb-lit")).to_contain_text("arith.muli")


def test_a_block_argument_in_a_graph_leads_to_its_block(lab):
    source = """func.func @f(%c: i1, %a: i32, %b: f32) -> (i32, f32) {
      %r:2 = scf.if %c -> (i32, f32) { scf.yield %a, %b : i32, f32 } else {
        %twice = arith.addi %a, %a : i32
        scf.yield %twice, %b : i32, f32
      }
      return %r#0, %r#1 : i32, f32
    }"""
    lowered = f"wb.load({source!r}).lower('convert-scf-to-cf')"
    output = lab.run("import workbench as wb", f"{lowered}[-1].graph()")
    output.locator(".wb-clickable", has_text="%1").click()
    expect(output.locator(".cm-line.wb-lit")).to_contain_text("^bb3(%1: i32")


def test_an_iteration_space_shows_which_element_each_point_reads(lab):
    output = lab.run(f"import workbench as wb; wb.load({matmul(2, 3, 4)!r}).iteration_space()")
    grids = output.locator(".wb-grid")
    expect(grids).to_have_count(3)
    assert "%arg1[0,1]" in cell_text(grids.nth(1), "ArrowDown")
    grids.nth(1).locator("canvas").press("Enter")
    expect(grids).to_have_count(6)


def test_masks_are_drawn_for_the_tile_that_overhangs(lab):
    source = scripted(
        matmul(6, 4, 4),
        MATCH,
        TILE,
        vectorize("%tile", "vector_sizes [4, 4, 4] {create_named_contraction}"),
    )
    output = lab.run(source, "trace[1].iteration_space('vector.transfer_read')")
    assert "masked off" in cell_text(output.locator(".wb-grid").first, "ArrowDown", "ArrowDown")
    assert "masked off" not in cell_text(output.locator(".wb-grid").first, "ArrowDown")


def test_a_log_of_an_unknown_dialect_is_stepped_and_diffed(lab):
    output = lab.run(f"import workbench as wb; wb.load({TOY!r}).view(stage=1)")
    expect(ir(output).locator(".cm-line.wb-removed").first).to_contain_text("tensor<*xf64>")
    click_token(output, "toy.transpose", "toy.transpose")
    expect(output.locator(".wb-pane")).to_contain_text("matched by structure")


def test_a_quiz_scores_and_explains(lab):
    output = lab.run(f"""import workbench as wb
wb.quiz(wb.Question("One and one?", ["two", "three"], "two", "Count them."),
        wb.Question("Text or markup?", [{MARKUP!r}, "text"], 1, "It stays text."))""")
    expect(output).to_contain_text("0 / 2 correct")
    expect(output).not_to_contain_text("Count them.")
    output.get_by_role("button", name="a) two").click()
    output.get_by_role("button", name=MARKUP).click()
    for shown in ("1 / 2 correct", "Count them.", "The answer is b) text", MARKUP):
        expect(output).to_contain_text(shown)
    output.get_by_role("button", name="Start again").click()
    expect(output).to_contain_text("0 / 2 correct")
