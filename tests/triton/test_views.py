"""Sectors and bank conflicts are counted as by hand, and the panes show them."""

import numpy as np
import pytest
import triton
import triton.language as tl

import workbench as wb
from tests.triton.kernels import compiled, normal
from tests.triton.more_kernels import transpose
from workbench.views.blocks import walk
from workbench.views.grid import Grid
from workbench.views.stepper.stepper import Stepper


@triton.jit
def strided_kernel(x, out, STRIDE: tl.constexpr):
    tl.store(out, tl.sum(tl.load(x + STRIDE * tl.arange(0, 32))))


@pytest.mark.parametrize(("target", "sector_bytes"), [("cuda:80", 32), ("hip:gfx942", 128)])
@pytest.mark.parametrize("stride", [1, 3, 64])
def test_a_load_touches_the_sectors_that_its_addresses_lie_in(target, sector_bytes, stride):
    trace = wb.triton(
        strided_kernel, normal(4096), normal(64), STRIDE=stride, num_warps=1, target=target
    )
    expected = np.unique(4 * stride * np.arange(32) // sector_bytes).size
    assert trace[-1].run().memory().costs[0].sectors == expected


COLUMNS = """#lanes = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 1], order = [0, 1]}>
module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "cuda:80"} {
  tt.func public @kernel() {
    %zeros = arith.constant dense<0.0> : tensor<32x32xf32, #lanes>
    %buffer = ttg.local_alloc %zeros : (tensor<32x32xf32, #lanes>) -> !ttg.memdesc<32x32xf32, SHARED, #ttg.shared_memory>
    tt.return
  }
}"""


@pytest.mark.parametrize(
    ("shared", "conflicts"),
    [
        # Each lane has a row and stores 4 floats at once, 8 lanes to a turn, all in the same banks.
        ("swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>", 8 * 4 * 7),
        ("swizzled_shared<{vec = 4, perPhase = 1, maxPhase = 8, order = [1, 0]}>", 0),
        ("padded_shared<[32:+4] {order = [1, 0], shape = [32, 32]}>", 0),
    ],
)
def test_swizzling_or_padding_removes_the_bank_conflicts_of_columns(shared, conflicts):
    run = wb.load(COLUMNS.replace("SHARED", f"#ttg.{shared}")).run()
    assert run.memory().total.bank_conflicts == conflicts


def test_the_panes_show_a_conversion_and_where_pointers_lead():
    trace = compiled(transpose, "cuda:80")[-1:]
    stepper, ops = Stepper(trace), {op.name: op for op in trace[0].module.walk()}

    def grids(pane, **selection):
        drawn = walk(stepper.pane(pane, {"stage": 0, **selection}, {}))
        return [each for each in drawn if isinstance(each, Grid)]

    before, after, moves = grids("Layout", line=ops["ttg.convert_layout"].line)
    assert np.array_equal(moves.values == 2, before.values != after.values)
    offsets, target = grids("Values", value=ops["tt.load"].operands[0].name)
    assert np.array_equal(offsets.values, 80 * np.arange(32)[:, None] + np.arange(32))
    assert "Where it points in %x" in target.title
