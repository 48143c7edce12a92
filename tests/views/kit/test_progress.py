import subprocess
import sys

import nbformat

from workbench.views.kit.progress import progress_bar

CELL = """import time
from workbench.views.kit import progress
progress.QUIET_SECONDS = 0
print("before")
with progress.progress_bar("Running") as report:
    report(0.5)
    time.sleep(0.3)
print("after")"""


def test_outside_a_notebook_there_is_no_bar():
    with progress_bar("Running") as report:
        assert report is None


def test_nbval_sees_nothing_of_the_bar(tmp_path):
    printed = nbformat.v4.new_output("stream", name="stdout", text="before\nafter\n")
    cell = nbformat.v4.new_code_cell(CELL, outputs=[printed], execution_count=1)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "long.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "long.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert "1 passed" in done.stdout, done.stdout
