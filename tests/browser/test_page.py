from playwright.sync_api import expect

import workbench as wb
from tests.browser.support import (
    LOWERING,
    MARKUP,
    TRACE,
    WITH_MARKUP,
    cell_text,
    click_token,
    ir,
    selected,
)


def open_saved_page(lab, output, page, folder):
    with lab.page.expect_download() as saved:
        output.get_by_role("button", name="Save page").click()
    saved.value.save_as(folder / "trace.html")
    page.goto((folder / "trace.html").as_uri())


def test_a_saved_page_has_diffs_layouts_values_and_verdicts(page, tmp_path):
    trace = wb.example("scattered-load").lower(LOWERING)
    trace.check(grid=(1, 8, 1))
    trace.save_html(tmp_path / "trace.html", grid=(1, 8, 1), watch=["%21"])
    page.context.set_offline(True)
    page.goto((tmp_path / "trace.html").as_uri())
    page.locator(".wb-pass", has_text="transfer-to-scatter").click()
    expect(selected(page)).to_contain_text("same")
    expect(ir(page).locator(".cm-line.wb-removed").first).to_contain_text("arith.constant")
    click_token(page, "xegpu.load", "%21")
    expect(page.locator(".wb-pane")).to_contain_text("0 + 384·i0 + 192·i1 + 32·i2 + 1·i3")
    page.get_by_role("button", name="× stride").click()
    assert cell_text(page.locator(".wb-grid", has_text="%1 × 384"), "ArrowRight") == "[1]  384"

    page.locator(".wb-pass", has_text="attach-xegpu-layouts").click()
    click_token(page, "%1 = vector.step", "#xegpu.slice")
    assert cell_text(page.locator(".wb-grid", has_text="Slice:")) == "[0]  subgroups 0–11"


def test_markup_stays_text_in_a_page(page, tmp_path):
    wb.load(WITH_MARKUP, name=MARKUP).lower("cse").save_html(tmp_path / "trace.html")
    page.goto((tmp_path / "trace.html").as_uri())
    expect(ir(page)).to_contain_text(MARKUP)
    assert MARKUP in page.title()
    assert page.locator("img[src=x]").count() == 0


def test_the_stepper_saves_what_was_looked_at(lab, page, tmp_path):
    output = lab.run(TRACE, "trace.view(stage=2, value='%5')")
    open_saved_page(lab, output, page, tmp_path)
    assert cell_text(page.locator(".wb-grid").first, "ArrowRight") == "[1]  384"


def test_a_page_opens_on_the_stage_pane_and_workgroup_that_were_on_screen(lab, page, tmp_path):
    output = lab.run(TRACE, "trace.view(grid=(1, 8, 1))")
    output.locator(".wb-pass", has_text="transfer-to-scatter").click()
    click_token(output, "xegpu.load", "%21")
    output.get_by_label("Workgroup y").fill("3")
    output.get_by_label("Workgroup y").press("Enter")
    expect(output).to_contain_text("4608 + 384·i0")
    open_saved_page(lab, output, page, tmp_path)
    expect(selected(page)).to_contain_text("transfer-to-scatter")
    expect(page.get_by_label("Workgroup y")).to_have_value("3")
    expect(page.locator(".wb-pane")).to_contain_text("4608 + 384·i0")


def test_a_typed_layout_outlasts_a_step_and_is_saved_but_gives_way_to_a_click(lab, page, tmp_path):
    typed = "#xegpu.layout<sg_layout = [3, 5], sg_data = [1, 1]>"
    output = lab.run(TRACE, "trace.view(stage=2, pane='Layout')")
    field = output.get_by_label("Layout", exact=True)
    field.fill(typed)
    field.press("Enter")
    output.locator(".wb-pass", has_text="attach-xegpu-layouts").click()
    lab.settle(output)
    expect(output.locator(".wb-pane")).to_contain_text("subgroups on 3×5")
    open_saved_page(lab, output, page, tmp_path)
    expect(page.get_by_label("Layout", exact=True)).to_have_value(typed)
    click_token(output, "%1 = vector.step", "#xegpu.slice")
    expect(output.locator(".wb-pane")).to_contain_text("Slice:")
