"""Programs that cover the dialects."""

from dataclasses import replace

import ml_dtypes
import numpy as np

import workbench as wb
from tests.backends.programs.case import Case, counting, numbers, program


def _first_example(pipeline):
    a = (counting(32, 2, 192) - 6000).astype(ml_dtypes.bfloat16)
    text = wb.example("scattered-load").text
    return Case(
        text, [a, np.zeros_like(a)], [], {1: abs(a)}, options={"grid": (1, 8, 1)}, pipeline=pipeline
    )


@program
def first_example():
    return _first_example(None)


@program
def first_example_scattered():
    return _first_example("convert-vector-to-xegpu")


@program
def read_overlaps_write():
    a = counting(600)
    text = """
    func.func @main(%a: memref<600xf32>) {
      %c0 = arith.constant 0 : index
      %c3 = arith.constant 3 : index
      %v = vector.load %a[%c0] : memref<600xf32>, vector<512xf32>
      vector.store %v, %a[%c3] : memref<600xf32>, vector<512xf32>
      return
    }"""
    return Case(text, [a], written={0: np.concatenate([a[:3], a[:512], a[515:]])})


@program
def strided_and_dynamic_arguments():
    a, b = counting(3, 4), counting(5, 2, dtype=np.int16)
    text = """
    func.func @main(%a: memref<3x4xf32, strided<[16, 2], offset: 11>>, %b: memref<?x?xi16>, %s: f16) -> (index, f16) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %n = memref.dim %b, %c0 : memref<?x?xi16>
      %last = arith.subi %n, %c1 : index
      %x = memref.load %b[%last, %c1] : memref<?x?xi16>
      %y = arith.sitofp %x : i16 to f32
      memref.store %y, %a[%c1, %c1] : memref<3x4xf32, strided<[16, 2], offset: 11>>
      %t = arith.addf %s, %s : f16
      return %n, %t : index, f16
    }"""
    return Case(text, [a, b, -1.5], [5, -3.0], {0: np.where(a == 5, np.float32(9), a)})


_MATMUL = """
func.func @main(%a: tensor<12x8xf32>, %b: tensor<8x16xf32>, %c: tensor<12x16xf32>) -> tensor<12x16xf32> {
  %r = linalg.matmul ins(%a, %b : tensor<12x8xf32>, tensor<8x16xf32>) outs(%c : tensor<12x16xf32>) -> tensor<12x16xf32>
  return %r : tensor<12x16xf32>
}
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%top: !transform.any_op {transform.readonly}) {
    %m = transform.structured.match ops{["linalg.matmul"]} in %top : (!transform.any_op) -> !transform.any_op
    %t, %f = transform.structured.tile_using_forall %m tile_sizes [5, 8] : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    %u, %l:2 = transform.structured.tile_using_for %t tile_sizes [0, 4, 3] : (!transform.any_op) -> (!transform.any_op, !transform.any_op, !transform.any_op)
    transform.yield
  }
}"""
_BUFFERIZED = "one-shot-bufferize{bufferize-function-boundaries function-boundary-type-conversion=identity-layout-map}"
TO_LLVM = "convert-vector-to-scf,convert-linalg-to-loops,scf-forall-to-for,expand-strided-metadata,lower-affine,convert-scf-to-cf,convert-vector-to-llvm,convert-to-llvm,reconcile-unrealized-casts"


def _matmul(pipeline, text=_MATMUL):
    a, b, c = numbers(12, 8), numbers(8, 16), numbers(12, 16)
    return Case(text, [a, b, c], [c + a @ b], pipeline=pipeline)


@program
def matmul_on_tensors():
    return _matmul(None)


@program
def matmul_in_uneven_tiles():
    return _matmul("transform-interpreter")


@program
def matmul_as_parallel_loops():
    return _matmul(f"transform-interpreter,{_BUFFERIZED},convert-linalg-to-parallel-loops")


@program
def matmul_as_affine_loops():
    return _matmul(
        f"{_BUFFERIZED},convert-linalg-to-affine-loops,affine-parallelize{{parallel-reductions}}"
    )


@program
def matmul_in_the_llvm_dialect():
    return _matmul(f"{_BUFFERIZED},{TO_LLVM}", _MATMUL.partition("module attr")[0])


@program
def matmul_on_gpu_threads():
    to_kernel = "convert-linalg-to-parallel-loops,scf-parallel-loop-tiling{parallel-loop-tile-sizes=4,8},gpu-map-parallel-loops,convert-parallel-loops-to-gpu,gpu-kernel-outlining"
    return _matmul(f"{_BUFFERIZED},{to_kernel}")


@program
def tensor_ops():
    a = counting(3, 5)
    text = """
    func.func @main(%a: tensor<?x5xf32>) -> (tensor<?x8xf32>, tensor<?xf32>, tensor<?x2x2xf32>, tensor<?x5xf32>) {
      %c0 = arith.constant 0 : index
      %pad = arith.constant -1.0 : f32
      %n = tensor.dim %a, %c0 : tensor<?x5xf32>
      %p = tensor.pad %a low[1, 2] high[0, 1] {
      ^bb0(%i: index, %j: index):
        tensor.yield %pad : f32
      } : tensor<?x5xf32> to tensor<?x8xf32>
      %f = tensor.collapse_shape %a [[0, 1]] : tensor<?x5xf32> into tensor<?xf32>
      %g = tensor.concat dim(0) %f, %f : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %e = tensor.empty(%n) : tensor<?x2x2xf32>
      %s = tensor.extract_slice %a[0, 1] [%n, 3] [1, 1] : tensor<?x5xf32> to tensor<?x3xf32>
      %k = linalg.pack %s padding_value(%pad : f32) inner_dims_pos = [1] inner_tiles = [2] into %e : tensor<?x3xf32> -> tensor<?x2x2xf32>
      %m = linalg.softmax dimension(1) ins(%a : tensor<?x5xf32>) outs(%a : tensor<?x5xf32>) -> tensor<?x5xf32>
      return %p, %g, %k, %m : tensor<?x8xf32>, tensor<?xf32>, tensor<?x2x2xf32>, tensor<?x5xf32>
    }"""
    packed = np.pad(a[:, 1:4], [(0, 0), (0, 1)], constant_values=-1).reshape(3, 2, 2)
    softmax = np.exp(a) / np.exp(a).sum(1, keepdims=True)
    padded = np.pad(a, [(1, 0), (2, 1)], constant_values=-1)
    return Case(text, [a], [padded, np.tile(a.ravel(), 2), packed, softmax], tolerance=1e-6)


@program
def tensor_that_grows_in_a_loop():
    a = counting(3)
    text = """
    func.func @main(%a: tensor<?xf32>, %n: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %a) -> tensor<?xf32> {
        %u = arith.addf %t, %t : tensor<?xf32>
        %v = tensor.concat dim(0) %t, %u : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        scf.yield %v : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }"""
    return Case(text, [a, 3], [np.kron(np.float32([1, 2, 2, 4, 2, 4, 4, 8]), a)])


@program
def vector_ops():
    a = numbers(4, 6, dtype=np.int32)
    text = """
    func.func @main(%a: vector<4x6xi32>) -> (vector<4x6xi32>, vector<4x24xi8>, vector<4x12xi32>, vector<3x6xi32>, i32, vector<6x6xi32>) {
      %z = arith.constant dense<0> : vector<4xi32>
      %scan:2 = vector.scan <add>, %a, %z {inclusive = true, reduction_dim = 1 : i64} : vector<4x6xi32>, vector<4xi32>
      %bytes = vector.bitcast %a : vector<4x6xi32> to vector<4x24xi8>
      %both = vector.interleave %a, %scan#0 : vector<4x6xi32> -> vector<4x12xi32>
      %rows = vector.shuffle %a, %scan#0 [7, 0, 2] : vector<4x6xi32>, vector<4x6xi32>
      %row = vector.extract %a[1] : vector<6xi32> from vector<4x6xi32>
      %m = vector.constant_mask [3] : vector<6xi1>
      %top = vector.mask %m { vector.reduction <maxsi>, %row : vector<6xi32> into i32 } : vector<6xi1> -> i32
      %outer = vector.outerproduct %row, %row : vector<6xi32>, vector<6xi32>
      return %scan#0, %bytes, %both, %rows, %top, %outer : vector<4x6xi32>, vector<4x24xi8>, vector<4x12xi32>, vector<3x6xi32>, i32, vector<6x6xi32>
    }"""
    sums = a.cumsum(1, dtype=np.int32)
    both, rows = np.stack([a, sums], -1).reshape(4, 12), np.stack([sums[3], a[0], a[2]])
    return Case(
        text, [a], [sums, a.view(np.int8), both, rows, a[1, :3].max(), np.outer(a[1], a[1])]
    )


@program
def rounding_to_narrow_floats():
    ties = [
        1 + 2**-8,
        1 + 3 * 2**-8,
        1 + 2**-11,
        65520,
        1e-40,
        2**-25,
        -0.0,
        np.inf,
        np.nan,
        3.4e38,
    ]
    a = np.array([*ties, *np.random.default_rng(0).normal(size=21), 1 + 2**-11 + 2**-40])
    text = """
    func.func @main(%a: vector<32xf64>) -> (vector<32xf16>, vector<32xbf16>) {
      %h = arith.truncf %a : vector<32xf64> to vector<32xf16>
      %s = arith.truncf %a : vector<32xf64> to vector<32xf32>
      %b = arith.truncf %s : vector<32xf32> to vector<32xbf16>
      return %h, %b : vector<32xf16>, vector<32xbf16>
    }"""
    with np.errstate(over="ignore"):
        return Case(
            text, [a], [a.astype(np.float16), a.astype(np.float32).astype(ml_dtypes.bfloat16)]
        )


@program
def math_functions():
    a = np.linspace(0.1, 3, 16, dtype=np.float32)
    functions = {
        "exp": np.exp,
        "log": np.log,
        "tanh": np.tanh,
        "sqrt": np.sqrt,
        "sin": np.sin,
        "roundeven": np.rint,
        "rsqrt": lambda x: x**-0.5,
    }
    types = ", ".join(["vector<16xf32>"] * len(functions))
    body = "\n".join(f"%{name} = math.{name} %a : vector<16xf32>" for name in functions)
    text = f"func.func @main(%a: vector<16xf32>) -> ({types}) {{ {body}\n return %{', %'.join(functions)} : {types} }}"
    return Case(text, [a], [function(a) for function in functions.values()], tolerance=1e-6)


@program
def integer_division():
    a, b = np.int32([7, -7, 7, -7, 6, 0, -(2**31), 5]), np.int32([2, 2, -2, -2, 3, 4, 3, -1])
    names = ("floordivsi", "ceildivsi", "remsi", "divui")
    types = ", ".join(["vector<8xi32>"] * len(names))
    body = "\n".join(f"%{name} = arith.{name} %a, %b : vector<8xi32>" for name in names)
    text = f"func.func @main(%a: vector<8xi32>, %b: vector<8xi32>) -> ({types}) {{ {body}\n return %{', %'.join(names)} : {types} }}"
    unsigned = (a.view(np.uint32) // b.view(np.uint32)).view(np.int32)
    return Case(text, [a, b], [a // b, np.ceil(a / b).astype(np.int32), np.fmod(a, b), unsigned])


def _while(pipeline):
    a = counting(40, dtype=np.int32)
    text = """
    func.func @main(%a: vector<40xi32>, %n: i32) -> vector<40xi32> {
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %r:3 = scf.while (%x = %a, %y = %a, %i = %n) : (vector<40xi32>, vector<40xi32>, i32) -> (vector<40xi32>, vector<40xi32>, i32) {
        %go = arith.cmpi sgt, %i, %c0 : i32
        scf.condition(%go) %x, %y, %i : vector<40xi32>, vector<40xi32>, i32
      } do {
      ^bb0(%x: vector<40xi32>, %y: vector<40xi32>, %i: i32):
        %z = arith.addi %x, %y : vector<40xi32>
        %j = arith.subi %i, %c1 : i32
        scf.yield %y, %z, %j : vector<40xi32>, vector<40xi32>, i32
      }
      return %r#1 : vector<40xi32>
    }"""
    return Case(text, [a, 6], [21 * a], pipeline=pipeline)


@program
def while_loop():
    return _while(None)


@program
def loop_of_branches():
    return _while("convert-scf-to-cf")


@program
def shared_memory_and_barrier():
    a = counting(3, 48)
    text = """
    gpu.module @m {
      gpu.func @reverse(%a: memref<3x48xf32>) workgroup(%s: memref<48xf32, #gpu.address_space<workgroup>>) kernel {
        %c47 = arith.constant 47 : index
        %b = gpu.block_id x
        %t = gpu.thread_id x
        %x = memref.load %a[%b, %t] : memref<3x48xf32>
        memref.store %x, %s[%t] : memref<48xf32, #gpu.address_space<workgroup>>
        gpu.barrier
        %u = arith.subi %c47, %t : index
        %y = memref.load %s[%u] : memref<48xf32, #gpu.address_space<workgroup>>
        memref.store %y, %a[%b, %t] : memref<3x48xf32>
        gpu.return
      }
    }"""
    return Case(
        text, [a], written={0: a[:, ::-1]}, options={"grid": (3, 1, 1), "block": (48, 1, 1)}
    )


@program
def lanes_together():
    a, total = numbers(32, dtype=np.int32), np.zeros((), np.int32)
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<32xi32>, %out: memref<3x32xi32>, %total: memref<i32>) kernel {
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %one = arith.constant 1 : i32
        %width = arith.constant 16 : i32
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<32xi32>
        %y, %valid = gpu.shuffle xor %x, %one, %width : i32
        %s = gpu.subgroup_reduce add %x : (i32) -> i32
        %m = gpu.all_reduce maxsi %x uniform {} : (i32) -> i32
        memref.store %y, %out[%c0, %t] : memref<3x32xi32>
        memref.store %s, %out[%c1, %t] : memref<3x32xi32>
        memref.store %m, %out[%c2, %t] : memref<3x32xi32>
        %old = memref.atomic_rmw addi %x, %total[] : (i32, memref<i32>) -> i32
        gpu.return
      }
    }"""
    out = np.int32([a[np.arange(32) ^ 1], a.reshape(2, 16).sum(1).repeat(16), [a.max()] * 32])
    return Case(
        text,
        [a, np.zeros_like(out), total],
        written={1: out, 2: total + a.sum(dtype=np.int32)},
        options={"block": (32, 1, 1)},
    )


def tiled_gemm(size, tile, depth, layouts):
    """A workgroup-level kernel in which each workgroup computes one square tile."""
    names = dict(zip("abc", layouts, strict=True))
    a, b, c = (
        f"!xegpu.tensor_desc<{shape}, #{name}>"
        for name, shape in zip(
            "abc", (f"{tile}x{depth}xf16", f"{depth}x{tile}xf16", f"{tile}x{tile}xf32"), strict=True
        )
    )
    half, single, total = (
        f"memref<{size}x{size}xf16>",
        f"memref<{size}x{size}xf32>",
        f"vector<{tile}x{tile}xf32>",
    )
    return (
        "\n".join(f"#{name} = #xegpu.layout<{layout}>" for name, layout in names.items())
        + f"""
    gpu.module @m [#xevm.target<chip = "pvc">] {{
      gpu.func @gemm(%a: {half}, %b: {half}, %c: {single}) kernel {{
        %c0 = arith.constant 0 : index
        %tile = arith.constant {tile} : index
        %depth = arith.constant {depth} : index
        %size = arith.constant {size} : index
        %x = gpu.block_id x
        %y = gpu.block_id y
        %m = arith.muli %x, %tile : index
        %n = arith.muli %y, %tile : index
        %da = xegpu.create_nd_tdesc %a : {half} -> {a}
        %db = xegpu.create_nd_tdesc %b : {half} -> {b}
        %dc = xegpu.create_nd_tdesc %c : {single} -> {c}
        %start = xegpu.load_nd %dc[%m, %n] {{layout = #c}} : {c} -> {total}
        %r = scf.for %k = %c0 to %size step %depth iter_args(%sum = %start) -> {total} {{
          %va = xegpu.load_nd %da[%m, %k] {{layout = #a}} : {a} -> vector<{tile}x{depth}xf16>
          %vb = xegpu.load_nd %db[%k, %n] {{layout = #b}} : {b} -> vector<{depth}x{tile}xf16>
          %next = xegpu.dpas %va, %vb, %sum {{layout_a = #a, layout_b = #b, layout_cd = #c}} : vector<{tile}x{depth}xf16>, vector<{depth}x{tile}xf16>, {total} -> {total}
          scf.yield %next : {total}
        }}
        xegpu.store_nd %r, %dc[%m, %n] {{layout = #c}} : {total}, {c}
        gpu.return
      }}
    }}"""
    )


def _gemm(pipeline):
    """The tiles overhang the matrices, so the boundary check is at work."""
    a, b, c = (
        numbers(40, 40, dtype=np.float16),
        numbers(40, 40, dtype=np.float16, seed=1),
        numbers(40, 40),
    )
    layouts = [
        f"sg_layout = [2, 2], sg_data = [16, 16], inst_data = [{rows}, 16]" for rows in (8, 16, 8)
    ]
    wanted = c + a.astype(np.float32) @ b.astype(np.float32)
    return Case(
        tiled_gemm(40, 32, 16, layouts),
        [a, b, c],
        written={2: wanted},
        options={"grid": (2, 2, 1)},
        pipeline=pipeline,
    )


_TO_SUBGROUPS = "xegpu-wg-to-sg-distribute,cse"


@program
def gemm_at_workgroup_level():
    return _gemm(None)


@program
def gemm_at_subgroup_level():
    return _gemm(_TO_SUBGROUPS)


@program
def gemm_at_lane_level():
    return _gemm(
        f"{_TO_SUBGROUPS},xegpu-blocking,canonicalize,cse,xegpu-propagate-layout,xegpu-subgroup-distribute,canonicalize"
    )


@program
def transpose_through_shared_memory():
    a = counting(16, 16, dtype=np.float16)
    text = """
    !plain = !xegpu.mem_desc<16x16xf16>
    !turned = !xegpu.mem_desc<16x16xf16, #xegpu.mem_layout<stride = [1, 16]>>
    gpu.module @m {
      gpu.func @k(%a: memref<16x16xf16>) kernel attributes {VectorComputeFunctionINTEL} {
        %c4 = arith.constant 4 : index
        %id = gpu.subgroup_id : index
        %row = arith.muli %id, %c4 : index
        %d = xegpu.create_nd_tdesc %a : memref<16x16xf16> -> !xegpu.tensor_desc<4x16xf16>
        %v = xegpu.load_nd %d[%row, 0] : !xegpu.tensor_desc<4x16xf16> -> vector<4x16xf16>
        %slm = memref.alloc() : memref<512xi8, 3>
        %in = xegpu.create_mem_desc %slm : memref<512xi8, 3> -> !turned
        %out = xegpu.create_mem_desc %slm : memref<512xi8, 3> -> !plain
        xegpu.store_matrix %v, %in[%row, 0] : vector<4x16xf16>, !turned, index
        gpu.barrier
        %w = xegpu.load_matrix %out[%row, 0] : !plain, index -> vector<4x16xf16>
        xegpu.store_nd %w, %d[%row, 0] : vector<4x16xf16>, !xegpu.tensor_desc<4x16xf16>
        gpu.return
      }
    }"""
    return Case(text, [a], written={0: a.T}, options={"block": (4, 1, 1)})


@program
def host_code_around_launches():
    a = counting(6)
    text = """
    func.func private @observe(memref<6xf32>) -> f32
    func.func @main(%a: memref<6xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c3 = arith.constant 3 : index
      %d = gpu.alloc () : memref<6xf32>
      gpu.memcpy %d, %a : memref<6xf32>, memref<6xf32>
      scf.for %round = %c0 to %c2 step %c1 {
        %scale = func.call @observe(%a) : (memref<6xf32>) -> f32
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c3, %sy = %c1, %sz = %c1) {
          %i = gpu.global_id x
          %x = memref.load %d[%i] : memref<6xf32>
          %y = arith.mulf %x, %scale : f32
          memref.store %y, %d[%i] : memref<6xf32>
          gpu.printf "%d", %i : index
          gpu.printf ","
          gpu.terminator
        }
        gpu.memcpy %a, %d : memref<6xf32>, memref<6xf32>
      }
      gpu.dealloc %d : memref<6xf32>
      return
    }"""

    def observe(array):
        print(array[2])
        return array[2]

    output = "2.0\n012345,,,,,,4.0\n012345,,,,,,"
    return Case(
        text, [a], written={0: 8 * a}, output=output, options={"externals": {"observe": observe}}
    )


@program
def externals_without_launches():
    text = """
    func.func private @fill(memref<4x4xf32>)
    func.func @main() -> memref<4x4xf32> {
      %a = memref.alloc() : memref<4x4xf32>
      %b = memref.alloc() : memref<4x4xf32>
      call @fill(%a) : (memref<4x4xf32>) -> ()
      linalg.transpose ins(%a : memref<4x4xf32>) outs(%b : memref<4x4xf32>) permutation = [1, 0]
      return %b : memref<4x4xf32>
    }"""
    externals = {"fill": lambda array: np.copyto(array, counting(4, 4))}
    return Case(text, [], [counting(4, 4).T], options={"externals": externals})


@program
def more_than_the_first_log_and_heap_hold():
    text = """
    func.func @main(%n: index) -> memref<?xi64> {
      %seven = arith.constant 7 : i64
      %a = memref.alloc(%n) : memref<?xi64>
      linalg.fill ins(%seven : i64) outs(%a : memref<?xi64>)
      return %a : memref<?xi64>
    }"""
    return Case(text, [140_000], [np.full(140_000, 7)])


@program
def strided_copy_and_printing_in_the_llvm_dialect():
    a = counting(4, 6, dtype=np.int16)
    text = """
    func.func @main(%a: memref<4x6xi16>, %b: memref<2x3xi16>) {
      %s = memref.subview %a[1, 0] [2, 3] [2, 2] : memref<4x6xi16> to memref<2x3xi16, strided<[12, 2], offset: 6>>
      memref.copy %s, %b : memref<2x3xi16, strided<[12, 2], offset: 6>> to memref<2x3xi16>
      %v = arith.constant dense<[1.5, 2.0]> : vector<2xf32>
      vector.print str "copied\\n"
      vector.print %v : vector<2xf32>
      return
    }"""
    return Case(
        text,
        [a, np.zeros((2, 3), np.int16)],
        written={1: a[1::2, ::2]},
        output="copied\n( 1.5, 2 )\n",
        pipeline=TO_LLVM,
    )


@program
def signs_of_every_float_type():
    dtypes = {
        "f8E5M2": ml_dtypes.float8_e5m2,
        "f16": np.float16,
        "bf16": ml_dtypes.bfloat16,
        "f32": np.float32,
        "f64": np.float64,
    }
    args = [np.array([-1.5, 2, -np.inf]).astype(dtype) for dtype in dtypes.values()]
    types = ", ".join(f"vector<3x{name}>" for name in dtypes)
    parameters = ", ".join(f"%{name}: vector<3x{name}>" for name in dtypes)
    body = "\n".join(
        f"%a{n} = math.absf %{n} : vector<3x{n}>\n%n{n} = arith.negf %a{n} : vector<3x{n}>"
        for n in dtypes
    )
    text = f"func.func @main({parameters}) -> ({types}) {{ {body}\n return %n{', %n'.join(dtypes)} : {types} }}"
    return Case(text, args, [-abs(array) for array in args])


@program
def extremes_in_the_remainder_of_a_vectorized_loop():
    a = np.float32([[[1, 4], [5, 1], [5, np.nan], [2, 3], [-2, -3]]] * 3)
    a[1:, 2, 1] = 7
    text = """
    func.func @main(%a: vector<3x5x2xf32>) -> vector<3x2xf32> {
      %start = arith.constant dense<9.0> : vector<3x2xf32>
      %r = vector.multi_reduction <minnumf>, %a, %start [1] : vector<3x5x2xf32> to vector<3x2xf32>
      return %r : vector<3x2xf32>
    }"""
    return Case(text, [a], [np.nanmin(a, 1)])


@program
def matmul_with_deallocation():
    twice = _MATMUL.replace(
        "  return %r :", "  %s = arith.addf %r, %c : tensor<12x16xf32>\n  return %s :"
    )
    case = _matmul(
        f"convert-elementwise-to-linalg,{_BUFFERIZED},ownership-based-buffer-deallocation", twice
    )
    return replace(case, results=[case.results[0] + case.args[2]])


def _carried_alloca(pipeline):
    text = """
    func.func @main(%n: index, %x: i32) -> i32 {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %first = memref.alloca() : memref<i32>
      memref.store %x, %first[] : memref<i32>
      %last = scf.for %i = %c0 to %n step %c1 iter_args(%old = %first) -> memref<i32> {
        %new = memref.alloca() : memref<i32>
        memref.store %x, %new[] : memref<i32>
        %a = memref.load %old[] : memref<i32>
        %b = arith.addi %a, %a : i32
        memref.store %b, %new[] : memref<i32>
        scf.yield %new : memref<i32>
      }
      %r = memref.load %last[] : memref<i32>
      return %r : i32
    }"""
    return Case(text, [4, 3], [3 * 2**4], pipeline=pipeline)


@program
def alloca_that_a_loop_carries():
    return _carried_alloca(None)


@program
def alloca_that_branches_carry():
    return _carried_alloca("convert-scf-to-cf,convert-to-llvm,reconcile-unrealized-casts")


@program
def masked_reduction_in_the_llvm_dialect():
    text = """
    func.func @main(%v: vector<8xf32>, %n: index) -> f32 {
      %m = vector.create_mask %n : vector<8xi1>
      %r = vector.mask %m { vector.reduction <add>, %v : vector<8xf32> into f32 } : vector<8xi1> -> f32
      return %r : f32
    }"""
    return Case(text, [counting(8), 5], [counting(5).sum()], pipeline="convert-vector-to-llvm")


TO_NVVM = "gpu.module(convert-gpu-to-nvvm),reconcile-unrealized-casts"


@program
def warp_shuffles_in_the_nvvm_dialect():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<64xi32>, %out: memref<5x64xi32>) kernel {
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<64xi32>
        %by = arith.constant 3 : i32
        %width = arith.constant 32 : i32
        %lane = gpu.lane_id
        %r4 = arith.index_cast %lane : index to i32"""
    for row, mode in enumerate(["xor", "up", "down", "idx"]):
        text += f"""
        %taken{row}, %valid{row} = gpu.shuffle {mode} %x, %by, %width : i32
        %r{row} = arith.select %valid{row}, %taken{row}, %by : i32"""
    for row in range(5):
        text += f"""
        %c{row} = arith.constant {row} : index
        memref.store %r{row}, %out[%c{row}, %t] : memref<5x64xi32>"""
    given, lane = 100 + counting(64, dtype=np.int32), np.arange(64) % 32
    sources = np.array([lane ^ 3, lane - 3, lane + 3, 0 * lane + 3])
    taken = np.where((sources >= 0) & (sources < 32), given - lane + sources, 3)
    wanted = np.vstack([taken, lane]).astype(np.int32)
    text, options = text + "\ngpu.return } }", {"block": (64, 1, 1)}
    return Case(text, [given, 0 * wanted], [], {1: wanted}, options=options, pipeline=TO_NVVM)


@program
def two_launches_that_print():
    text = """
    module attributes {gpu.container_module} {
      gpu.module @m {
        gpu.func @double(%a: memref<2x16xf32>) kernel {
          %row = gpu.subgroup_id : index
          %c0 = arith.constant 0 : index
          %d = xegpu.create_nd_tdesc %a : memref<2x16xf32> -> !xegpu.tensor_desc<1x16xf32>
          %v = xegpu.load_nd %d[%row, %c0] : !xegpu.tensor_desc<1x16xf32> -> vector<1x16xf32>
          %w = arith.addf %v, %v : vector<1x16xf32>
          xegpu.store_nd %w, %d[%row, %c0] : vector<1x16xf32>, !xegpu.tensor_desc<1x16xf32>
          gpu.return
        }
        gpu.func @show(%a: memref<2x16xf32>) kernel {
          %t = gpu.thread_id x
          %x = memref.load %a[%t, %t] : memref<2x16xf32>
          gpu.printf "%.0f\\n", %x : f32
          gpu.return
        }
      }
      func.func @main(%a: memref<2x16xf32>) {
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %c32 = arith.constant 32 : index
        gpu.launch_func @m::@double blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1) args(%a : memref<2x16xf32>)
        gpu.launch_func @m::@show blocks in (%c1, %c1, %c1) threads in (%c2, %c1, %c1) args(%a : memref<2x16xf32>)
        return
      }
    }"""
    return Case(text, [counting(2, 16)], [], {0: 2 * counting(2, 16)}, output="0\n34\n")


def _complex_arithmetic(part, dtype):
    binary = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
    unary = {name: getattr(np, name) for name in ("exp", "log", "sqrt", "sin", "cos", "conj")}
    unary |= {"neg": np.negative, "tan": np.tan, "tanh": np.tanh, "sign": lambda z: z / abs(z)}
    unary |= {"rsqrt": lambda z: z**-0.5, "expm1": np.expm1, "log1p": np.log1p}
    binary["pow"] = lambda z, w: z.astype(np.clongdouble) ** w
    binary["atan2"] = lambda y, x: -1j * np.log((x + 1j * y) / np.sqrt(x * x + y * y))
    number, count = f"complex<{part}>", len(binary) + len(unary)
    out = f"memref<{count}x8x{number}>"
    text = f"""
    func.func @main(%a: tensor<8x{number}>, %w: {number}, %out: {out}) -> ({number}, {part}) {{
      %start = complex.constant [1.0 : {part}, -2.0 : {part}] : {number}
      %sum = affine.for %i = 0 to 8 iter_args(%s = %start) -> {number} {{
        %z = tensor.extract %a[%i] : tensor<8x{number}>"""
    for row, name in enumerate(binary | unary):
        text += f"""
        %{name} = complex.{name} %z{", %w" * (name in binary)} : {number}
        affine.store %{name}, %out[{row}, %i] : {out}"""
    text += f"""
        %t = complex.add %s, %z : {number}
        affine.yield %t : {number}
      }}
      %size = complex.abs %sum : {number}
      return %sum, %size : {number}, {part}
    }}"""
    a, w = (numbers(8) + 0.5 + 1j * (numbers(8, seed=1) + 0.5)).astype(dtype), dtype(0.5 - 2j)
    rows = [f(a, w) for f in binary.values()] + [f(a) for f in unary.values()]
    wanted = np.array(rows, dtype)
    total = a.sum() + dtype(1 - 2j)
    tolerance = 8 * np.finfo(dtype).eps
    return Case(text, [a, w, 0 * wanted], [total, abs(total)], {2: wanted}, tolerance=tolerance)


@program
def complex_powers_and_bits():
    text = """
    func.func @main(%z: complex<f32>, %n: memref<5xi32>, %out: memref<5xcomplex<f32>>)
        -> (i64, complex<f32>) {
      affine.for %i = 0 to 5 {
        %e = affine.load %n[%i] : memref<5xi32>
        %p = complex.powi %z, %e : complex<f32>, i32
        affine.store %p, %out[%i] : memref<5xcomplex<f32>>
      }
      %bits = complex.bitcast %z : complex<f32> to i64
      %flipped = arith.constant 0x80000000 : i64
      %other = arith.xori %bits, %flipped : i64
      %back = complex.bitcast %other : i64 to complex<f32>
      return %bits, %back : i64, complex<f32>
    }"""
    z, exponents = np.complex64(1 - 1j), np.int32([0, 1, 2, 7, -3])
    powers = np.complex64([1, 1 - 1j, -2j, 8 + 8j, -0.25 + 0.25j])
    results = [z.view(np.int64), np.complex64(-1 - 1j)]
    return Case(text, [z, exponents, 0 * powers], results, {2: powers})


@program
def scales_and_normal_numbers():
    text = """
    func.func @main(%a: vector<4xf16>, %s: vector<4xf32>) -> (vector<4xf32>, vector<4xf16>, vector<4xi1>) {
      %up = arith.scaling_extf %a, %s : vector<4xf16>, vector<4xf32> to vector<4xf32>
      %down = arith.scaling_truncf %up, %s : vector<4xf32>, vector<4xf32> to vector<4xf16>
      %normal = math.isnormal %a : vector<4xf16>
      return %up, %down, %normal : vector<4xf32>, vector<4xf16>, vector<4xi1>
    }"""
    a, scales = np.float16([-3, 2**-14, 2**-15, np.inf]), np.float32([4, 5, 0.75, 1])
    results = [a * np.float32([4, 4, 0.5, 1]), a, np.array([1, 1, 0, 0], bool)]
    return Case(text, [a, scales], results)


@program
def subgroups_add_a_product_in_place():
    a, b = (f'!gpu.mma_matrix<16x16xf16, "{role}Op">' for role in "AB")
    c, whole = '!gpu.mma_matrix<16x16xf32, "COp">', "memref<32x32xf16>"
    text = f"""gpu.module @m {{ gpu.func @k(%A: {whole}, %B: {whole}, %C: memref<32x16xf32>) kernel {{
      %id = gpu.subgroup_id : index
      %row = affine.apply affine_map<()[s] -> (16 * s)>()[%id]
      %c0 = arith.constant 0 : index
      %two = arith.constant 2.0 : f32
      %start = gpu.subgroup_mma_load_matrix %C[%row, %c0] {{leadDimension = 16 : index}} : memref<32x16xf32> -> {c}
      %sum = affine.for %k = 0 to 32 step 16 iter_args(%acc = %start) -> {c} {{
        %x = gpu.subgroup_mma_load_matrix %A[%row, %k] {{leadDimension = 32 : index}} : {whole} -> {a}
        %y = gpu.subgroup_mma_load_matrix %B[%c0, %k] {{leadDimension = 32 : index, transpose}} : {whole} -> {b}
        %z = gpu.subgroup_mma_compute %x, %y, %acc : {a}, {b} -> {c}
        affine.yield %z : {c}
      }}
      %twos = gpu.subgroup_mma_constant_matrix %two : {c}
      %twice = gpu.subgroup_mma_elementwise mulf %sum, %twos : ({c}, {c}) -> {c}
      gpu.subgroup_mma_store_matrix %twice, %C[%row, %c0] {{leadDimension = 16 : index}} : {c}, memref<32x16xf32>
      gpu.return
    }} }}"""
    left, right = numbers(2, 32, 32, dtype=np.float16)
    wanted = 2 * (left @ right[:16].T + counting(32, 16))
    return Case(
        text, [left, right, counting(32, 16)], [], {2: wanted}, options={"block": (64, 1, 1)}
    )


@program
def ranges_of_subgroups():
    tile = "!xegpu.tensor_desc<32xf32, #xegpu.layout<sg_layout = [2], sg_data = [16]>>"

    def doubled(name, source, target):
        return f"""%{name} = xegpu.load_nd %d[{source}] : {tile} -> vector<32xf32>
          %twice{name} = arith.addf %{name}, %{name} : vector<32xf32>
          xegpu.store_nd %twice{name}, %d[{target}] : vector<32xf32>, {tile}"""

    text = f"""gpu.module @m {{ gpu.func @k(%a: memref<128xf32>, %step: index) kernel {{
      %id = gpu.subgroup_id : index
      %c2 = arith.constant 2 : index
      %start = arith.muli %id, %step : index
      %d = xegpu.create_nd_tdesc %a : memref<128xf32> -> {tile}
      %is_early = arith.cmpi ult, %id, %c2 : index
      %is_late = arith.cmpi uge, %id, %c2 : index
      affine.for %i = 0 to 2 {{
        scf.if %is_late {{ {doubled("x", "%start", "%start")} }} {{sg_id_range = #xegpu.range<[2, 4]>}}
        gpu.barrier
        scf.if %is_early {{ {doubled("y", 32, 64)} }} {{sg_id_range = #xegpu.range<[0, 2]>}}
        gpu.barrier
      }}
      %unused = arith.addi %start, %step : index
      {doubled("z", 96, 96)}
      gpu.return
    }} }}"""
    first, second, _, fourth = counting(4, 32)
    wanted = np.concatenate([first, 4 * second, 8 * second, 2 * fourth])
    return Case(text, [counting(128), 16], [], {0: wanted})


@program
def complex_arithmetic_in_f32():
    return _complex_arithmetic("f32", np.complex64)


@program
def complex_arithmetic_in_f64():
    return _complex_arithmetic("f64", np.complex128)


@program
def a_complex_matmul_converted_to_structs():
    type_ = "memref<4x4xcomplex<f32>>"
    text = f"""
    func.func @main(%a: {type_}, %c: {type_}) {{
      %start = complex.constant [1.0 : f32, -2.0 : f32] : complex<f32>
      linalg.fill ins(%start : complex<f32>) outs(%c : {type_})
      linalg.matmul ins(%a, %a : {type_}, {type_}) outs(%c : {type_})
      return
    }}"""
    a = (numbers(4, 4) + 1j * numbers(4, 4, seed=1)).astype(np.complex64)
    pipeline = "convert-linalg-to-loops,convert-complex-to-llvm"
    return Case(text, [a, 0 * a], [], {1: a @ a + np.complex64(1 - 2j)}, pipeline=pipeline)


@program
def slices_gathered_and_scattered():
    text = """
    func.func @main(%a: tensor<4x5x3xf32>, %at: tensor<3x2xi32>) -> (tensor<3x5xf32>, tensor<4x5x3xf32>) {
      %flat = tensor.gather %a[%at] gather_dims([0, 2]) : (tensor<4x5x3xf32>, tensor<3x2xi32>) -> tensor<3x5xf32>
      %g = tensor.gather %a[%at] gather_dims([0, 2]) : (tensor<4x5x3xf32>, tensor<3x2xi32>) -> tensor<3x1x5x1xf32>
      %n = arith.negf %g : tensor<3x1x5x1xf32>
      %s = tensor.scatter %n into %a[%at] scatter_dims([0, 2]) unique : (tensor<3x1x5x1xf32>, tensor<4x5x3xf32>, tensor<3x2xi32>) -> tensor<4x5x3xf32>
      return %flat, %s : tensor<3x5xf32>, tensor<4x5x3xf32>
    }"""
    a, at = counting(4, 5, 3), np.array([[3, 0], [0, 2], [1, 1]], np.int32)
    scattered = a.copy()
    scattered[at[:, 0], :, at[:, 1]] *= -1
    return Case(text, [a, at], [a[at[:, 0], :, at[:, 1]], scattered])


@program
def rounding_to_eight_bits():
    text = """
    func.func @main(%a: vector<96xf32>) -> (vector<96xf8E4M3FN>, vector<96xf8E5M2>) {
      %x = arith.truncf %a : vector<96xf32> to vector<96xf8E4M3FN>
      %y = arith.truncf %a : vector<96xf32> to vector<96xf8E5M2>
      return %x, %y : vector<96xf8E4M3FN>, vector<96xf8E5M2>
    }"""
    ties = (counting(32) - 12) * np.float32(17 / 16)
    a = np.concatenate([ties, np.nextafter(ties, np.float32(99)), ties / 1024])
    return Case(text, [a], [a.astype(ml_dtypes.float8_e4m3fn), a.astype(ml_dtypes.float8_e5m2)])


@program
def a_shuffle_right_after_a_reduction_over_the_workgroup():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<48xi32>, %out: memref<48xi32>) kernel {
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<48xi32>
        %sum = gpu.all_reduce add %x uniform {} : (i32) -> i32
        %y = arith.addi %sum, %x : i32
        %one = arith.constant 1 : i32
        %width = arith.constant 16 : i32
        %z, %valid = gpu.shuffle xor %y, %one, %width : i32
        memref.store %z, %out[%t] : memref<48xi32>
        gpu.return
      }
    }"""
    a = counting(48, dtype=np.int32)
    wanted = (a ^ 1) + np.int32(a.sum())
    return Case(text, [a, 0 * a], [], {1: wanted}, options={"block": (48, 1, 1)})


@program
def a_reduction_by_shuffles_among_part_of_a_warp():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<38xi32>, %out: memref<38xi32>) kernel {
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<38xi32>
        %sum = gpu.all_reduce add %x uniform {} : (i32) -> i32
        memref.store %sum, %out[%t] : memref<38xi32>
        gpu.return
      }
    }"""
    a = counting(38, dtype=np.int32)
    wanted = np.full_like(a, a.sum())
    return Case(text, [a, 0 * a], [], {1: wanted}, options={"block": (38, 1, 1)}, pipeline=TO_NVVM)


@program
def votes_and_reductions_by_the_halves_of_a_warp():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<32xi32>, %votes: memref<32xi32>) kernel {
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<32xi32>
        %c16 = arith.constant 16 : index
        %is_low = arith.cmpi ult, %t, %c16 : index
        %low = arith.constant 0xFFFF : i32
        %high = arith.constant -65536 : i32
        %half = arith.select %is_low, %low, %high : i32
        %sum = nvvm.redux.sync add %x, %half : i32 -> i32
        memref.store %sum, %a[%t] : memref<32xi32>
        %odd = arith.trunci %x : i32 to i1
        %ballot = nvvm.vote.sync ballot %half, %odd -> i32
        memref.store %ballot, %votes[%t] : memref<32xi32>
        gpu.return
      }
    }"""
    a = counting(32, dtype=np.int32)
    sums = a.reshape(2, 16).sum(1, dtype=np.int32).repeat(16)
    votes = np.array([0xAAAA, 0xAAAA0000], np.uint32).view(np.int32).repeat(16)
    return Case(
        text, [a, 0 * a], [], {0: sums, 1: votes}, options={"block": (32, 1, 1), "lanes": 32}
    )


@program
def a_kernel_with_narrow_indices_that_prints_in_the_nvvm_dialect():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<?x2xf32>, %top: memref<f32>, %column: index) kernel {
        %t = gpu.thread_id x
        %x = memref.load %a[%t, %column] : memref<?x2xf32>
        %old = memref.atomic_rmw maximumf %x, %top[] : (f32, memref<f32>) -> f32
        gpu.printf "%d: %.1f\\n", %t, %x : index, f32
        gpu.return
      }
    }"""
    pipeline = TO_NVVM.replace("to-nvvm", "to-nvvm{index-bitwidth=32}")
    args, top = [counting(2, 2), np.zeros((), np.float32), 1], np.array(3, np.float32)
    return Case(text, args, [], {1: top}, "0: 1.0\n1: 3.0\n", {"block": (2, 1, 1)}, pipeline)


@program
def lane_0_works_for_its_subgroup():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<64xf32>) kernel {
        %t = gpu.thread_id x
        %lane = gpu.lane_id
        %c2 = arith.constant 2 : index
        %at = arith.muli %t, %c2 : index
        %mine = vector.load %a[%at] : memref<64xf32>, vector<2xf32>
        %r:2 = gpu.warp_execute_on_lane_0(%lane)[16] args(%mine : vector<2xf32>) -> (vector<1x2xf32>, f32) {
        ^body(%all: vector<32xf32>):
          %rows = vector.shape_cast %all : vector<32xf32> to vector<8x4xf32>
          %columns = vector.transpose %rows, [1, 0] : vector<8x4xf32> to vector<4x8xf32>
          %sum = vector.reduction <add>, %all : vector<32xf32> into f32
          gpu.yield %columns, %sum : vector<4x8xf32>, f32
        }
        %piece = vector.shape_cast %r#0 : vector<1x2xf32> to vector<2xf32>
        %sums = vector.broadcast %r#1 : f32 to vector<2xf32>
        %v = arith.addf %piece, %sums : vector<2xf32>
        vector.store %v, %a[%at] : memref<64xf32>, vector<2xf32>
        gpu.return
      }
    }"""
    rows = counting(2, 8, 4)
    wanted = rows.transpose(0, 2, 1) + rows.sum((1, 2), keepdims=True)
    return Case(text, [counting(64)], [], {0: wanted.ravel()}, options={"block": (32, 1, 1)})


def _transfers(pipeline):
    text = """
    func.func @main(%a: memref<4x8xf32>, %b: memref<4x8xf32>) {
      %fast = memref.alloc() : memref<6xf32, 1>
      %tag = memref.alloc() : memref<1xi32>
      %count = arith.constant 6 : index
      %row = arith.constant 8 : index
      %c3 = arith.constant 3 : index
      affine.dma_start %a[1, 2], %fast[0], %tag[0], %count, %row, %c3 : memref<4x8xf32>, memref<6xf32, 1>, memref<1xi32>
      affine.dma_wait %tag[0], %count : memref<1xi32>
      affine.dma_start %fast[0], %b[2, 5], %tag[0], %count, %row, %c3 : memref<6xf32, 1>, memref<4x8xf32>, memref<1xi32>
      affine.dma_wait %tag[0], %count : memref<1xi32>
      return
    }"""
    a, wanted = counting(4, 8), np.zeros((4, 8), np.float32)
    wanted[2:, 5:] = a[1:3, 2:5]
    return Case(text, [a, 0 * a], [], {1: wanted}, pipeline=pipeline)


@program
def strided_transfers():
    return _transfers(None)


@program
def strided_transfers_without_maps():
    return _transfers("lower-affine")


@program
def a_layout_that_has_no_strides():
    type_ = "memref<16xf32, affine_map<(i) -> (i floordiv 4, i mod 4)>>"
    text = f"""
    func.func @main(%a: {type_}) {{
      %x = affine.load %a[6] : {type_}
      affine.store %x, %a[9] : {type_}
      return
    }}"""
    return Case(text, [counting(16)], [], {0: np.where(np.arange(16) == 9, 6, counting(16))})


@program
def lane_0_puts_a_vector_together_by_its_layout():
    text = """
    gpu.module @m {
      gpu.func @k(%a: memref<16x2xi32>, %out: memref<32xi32>) kernel {
        %t = gpu.thread_id x
        %c0 = arith.constant 0 : index
        %mine = vector.load %a[%t, %c0] : memref<16x2xi32>, vector<2xi32>
        gpu.warp_execute_on_lane_0(%t)[16] args(%mine : vector<2xi32>) {
        ^body(%all: vector<32xi32>):
          vector.store %all, %out[%c0] {layout_operand_0 = #xegpu.layout<lane_layout = [16], lane_data = [1]>} : memref<32xi32>, vector<32xi32>
        }
        gpu.return
      }
    }"""
    a = counting(16, 2, dtype=np.int32)
    return Case(text, [a, 0 * a.ravel()], [], {1: a.T.ravel()}, options={"block": (16, 1, 1)})


@program
def more_than_48_kb_of_shared_memory():
    case = shared_memory_and_barrier()
    spread = "%step = arith.constant 340 : index\n%here = arith.muli %t, %step : index\nmemref.store %x, %s[%here]"
    text = (
        case.text.replace("memref<48xf32, #", "memref<16384xf32, #")
        .replace("memref.store %x, %s[%t]", spread)
        .replace(
            "%y = memref.load %s[%u]",
            "%there = arith.muli %u, %step : index\n%y = memref.load %s[%there]",
        )
    )
    return replace(case, text=text)
