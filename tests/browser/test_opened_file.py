"""A file that is opened with MLIR Workbench: its editor, and its stages in a kernel of their own."""

import pytest
from playwright.sync_api import expect

from tests.browser.support import ENDLESS, PROGRAM, button, ir, selected, until

SESSIONS = """async () => {
  const {sessions} = jupyterapp.serviceManager;
  await sessions.refreshRunning();
  return [...sessions.running()].filter(({type}) => type === "mlir-workbench");
}"""
KERNEL = """(() => {
  const {kernels, sessions} = jupyterapp.serviceManager;
  const model = [...sessions.running()].find(({type}) => type === "mlir-workbench").kernel;
  return kernels.connectTo({model});
})()"""
KERNELS = """func.func @other() { return }
func.func @kernel(%ids: memref<8xindex>) {
  %x = gpu.block_id x
  memref.store %x, %ids[%x] : memref<8xindex>
  return
}"""


@pytest.fixture
def open_file(lab):
    def opened(name, text):
        (lab.folder / name).write_text(text)
        lab.command("docmanager:open", path=name, factory="MLIR Workbench")
        return lab.page.locator(".wb-document")

    yield opened
    lab.page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    until(lab.page, lambda: lab.page.evaluate(SESSIONS), [])


def editor(lab):
    return lab.page.locator(".wb-opened-file > :first-child .cm-content")


def test_it_is_lowered_again_as_it_is_typed_saved_and_reloaded_from_disk(lab, open_file):
    name = 'it\'s "ours" é.mlir'
    document = open_file(name, PROGRAM)
    document.locator(".wb-pass", has_text="canonicalize").get_by_text("+").click()
    expect(ir(document)).to_contain_text("arith.constant 40")

    editor(lab).get_by_text("20", exact=True).dblclick()
    lab.page.keyboard.type("21")
    expect(ir(document)).to_contain_text("arith.constant 42")
    expect(selected(document)).to_contain_text("canonicalize")
    lab.command("docmanager:save")
    assert "constant 21" in (lab.folder / name).read_text()

    lab.page.keyboard.type("z")
    expect(document.get_by_role("alert")).to_contain_text(f"{name}:3")
    expect(document).to_contain_text("the last text that loaded")
    lab.page.keyboard.press("Backspace")
    expect(document.get_by_role("alert")).to_have_count(0)

    (lab.folder / name).write_text(PROGRAM.replace("20", "50"))
    lab.page.evaluate("jupyterapp.shell.currentWidget.context.revert()")
    expect(ir(document)).to_contain_text("arith.constant 100")


def test_its_choices_outlast_a_save_a_reload_a_restart_a_shutdown_and_a_move(lab, open_file):
    document = open_file("split.mlir", "\n// -----\n".join([PROGRAM, "not IR", KERNELS]))
    expect(ir(document)).to_contain_text("@main")
    document.get_by_label("Program").select_option(index=1)
    expect(document.get_by_role("alert")).to_contain_text("split.mlir:9")
    document.get_by_label("Program").select_option(index=2)
    expect(ir(document)).to_contain_text("@kernel")
    document.get_by_label("Pipeline").fill("symbol-dce,cse")
    button(document, "Lower").click()
    document.locator(".wb-pass", has_text="cse").get_by_text("unchanged").click()
    document.get_by_label("Function").select_option("kernel")
    document.get_by_label("Grid").fill("3")
    document.get_by_role("tab", name="Run").click()

    def expect_the_choices():
        expect(document.locator(".wb-pane")).to_contain_text("grid 3×1×1")
        expect(document.get_by_label("Pipeline")).to_have_text("symbol-dce,cse")
        expect(document.get_by_label("Program")).to_have_value("Program 3 of 3")
        expect(document.get_by_label("Grid")).to_have_value("3")
        expect(selected(document)).to_contain_text("cse")
        assert len(lab.page.evaluate(SESSIONS)) == 1

    def expect_a_new_stepper_after(script):
        document.locator(".wb-stepper").evaluate("e => e.classList.add('earlier')")
        lab.page.evaluate(script)
        expect(document.locator(".earlier")).to_have_count(0)

    expect_the_choices()
    editor(lab).get_by_text("@main", exact=True).dblclick()
    lab.page.keyboard.type("renamed")
    lab.command("docmanager:save")
    expect_the_choices()

    lab.reload()
    expect_the_choices()

    expect_a_new_stepper_after(f"{KERNEL}.restart()")
    expect_the_choices()

    expect_a_new_stepper_after(f"{KERNEL}.shutdown()")
    expect(document).to_contain_text("Python was shut down.")
    button(document, "Start again").click()
    expect_the_choices()

    (lab.folder / "elsewhere").mkdir()
    move = "jupyterapp.serviceManager.contents.rename('split.mlir', 'elsewhere/moved.mlir')"
    expect_a_new_stepper_after(move)
    expect_the_choices()


def test_it_opens_from_the_file_browser_and_a_long_run_can_be_stopped(lab, open_file):
    (lab.folder / "endless.mlir").write_text(ENDLESS)
    lab.command("filebrowser:go-to-path", path="/")
    lab.command("filebrowser:refresh")
    lab.page.locator(".jp-DirListing-item", has_text="endless.mlir").click(button="right")
    lab.page.get_by_text("Open with MLIR Workbench").click()
    lab.command("application:toggle-left-area")
    document = lab.page.locator(".wb-document")
    document.get_by_role("tab", name="Run").click()
    button(document, "Stop").click()
    expect(document.locator(".wb-pane")).to_contain_text("Interrupted.")
