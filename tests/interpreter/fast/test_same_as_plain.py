"""Generated programs give the same bits and faults with the fast paths on and off."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import TO_LLVM
from tests.interpreter.fast.both_ways import assert_same_both_ways
from tests.interpreter.fast.scalar_programs import Writer
from tests.interpreter.fast.vector_programs import COLUMNS, ROWS, TileWriter
from workbench.ir.types import dtype_of, scalar_type

pytestmark = [pytest.mark.fast_paths_only, pytest.mark.usefixtures("eager")]
ELEMENTS = ["f32", "i32", "f16", "i8", "f64", "i64", "bf16"]


@pytest.mark.parametrize("seed", range(1, 4))
def test_loops_over_scalars(seed):
    program = wb.load(Writer(seed, risk=0.02 * (seed % 4)).program(trips=12))
    trace = program.lower(f"--affine-expand-index-ops --arith-expand {TO_LLVM}")
    for stage in (trace[0], trace[10], trace[-1]):
        assert_same_both_ways(stage)


@pytest.mark.parametrize("seed", range(5))
def test_loops_over_tiles(seed):
    element = ELEMENTS[seed % len(ELEMENTS)]
    program = wb.load(TileWriter(seed, element, risk=0.03 * (seed % 3)).program())
    given = np.random.default_rng(seed).normal(0, 2, (2, ROWS, COLUMNS))
    loops = "--one-shot-bufferize='bufferize-function-boundaries allow-return-allocs-from-loops'"
    trace = program.lower(f"{loops} {TO_LLVM}")
    assert not trace.failure
    for stage in (trace[0], trace[1], trace[5], trace[-1]):
        assert_same_both_ways(stage, *given.astype(dtype_of(scalar_type(element))))
