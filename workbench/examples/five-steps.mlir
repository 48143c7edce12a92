// A loop of five steps, which MLIR 22.1.8 miscompiles when it vectorizes by four: llvm-project issue 218120.
// RUN: mlir-opt %s --canonicalize --affine-super-vectorize=virtual-vector-size=4 --lower-affine --cse
func.func @bump(%line: memref<10xf32>) {
  %hundred = arith.constant 100.0 : f32
  affine.for %i = 0 to 5 {
    %x = affine.load %line[%i] : memref<10xf32>
    %y = arith.addf %x, %hundred : f32
    affine.store %y, %line[%i] : memref<10xf32>
  }
  return
}
