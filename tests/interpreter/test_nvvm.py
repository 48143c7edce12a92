import numpy as np
import pytest

import workbench as wb

SHUFFLE = """
gpu.module @m {
  gpu.func @k(%a: memref<64xi32>) kernel {
    %by = arith.constant 3 : i32
    %width = arith.constant 32 : i32
    %t = gpu.global_id x
    %x = memref.load %a[%t] : memref<64xi32>
    %y, %valid = gpu.shuffle MODE %x, %by, %width : i32
    %z = arith.select %valid, %y, %x : i32
    gpu.barrier
    memref.store %z, %a[%t] : memref<64xi32>
    gpu.return
  }
}"""
LANES = np.arange(32)


@pytest.mark.parametrize(
    ("mode", "source"),
    [("xor", LANES ^ 3), ("down", np.where(LANES < 29, LANES + 3, LANES)), ("idx", np.full(32, 3))],
)
def test_shuffles_after_conversion_to_nvvm(mode, source):
    stage = wb.load(SHUFFLE.replace("MODE", mode)).lower("convert-gpu-to-nvvm")[-1]
    given = np.arange(64, dtype=np.int32) * 7
    run = stage.run(given, grid=(2, 1, 1), block=(32, 1, 1))
    assert "nvvm.shfl.sync" in stage.text
    assert run.faults == []
    np.testing.assert_array_equal(run.args[0].reshape(2, 32), given.reshape(2, 32)[:, source])
