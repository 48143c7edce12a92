"""Runs a test file's RUN lines as lit would, with upstream's own tools."""

import os
import re
import subprocess
import sys

from workbench.ir.bindings import installed_file


def run_lit(path, fixed=False):
    """Whether it passes. With `fixed`, the guilty passes do nothing, which is always right."""
    runs = re.findall(r"(?m)^// RUN: (.*)", path.read_text())
    script = "\n".join(runs).replace("%s", str(path))
    for library in installed_file("mlir", "lib").glob("libmlir_*"):
        script = re.sub(rf"%{library.stem.removeprefix('lib')}\b", str(library), script)
    if fixed:
        script = re.sub(r"'--pass-pipeline=.*?'", "", script)
    folders = [str(installed_file(package, "bin")) for package in ("mlir", "llvm")]
    done = subprocess.run(
        [
            "bash",
            "-e",
            "-o",
            "pipefail",
            "-c",
            f'workbench() {{ {sys.executable} -m workbench "$@"; }}\n{script}',
        ],
        env=os.environ | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])},
        capture_output=True,
        text=True,
        timeout=120,
    )
    return done


def assert_shows_a_wrong_answer(path):
    """It fails on its CHECK lines, and only because of the guilty pass."""
    failed, fixed = run_lit(path), run_lit(path, fixed=True)
    assert failed.returncode and "CHECK" in failed.stderr, failed.stderr
    assert not fixed.returncode, fixed.stderr
