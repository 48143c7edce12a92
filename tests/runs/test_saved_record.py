"""A stage with its saved record runs as it does after the stages before it."""

import json

import numpy as np
import pytest

import workbench as wb
from workbench.runs.saved_record import restore_record, save_record

DOUBLING = """
func.func @double(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = arith.addf %x, %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
"""
TO_LLVM = """
convert-elementwise-to-linalg, one-shot-bufferize{bufferize-function-boundaries
function-boundary-type-conversion=identity-layout-map},
buffer-results-to-out-params{modify-public-functions}, convert-linalg-to-loops, convert-scf-to-cf,
convert-to-llvm, reconcile-unrealized-casts
"""
COPYING = """
#layout = #xegpu.layout<sg_layout = [4, 2], sg_data = [8, 16], lane_layout = [1, 16],
                        lane_data = [1, 1]>
!block = !xegpu.tensor_desc<32x32xf32, #layout>
gpu.module @kernels {
  gpu.func @copy(%from: memref<32x32xf32>, %to: memref<32x32xf32>) kernel {
    %a = xegpu.create_nd_tdesc %from : memref<32x32xf32> -> !block
    %b = xegpu.create_nd_tdesc %to : memref<32x32xf32> -> !block
    %v = xegpu.load_nd %a[0, 0] {layout = #layout} : !block -> vector<32x32xf32>
    xegpu.store_nd %v, %b[0, 0] {layout = #layout} : vector<32x32xf32>, !block
    gpu.return
  }
}
"""


def detached(program):
    saved = json.loads(json.dumps(save_record(program.stage)))
    alone = restore_record(wb.load(program.text).stage, saved)
    assert save_record(alone) == saved
    return wb.Program(alone)


def test_the_signature_survives_bufferization_and_llvm():
    trace, x = wb.load(DOUBLING).lower(TO_LLVM), np.arange(4, dtype=np.float32)
    assert not trace.failure and "llvm.func" in trace[-1].text
    for program in trace:
        np.testing.assert_array_equal(detached(program).run(x).results[0], 2 * x)


def test_the_launch_survives_distribution():
    program = wb.load(COPYING).lower("xegpu-wg-to-sg-distribute")[-1]
    assert "sg_layout" not in program.text
    x = np.arange(1024, dtype=np.float32).reshape(32, 32)
    run = detached(program).run(x, np.zeros_like(x))
    assert (run.launches[0].level, run.launches[0].subgroups) == ("subgroup", 8)
    np.testing.assert_array_equal(run.args[1], x)


@pytest.mark.parametrize(
    "saved",
    [
        {"version": 2},
        [],
        {"version": 1, "levels": 3},
        {"version": 1, "levels": {"kernels": {"f": {"lanes": "many"}}}},
        {"version": 1, "signatures": {"functions": {"f": {"original": "(("}}}},
    ],
)
def test_a_damaged_or_newer_record_is_refused(saved):
    with pytest.raises(wb.WorkbenchError, match="stage record"):
        restore_record(wb.load(DOUBLING).stage, saved)
