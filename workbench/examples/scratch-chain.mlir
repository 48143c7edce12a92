// StableHLO: two scatters write a scratch at constant indices, and a gather reads it back.
// RUN: mlir-opt %s --fold-constant-indices --forward-scratch
func.func @main(%a: tensor<4xf32>, %b: tensor<2xf32>) -> tensor<4xf32> {
  %zeros = stablehlo.constant dense<0.0> : tensor<8xf32>
  %lane = stablehlo.iota dim = 0 : tensor<4xi32>
  %even = stablehlo.add %lane, %lane : tensor<4xi32>
  %first = "stablehlo.scatter"(%zeros, %even, %a) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (tensor<8xf32>, tensor<4xi32>, tensor<4xf32>) -> tensor<8xf32>
  %middle = stablehlo.constant dense<[3, 4]> : tensor<2xi32>
  %second = "stablehlo.scatter"(%first, %middle, %b) <{scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%old: tensor<f32>, %new: tensor<f32>):
    stablehlo.return %new : tensor<f32>
  }) : (tensor<8xf32>, tensor<2xi32>, tensor<2xf32>) -> tensor<8xf32>
  %wanted = stablehlo.constant dense<[6, 4, 2, 1]> : tensor<4xi32>
  %read = "stablehlo.gather"(%second, %wanted) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<8xf32>, tensor<4xi32>) -> tensor<4xf32>
  return %read : tensor<4xf32>
}
