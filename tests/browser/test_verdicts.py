"""A verdict on screen is for the inputs that the controls beside it say."""

from playwright.sync_api import expect

from tests.browser.support import button, cell_text, selected

# The two differ only in workgroup 1 of @kernel, and only where the buffer does not hold 0 or 1.
KERNEL = """func.func @other() { return }
func.func @kernel(%%out: memref<2xi32>) {
  %%x = gpu.block_id x
  %%id = arith.index_cast %%x : index to i32
  %%old = memref.load %%out[%%x] : memref<2xi32>
  %%new = arith.%s %%old, %%id : i32
  memref.store %%new, %%out[%%x] : memref<2xi32>
  return
}"""
PAIR = f"""import numpy as np, workbench as wb
trace = wb.Trace.of(wb.load({KERNEL % "addi"!r}), wb.load({KERNEL % "subi"!r}))"""


def verdict(output):
    return output.locator(".wb-verdict")


def test_a_verdict_goes_when_the_grid_changes_and_check_takes_the_typed_one(lab):
    output = lab.run(PAIR, "trace.view(grid=1)")
    output.get_by_label("Function").select_option("kernel")
    button(output, "Check").click()
    expect(verdict(output)).to_have_text("✓ same")
    expect(output.locator(".wb-mark:visible")).to_have_count(2)

    output.get_by_label("Grid").fill("2")
    expect(verdict(output)).to_have_text("")
    expect(output.locator(".wb-mark:visible")).to_have_count(0)
    button(output, "Check").click()
    expect(verdict(output)).to_have_text("≠ differs")
    expect(selected(output)).to_contain_text("differs")

    output.get_by_label("Grid").fill("none")
    button(output, "Check").click()
    expect(output.get_by_role("alert")).to_contain_text("up to three sizes")
    expect(verdict(output)).to_have_text("")


def test_two_steppers_of_one_trace_each_keep_their_own_verdict(lab):
    lab.run(PAIR, *(f"trace.view(entry='kernel', grid={grid})" for grid in (1, 2)))
    steppers = lab.current.locator(".wb-stepper")
    narrow, wide = steppers.nth(0), steppers.nth(1)
    button(narrow, "Check").click()
    expect(verdict(narrow)).to_have_text("✓ same")
    expect(verdict(wide)).to_have_text("")
    button(wide, "Check").click()
    expect(verdict(wide)).to_have_text("≠ differs")
    lab.settle(narrow)
    expect(verdict(narrow)).to_have_text("✓ same")


def test_beside_the_input_are_the_runs_of_the_report(lab):
    check = "trace.check(np.int32([70, 500]), entry='kernel', grid=2)"
    output = lab.run(PAIR, f"{check}; trace.view(stage=0, pane='Run')")
    expect(output.get_by_label("Grid")).to_have_value("2, 1, 1")
    button(output, "Show it beside the input").click()
    assert cell_text(output.locator(".wb-grid", has_text="stage 0:"), "ArrowRight") == "[1]  501"
    assert "499" in cell_text(output.locator(".wb-grid", has_text="stage 1:"), "ArrowRight")
    output.get_by_role("tab", name="Verdict").click()
    output.get_by_text("The witness's arrays").click()
    assert cell_text(output.locator("details .wb-grid"), "ArrowRight") == "[1]  500"
