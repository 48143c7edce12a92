// C += A × Bᵀ, with one warp for each tile of C, ready for convert-vector-to-gpu.
func.func @matmul(%a: memref<32x32xf16>, %b: memref<16x32xf16>, %c: memref<32x16xf32>) {
  linalg.matmul indexing_maps = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (n, k)>, affine_map<(m, n, k) -> (m, n)>]
    ins(%a, %b : memref<32x32xf16>, memref<16x32xf16>) outs(%c : memref<32x16xf32>)
  return
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!transform.any_op) -> !transform.any_op
    %tile, %tiles = transform.structured.tile_using_forall %matmul tile_sizes [16, 8] (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %step, %steps = transform.structured.tile_using_for %tile tile_sizes [0, 0, 16] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %function = transform.structured.match ops{["func.func"]} in %root : (!transform.any_op) -> !transform.any_op
    %vectorized = transform.structured.vectorize_children_and_apply_patterns %function {fold_type_extensions_into_contract} : (!transform.any_op) -> !transform.any_op
    %launch = transform.gpu.map_forall_to_blocks %vectorized generate_gpu_launch : (!transform.any_op) -> !transform.any_op
    %warp = transform.gpu.map_nested_forall_to_threads %launch block_dims = [32, 1, 1] : (!transform.any_op) -> !transform.any_op
    transform.yield
  }
}
