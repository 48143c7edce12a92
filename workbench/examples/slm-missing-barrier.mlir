// Two threads swap 4x32 tiles through shared local memory, and the barrier between is missing.
// RUN: mlir-opt %s --linalg-to-xegpu
!global = memref<4x32xf16, strided<[32, 1], offset: ?>>
!shared = memref<4x32xf16, strided<[32, 1], offset: ?>, 3>
func.func @main(%in: memref<8x32xf16>, %out: memref<8x32xf16>) {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
             threads(%tx, %ty, %tz) in (%sx = %c2, %sy = %c1, %sz = %c1)
             workgroup(%slm : memref<8x32xf16, 3>) {
    %c4 = arith.constant 4 : index
    %my_row = arith.muli %tx, %c4 : index
    %their_row = arith.subi %c4, %my_row : index
    %from = memref.subview %in[%my_row, 0] [4, 32] [1, 1] : memref<8x32xf16> to !global
    %to = memref.subview %out[%my_row, 0] [4, 32] [1, 1] : memref<8x32xf16> to !global
    %mine = memref.subview %slm[%my_row, 0] [4, 32] [1, 1] : memref<8x32xf16, 3> to !shared
    %theirs = memref.subview %slm[%their_row, 0] [4, 32] [1, 1] : memref<8x32xf16, 3> to !shared
    linalg.copy ins(%from : !global) outs(%mine : !shared)
    // gpu.barrier
    linalg.copy ins(%theirs : !shared) outs(%to : !global)
    gpu.terminator
  }
  return
}
