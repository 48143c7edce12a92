"""Threads that run together, some of them masked off, get what each would get alone."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import TO_LLVM
from tests.interpreter.kernels import CONSTANTS, run

V, M, T = "vector<4xi32>", "vector<2x2xi32>", "tensor<2x2xi32>"
ROWS = "memref<6x4xi32>"
# Each turns %v (a row of the input), %t (the thread), %n (the same, as i32) and %k (a mask) into %r.
VECTOR_BODIES = {
    "divide": f"%d = arith.subi %n, %two : i32\n%w = vector.broadcast %d : i32 to {V}\n%r = arith.divsi %v, %w : {V}",
    "positions": f"%i = arith.remui %t, %c4 : index\n%x = vector.extract %v[%i] : i32 from {V}\n%j = arith.subi %c3, %i : index\n%r = vector.insert %x, %same[%j] : i32 into {V}",
    "shuffle": f"%r = vector.shuffle %v, %same [5, 0, 3, 7] : {V}, {V}",
    "elements": f"%e:4 = vector.to_elements %v : {V}\n%r = vector.from_elements %e#2, %two, %n, %e#0 : {V}",
    "slices": f"%s = vector.extract_strided_slice %v {{offsets = [1], sizes = [2], strides = [1]}} : {V} to vector<2xi32>\n%r = vector.insert_strided_slice %s, %same {{offsets = [2], strides = [1]}} : vector<2xi32> into {V}",
    "bitcast": f"%b = vector.bitcast %v : {V} to vector<32xi4>\n%c = arith.addi %b, %b : vector<32xi4>\n%r = vector.bitcast %c : vector<32xi4> to {V}",
    "reduce": f"%x = vector.mask %k {{ vector.reduction <maxui>, %same, %n : {V} into i32 }} : vector<4xi1> -> i32\n%y = vector.reduction <add>, %same, %x : {V} into i32\n%r = vector.broadcast %y : i32 to {V}",
    "contract": f"""%a = vector.shape_cast %v : {V} to {M}\n%b = vector.shape_cast %same : {V} to {M}
        %c = vector.contract {{iterator_types = ["parallel", "parallel", "reduction"], indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (j, i)>]}} %b, %b, %a : {M}, {M} into {M}
        %row = vector.extract %a[0] : vector<2xi32> from {M}
        %d = vector.multi_reduction <add>, %c, %row [0] : {M} to vector<2xi32>
        %e = vector.outerproduct %d, %row, %b : vector<2xi32>, vector<2xi32>
        %r = vector.shape_cast %e : {M} to {V}""",
    "transfer": f"%r = vector.transfer_read %in[%t, %c1], %n, %k {{permutation_map = affine_map<(i, j) -> (i)>}} : {ROWS}, {V}",
    "gather": f"%at = arith.constant dense<[3, 0, 2, 1]> : {V}\n%r = vector.gather %in[%t, %c0][%at], %k, %same : {ROWS}, {V}, vector<4xi1>, {V} into {V}",
    "expand": f"%odd = arith.trunci %v : {V} to vector<4xi1>\n%r = vector.expandload %in[%t, %c0], %odd, %same : {ROWS}, vector<4xi1>, {V} into {V}",
    "private": f"%m = memref.alloca() : memref<4xi32>\nvector.store %same, %m[%c0] : memref<4xi32>, {V}\nvector.compressstore %m[%c0], %k, %v : memref<4xi32>, vector<4xi1>, {V}\n%r = vector.load %m[%c0] : memref<4xi32>, {V}",
}
TENSOR_BODIES = {
    "matmul": f"%b = linalg.matmul ins(%a, %u : {T}, {T}) outs(%u : {T}) -> {T}",
    "fill": f"%b = linalg.fill ins(%n : i32) outs(%e : {T}) -> {T}",
    "transpose": f"%b = linalg.transpose ins(%a : {T}) outs(%e : {T}) permutation = [1, 0]",
    "ordered": f"""%b = linalg.generic {{iterator_types = ["parallel", "reduction"], indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, 1)>]}} ins(%a : {T}) outs(%u : {T}) {{
        ^bb0(%x: i32, %o: i32):
          %j = linalg.index 1 : index\n%y = arith.index_cast %j : index to i32\n%z = arith.muli %o, %n : i32
          %s = arith.addi %z, %y : i32\n%q = arith.subi %s, %x : i32\nlinalg.yield %q : i32
        }} -> {T}""",
    "insert": f"%i = arith.remui %t, %c2 : index\n%x = tensor.extract %a[%i, %c1] : {T}\n%b = tensor.insert %x into %u[%c0, %i] : {T}",
    "slices": f"%i = arith.remui %t, %c2 : index\n%s = tensor.extract_slice %a[%i, 0] [1, 2] [1, 1] : {T} to tensor<2xi32>\n%b = tensor.insert_slice %s into %u[0, %i] [2, 1] [1, 1] : tensor<2xi32> into {T}",
    "pad": f"%s = tensor.from_elements %n : tensor<1x1xi32>\n%b = tensor.pad %s low[1, 0] high[0, 1] {{\n^bb0(%i: index, %j: index):\n%x = tensor.extract %a[%j, %i] : {T}\ntensor.yield %x : i32\n}} : tensor<1x1xi32> to {T}",
    "edge": f"%i = arith.remui %t, %c3 : index\n%w = vector.transfer_read %a[%c0, %i], %n : {T}, {M}\n%b = vector.transfer_write %w, %u[%i, %c0] : {M}, {T}",
}
BODIES = VECTOR_BODIES | {
    f"tensor-{name}": f"""%e = tensor.empty() : {T}\n%u = arith.constant dense<[[1, 2], [3, 4]]> : {T}
        %square = vector.shape_cast %v : {V} to {M}
        %a = vector.transfer_write %square, %e[%c0, %c0] : {M}, {T}\n{body}
        %back = vector.transfer_read %b[%c0, %c0], %n : {T}, {M}\n%r = vector.shape_cast %back : {M} to {V}"""
    for name, body in TENSOR_BODIES.items()
}


def program(body, in_a_kernel):
    """Threads 2, 6 and 7 stay out: they would divide by zero, or read past the end."""
    each = f"""%not2 = arith.cmpi ne, %t, %c2 : index
        %c6 = arith.constant 6 : index\n%inside = arith.cmpi ult, %t, %c6 : index
        %runs = arith.andi %not2, %inside : i1
        scf.if %runs {{
          %n = arith.index_cast %t : index to i32\n%two = arith.constant 2 : i32
          %same = arith.constant dense<[7, -8, 9, 10]> : {V}
          %k = vector.create_mask %t : vector<4xi1>
          %v = vector.load %in[%t, %c0] : {ROWS}, {V}
          {body}
          vector.store %r, %out[%t, %c0] : {ROWS}, {V}
        }}"""
    loop = "gpu.launch blocks(%x0, %y0, %z0) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %y1, %z1) in (%bx = %c8, %by = %c1, %bz = %c1)"
    around = (
        f"{loop} {{\n{each}\ngpu.terminator\n}}"
        if in_a_kernel
        else f"scf.for %t = %c0 to %c8 step %c1 {{\n{each}\n}}"
    )
    return wb.load(
        f"func.func @main(%in: {ROWS}, %out: {ROWS}) {{\n{CONSTANTS}\n{around}\nreturn\n}}"
    )


@pytest.mark.parametrize("name", BODIES)
def test_threads_agree_with_a_loop(name):
    rows = np.random.default_rng(0).integers(-99, 99, (6, 4), np.int32)
    alone, together = program(BODIES[name], False), program(BODIES[name], True)
    programs = [alone, together]
    if name in VECTOR_BODIES:
        passes = TO_LLVM.replace("--convert-func-to-llvm", "")
        programs.append(together.lower(passes)[-1])
    runs = [run(each, rows, np.zeros_like(rows)) for each in programs]
    assert runs[0].args[1].any()
    for done in runs:
        assert not done.faults
        np.testing.assert_array_equal(done.args[1], runs[0].args[1])


@pytest.mark.parametrize(
    "options", ["has-redux", "index-bitwidth=32", "use-bare-ptr-memref-call-conv"]
)
def test_a_kernel_lowered_to_nvvm(options):
    reduce = "gpu.subgroup_reduce add %n uniform : (i32) -> i32"
    text = f"""gpu.module @m {{
      gpu.func @kernel(%a: memref<32xf32>) workgroup(%s: memref<32xf32, 3>) kernel {{
        {CONSTANTS}
        %t = gpu.thread_id x
        %x = memref.load %a[%t] : memref<32xf32>
        %e = math.exp %x : f32
        memref.store %e, %s[%t] : memref<32xf32, 3>
        gpu.barrier
        %other = arith.xori %t, %c3 : index
        %y = memref.load %s[%other] : memref<32xf32, 3>
        memref.store %y, %a[%t] : memref<32xf32>
        %n = arith.index_cast %t : index to i32
        %sum = {reduce if options == "has-redux" else "arith.constant 496 : i32"}
        gpu.printf "%d %.1f,", %sum, %x : i32, f32
        gpu.return
      }}
    }}"""
    lowered = wb.load(text).lower(f"gpu.module(convert-gpu-to-nvvm{{{options}}})")[-1]
    assert "llvm.func @kernel" in lowered.text
    a = np.arange(32, dtype=np.float32) / 2
    done = run(lowered, a, block=(32, 1, 1))
    assert (done.faults, done.output) == ([], "".join(f"496 {x:.1f}," for x in a))
    np.testing.assert_allclose(done.args[0], np.exp(a)[np.arange(32) ^ 3], 1e-6)
