"""StableHLO's own test programs: `@main` returns what `@expected` does."""

import numpy as np
import pytest

import workbench as wb
from tests.support import CORPUS


@pytest.mark.parametrize(
    "path", sorted(CORPUS.glob("stablehlo/*.mlir")), ids=lambda path: path.stem
)
def test_main_returns_what_is_expected(path):
    program = wb.load(path)
    run = program.run()
    assert not run.faults
    for ours, expected in zip(run.results, program.run(entry="expected").results, strict=True):
        assert ours.dtype == expected.dtype
        if expected.dtype.kind in "iub":
            np.testing.assert_array_equal(ours, expected)
        else:
            share = {2: 3e-2, 4: 1e-5}.get(expected.real.itemsize, 1e-12)
            near = 1e-3 if "expect_almost_eq" in program.text else 0
            np.testing.assert_allclose(ours.astype(complex), expected.astype(complex), share, near)
