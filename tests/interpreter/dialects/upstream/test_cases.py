"""The cases give the answer in their header. Those with layouts are tested with XeGPU."""

import re

import numpy as np
import pytest

from tests.interpreter.dialects.upstream.oracle import output_of
from tests.interpreter.kernels import run
from tests.support import CASES

PRINTING = [
    path
    for path in sorted(CASES.glob("*/*.mlir"))
    if "vector.print" in path.read_text() and "// EXPECT:" in path.read_text()
]


@pytest.mark.parametrize("path", PRINTING, ids=lambda path: path.stem)
def test_the_input_prints_what_is_expected(path):
    text = path.read_text()
    assert output_of(text).strip() == re.search(r"// EXPECT: (.*)", text)[1]


def test_the_lookup_gives_the_start_of_its_table():
    text = (CASES / "failing" / "masked-lookup-rank.mlir").read_text()
    done = run(text, np.arange(6, dtype="f4"), np.zeros((1, 3), "f4"))
    assert done.results[0].tolist() == [[0, 1, 2]]


def test_a_read_past_the_end_is_padded():
    text = (CASES / "unchanged" / "tail-read-pvc.mlir").read_text()
    done = run(text, np.arange(10, dtype="f4"), 4)
    assert done.results[0].tolist() == [4, 5, 6, 7, 8, 9] + [0] * 10
