// Adds a global 4x32 f16 tile to a copy of another in shared local memory.
// RUN: mlir-opt %s --linalg-to-xegpu
gpu.module @kernels {
  gpu.func @add(%a: memref<4x32xf16>, %b: memref<4x32xf16>, %sum: memref<4x32xf16>) kernel {
    %slm = memref.alloc() : memref<4x32xf16, 3>
    linalg.copy ins(%a : memref<4x32xf16>) outs(%slm : memref<4x32xf16, 3>)
    linalg.add ins(%slm, %b : memref<4x32xf16, 3>, memref<4x32xf16>) outs(%slm : memref<4x32xf16, 3>)
    linalg.copy ins(%slm : memref<4x32xf16, 3>) outs(%sum : memref<4x32xf16>)
    gpu.return
  }
}
