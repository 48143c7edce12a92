import re

from playwright.sync_api import expect

from tests.browser.lab import RUN_CELLS
from tests.browser.support import (
    ENDLESS,
    MARKUP,
    button,
    cell_text,
    click_token,
    downloaded,
    ir,
    selected,
)
from tests.support import CASES

WB = "import workbench as wb"
CASE = str(CASES / "wrong" / "wg-splat-round-robin.mlir")
WRONG = f"{WB}; trace = wb.load({CASE!r}).lower('xegpu-wg-to-sg-distribute,cse')"


def test_a_run_shows_its_output_as_text_and_its_results_as_grids(lab):
    source = f"""func.func @main() -> vector<2xi32> {{
      vector.print str "{MARKUP}"
      %v = arith.constant dense<[7, 8]> : vector<2xi32>
      return %v : vector<2xi32>
    }}"""
    output = lab.run(f"{WB}; wb.load({source!r}).run()")
    expect(output).to_contain_text("No faults on the interpreter")
    expect(output).to_contain_text(MARKUP)
    assert cell_text(output.locator(".wb-grid"), "ArrowRight") == "[1]  8"


def test_a_race_draws_both_accesses(lab):
    output = lab.run(f"{WB}; wb.example('slm-missing-barrier').lower()[-1].run().faults[0]")
    expect(output.locator("tbody tr")).to_contain_text(["xegpu.store", "xegpu.load"])
    expect(output.locator(".wb-grid canvas[data-painted]")).to_be_visible()
    expect(output.locator(".wb-code")).to_contain_text("xegpu.load")


def test_a_long_run_in_a_cell_shows_progress_and_stops_by_its_button(lab):
    lab.run(f"{WB}; import ipywidgets; ipywidgets.Button()")
    cell = f"try: wb.load({ENDLESS!r}).run()\nexcept KeyboardInterrupt: print('stopped')"
    lab.page.evaluate(f"cells => void ({RUN_CELLS})(cells)", [cell])
    output = lab.current.locator(".jp-Cell-outputArea").last
    expect(output).to_contain_text("Running: ")
    button(output, "Stop").click()
    expect(output).to_have_text("stopped")


def test_a_report_names_the_writer_of_a_wrong_cell_and_gives_the_reproducer(lab):
    output = lab.run(WRONG, "report = trace.check(); report")
    expect(output.locator("tr.wb-chosen")).to_contain_text("the first bad pass")
    difference = output.locator(".wb-grid", has_text="Difference")
    cell_text(difference)
    expect(output.locator(".wb-tip:visible")).to_have_count(3)
    difference.locator("canvas").press("Enter")
    expect(output.locator(".wb-table", has_text="Written by")).to_contain_text("subgroup 0")
    saved = downloaded(lab.page, button(output, "Download the reproducer"))
    assert lab.evaluate(f"report.reproducer == {saved!r}") == "True"


def test_the_run_pane_checks_all_stages_and_leads_to_the_bad_one(lab):
    output = lab.run(WRONG, "trace.view(pane='Run')")
    output.get_by_role("button", name="Check all stages").click()
    output.get_by_role("button", name="Show it beside the input").click()
    expect(selected(output)).to_contain_text("xegpu-wg-to-sg-distribute")
    expect(output.locator(".wb-grid", has_text="Difference")).to_be_visible()


def test_scrubbing_lights_up_cells_and_the_model_can_be_changed(lab):
    output = lab.run(f"{WB}; wb.example('slm-add').lower()[-1].run().memory()")
    expect(output).to_contain_text("xegpu.load_nd reads %arg0 in 1 message, 256 bytes, 4 cache")
    output.get_by_text("The cost model").click()
    output.get_by_label("Bytes in a cache line").fill("128")
    output.get_by_label("Bytes in a cache line").press("Enter")
    expect(output).to_contain_text("xegpu.load_nd reads %arg0 in 1 message, 256 bytes, 2 cache")
    output.get_by_role("slider").fill("2")
    expect(output).to_contain_text("xegpu.store writes %alloc (SLM)")
    shared = output.locator(".wb-grid", has_text="(SLM)")
    assert cell_text(shared, "ArrowDown", "ArrowRight") == "[1, 1]  lane 1"
    expect(output).to_contain_text("The way of 4 chunks")


def test_the_timeline_and_the_ir_select_each_other(lab):
    output = lab.run(
        f"{WB}; stepper = wb.example('slm-add').lower().view(stage=1, pane='Memory')", "stepper"
    )
    timeline = output.locator(".wb-timeline canvas[data-painted]")
    timeline.click(position={"x": timeline.bounding_box()["width"] - 2, "y": 10})
    expect(output).to_contain_text("xegpu.store_nd writes %arg2")
    expect(ir(output)).to_contain_text("xegpu.store_nd")
    chosen = "'store_nd' in stepper.subject[1].text.splitlines()[stepper.line - 1]"
    assert lab.evaluate(chosen) == "True"
    click_token(output, "xegpu.load_nd %0", "xegpu.load_nd")
    expect(output).to_contain_text("xegpu.load_nd reads %arg0")


def test_the_limits_of_shared_memory_list_each_legal_alternative(lab):
    output = lab.run(f"{WB}; wb.example('slm-illegal').check_slm()")
    expect(output.locator("tr.wb-bad")).to_have_count(3)
    expect(output.locator("tr.wb-bad").first).to_contain_text("use 2 loads, scattered, of 32")


def test_measured_times_show_with_their_spread_and_are_measured_again_once(lab):
    variants = "{name: wb.example('slm-add-block') for name in 'ab'}"
    output = lab.run(f"{WB}; measured = wb.measure({variants}, on='interpreter'); measured")
    expect(output.locator("tbody tr").last).to_contain_text(re.compile(r"ms \(.* to .*\)"))
    lab.evaluate("(first := measured.first)")
    button(output, "Measure again").click()
    lab.settle(output)
    assert lab.evaluate("measured.first is first") == "False"
    expect(output).to_contain_text(lab.evaluate("measured.first.spread").strip("'"))
