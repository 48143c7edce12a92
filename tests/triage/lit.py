"""Runs a test file's RUN lines as lit would, with upstream's own tools."""

import os
import re
import subprocess
import sys

from workbench.ir.bindings import installed_file


def run_lit(path):
    runs = re.findall(r"(?m)^// RUN: (.*)", path.read_text())
    script = "\n".join(runs).replace("%s", str(path))
    for library in installed_file("mlir", "lib").glob("libmlir_*"):
        script = re.sub(rf"%{library.stem.removeprefix('lib')}\b", str(library), script)
    script = f'workbench() {{ {sys.executable} -m workbench "$@"; }}\n{script}'
    folders = [str(installed_file(package, "bin")) for package in ("mlir", "llvm")]
    return subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", script],
        env=os.environ | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])},
        capture_output=True,
        text=True,
        timeout=120,
    )


def with_passes(path, passes):
    """A copy of the test, with other passes in its first RUN line."""
    other = path.with_suffix(".other.mlir")
    other.write_text(re.sub(r"'--pass-pipeline=.*?'", passes, path.read_text(), count=1))
    return other


def assert_shows_a_wrong_answer(path):
    """It fails on its CHECK lines, and passes with a harmless pass in place of the guilty one."""
    failed, fixed = run_lit(path), run_lit(with_passes(path, "--strip-debuginfo"))
    assert failed.returncode and "CHECK" in failed.stderr, failed.stderr
    assert not fixed.returncode, fixed.stderr
