// A 32x32 f16 matrix product for one workgroup, with a pipeline that takes it down to single lanes.
// RUN: mlir-opt %s --pass-pipeline='builtin.module(gpu.module( \
// RUN:   xegpu-wg-to-sg-distribute, cse, xegpu-blocking, canonicalize, cse, \
// RUN:   xegpu-propagate-layout, xegpu-subgroup-distribute, cse))'
#a = #xegpu.layout<sg_layout = [2, 2], sg_data = [16, 16], inst_data = [8, 16], lane_layout = [1, 16], lane_data = [1, 1]>
#b = #xegpu.layout<sg_layout = [2, 2], sg_data = [16, 16], inst_data = [16, 16], lane_layout = [1, 16], lane_data = [2, 1]>
// A block load needs rows of at least 64 bytes, so each row of A has room for 32 numbers.
!padded = memref<32x16xf16, strided<[32, 1]>>
gpu.module @kernels [#xevm.target<chip = "pvc">] {
  gpu.func @matmul(%a: !padded, %b: memref<16x32xf16>, %c: memref<32x32xf32>) kernel {
    %a_rows = memref.reinterpret_cast %a to offset: [0], sizes: [32, 32], strides: [32, 1] : !padded to memref<32x32xf16>
    %a_desc = xegpu.create_nd_tdesc %a_rows : memref<32x32xf16> -> !xegpu.tensor_desc<32x16xf16, #a>
    %b_desc = xegpu.create_nd_tdesc %b : memref<16x32xf16> -> !xegpu.tensor_desc<16x32xf16, #b>
    %c_desc = xegpu.create_nd_tdesc %c : memref<32x32xf32> -> !xegpu.tensor_desc<32x32xf32, #a>
    %a_tile = xegpu.load_nd %a_desc[0, 0] <{layout = #a}> : !xegpu.tensor_desc<32x16xf16, #a> -> vector<32x16xf16>
    %b_tile = xegpu.load_nd %b_desc[0, 0] <{layout = #b}> : !xegpu.tensor_desc<16x32xf16, #b> -> vector<16x32xf16>
    %c_tile = xegpu.dpas %a_tile, %b_tile {layout_a = #a, layout_b = #b, layout_cd = #a} : vector<32x16xf16>, vector<16x32xf16> -> vector<32x32xf32>
    xegpu.store_nd %c_tile, %c_desc[0, 0] <{layout = #a}> : vector<32x32xf32>, !xegpu.tensor_desc<32x32xf32, #a>
    gpu.return
  }
}
