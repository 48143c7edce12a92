import numpy as np

import workbench as wb

TEXT = """memref.global "private" constant @mask : memref<3xi1> = dense<[true, false, true]>
func.func @main(%flags: memref<3xi1>, %at: index) {
  %mask = memref.get_global @mask : memref<3xi1>
  %a = memref.load %mask[%at] : memref<3xi1>
  %b = memref.load %flags[%at] : memref<3xi1>
  %c = arith.xori %a, %b : i1
  memref.store %c, %flags[%at] : memref<3xi1>
  return
}"""


def test_booleans_reach_llvm_as_bytes():
    trace = wb.load(TEXT).lower("widen-boolean-buffers,convert-to-llvm")
    assert trace.failure is None
    for stage in trace:
        assert stage.run(np.array([True, True, False]), 2).args[0].tolist() == [True, True, True]


def test_an_access_that_it_cannot_widen_is_named():
    text = TEXT.replace("memref.load %flags[%at]", "affine.load %flags[0]")
    assert (
        "affine.load uses a buffer of i1"
        in wb.load(text).lower("widen-boolean-buffers").failure.message
    )
