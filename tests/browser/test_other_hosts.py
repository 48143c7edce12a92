"""The views in Notebook 7, and in Firefox."""

import shutil

import pytest
from marionette_driver import Wait
from marionette_driver.errors import StaleElementException
from marionette_driver.marionette import Marionette
from playwright.sync_api import expect

import workbench as wb
from tests.browser.lab import SECONDS, Lab, write_notebook
from tests.browser.support import LOWERING, PROGRAM, TRACE, button, cell_text, click_token, ir

RUN_ALL = """const done = arguments[arguments.length - 1];
jupyterapp.restored.then(() => jupyterapp.shell.currentWidget.sessionContext.ready)
  .then(() => jupyterapp.commands.execute("notebook:run-all-cells")).then(() => done());"""
NOTE_ERRORS = """window.errors = [];
addEventListener("error", ({message}) => errors.push(message));
addEventListener("unhandledrejection", ({reason}) => errors.push(String(reason)));"""


def test_notebook_7_shows_views_live_and_saved_and_opens_a_file(lab, page):
    write_notebook(lab.folder / "seven.ipynb", TRACE, "trace.view(stage=2, grid=(1, 8, 1))")
    page.goto(lab.address("notebooks/seven.ipynb"))
    notebook = Lab(page, lab.folder, lab.address)
    page.wait_for_function("window.jupyterapp")
    notebook.wait_for_kernel()
    notebook.command("notebook:run-all-cells")
    click_token(page, "xegpu.load", "%21")
    expect(page.locator(".wb-pane")).to_contain_text("Where it points")
    notebook.settle(page)
    assert cell_text(page.locator(".wb-grid").first, "ArrowDown") == "[0, 0, 1, 0]  32"
    button(page, "Check").click()
    expect(page.locator(".wb-verdict")).to_have_text("✓ same")
    notebook.command("docmanager:save")
    notebook.restart_kernel()
    expect(page.locator(".wb-gone")).to_contain_text("Run its cell again")
    page.reload()
    expect(page.locator(".wb-still")).to_contain_text("transfer-to-scatter")

    (lab.folder / "seven.mlir").write_text(PROGRAM)
    page.goto(lab.address("edit/seven.mlir") + "&factory=MLIR Workbench")
    page.locator(".wb-pass", has_text="canonicalize").get_by_text("+").click()
    expect(ir(page)).to_contain_text("arith.constant 40")
    page.evaluate("jupyterapp.shell.currentWidget.dispose()")
    # Notebook logs errors of its own as it starts.
    page.errors[:] = [
        error for error in page.errors if "notebook_core" not in error.split("\n")[:2][-1]
    ]


class Firefox:
    """Playwright drives only its own build of Firefox, so Mozilla's driver stands in."""

    def __init__(self, driver):
        self.driver = driver

    def run(self, script):
        return self.driver.execute_script(script, sandbox=None)

    def until(self, attempt, what):
        wait = Wait(self.driver, SECONDS, ignored_exceptions=StaleElementException)
        return wait.until(lambda _: attempt(), message=what)

    def wait_for(self, expression):
        return self.until(lambda: self.run(f"return {expression}"), expression)

    def find(self, selector, text=""):
        among = f"[...document.querySelectorAll({selector!r})]"
        return self.wait_for(f"{among}.find(each => each.textContent.includes({text!r}))")

    def click(self, selector, text):
        self.until(lambda: self.find(selector, text).click() or True, selector)

    def step_and_look_at_the_offsets(self):
        self.click(".wb-pass", "transfer-to-scatter")
        self.find(".cm-line.wb-added", "vector.step")
        self.click(".wb-token-value", "%5")
        canvas = self.find(".wb-pane canvas[data-painted]")
        canvas.send_keys("\ue014\ue014")  # the right arrow
        self.find(".wb-tip", "[1]  384")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (found := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    folder = str(tmp_path_factory.mktemp("firefox"))
    options = {"headless": True, "workspace": folder, "gecko_log": folder}
    driver = Marionette(bin=found, port=0, startup_timeout=SECONDS, **options)
    try:
        driver.start_session()
        driver.timeout.script = SECONDS
        driver.set_window_rect(width=1366, height=900)
        yield Firefox(driver)
    finally:
        driver.cleanup()


def test_firefox_shows_a_saved_page(firefox, tmp_path):
    wb.example("scattered-load").lower(LOWERING).save_html(tmp_path / "trace.html", watch=["%5"])
    firefox.driver.navigate((tmp_path / "trace.html").as_uri())
    firefox.step_and_look_at_the_offsets()


def test_firefox_runs_the_stepper(firefox, lab):
    write_notebook(lab.folder / "firefox.ipynb", TRACE, "trace.view(grid=(1, 8, 1))")
    firefox.driver.navigate(lab.address("lab/workspaces/firefox/tree/firefox.ipynb"))
    firefox.wait_for("window.jupyterapp?.shell.currentWidget?.sessionContext?.isReady")
    firefox.wait_for("!document.querySelector('#jupyterlab-splash')")
    firefox.run(NOTE_ERRORS)
    firefox.driver.execute_async_script(RUN_ALL, sandbox=None)
    firefox.step_and_look_at_the_offsets()
    firefox.click(".wb-header .wb-button", "Check")
    firefox.find(".wb-verdict", "same")
    assert firefox.run("return errors") == []
