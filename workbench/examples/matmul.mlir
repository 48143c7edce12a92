// A small matrix product on tensors, with a pipeline that takes it all the way to LLVM.
// RUN: mlir-opt %s --linalg-generalize-named-ops --one-shot-bufferize=bufferize-function-boundaries \
// RUN:   --convert-linalg-to-loops --canonicalize --cse --convert-scf-to-cf --convert-to-llvm \
// RUN:   --reconcile-unrealized-casts
func.func @matmul(%a: tensor<4x8xf32>, %b: tensor<8x6xf32>) -> tensor<4x6xf32> {
  %zero = arith.constant 0.0 : f32
  %empty = tensor.empty() : tensor<4x6xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%empty : tensor<4x6xf32>) -> tensor<4x6xf32>
  %c = linalg.matmul ins(%a, %b : tensor<4x8xf32>, tensor<8x6xf32>) outs(%zeros : tensor<4x6xf32>) -> tensor<4x6xf32>
  return %c : tensor<4x6xf32>
}
