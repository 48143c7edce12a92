import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.lab import LAPTOP, RUN_CELLS
from tests.browser.support import (
    MARKUP,
    TRACE,
    WITH_MARKUP,
    button,
    cell_text,
    click_token,
    downloaded,
    eventually,
    ir,
    selected,
)
from tests.support import CASES


def test_arrow_keys_step_and_python_follows(lab):
    output = lab.run(
        TRACE,
        "view = trace.view(); seen = []\nview.observe(lambda c: seen.append(c.new), 'stage'); view",
    )
    expect(output.locator(".wb-pass.wb-unchanged")).to_have_text(re.compile("canonicalize"))
    expect(ir(output)).to_contain_text("vector.transfer_read")
    selected(output).click()
    lab.page.keyboard.press("ArrowDown")
    lab.page.keyboard.press("ArrowRight")
    expect(selected(output)).to_contain_text("transfer-to-scatter")
    expect(ir(output).locator(".cm-line.wb-removed", has_text="transfer_read")).to_have_count(1)
    expect(
        ir(output).locator(".cm-line.wb-added .wb-token-op", has_text="vector.step").first
    ).to_be_visible()
    eventually(lab, "(view.stage, seen[-1])", "(2, 2)")

    lab.evaluate("setattr(view, 'stage', -1)")
    expect(selected(output)).to_contain_text("xegpu-wg-to-sg-distribute")
    assert lab.evaluate("view.stage") == "4"
    box = output.locator(".wb-stepper").bounding_box()
    assert box["height"] < 600


def test_a_failed_pass_is_marked_with_its_message(lab):
    path = CASES / "failing" / "masked-read.mlir"
    output = lab.run(
        f"import workbench as wb; trace = wb.load({str(path)!r}).lower('convert-vector-to-xegpu'); trace"
    )
    expect(selected(output)).to_contain_text("failed")
    message = lab.evaluate("trace.failure.message.splitlines()[0][:30]").strip("'\"")
    expect(output.locator(".wb-notices")).to_contain_text(message)
    assert "RUN:" in downloaded(lab.page, button(output, "Download the reproducer"))


def test_the_pipeline_completes_and_is_edited_in_place(lab):
    output = lab.run("import workbench as wb; view = wb.example('scattered-load').view(); view")
    output.get_by_label("Pipeline").click()
    keyboard, completions = lab.page.keyboard, output.locator(".cm-tooltip-autocomplete")
    keyboard.type("cse,transfer-to-sc")
    expect(completions.locator("[aria-selected]")).to_contain_text("transfer-to-scatter")
    completions.locator("[aria-selected]").click()
    keyboard.type("{desc")
    completions.get_by_text("riptors").first.click()
    keyboard.type("true}")
    keyboard.press("Enter")
    output.locator(".wb-pass", has_text="transfer-to-scatter").get_by_text("+").click()
    eventually(lab, "view.subject.pipeline", "'cse,transfer-to-scatter{descriptors=true}'")

    output.get_by_label("Pipeline").fill("canonicalise")
    output.get_by_role("button", name="Lower").click()
    expect(output.get_by_role("alert")).to_contain_text("canonicalize")
    expect(output.locator(".wb-pass")).to_have_count(3)


def test_enter_lowers_what_was_typed_and_tab_completes(lab):
    output = lab.run("import workbench as wb; wb.example('scattered-load')")
    output.get_by_label("Pipeline").click()
    keyboard, completions = lab.page.keyboard, output.locator(".cm-tooltip-autocomplete")
    keyboard.type("ces")
    expect(completions).to_be_visible()
    keyboard.press("Enter")
    expect(output.get_by_role("alert")).to_contain_text("ces")
    expect(output.get_by_label("Pipeline")).to_have_text("ces")

    output.get_by_label("Pipeline").fill("")
    keyboard.type("transfer-to-sc")
    expect(completions.locator("[aria-selected]")).to_contain_text("transfer-to-scatter")
    keyboard.press("Tab")
    expect(output.get_by_label("Pipeline")).to_have_text("transfer-to-scatter")


def test_a_click_on_a_slice_draws_it_beside_its_parent(lab):
    output = lab.run(TRACE, "trace.view(stage=3)")
    click_token(output, "%1 = vector.step", "#xegpu.slice")
    figures = output.locator(".wb-pane .wb-grid")
    expect(figures).to_have_count(3)
    assert cell_text(figures.nth(0), "ArrowRight") == "[1]  subgroups 12–23"
    assert cell_text(figures.nth(1), "ArrowRight") == "[0, 1]  subgroups 6–11"
    output.get_by_label("Shape").fill("3")
    output.get_by_label("Shape").press("Enter")
    expect(output.locator(".wb-pane .wb-bad")).to_contain_text("does not fit 3")


def test_an_offset_vector_shows_its_making_and_where_it_points(lab):
    output = lab.run(TRACE, "trace.view(stage=2, grid=(1, 8, 1))")
    click_token(output, "xegpu.load", "%21")
    pane = output.locator(".wb-pane")
    pane.get_by_label("Workgroup y").fill("3")
    pane.get_by_label("Workgroup y").press("Enter")
    expect(pane).to_contain_text("4608 + 384·i0 + 192·i1 + 32·i2 + 1·i3")
    assert cell_text(pane.locator(".wb-grid").first, "ArrowDown") == "[0, 0, 1, 0]  4640"
    expect(pane).to_contain_text("Where it points in %arg0")
    pane.get_by_role("button", name="× stride").click()
    expect(pane.locator(".wb-title").first).to_have_text("%5 = %1 × 384")


def test_on_a_small_screen_where_it_points_is_in_sight_and_a_fault_is_told(lab):
    lab.page.set_viewport_size({"width": 1280, "height": 720})
    try:
        output = lab.run(TRACE, "trace.view(stage=2, value='%21', grid=(1, 9, 1), y=8)")
        expect(output).to_contain_text("This thread faults in the xegpu.load")
        output.get_by_label("Grid").fill("1, 8")
        output.get_by_label("Grid").press("Enter")
        expect(output).not_to_contain_text("This thread faults")
        lab.settle(output)
        buffer = output.locator(".wb-grid", has_text="Where it points").locator("[data-painted]")
        pane, box = output.locator(".wb-pane").bounding_box(), buffer.bounding_box()
        assert box["y"] + 0.9 * box["height"] < pane["y"] + pane["height"]
    finally:
        lab.page.set_viewport_size(LAPTOP)
    click_token(output, "%1 = vector.step", "%1")
    expect(output).to_contain_text("%1 goes into %21")
    expect(output.locator(".wb-grid")).to_have_count(1)


def test_check_marks_the_pass_that_changes_the_answer(lab):
    path = CASES / "wrong" / "expand-shape-folded-into-read.mlir"
    output = lab.run(
        f"import workbench as wb; trace = wb.load({str(path)!r}).lower('cse,fold-memref-alias-ops,cse'); trace"
    )
    output.get_by_role("button", name="Check", exact=True).click()
    expect(selected(output)).to_contain_text("differs")
    assert selected(output).get_attribute("data-stage") == lab.evaluate("trace.report.first_bad")


def test_stages_arrive_while_the_stepper_is_shown(lab, tmp_path):
    gate = tmp_path / "gate"
    source = f"""import pathlib, time, workbench as wb
def held_back(module):
    while not pathlib.Path({str(gate)!r}).exists():
        time.sleep(0.05)
wb.example("scattered-load").lower(["cse", held_back, "transfer-to-scatter"], wait=False)"""
    output = lab.run(source)
    expect(output.locator(".wb-pass.wb-running")).to_contain_text("held")
    expect(output.locator("progress")).to_be_visible()
    gate.touch()
    expect(output.locator(".wb-pass").last).to_contain_text("+")
    expect(output.locator("progress")).to_be_hidden()


@pytest.mark.parametrize(
    ("text", "shown"), [(WITH_MARKUP, MARKUP), ("func.func @f( {", "broken.mlir:1")]
)
def test_an_uploaded_file_is_shown_as_text_or_refused(lab, tmp_path, text, shown):
    (tmp_path / "broken.mlir").write_text(text)
    output = lab.run("import workbench as wb; upload = wb.upload(); upload")
    with lab.page.expect_file_chooser() as chooser:
        output.get_by_text("Upload IR").click()
    chooser.value.set_files(tmp_path / "broken.mlir")
    expect(output).to_contain_text(shown)
    assert output.locator("img[src=x]").count() == 0
    assert lab.evaluate("upload.program is None") == str(text != WITH_MARKUP)


def test_a_second_upload_takes_the_place_of_the_first(lab, tmp_path):
    output = lab.run("import workbench as wb; wb.upload()")
    for name in ("first", "second"):
        (path := tmp_path / f"{name}.mlir").write_text(f"func.func @{name}() {{ return }}")
        with lab.page.expect_file_chooser() as chooser:
            output.get_by_text("Upload IR").click()
        chooser.value.set_files(path)
        expect(ir(output)).to_contain_text(f"@{name}")


def test_an_upload_may_be_larger_than_a_message_and_up_to_the_file_limit(lab, tmp_path):
    output = lab.run("import workbench as wb; upload = wb.upload(); upload")
    padding = "// " + "x" * 2**20 + "\n"
    (path := tmp_path / "large.mlir").write_text(padding * 11 + "func.func @last() { return }")
    output.locator("input[type=file]").set_input_files(path)
    expect(ir(output)).to_contain_text("@last")
    assert lab.evaluate("len(upload.program.stage.source)") == str(path.stat().st_size)
    lab.evaluate("setattr(wb.limits, 'FILE_BYTES', wb.limits.FILE_BYTES // 32)")
    try:
        output.locator("input[type=file]").set_input_files(path)
        expect(output).to_contain_text("large.mlir is larger than 8 MiB")
        expect(output.locator(".wb-stepper")).to_have_count(0)
        assert lab.evaluate("upload.program") == "None"
    finally:
        lab.evaluate("setattr(wb.limits, 'FILE_BYTES', wb.limits.FILE_BYTES * 32)")


def test_a_long_program_is_stepped_and_stays_out_of_the_notebook(lab):
    source = """import workbench as wb
body = "".join(f"%v{i + 1} = arith.addi %v{i}, %v0 : i32\\n" for i in range(5000))
dead = "%dead = arith.muli %v5000, %v0 : i32"
view = wb.load(f"func.func @f(%v0: i32) -> i32 {{{body}{dead}\\nreturn %v5000 : i32 }}").lower("cse").view(stage=1)
view"""
    output = lab.run(source)
    expect(ir(output).locator(".cm-line.wb-removed")).to_have_text(re.compile("arith.muli"))
    ir(output).get_by_text("unchanged lines").click()
    expect(ir(output).get_by_text("unchanged lines")).to_have_count(0)
    outputs = lab.page.evaluate("jupyterapp.shell.currentWidget.model.toJSON()")
    assert len(json.dumps(outputs)) < 5000
    assert int(lab.evaluate("len(str(view.get_state()))")) < 3000


def test_views_draw_and_step_while_a_later_cell_runs(lab, tmp_path):
    gate = tmp_path / "gate"
    busy = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.05)"
    lab.run(TRACE)
    lab.page.evaluate(f"cells => void ({RUN_CELLS})(cells)", ["trace", "wb.show([1, 2])", busy])
    try:
        notebook = lab.current
        notebook.locator(".wb-pass", has_text="transfer-to-scatter").click()
        expect(ir(notebook)).to_contain_text("vector.step")
        assert cell_text(notebook.locator(".wb-grid"), "ArrowRight") == "[1]  2"
    finally:
        gate.touch()
        lab.evaluate("None")


def test_without_the_extension_the_kernel_sends_the_code(lab):
    lab.page.evaluate(
        "for (const name in window) if (name.startsWith('mlirWorkbench')) delete window[name].views"
    )
    output = lab.run("import workbench as wb; wb.show([1, 2])")
    assert cell_text(output.locator(".wb-grid"), "ArrowRight") == "[1]  2"


def test_a_stepper_in_a_hidden_tab_scrolls_to_its_line_when_shown(lab):
    tabs = "Tab([Label(), trace.view(stage=2, line=60)], titles=['first', 'second'])"
    output = lab.run(TRACE, f"from ipywidgets import Label, Tab; {tabs}")
    output.get_by_text("second").click()
    expect(ir(output).locator(".wb-at")).to_be_in_viewport()
