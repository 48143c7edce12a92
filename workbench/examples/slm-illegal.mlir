// Four ways to load f16 from shared local memory. MLIR accepts all; the target allows one.
// The remaining rule, no 2-D block access, MLIR enforces itself on a descriptor marked slm.
!block = !xegpu.tensor_desc<64xf16, #xegpu.block_tdesc_attr<memory_space = slm>>
gpu.module @kernels {
  gpu.func @loads(%slm: memref<128xf16, 3>, %tile: vector<4x32xindex>) kernel {
    %descriptor = xegpu.create_nd_tdesc %slm : memref<128xf16, 3> -> !block
    %block = xegpu.load_nd %descriptor[0] : !block -> vector<64xf16>

    %all = arith.constant dense<true> : vector<4x32xi1>
    %rows = xegpu.load %slm[%tile], %all : memref<128xf16, 3>, vector<4x32xindex>, vector<4x32xi1> -> vector<4x32xf16>

    %first16 = vector.step : vector<16xindex>
    %all16 = arith.constant dense<true> : vector<16xi1>
    %narrow = xegpu.load %slm[%first16], %all16 : memref<128xf16, 3>, vector<16xindex>, vector<16xi1> -> vector<16xf16>

    %first32 = vector.step : vector<32xindex>
    %all32 = arith.constant dense<true> : vector<32xi1>
    %legal = xegpu.load %slm[%first32], %all32 : memref<128xf16, 3>, vector<32xindex>, vector<32xi1> -> vector<32xf16>
    gpu.return
  }
}
