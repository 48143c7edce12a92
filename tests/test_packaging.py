"""Installed outside the checkout, from a wheel, a git URL or binder/, it does the whole job.

These tests install the last commit, not the working tree.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

UV = shutil.which("uv", path=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
NBVAL = ["pytest", "-q", "--nbval", "--nbval-current-env"]
pytestmark = pytest.mark.skipif(not UV or not (ROOT / ".git").exists(), reason="needs uv and git")


def call(*words, **options):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout + done.stderr


@pytest.fixture
def clone(tmp_path):
    call("git", "clone", ROOT, tmp_path / "clone")
    return tmp_path / "clone"


def installed(folder, *requirements, cwd=None):
    """Gives a function that runs commands in that fresh environment, in an empty home."""
    tools, home = folder / "venv" / "bin", folder / "home"
    home.mkdir()
    call(UV, "venv", "--python", sys.executable, tools.parent)
    call(UV, "pip", "install", "--python", tools / "python", *requirements, "nbval", cwd=cwd)
    environment = os.environ | {"PATH": f"{tools}{os.pathsep}{os.defpath}"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return lambda *words: call(*words, cwd=home, env=environment)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_tour(source, clone, tmp_path):
    requirement = f"mlir-workbench @ git+{clone.as_uri()}"
    if source == "wheel":
        call(UV, "build", clone, "--out-dir", tmp_path)  # by way of the sdist
        (requirement,) = tmp_path.glob("*.whl")
    run = installed(tmp_path, requirement)
    assert "mlir-workbench" in run("jupyter", "labextension", "list")
    course_map = run("python", "-c", "import workbench.course as c; print(c.copy_course(), end='')")
    assert " passed" in run(*NBVAL, course_map)


def test_the_binder_environment_runs_the_course(clone, tmp_path):
    dockerfile = call(sys.executable, "-m", "repo2docker", "--no-build", clone)
    assert all(
        f"binder/{name}" in dockerfile for name in ("requirements.txt", "postBuild", "start")
    )
    run = installed(tmp_path, "-r", "binder/requirements.txt", cwd=clone)
    run(clone / "binder" / "postBuild")
    # Between them, these lessons use every dependency: graphviz, the JIT, PTX and JAX.
    lessons = ["01-reading-ir", "07-back-ends", "11-stablehlo-scratch"]
    notebooks = [f"mlir-course/{name}.ipynb" for name in lessons]
    assert " passed" in run(clone / "binder" / "start", *NBVAL, *notebooks)
    assert "mlir-course/00-map.ipynb" in run("jupyter", "lab", "--show-config")
