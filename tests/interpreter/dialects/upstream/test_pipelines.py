"""Every stage of ordinary pipelines runs, and prints what mlir-runner prints at their end."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import (
    BUFFERIZE,
    TO_LLVM,
    assert_all_stages_agree,
    output_of,
    shaped,
    transforming,
)
from tests.interpreter.kernels import run

LAYER = """
func.func private @printMemrefF32(tensor<*xf32>)
func.func @filled(%k: index) -> tensor<6x5xf32> {
  %t = tensor.generate {
  ^bb0(%i: index, %j: index):
    %n = affine.apply affine_map<(i, j)[k] -> ((i * 3 + j * 5 + k) mod 7 - 3)>(%i, %j)[%k]
    %w = arith.index_cast %n : index to i32
    %x = arith.sitofp %w : i32 to f32
    tensor.yield %x : f32
  } : tensor<6x5xf32>
  return %t : tensor<6x5xf32>
}
func.func @layer(%a: tensor<6x5xf32>, %b: tensor<6x5xf32>) -> tensor<6xf32> {
  %zero = arith.constant 0.0 : f32
  %e = tensor.empty() : tensor<5x6xf32>
  %bt = linalg.transpose ins(%b : tensor<6x5xf32>) outs(%e : tensor<5x6xf32>) permutation = [1, 0]
  %f = tensor.empty() : tensor<6x6xf32>
  %z = linalg.fill ins(%zero : f32) outs(%f : tensor<6x6xf32>) -> tensor<6x6xf32>
  %m = linalg.matmul ins(%a, %bt : tensor<6x5xf32>, tensor<5x6xf32>) outs(%z : tensor<6x6xf32>) -> tensor<6x6xf32>
  %r = linalg.map ins(%m : tensor<6x6xf32>) outs(%f : tensor<6x6xf32>) (%x: f32, %o: f32) {
    %y = arith.maximumf %x, %zero : f32
    linalg.yield %y : f32
  }
  %s = tensor.splat %zero : tensor<6xf32>
  %sum = linalg.reduce { arith.addf } ins(%r : tensor<6x6xf32>) outs(%s : tensor<6xf32>) dimensions = [1]
  return %sum : tensor<6xf32>
}
func.func @main() {
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %a = call @filled(%c1) : (index) -> tensor<6x5xf32>
  %b = call @filled(%c2) : (index) -> tensor<6x5xf32>
  %r = call @layer(%a, %b) : (tensor<6x5xf32>, tensor<6x5xf32>) -> tensor<6xf32>
  %u = tensor.cast %r : tensor<6xf32> to tensor<*xf32>
  call @printMemrefF32(%u) : (tensor<*xf32>) -> ()
  return
}"""

ANY = "!transform.any_op"
TILE = f"%t, %l:3 = transform.structured.tile_using_for %f tile_sizes [4, 4, 2] : ({ANY}) -> ({ANY}, {ANY}, {ANY}, {ANY})\n"
FUNCTION = f"%g = transform.get_parent_op %t {{isolated_from_above}} : ({ANY}) -> {ANY}\n"
PATTERNS = "transform.apply_patterns to %g {{ {} }} : " + ANY


def patterns(*names):
    return PATTERNS.format("\n".join(f"transform.apply_patterns.vector.{name}" for name in names))


SCRIPTS = {
    "tile": TILE,
    "forall": f"%t, %l = transform.structured.tile_using_forall %f tile_sizes [4, 2] : ({ANY}) -> ({ANY}, {ANY})",
    "pad": TILE
    + f'transform.structured.pad %t {{padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [0, 1, 2], copy_back_op = "linalg.copy"}} : ({ANY}) -> ({ANY}, {ANY}, {ANY})',
    "masked": TILE
    + FUNCTION
    + f"transform.structured.vectorize %t vector_sizes [4, 4, 2] : {ANY}\n",
    "masked-outerproduct": TILE
    + FUNCTION
    + f"transform.structured.vectorize %t vector_sizes [4, 4, 2] {{create_named_contraction}} : {ANY}\n"
    + patterns('lower_contraction lowering_strategy = "outerproduct"', "lower_outerproduct"),
    "whole": FUNCTION.replace("%t", "%f")
    + f"transform.structured.vectorize_children_and_apply_patterns %g : ({ANY}) -> {ANY}",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_transformed(name):
    pipeline = (
        f"--transform-interpreter --canonicalize {BUFFERIZE} --scf-forall-to-parallel {TO_LLVM}"
    )
    assert_all_stages_agree(LAYER, pipeline, transforming("linalg.matmul", SCRIPTS[name]))


@pytest.mark.parametrize(
    "start",
    [
        f"--linalg-generalize-named-ops --linalg-fuse-elementwise-ops --empty-tensor-to-alloc-tensor {BUFFERIZE} --canonicalize",
        f"{BUFFERIZE} --convert-linalg-to-parallel-loops --scf-parallel-loop-tiling=parallel-loop-tile-sizes=4,4",
        f"{BUFFERIZE} --canonicalize --convert-linalg-to-affine-loops --affine-loop-tile=tile-size=4 --affine-parallelize=parallel-reductions --affine-loop-normalize --promote-buffers-to-stack",
    ],
    ids=["fused", "parallel", "affine"],
)
def test_other_routes(start):
    assert_all_stages_agree(LAYER, f"{start} {TO_LLVM}")


def test_deallocation():
    """This build of MLIR cannot take the last of these to LLVM: it has memrefs of i1."""
    passes = "--ownership-based-buffer-deallocation --canonicalize --buffer-deallocation-simplification --bufferization-lower-deallocations"
    trace = wb.load(LAYER).lower(f"{BUFFERIZE} {passes} --convert-bufferization-to-memref")
    assert not trace.failure
    assert {output_of(stage) for stage in trace} == {output_of(trace[0])}


TENSORS = """
func.func @show(%t: tensor<?x?xi32>) {
  %z = arith.constant 0 : index
  %p = arith.constant -1 : i32
  %v = vector.transfer_read %t[%z, %z], %p : tensor<?x?xi32>, vector<4x6xi32>
  vector.print %v : vector<4x6xi32>
  return
}
func.func @main() {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %c3 = arith.constant 3 : index
  %t = arith.constant dense<[[1, 2, 3, 4], [5, 6, 7, 8], [9, 10, 11, 12]]> : tensor<3x4xi32>
  %x = tensor.extract %t[%c2, %c1] : tensor<3x4xi32>
  %s = tensor.extract_slice %t[%c1, 0] [%c2, %c2] [1, %c2] : tensor<3x4xi32> to tensor<?x?xi32>
  call @show(%s) : (tensor<?x?xi32>) -> ()
  %p = tensor.pad %s low[1, %c2] high[%c1, 0] {
  ^bb0(%i: index, %j: index):
    %n = affine.linearize_index [%i, %j] by (10) : index
    %d:2 = affine.delinearize_index %n into (%c3) : index, index
    %w = arith.index_cast %d#0 : index to i32
    tensor.yield %w : i32
  } : tensor<?x?xi32> to tensor<?x?xi32>
  call @show(%p) : (tensor<?x?xi32>) -> ()
  %row = tensor.from_elements %x, %x : tensor<2xi32>
  %q = tensor.insert_slice %row into %p[1, 1] [2, 1] [2, 1] : tensor<2xi32> into tensor<?x?xi32>
  %r = scf.for %i = %c0 to %c3 step %c1 iter_args(%a = %q) -> tensor<?x?xi32> {
    %old = tensor.extract %a[%c1, %c1] : tensor<?x?xi32>
    %new = arith.addi %old, %x : i32
    %b = tensor.insert %new into %a[%i, %i] : tensor<?x?xi32>
    scf.yield %b : tensor<?x?xi32>
  }
  call @show(%r) : (tensor<?x?xi32>) -> ()
  call @show(%q) : (tensor<?x?xi32>) -> ()
  %flat = tensor.collapse_shape %s [[0, 1]] : tensor<?x?xi32> into tensor<?xi32>
  %n = tensor.dim %flat, %c0 : tensor<?xi32>
  %column = tensor.expand_shape %flat [[0, 1]] output_shape [%n, 1] : tensor<?xi32> into tensor<?x1xi32>
  %both = tensor.concat dim(1) %column, %r : (tensor<?x1xi32>, tensor<?x?xi32>) -> tensor<?x?xi32>
  call @show(%both) : (tensor<?x?xi32>) -> ()
  %c6 = arith.constant 6 : index
  %shape = tensor.from_elements %c2, %c6 : tensor<2xindex>
  %wide = tensor.reshape %t(%shape) : (tensor<3x4xi32>, tensor<2xindex>) -> tensor<?x?xi32>
  call @show(%wide) : (tensor<?x?xi32>) -> ()
  return
}"""


def test_tensor_ops():
    layouts = "--one-shot-bufferize='bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map'"
    assert_all_stages_agree(TENSORS, f"{layouts} --affine-expand-index-ops {TO_LLVM}")


AFFINE = """
func.func @main() {
  %m = memref.alloc() : memref<6x8xindex>
  %n = arith.constant 5 : index
  affine.parallel (%i, %j) = (0, 0) to (6, 8) {
    %v = affine.apply affine_map<(i, j)[n] -> ((i - j) floordiv 3 + (j - n) mod 4 * 10 + (i - 3) ceildiv 2 * 100 + 1000)>(%i, %j)[%n]
    affine.store %v, %m[%i, 7 - %j] : memref<6x8xindex>
  }
  %zero = arith.constant 0 : index
  affine.for %i = 1 to 6 step 2 {
    %sum = affine.for %j = max affine_map<(i) -> (i - 2, 0)>(%i) to min affine_map<(i)[n] -> (i + n, 8)>(%i)[%n] iter_args(%s = %zero) -> index {
      %x = affine.if affine_set<(i, j): (j - i >= 0, j mod 2 == 0)>(%i, %j) -> index {
        %y = affine.load %m[%i - 1, %j] : memref<6x8xindex>
        affine.yield %y : index
      } else {
        %y = affine.max affine_map<(i, j) -> (i, j - 1)>(%i, %j)
        affine.yield %y : index
      }
      %t = arith.addi %s, %x : index
      affine.yield %t : index
    }
    vector.print %sum : index
    %row = affine.vector_load %m[%i, 2] : memref<6x8xindex>, vector<4xindex>
    affine.vector_store %row, %m[%i - 1, 0] : memref<6x8xindex>, vector<4xindex>
  }
  %r:2 = affine.parallel (%i, %j) = (0, max(1, symbol(%n) - 3)) to (6, min(8, symbol(%n) + 1)) step (2, 1) reduce ("addi", "muli") -> (i64, i64) {
    %x = affine.load %m[%i, %j] : memref<6x8xindex>
    %w = arith.index_cast %x : index to i64
    affine.yield %w, %w : i64, i64
  }
  vector.print %r#0 : i64
  vector.print %r#1 : i64
  memref.dealloc %m : memref<6x8xindex>
  return
}"""


def test_affine_ops():
    assert_all_stages_agree(AFFINE)


@pytest.mark.parametrize(("number", "kernel"), [(0, (3, 3)), (1, (3, 3)), (2, (5, 5)), (1, (1, 3))])
def test_winograd_stages_give_the_convolution(number, kernel):
    rng = np.random.default_rng(number)
    rows = 8 if kernel[0] > 1 else 1
    shapes = [(2, rows + kernel[0] - 1, 7 + kernel[1], 3), (2, *kernel, 3), (2, rows, 8, 2)]
    a, b, c = (rng.normal(size=shape).astype("f4") for shape in shapes)
    x, y, z = (f"tensor<{shaped(array.shape, 'f32')}>" for array in (a, b, c))
    text = f"""func.func @main(%a: {x}, %b: {y}, %c: {z}) -> {z} {{
        %r = linalg.conv_2d_nhwc_fhwc ins(%a, %b : {x}, {y}) outs(%c : {z}) -> {z}
        return %r : {z}
    }}"""
    step = f"transform.structured.winograd_conv2d %f {{fmr = {number} : i32}} : ({ANY}) -> {ANY}"
    trace = wb.load(text).lower(
        "transform-interpreter", script=transforming("linalg.conv_2d_nhwc_fhwc", step)
    )
    assert "winograd_input_transform" in trace[1].text
    np.testing.assert_allclose(
        run(trace[1], a, b, c).results, run(trace[0], a, b, c).results, atol=1e-4
    )
