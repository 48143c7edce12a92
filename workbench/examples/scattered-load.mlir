// Each workgroup reads one 4x2x6x32 block, takes its absolute value and writes it back.
// Run it with grid=(1, 8, 1).
// RUN: mlir-opt %s --transfer-to-scatter \
// RUN:   --attach-xegpu-layouts="sg-layout=4,2,6,1 sg-data=1,1,1,32" \
// RUN:   --xegpu-wg-to-sg-distribute --cse
func.func @main(%arg0: memref<32x2x192xbf16>, %arg1: memref<32x2x192xbf16>) {
  %c0 = arith.constant 0 : index
  %cst = arith.constant 0.000000e+00 : bf16
  %block_id_y = gpu.block_id y
  %expand_shape = memref.expand_shape %arg0 [[0, 1], [2], [3, 4]] output_shape [8, 4, 2, 6, 32] : memref<32x2x192xbf16> into memref<8x4x2x6x32xbf16>
  %0 = vector.transfer_read %expand_shape[%block_id_y, %c0, %c0, %c0, %c0], %cst {in_bounds = [true, true, true, true]} : memref<8x4x2x6x32xbf16>, vector<4x2x6x32xbf16>
  %1 = math.absf %0 : vector<4x2x6x32xbf16>
  %expand_shape_0 = memref.expand_shape %arg1 [[0, 1], [2], [3, 4]] output_shape [8, 4, 2, 6, 32] : memref<32x2x192xbf16> into memref<8x4x2x6x32xbf16>
  vector.transfer_write %1, %expand_shape_0[%block_id_y, %c0, %c0, %c0, %c0] {in_bounds = [true, true, true, true]} : vector<4x2x6x32xbf16>, memref<8x4x2x6x32xbf16>
  return
}
