"""Installed outside the checkout, from a wheel and from a git URL, it does the whole job."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

UV = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
pytestmark = pytest.mark.skipif(not UV or not (ROOT / ".git").exists(), reason="needs uv and git")


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_its_first_notebook(source, tmp_path):
    requirement = f"mlir-workbench @ git+{ROOT.as_uri()}"
    if source == "wheel":
        call("git", "clone", ROOT, tmp_path / "clone")
        call(UV, "build", tmp_path / "clone", "--out-dir", tmp_path)  # by way of the sdist
        (requirement,) = tmp_path.glob("*.whl")
    bin_ = tmp_path / "venv" / "bin"
    call(UV, "venv", "--python", sys.executable, bin_.parent)
    call(UV, "pip", "install", "--python", bin_ / "python", requirement, "nbval")
    outside = {"cwd": tmp_path, "env": os.environ | {"PATH": f"{bin_}{os.pathsep}{os.defpath}"}}
    call(bin_ / "workbench", "doctor", **outside)
    assert "mlir-workbench" in call(bin_ / "jupyter", "labextension", "list", **outside)
    copy = "import workbench.course as course; print(course.copy_course(), end='')"
    course_map = call(bin_ / "python", "-c", copy, **outside)
    assert " passed" in call(
        bin_ / "pytest", "--nbval", "--nbval-current-env", course_map, **outside
    )
