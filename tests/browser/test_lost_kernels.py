"""Long work can be stopped, and a view whose kernel is gone says so."""

import json

from playwright.sync_api import expect

from tests.browser.support import ENDLESS, TRACE, button, click_token, ir, selected

WB = "import workbench as wb"
SLOW_CHECK = f"""{WB}; import time
calls = []
def wait():
    calls.append(1)
    while True: time.sleep(0.05)
source = "func.func private @wait()\\nfunc.func @main() {{ call @wait() : () -> ()\\n return }}"
wb.load(source).lower("cse").view(externals={{"wait": wait}})"""


def test_a_run_is_stopped_by_its_button_or_the_kernels_and_stays_stopped(lab):
    output = lab.run(f"{WB}; wb.load({ENDLESS!r})")
    pane, progress = output.locator(".wb-pane"), output.locator(".wb-progress")
    output.get_by_role("tab", name="Run").click()
    expect(progress).to_contain_text("Running: ")
    button(output, "Stop").click()
    expect(pane).to_contain_text("Interrupted.")
    expect(progress).to_be_empty()

    click_token(output, "cf.br", "cf.br")
    lab.settle(output)
    expect(pane).to_contain_text("Interrupted.")

    button(pane, "Try again").click()
    expect(progress).to_contain_text("Running: ")
    lab.command("notebook:interrupt-kernel")
    expect(pane).to_contain_text("Interrupted.")
    expect(progress).to_be_empty()


def test_a_stopped_check_does_not_start_again(lab):
    output = lab.run(SLOW_CHECK)
    output.get_by_role("tab", name="Run").click()
    button(output, "Stop").click()
    button(output, "Try again").wait_for()
    output.get_by_role("tab", name="Verdict").click()
    button(output, "Check all stages").click()
    expect(output.locator(".wb-progress")).to_contain_text("Checking: ")
    output.locator(".wb-pass", has_text="cse").click()
    output.get_by_role("tab", name="Ops").click()
    expect(output.locator(".wb-pane")).to_contain_text("func.call")
    button(output, "Stop").click()
    expect(output.locator(".wb-progress")).to_be_empty()
    calls = lab.evaluate("len(calls)")
    output.get_by_role("tab", name="Verdict").click()
    output.locator(".wb-pass", has_text="input").click()
    lab.settle(output)
    assert lab.evaluate("len(calls)") == calls


def test_a_pass_that_hangs_can_be_stopped(lab):
    hang = "def hang(module):\n    import time; time.sleep(600)"
    output = lab.run(WB, hang, "wb.example('matmul').lower(['cse', hang], wait=False)")
    expect(output.locator(".wb-pass.wb-running")).to_contain_text("hang")
    button(output, "Stop").click()
    output.locator(".wb-pass.wb-failed").click()
    expect(output.locator(".wb-notices")).to_contain_text("was interrupted")
    expect(button(output, "Stop")).to_be_hidden()


def test_views_outlive_a_reload_and_leave_their_text_and_picture_after_a_restart(lab):
    lab.run(TRACE, "trace.view(stage=2)", "wb.show([[1, 2], [3, 4]])", SLOW_CHECK)
    lab.command("docmanager:save")
    lab.reload()
    stepper, _, checking = (lab.current.locator(".jp-Cell-outputArea").nth(n) for n in (1, 2, 3))
    expect(selected(stepper)).to_contain_text("transfer-to-scatter")
    expect(ir(stepper)).to_contain_text("vector.step")

    button(checking, "Check").click()
    expect(checking.locator(".wb-progress")).to_contain_text("Checking: ")
    lab.restart_kernel()
    expect(checking).to_contain_text("The kernel that made this view is gone")
    expect(checking.locator(".wb-progress")).to_be_empty()
    expect(checking.locator("[aria-busy=true]")).to_have_count(0)

    lab.command("docmanager:save")
    lab.reload()
    lab.wait_for_kernel()
    stills = lab.current.locator(".wb-still")
    expect(stills).to_have_count(3)
    expect(stills.first).to_contain_text("transfer-to-scatter")
    expect(stills.first).to_contain_text("Run this cell")
    assert stills.nth(1).locator("img").evaluate("image => image.naturalWidth") > 0
    saved = json.loads((lab.folder / "scratch.ipynb").read_text())["cells"][2]["outputs"][0]
    assert len(saved["data"]) == 3  # nbval would compare a type of our own
