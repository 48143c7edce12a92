// A transposed read of a 3x2 window, which MLIR 22.1.8 miscompiles: llvm-project pull request 197281.
// RUN: mlir-opt %s --canonicalize --cse --convert-vector-to-xegpu --cse --canonicalize
func.func @window(%grid: memref<8x8xf32>) -> vector<3x2xf32> {
  %row = arith.constant 1 : index
  %col = arith.constant 2 : index
  %pad = arith.constant 0.0 : f32
  %v = vector.transfer_read %grid[%row, %col], %pad {in_bounds = [true, true], permutation_map = affine_map<(r, c) -> (c, r)>} : memref<8x8xf32>, vector<3x2xf32>
  return %v : vector<3x2xf32>
}
