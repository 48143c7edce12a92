"""Runs cells in JupyterLab and saves the last one's output in both themes.

python -m tests.browser.look trace 'import workbench as wb' 'wb.example("scattered-load")'
"""

from argparse import ArgumentParser
from tempfile import TemporaryDirectory

from tests.browser.lab import chromium, opened_lab

parser = ArgumentParser(description=__doc__)
parser.add_argument("stem", help="writes STEM-light.png and STEM-dark.png")
parser.add_argument("cells", nargs="+")
parser.add_argument("--click", action="append", default=[], help="a Playwright selector")
options = parser.parse_args()

with TemporaryDirectory() as home, chromium() as browser, opened_lab(browser, home) as lab:
    output = lab.run(*options.cells)
    for selector in options.click:
        output.locator(selector).first.click(timeout=15_000)
        lab.settle(output)
    lab.screenshots(output, options.stem)
    print(*lab.page.errors, sep="\n")
