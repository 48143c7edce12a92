"""From a verdict in the stepper to the witness, the rewrite and a reduced lit test."""

from playwright.sync_api import expect

import workbench as wb
from tests.browser.support import button, downloaded, eventually, selected
from tests.support import CASES

# MLIR 22.1.8 folds the two casts away, though the first one truncates.
BURIED = """func.func @wrap(%position: index, %other: i32) -> (i32, index) {
  %twice = arith.addi %other, %other : i32
  %square = arith.muli %twice, %twice : i32
  %mixed = arith.xori %square, %other : i32
  %short = arith.index_cast %position : index to i16
  %back = arith.index_cast %short : i16 to index
  return %mixed, %back : i32, index
}"""
WRONG = f"import workbench as wb; trace = wb.load({BURIED!r}).lower('cse,canonicalize')"
PAUSE_ONCE_SMALLER = """import time
from unittest.mock import patch
from workbench.views.kit.progress import Activity
pauses = []
def pause(activity, share):
    while activity.label == "Reducing" and share > 0.1: pauses.append(time.sleep(0.05))
paused = patch.object(Activity, "report", pause)
paused.start()"""


def test_a_check_leads_to_the_witness_the_rewrite_and_a_small_lit_test(lab, page, tmp_path):
    output = lab.run(WRONG, "trace.view()")
    pane = output.locator(".wb-pane")
    button(output, "Check").click()
    expect(selected(output)).to_contain_text("canonicalize")
    expect(pane).to_contain_text("Witness: @wrap(")
    pane.get_by_text("The rewrite: ").click()
    expect(pane.locator(".cm-line.wb-removed").first).to_contain_text("arith.index_cast")
    assert "arith.xori" in downloaded(lab.page, button(pane, "Download the reproducer"))

    button(pane, "Reduce").click()
    expect(pane).to_contain_text("and 2 passes to 1.")
    test = downloaded(lab.page, button(pane, "Download the lit test"))
    assert "CHECK" in test and "arith.xori" not in test
    assert wb.load(test).lower().check().verdict == "differs"

    (tmp_path / "saved.html").write_text(downloaded(lab.page, button(output, "Save page")))
    page.goto((tmp_path / "saved.html").as_uri())
    assert downloaded(page, button(page, "Download the lit test")) == test
    page.get_by_role("tab", name="Verdict").click()
    expect(page.locator(".wb-pane")).to_contain_text("The rewrite: ")
    expect(button(page, "Reduce")).to_be_hidden()

    output.get_by_label("Pipeline").fill("cse")
    button(output, "Lower").click()
    expect(pane).to_contain_text("no check has found a wrong answer")


def test_a_stopped_reduction_keeps_the_smallest_so_far(lab):
    output = lab.run(WRONG, PAUSE_ONCE_SMALLER, "trace.check(); trace.view(pane='Reduce')")
    try:
        button(output, "Reduce").click()
        eventually(lab, "bool(pauses)", "True")
        expect(output.locator(".wb-progress")).to_contain_text("Reducing: ")
        button(output, "Stop").click()
        expect(output).to_contain_text("until it was interrupted")
    finally:
        lab.evaluate("paused.stop()")
    test = downloaded(lab.page, button(output, "Download the lit test"))
    assert wb.load(test).lower().check().verdict == "differs"
    button(output, "Reduce again").click()
    expect(output).to_contain_text("and 2 passes to 1.")


def test_a_failed_pass_is_reduced(lab):
    case = str(CASES / "failing" / "masked-read.mlir")
    output = lab.run(f"import workbench as wb; wb.load({case!r}).lower('convert-vector-to-xegpu')")
    button(output, "Reduce").click()
    test = downloaded(lab.page, button(output, "Download the lit test"))
    assert "@count_up" not in test
    assert "vector.mask" in wb.load(test).lower().failure.message


def test_same_says_what_was_tried_and_links_to_lines_that_never_ran(lab):
    source = """func.func @main(%x: i32) -> i32 {
      %never = arith.cmpi ne, %x, %x : i32
      %y = scf.if %never -> i32 {
        %big = arith.maxsi %x, %x : i32
        %up = arith.ceildivui %big, %x : i32
        scf.yield %up : i32
      } else {
        scf.yield %x : i32
      }
      return %y : i32
    }"""
    output = lab.run(f"import workbench as wb; wb.load({source!r}).lower('convert-scf-to-cf')")
    button(output, "Check").click()
    output.get_by_role("button", name="✓ same").click()
    expect(output.locator(".wb-pane")).to_contain_text("inputs of @main")
    output.get_by_role("button", name="never ran").click()
    expect(selected(output)).to_contain_text("convert-scf-to-cf")


def test_an_undefined_block_access_is_pointed_out(lab):
    source = """func.func @main(%narrow: memref<8x18xf16>) {
      %tile = xegpu.create_nd_tdesc %narrow : memref<8x18xf16> -> !xegpu.tensor_desc<8x16xf16>
      %v = xegpu.load_nd %tile[0, 0] : !xegpu.tensor_desc<8x16xf16> -> vector<8x16xf16>
      return
    }"""
    output = lab.run(f"import workbench as wb; wb.load({source!r}).lower('symbol-dce')")
    expect(selected(output)).to_contain_text("! 1")
    expect(output.locator(".wb-notices")).to_contain_text("width is 36 bytes")
