"""Programs and wrong passes that the tests of this folder share."""

import workbench as wb

LOOPS = """
func.func private @helper(%a: i32, %b: i32) -> i32 {
  %x = arith.subi %a, %b : i32
  %y = arith.muli %x, %a : i32
  return %y : i32
}
func.func @f(%m: memref<6x4xi32>, %o: memref<6xi32>, %k: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c6 = arith.constant 6 : index
  %c4 = arith.constant 4 : index
  %zero = arith.constant 0 : i32
  %eight = arith.constant 8 : i32
  %total = scf.for %i = %c0 to %c6 step %c1 iter_args(%t = %zero) -> i32 {
    %r:2 = scf.for %j = %c0 to %c4 step %c1 iter_args(%s = %zero, %u = %k) -> (i32, i32) {
      %v = memref.load %m[%i, %j] : memref<6x4xi32>
      %h = func.call @helper(%v, %k) : (i32, i32) -> i32
      %is_low = arith.cmpi slt, %h, %k : i32
      %w = scf.if %is_low -> i32 {
        %d = arith.divsi %h, %eight : i32
        scf.yield %d : i32
      } else {
        %d = arith.xori %h, %u : i32
        scf.yield %d : i32
      }
      %s2 = arith.addi %s, %w : i32
      %u2 = arith.addi %u, %v : i32
      scf.yield %s2, %u2 : i32, i32
    }
    memref.store %r#0, %o[%i] : memref<6xi32>
    %t2 = arith.addi %t, %r#1 : i32
    scf.yield %t2 : i32
  }
  return %total : i32
}"""

NEGATED_MATMUL = """
func.func @f(%a: tensor<4x6xf32>, %b: tensor<6x2xf32>, %c: tensor<4x2xf32>) -> tensor<4x2xf32> {
  %d = linalg.add ins(%a, %a : tensor<4x6xf32>, tensor<4x6xf32>) outs(%a : tensor<4x6xf32>) -> tensor<4x6xf32>
  %r = linalg.generic {iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [
      affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>]}
      ins(%d, %b : tensor<4x6xf32>, tensor<6x2xf32>) outs(%c : tensor<4x2xf32>) {
  ^bb0(%x: f32, %y: f32, %z: f32):
    %p = arith.mulf %x, %y : f32
    %n = arith.negf %p : f32
    %s = arith.addf %z, %n : f32
    linalg.yield %s : f32
  } -> tensor<4x2xf32>
  return %r : tensor<4x2xf32>
}"""

# Upstream's `specialize` takes that generic for a plain matmul.
SCRIPT = """
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
    %a = transform.structured.match ops{["linalg.add"]} in %top : (!transform.any_op) -> !transform.any_op
    %t, %l = transform.structured.tile_using_for %a tile_sizes [2] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %g = transform.structured.match ops{["linalg.generic"]} in %top : (!transform.any_op) -> !transform.any_op
    %s = transform.structured.specialize %g : (!transform.any_op) -> !transform.any_op
    %f = transform.structured.match ops{["func.func"]} in %top : (!transform.any_op) -> !transform.any_op
    transform.apply_cse to %f : !transform.any_op
    transform.yield
  }
}"""


def swapping(old, new):
    """A pattern that puts an op of another name in place of each op of one."""

    def swap(op, rewriter):
        made = type(op.operation).create(new, [op.result.type], list(op.operands))
        rewriter.replace_op(op, made)

    return wb.pattern(old)(swap)


@wb.pattern("memref.load")
def transpose_loads(op, rewriter):
    from mlir import ir

    if len(op.indices) == 2 and "done" not in op.attributes:
        op.operands[1], op.operands[2] = op.operands[2], op.operands[1]
        op.attributes["done"] = ir.UnitAttr.get()


def op_names(program):
    return [op.name for op in program.module.walk()]
