import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import kernel, run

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


ODD_BITS = np.uint32(0xAAAAAAAA)
HALF_BITS = np.where(LANES < 16, 0xFFFF, 0xFFFF0000).astype(np.uint32)


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("redux.sync add %lane, %half : i32 -> i32", np.repeat(LANES.reshape(2, 16).sum(1), 16)),
        ("vote.sync ballot %half, %is_odd -> i32", (HALF_BITS & ODD_BITS).view(np.int32)),
    ],
)
def test_each_half_of_a_warp_works_by_itself(op, expected):
    body = f"""%lane = arith.index_cast %t : index to i32
      %is_odd = arith.trunci %lane : i32 to i1
      %half = memref.load %m[%t] : memref<32xi32>
      %r = nvvm.{op}
      memref.store %r, %m[%t] : memref<32xi32>"""
    done = run(kernel("%m: memref<32xi32>", body), HALF_BITS.view(np.int32), block=(32, 1, 1))
    np.testing.assert_array_equal(done.args[0], expected)


def test_sincos_after_conversion_to_nvvm():
    body = """%x = memref.load %m[%t] : memref<32xf32>
      %sine, %cosine = math.sincos %x : f32
      %r = arith.subf %sine, %cosine : f32
      memref.store %r, %m[%t] : memref<32xf32>"""
    stage = wb.load(kernel("%m: memref<32xf32>", body)).lower("convert-gpu-to-nvvm")[-1]
    done = run(stage, LANES.astype("f"), block=(32, 1, 1))
    np.testing.assert_allclose(done.args[0], np.sin(LANES) - np.cos(LANES), atol=1e-6)
