"""A real JupyterLab in a real browser, for tests and screenshots."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

SECONDS = int(os.environ.get("WORKBENCH_BROWSER_SECONDS", "90"))  # the machine may be busy
LAPTOP = {"width": 1366, "height": 768}
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},
}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]

RUN_CELLS = """async cells => {
  const panel = jupyterapp.shell.currentWidget, notebook = panel.model.sharedModel;
  await panel.sessionContext.ready;
  notebook.deleteCellRange(0, notebook.cells.length);
  notebook.insertCells(0, cells.map(source => ({cell_type: "code", source, metadata: {trusted: true}})));
  await new Promise(requestAnimationFrame);
  notebook.deleteCellRange(cells.length, notebook.cells.length - cells.length);
  window.cellsStarted = performance.now();
  await jupyterapp.commands.execute("notebook:run-all-cells");
  return notebook.cells.flatMap(cell => cell.outputs ?? []).flatMap(output => output.traceback ?? []);
}"""
EVALUATE = """async value => {
  const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
  const reply = await kernel.requestExecute({code: "", silent: true, user_expressions: {value}}).done;
  const answer = reply.content.user_expressions.value;
  return answer.data?.["text/plain"] ?? `${answer.ename}: ${answer.evalue}`;
}"""
LAYOUT_IS_STORED = """async () => {
  const {path} = jupyterapp.shell.currentWidget.context;
  for (;;) {
    const {data} = await jupyterapp.serviceManager.workspaces.fetch("default");
    const current = data["layout-restorer:data"]?.main?.current;
    if (current?.endsWith(`:${path}`) && current in data) return;
    await new Promise(done => setTimeout(done, 100));
  }
}"""

expect.set_options(timeout=SECONDS * 1000)


@contextmanager
def chromium():
    """The Chromium on the PATH, or else Playwright's own, which is installed if need be."""
    names = ("chromium", "chromium-browser", "google-chrome")
    found = os.environ.get("WORKBENCH_CHROMIUM") or next(
        filter(None, map(shutil.which, names)), None
    )
    if not found:
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=QUIET)
        yield browser
        browser.close()


def watched_page(browser):
    """A page whose `errors` lists each JavaScript error, and each request that left the machine."""
    page = browser.new_page(viewport=LAPTOP)
    page.set_default_timeout(SECONDS * 1000)
    page.errors = []
    page.on("dialog", lambda dialog: dialog.accept())  # "Leave this page?"

    def on_console(message):
        # JupyterLab asks for files that may not exist, and the browser logs each miss.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            page.errors.append(message.text)

    def on_request(request):
        if request.url.startswith("http") and not request.url.startswith("http://127.0.0.1:"):
            page.errors.append(f"asked for {request.url}")

    page.on("pageerror", lambda error: page.errors.append(error.stack or str(error)))
    page.on("console", on_console)
    page.on("request", on_request)
    return page


@contextmanager
def served(home):
    """Serves `home`/work on loopback, with a token. Gives a function from a path to its address."""
    for name, values in SETTINGS.items():
        file = home / "settings" / f"{name}.jupyterlab-settings"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(values))
    # The debugger logs an error of its own if a kernel restarts at the wrong moment.
    (config := home / "config" / "labconfig").mkdir(parents=True)
    disabled = {"disabledExtensions": {"@jupyterlab/debugger-extension": True}}
    (config / "page_config.json").write_text(json.dumps(disabled))
    (home / "work").mkdir()
    token = secrets.token_hex()
    environment = os.environ | {
        "JUPYTER_TOKEN": token,
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "JUPYTERLAB_SETTINGS_DIR": str(home / "settings"),
        "JUPYTERLAB_WORKSPACES_DIR": str(home / "workspaces"),
        "IPYTHONDIR": str(home / "ipython"),
    }
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"]
    command += ["--JupyterNotebookApp.expose_app_in_browser=True"]
    command += ["--LabApp.news_url=None", "--LabApp.extension_manager=readonly"]
    log = home / "server.log"
    with log.open("w") as output:
        server = subprocess.Popen(
            command, cwd=home / "work", env=environment, stdout=output, stderr=output
        )
    try:
        deadline = time.monotonic() + SECONDS
        while "is running at" not in log.read_text():
            assert server.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        info = json.loads(next((home / "runtime").glob("jpserver-*.json")).read_text())
        yield lambda path: f"http://127.0.0.1:{info['port']}/{path}?token={token}"
    finally:
        server.terminate()
        server.wait(SECONDS)


def write_notebook(path, *sources):
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


class Lab:
    """One browser tab with one notebook, whose kernel lasts from one `run` to the next."""

    def __init__(self, page, folder, address):
        self.page = page
        self.folder = folder
        self.address = address

    def command(self, name, **args):
        call = "async ([name, args]) => void await jupyterapp.commands.execute(name, args)"
        self.page.evaluate(call, [name, args])

    @property
    def current(self):
        """The document in front. Those behind it still count as visible."""
        return self.page.locator(
            f"[id='{self.page.evaluate('jupyterapp.shell.currentWidget.id')}']"
        )

    def run(self, *cells):
        """Runs these in place of the notebook's cells. Gives the last one's output, once drawn."""
        self.command("docmanager:open", path="scratch.ipynb")
        self.page.wait_for_function(
            "jupyterapp.shell.currentWidget?.context?.path === 'scratch.ipynb'"
        )
        traceback = self.page.evaluate(RUN_CELLS, cells)
        assert not traceback, "\n".join(traceback)
        output = self.current.locator(".jp-Cell-outputArea").last
        self.settle(output)
        return output

    def settle(self, output):
        """Waits until no widget in `output` is waiting for the kernel."""
        for _ in range(2):
            self.page.evaluate(
                "new Promise(done => setTimeout(() => requestAnimationFrame(done), 50))"
            )
            for waiting in (
                "text=Loading widget",
                "text=Waiting for the kernel",
                "[aria-busy=true]",
            ):
                expect(output.locator(waiting)).to_have_count(0, timeout=SECONDS * 1000)

    def evaluate(self, expression):
        """The `repr` of a Python expression in the kernel."""
        return self.page.evaluate(EVALUATE, expression)

    def reload(self):
        """Loads the page again, once JupyterLab has stored which documents are open."""
        self.page.evaluate(LAYOUT_IS_STORED)
        self.page.reload()
        self.wait_until_ready()

    def wait_until_ready(self):
        self.page.wait_for_function("window.jupyterapp")
        self.page.evaluate("jupyterapp.restored")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def wait_for_kernel(self):
        status = "jupyterapp.shell.currentWidget?.sessionContext?.session?.kernel?.status"
        self.page.wait_for_function(f"{status} === 'idle'")

    def restart_kernel(self):
        self.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        self.wait_for_kernel()

    def theme(self, name):
        self.command("apputils:change-theme", theme=f"JupyterLab {name.title()}")
        self.page.wait_for_selector(
            f"body[data-jp-theme-name='JupyterLab {name.title()}']", state="attached"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def screenshots(self, output, stem):
        """Writes STEM-light.png and STEM-dark.png."""
        height = max(LAPTOP["height"], round(output.bounding_box()["height"]) + 200)
        self.page.set_viewport_size(LAPTOP | {"height": height})
        for name in ("dark", "light"):
            self.theme(name)
            self.settle(output)
            output.screenshot(path=f"{stem}-{name}.png")
        self.page.set_viewport_size(LAPTOP)


@contextmanager
def opened_lab(browser, home):
    home = Path(home)
    with served(home) as address:
        write_notebook(home / "work" / "scratch.ipynb")
        page = watched_page(browser)
        page.goto(address("lab"))
        lab = Lab(page, home / "work", address)
        lab.wait_until_ready()
        lab.command("application:toggle-left-area")
        lab.command("docmanager:open", path="scratch.ipynb")
        lab.wait_for_kernel()
        yield lab
        page.close()
