"""Other people's XeGPU programs pass their own CHECK lines. The 4k ones are in the benchmark."""

import subprocess

import pytest

import workbench as wb
from tests.interpreter.kernels import run
from tests.support import CORPUS
from workbench.ir.bindings import installed_file

PROGRAMS = [path for path in sorted(CORPUS.glob("xegpu/**/*.mlir")) if "4kx4kx4k" not in path.name]


def check_output(path, output):
    command = [installed_file("llvm", "bin/FileCheck"), path]
    checked = subprocess.run(command, input=output, text=True, capture_output=True, check=False)
    assert checked.returncode == 0, checked.stderr[:2000]


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_it_prints_what_it_expects(path):
    result = run(wb.load(path))
    assert not result.faults
    check_output(path, result.output)
