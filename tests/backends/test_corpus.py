import re

import numpy as np
import pytest

import workbench as wb
from tests.backends.devices import ptxas
from tests.interpreter.dialects.test_corpus_xegpu import check_output
from tests.support import CORPUS

TOO_LARGE = re.compile(r"4kx4k|flash_attention|1024x10|gemm_with_extract|xegpu-to-vc")
FILES = [
    p
    for folder in ("cpu", "xegpu")
    for p in sorted((CORPUS / folder).rglob("*.mlir"))
    if not TOO_LARGE.search(p.name)
]
_NUMBER = re.compile(r"-?\b\d[\d.]*(?:e[-+]?\d+)?")

pytestmark = pytest.mark.skipif(not FILES, reason="needs the corpus")


def assert_agrees(found, wanted):
    assert found.faults == []
    assert _NUMBER.sub("N", found.output) == _NUMBER.sub("N", wanted.output)
    numbers = ([float(n) for n in _NUMBER.findall(run.output)] for run in (found, wanted))
    np.testing.assert_allclose(*numbers, rtol=2e-3, atol=1e-3)
    np.testing.assert_equal(found.results, wanted.results)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_cpu_agrees_with_the_interpreter(path):
    program = wb.load(path)
    found, wanted = program.run(on="cpu"), program.run()
    if not wanted.faults:
        assert_agrees(found, wanted)
    else:  # it counts on what hardware happens to do, such as new buffers holding zeros
        assert found.faults == []
        check_output(path, found.output)


@pytest.mark.parametrize(
    "path", [p for p in FILES if "slm" in p.name or "SIMT" in p.parts], ids=lambda path: path.stem
)
def test_the_nvvm_stage_prints_what_the_file_expects(path, simulated_gpu):
    run = wb.load(path).run(on="gpu")
    assert run.faults == []
    check_output(path, run.output)


@pytest.mark.parametrize("path", FILES[::6], ids=lambda path: path.stem)
def test_ptxas_assembles_it(path, tmp_path):
    assert "Compiling entry function" in ptxas(wb.load(path).ptx(), tmp_path)
