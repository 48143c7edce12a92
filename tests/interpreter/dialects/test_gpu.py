import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, only_fault, run

VALUES = np.random.default_rng(1).integers(-50, 50, 32).astype(np.int32)
LANE = np.arange(32) % 16
BASE = np.arange(32) - LANE


def across_lanes(body, threads=32):
    """Each thread turns its `%v` into `%r`."""
    text = kernel(
        "%m: memref<32xi32>",
        f"""%v = memref.load %m[%t] : memref<32xi32>
        %three = arith.constant 3 : i32
        %width = arith.constant 16 : i32
        {body}
        memref.store %r, %m[%t] : memref<32xi32>""",
    )
    result = run(text, VALUES, block=(threads, 1, 1))
    assert not result.faults
    return result.args[0][:threads]


@pytest.mark.parametrize(
    ("op", "source"),
    [
        ("shuffle xor %v, %three, %width", LANE ^ 3),
        ("shuffle up %v, %three, %width", LANE - 3),
        ("shuffle down %v, %three, %width", LANE + 3),
        ("shuffle idx %v, %three, %width", LANE * 0 + 3),
        ("rotate %v, 3, 16", (LANE + 3) % 16),
    ],
)
def test_shuffles(op, source):
    found = across_lanes(f"%s, %ok = gpu.{op} : i32\n %r = arith.select %ok, %s, %width : i32")
    assert (found == np.where((source >= 0) & (source < 16), VALUES[BASE + source % 16], 16)).all()


@pytest.mark.parametrize(
    ("op", "group", "reduce"),
    [
        ("subgroup_reduce add %v", BASE, np.sum),
        ("subgroup_reduce maxsi %v cluster(size = 4)", np.arange(32) // 4, np.max),
        ("subgroup_reduce xor %v cluster(size = 8, stride = 2)", BASE + LANE % 2, np.bitwise_xor.reduce),
        ("subgroup_reduce minui %v", BASE, lambda v: v.view(np.uint32).min().view(np.int32)),
        ("all_reduce add %v uniform {}", BASE * 0, np.sum),
        ("all_reduce %v { ^bb0(%x: i32, %y: i32): %z = arith.minsi %x, %y : i32\n gpu.yield %z : i32 }", BASE * 0, np.min),
    ],
)  # fmt: skip
@pytest.mark.parametrize("threads", [32, 21, 5])
def test_reductions(op, group, reduce, threads):
    expected = [reduce(VALUES[:threads][group[:threads] == g]) for g in group[:threads]]
    assert across_lanes(f"%r = gpu.{op} : (i32) -> i32", threads).tolist() == expected


def test_lane_0_works_on_the_whole_vector():
    body = """%lane = gpu.lane_id
      %piece = vector.broadcast %v : i32 to vector<1xi32>
      %out:2 = gpu.warp_execute_on_lane_0(%lane)[16] args(%piece : vector<1xi32>) -> (vector<1xi32>, i32) {
      ^bb0(%all: vector<16xi32>):
        %flipped = vector.shuffle %all, %all [15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0] : vector<16xi32>, vector<16xi32>
        gpu.yield %flipped, %v : vector<16xi32>, i32
      }
      %mine = vector.extract %out#0[0] : i32 from vector<1xi32>
      %r = arith.subi %mine, %out#1 : i32"""
    assert (across_lanes(body) == VALUES[BASE + 15 - LANE] - VALUES[BASE]).all()


def test_printf_prints_once_for_each_running_thread():
    body = """%p = arith.cmpi ult, %t, %c2 : index
      %x = arith.constant 1.5 : f32
      scf.if %p { gpu.printf "%lld.%02d: %.2f%%\\n", %b, %t, %x : index, index, f32 }"""
    output = run(kernel("", body), grid=(2, 1, 1), block=(4, 1, 1)).output
    assert output.splitlines() == [f"{b}.0{t}: 1.50%" for b in (0, 1) for t in (0, 1)]


def test_printf_converts_as_c_does():
    body = """%n = arith.constant -300 : i32
      %inf = arith.constant 0x7F800000 : f32
      gpu.printf "%hhd %hu %x %c %05f %#o %#x", %n, %n, %n, %c32, %inf, %c8, %c0 : i32, i32, i32, index, f32, index, index"""
    assert run(kernel("", body)).output == "-44 65236 fffffed4     inf 010 0"


def test_printf_of_a_float_as_an_integer_is_undefined():
    fault, _ = only_fault(kernel("", '%x = arith.constant 1.5 : f32\n gpu.printf "%d", %x : f32'))
    assert fault.kind == "undefined"


def test_printf_refuses_a_conversion_that_it_lacks():
    with pytest.raises(wb.WorkbenchError, match=r"line \d+: .* the conversion '%\*'"):
        run(kernel("", 'gpu.printf "%*d", %c4, %t : index, index'))


def test_a_launch_from_the_host_before_and_after_outlining():
    body = """%device = gpu.alloc () : memref<2x3x2x4xindex>
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c3, %gy = %c1, %gz = %c2)
                 threads(%tx, %ty, %tz) in (%sx = %c4, %sy = %c2, %sz = %c1)
                 workgroup(%shared : memref<2x4xindex, #gpu.address_space<workgroup>>) {
        %row = arith.muli %bz, %gx : index
        %group = arith.addi %row, %bx : index
        %scaled = arith.muli %group, %c16 : index
        %v = arith.addi %scaled, %tx : index
        memref.store %v, %shared[%ty, %tx] : memref<2x4xindex, #gpu.address_space<workgroup>>
        gpu.barrier
        %other = arith.subi %c3, %tx : index
        %w = memref.load %shared[%c0, %other] : memref<2x4xindex, #gpu.address_space<workgroup>>
        memref.store %w, %device[%bz, %bx, %ty, %tx] : memref<2x3x2x4xindex>
        gpu.terminator
      }
      gpu.memcpy %m, %device : memref<2x3x2x4xindex>, memref<2x3x2x4xindex>
      gpu.dealloc %device : memref<2x3x2x4xindex>"""
    z, x, _, t = np.indices((2, 3, 2, 4))
    trace = wb.load(host("%m: memref<2x3x2x4xindex>", body)).lower(
        "gpu-kernel-outlining,gpu-async-region"
    )
    for stage in trace:
        result = run(stage, z * 0)
        assert not result.faults and (result.args[0] == (3 * z + x) * 16 + 3 - t).all()
        assert (
            result.last_writer(0, (1, 2, 1, 3)).thread == "workgroup (2, 0, 1), subgroup 0, lane 7"
        )


def test_each_workgroup_starts_with_unwritten_shared_memory():
    body = """%s = memref.alloc() : memref<1xindex, 3>
      %first = arith.cmpi eq, %b, %c0 : index
      scf.if %first { memref.store %c1, %s[%c0] : memref<1xindex, 3> }
      %v = memref.load %s[%c0] : memref<1xindex, 3>
      gpu.printf "%d", %v : index"""
    fault, _ = only_fault(kernel("", body), grid=(2, 1, 1))
    assert (fault.kind, fault.workgroup) == ("uninitialized", (1, 0, 0))


def test_a_workgroup_reduction_at_every_stage_down_to_nvvm():
    body = """%twos = gpu.alloc () : memref<128xf32>
      %two = arith.constant 2.0 : f32
      %c64 = arith.constant 64 : index
      gpu.memset %twos, %two : memref<128xf32>, f32
      gpu.launch blocks(%bx, %by, %bz) in (%gx = %c2, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
        %id = gpu.global_id x
        %x = memref.load %in[%id] : memref<128xf32>
        %y = memref.load %twos[%id] : memref<128xf32>
        %product = arith.mulf %x, %y : f32
        %sum = gpu.all_reduce add %product uniform {} : (f32) -> f32
        memref.store %sum, %out[%bx] : memref<2xf32>
        gpu.terminator
      }
      gpu.dealloc %twos : memref<128xf32>"""
    pipeline = "gpu-kernel-outlining,func.func(gpu-async-region),gpu.module(convert-gpu-to-nvvm),gpu-to-llvm"
    trace, data = (
        wb.load(host("%in: memref<128xf32>, %out: memref<2xf32>", body)).lower(pipeline),
        np.arange(128.0),
    )
    assert "nvvm.shfl" in trace[-1].text and "mgpuMemAlloc" in trace[-1].text
    for stage in trace:
        result = run(stage, data.tolist(), [0, 0])
        assert not result.faults and (result.args[1] == 2 * data.reshape(2, 64).sum(1)).all()


@pytest.mark.parametrize(
    ("op", "wanted"),
    [
        ("%r, %valid = gpu.rotate %x, 3, 32 : i32", np.roll(np.arange(32), -3)),
        ("%r = gpu.subgroup_reduce add %x cluster(size = 32) : (i32) -> i32", [496] * 32),
        (
            "%r = gpu.subgroup_reduce add %x cluster(size = 2, stride = 16) : (i32) -> i32",
            np.arange(32) % 16 * 2 + 16,
        ),
    ],
)
def test_an_op_that_spans_32_lanes_gets_them(op, wanted):
    body = f"""%x = arith.index_cast %t : index to i32
      {op}
      memref.store %r, %m[%t] : memref<32xi32>"""
    done = run(kernel("%m: memref<32xi32>", body), np.zeros(32, np.int32), block=(32, 1, 1))
    np.testing.assert_array_equal(done.args[0], wanted)


SHUFFLE_BY_16 = """%width = arith.index_cast {} : index to i32
  %offset = arith.constant 16 : i32
  %own = arith.index_cast %t : index to i32
  %other, %valid = gpu.shuffle xor %own, %offset, %width : i32
  memref.store %other, %m[%t] : memref<32xi32>"""


def test_a_shuffle_across_the_block_gets_a_warp():
    text = kernel("%m: memref<32xi32>", "%n = gpu.block_dim x\n" + SHUFFLE_BY_16.format("%n"))
    assert (run(text, [0] * 32, block=(32, 1, 1)).args[0] == np.arange(32) ^ 16).all()


def test_a_shuffle_wider_than_the_subgroup_asks_for_more_lanes():
    text = kernel("%m: memref<32xi32>, %n: index", SHUFFLE_BY_16.format("%n"))
    with pytest.raises(wb.WorkbenchError, match="lanes=32"):
        run(text, [0] * 32, 32, block=(32, 1, 1))
    assert (run(text, [0] * 32, 32, block=(32, 1, 1), lanes=32).args[0] == np.arange(32) ^ 16).all()


@pytest.mark.parametrize("transposed", [False, True])
def test_subgroups_multiply_matrices_together(transposed):
    a, b = (f'!gpu.mma_matrix<16x16xf16, "{role}Op">' for role in "AB")
    c, flag = '!gpu.mma_matrix<16x16xf32, "COp">', ", transpose" * transposed
    body = f"""%id = gpu.subgroup_id : index
      %row = arith.muli %id, %c16 : index
      %one = arith.constant 1.0 : f32
      %start = gpu.subgroup_mma_constant_matrix %one : {c}
      %sum = scf.for %k = %c0 to %c32 step %c16 iter_args(%acc = %start) -> {c} {{
        %x = gpu.subgroup_mma_load_matrix %A[%row, %k] {{leadDimension = 32 : index}} : memref<32x32xf16> -> {a}
        %y = gpu.subgroup_mma_load_matrix %B[{"%c0, %k" if transposed else "%k, %c0"}] {{leadDimension = 32 : index{flag}}} : memref<32x32xf16> -> {b}
        %z = gpu.subgroup_mma_compute %x, %y, %acc : {a}, {b} -> {c}
        scf.yield %z : {c}
      }}
      %twice = gpu.subgroup_mma_elementwise addf %sum, %sum : ({c}, {c}) -> {c}
      gpu.subgroup_mma_store_matrix %twice, %C[%row, %c0] {{leadDimension = 16 : index}} : {c}, memref<32x16xf32>"""
    text = kernel("%A: memref<32x32xf16>, %B: memref<32x32xf16>, %C: memref<32x16xf32>", body)
    left, right = np.random.default_rng(0).integers(-5, 5, (2, 32, 32)).astype("f2")
    args = left, right, np.zeros((32, 16), "f4")
    result = run(text, *args, block=(64, 1, 1))
    product = left @ (right.T if transposed else right)[:, :16]
    assert not result.faults and (result.args[2] == 2 * (product + 1)).all()
    (fault,) = run(text, *args, block=(96, 1, 1)).faults
    assert (fault.kind, fault.subgroup, fault.element) == ("out-of-bounds", 2, (32, 0))
