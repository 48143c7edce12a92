// Four threads stage B in shared local memory, and each multiplies its 8 rows of A by it.
// RUN: mlir-opt %s --linalg-to-xegpu
!rows = memref<8x32xf16, strided<[32, 1], offset: ?>>
!shared_rows = memref<8x32xf16, strided<[32, 1], offset: ?>, 3>
!sums = memref<8x32xf32, strided<[32, 1], offset: ?>>
func.func @main(%a: memref<32x32xf16>, %b: memref<32x32xf16>, %c: memref<32x32xf32>) {
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c1, %sz = %c1)
             workgroup(%slm : memref<32x32xf16, 3>) {
    %c8 = arith.constant 8 : index
    %row = arith.muli %tx, %c8 : index
    %a_rows = memref.subview %a[%row, 0] [8, 32] [1, 1] : memref<32x32xf16> to !rows
    %b_rows = memref.subview %b[%row, 0] [8, 32] [1, 1] : memref<32x32xf16> to !rows
    %c_rows = memref.subview %c[%row, 0] [8, 32] [1, 1] : memref<32x32xf32> to !sums
    %slm_rows = memref.subview %slm[%row, 0] [8, 32] [1, 1] : memref<32x32xf16, 3> to !shared_rows
    linalg.copy ins(%b_rows : !rows) outs(%slm_rows : !shared_rows)
    gpu.barrier
    linalg.matmul ins(%a_rows, %slm : !rows, memref<32x32xf16, 3>) outs(%c_rows : !sums)
    gpu.terminator
  }
  return
}
