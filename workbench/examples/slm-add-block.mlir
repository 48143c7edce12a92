// The same sum as slm-add, straight from global memory, where each tile is one block message.
// RUN: mlir-opt %s --linalg-to-xegpu
gpu.module @kernels {
  gpu.func @add(%a: memref<4x32xf16>, %b: memref<4x32xf16>, %sum: memref<4x32xf16>) kernel {
    linalg.add ins(%a, %b : memref<4x32xf16>, memref<4x32xf16>) outs(%sum : memref<4x32xf16>)
    gpu.return
  }
}
