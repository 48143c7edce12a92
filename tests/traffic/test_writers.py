import workbench as wb
from workbench.traffic.writers import Writers

TWO_RESULTS = """func.func @main(%a: vector<2xi32>) -> (vector<2xi32>, vector<2xi32>) {
  %sum = arith.addi %a, %a : vector<2xi32>
  %product = arith.muli %a, %a : vector<2xi32>
  return %sum, %product : vector<2xi32>, vector<2xi32>
}"""
WITH_A_BUFFER = """func.func @main(%a: i32) -> (memref<1xi32>, i32, i32) {
  %c0 = arith.constant 0 : index
  %m = memref.alloc() : memref<1xi32>
  memref.store %a, %m[%c0] : memref<1xi32>
  %sum = arith.addi %a, %a : i32
  %product = arith.muli %a, %a : i32
  return %m, %sum, %product : memref<1xi32>, i32, i32
}"""


def test_each_result_has_its_own_op_once_they_are_returned_as_a_struct():
    writers = Writers(wb.load(TWO_RESULTS).lower("convert-to-llvm")[-1].run())
    assert [writers.of(("result", at), (0,)).op for at in (0, 1)] == ["llvm.add", "llvm.mul"]


def test_each_result_has_its_own_op_once_one_has_become_a_parameter():
    trace = wb.load(WITH_A_BUFFER).lower("buffer-results-to-out-params{modify-public-functions}")
    assert trace[-1].changed
    writers = Writers(trace[-1].run())
    assert [writers.of(("result", at), ()).op for at in (1, 2)] == ["arith.addi", "arith.muli"]
