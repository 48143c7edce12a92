import re

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import kernel, only_fault, run
from tests.support import CASES

SURFACE = np.arange(1, 20 * 40 + 1, dtype=np.float16).reshape(20, 40)


def loaded(shape, attribute, options, vector, at=(2, 4), **thread):
    desc = f"!xegpu.tensor_desc<{shape}xf16, #xegpu.block_tdesc_attr<{attribute}>>"
    body = f"""%d = xegpu.create_nd_tdesc %m : memref<20x40xf16> -> {desc}
      %v = xegpu.load_nd %d[{at[0]}, {at[1]}] {options} : {desc} -> vector<{vector}xf16>"""
    result = run(kernel("%m: memref<20x40xf16>", body), SURFACE)
    return result.faults or result.value("%1", **thread)


BLOCK, NEXT = SURFACE[2:18, 4:20], SURFACE[2:18, 20:36]


@pytest.mark.parametrize(
    ("length", "options", "vector", "expected"),
    [
        (1, "", "16x16", BLOCK),
        (1, "<{transpose = array<i64: 1, 0>}>", "16x16", BLOCK.T),
        (1, "<{packed}>", "8x16x2", np.stack([BLOCK[::2], BLOCK[1::2]], -1)),
        (2, "", "2x16x16", [BLOCK, NEXT]),
        (1, "", "16", BLOCK[:, 5]),
        (1, "<{packed}>", "16", BLOCK[:, 5]),
        (1, "<{transpose = array<i64: 1, 0>}>", "16", BLOCK[5]),
        (2, "", "32", [*BLOCK[:, 5], *NEXT[:, 5]]),
    ],
)
def test_block_loads_for_a_subgroup_and_for_lane_5(length, options, vector, expected):
    np.testing.assert_array_equal(
        loaded("16x16", f"array_length = {length}", options, vector, lane=5), expected
    )


@pytest.mark.parametrize("at", [(15, 30), (-3, -2), (20, 0)])
def test_a_boundary_check_pads_with_zeros_and_its_absence_faults(at):
    expected = np.pad(SURFACE, 16)[16 + at[0] : 24 + at[0], 16 + at[1] : 32 + at[1]]
    assert (loaded("8x16", "boundary_check = true", "", "8x16", at) == expected).all()
    assert (loaded("8x16", "boundary_check = true", "", "8", at, lane=12) == expected[:, 12]).all()
    for vector in ("8x16", "8"):
        (fault,) = loaded("8x16", "boundary_check = false", "", vector, at)
        assert fault.kind == "out-of-bounds"


def test_masked_lanes_may_point_anywhere():
    desc = "!xegpu.tensor_desc<16x2xf32, #xegpu.scatter_tdesc_attr<chunk_size = 2>>"
    body = f"""%d = xegpu.create_tdesc %m, %at : memref<64xf32>, vector<16xindex> -> {desc}
      %v = xegpu.load %d, %on : {desc}, vector<16xi1> -> vector<16x2xf32>
      %step = arith.constant dense<32> : vector<16xindex>
      %e = xegpu.update_offset %d, %step : {desc}, vector<16xindex>
      xegpu.store %v, %e, %on : vector<16x2xf32>, {desc}, vector<16xi1>"""
    text = kernel("%m: memref<64xf32>, %at: vector<16xindex>, %on: vector<16xi1>", body)
    memory, on = np.arange(64, dtype=np.float32), np.arange(16) % 3 > 0
    at = np.where(on, np.arange(16) * 2, 10**12)
    result = run(text, memory, at, on)
    assert not result.faults
    assert (result.args[0][32:] == np.where(on.repeat(2), memory[:32], memory[32:])).all()
    assert only_fault(text, memory, at, on | True)[0].element == (10**12,)


WORKGROUP_MATMUL = """
#a = #xegpu.layout<sg_layout = [2, 2], sg_data = [16, 32], inst_data = [8, {k}]>
#b = #xegpu.layout<sg_layout = [2, 2], sg_data = [32, 32], inst_data = [{k}, 16]>
#c = #xegpu.layout<sg_layout = [2, 2], sg_data = [16, 32], inst_data = [8, 16]>
module attributes {{gpu.container_module}} {{ gpu.module @m {{
  gpu.func @matmul(%A: memref<60x64x{t}>, %B: memref<64x128x{t}>, %C: memref<60x128x{c}>) kernel {{
    %c0 = arith.constant 0 : index
    %c32 = arith.constant 32 : index
    %c64 = arith.constant 64 : index
    %x = gpu.block_id x
    %y = gpu.block_id y
    %m = arith.muli %x, %c32 : index
    %n = arith.muli %y, %c64 : index
    %da = xegpu.create_nd_tdesc %A : memref<60x64x{t}> -> !xegpu.tensor_desc<32x32x{t}, #a>
    %db = xegpu.create_nd_tdesc %B : memref<64x128x{t}> -> !xegpu.tensor_desc<32x64x{t}, #b>
    %dc = xegpu.create_nd_tdesc %C : memref<60x128x{c}> -> !xegpu.tensor_desc<32x64x{c}, #c>
    %start = xegpu.load_nd %dc[%m, %n] {{layout = #c}} : !xegpu.tensor_desc<32x64x{c}, #c> -> vector<32x64x{c}>
    %sum = scf.for %k = %c0 to %c64 step %c32 iter_args(%acc = %start) -> vector<32x64x{c}> {{
      %a = xegpu.load_nd %da[%m, %k] {{layout = #a}} : !xegpu.tensor_desc<32x32x{t}, #a> -> vector<32x32x{t}>
      %b = xegpu.load_nd %db[%k, %n] {{layout = #b}} : !xegpu.tensor_desc<32x64x{t}, #b> -> vector<32x64x{t}>
      %next = xegpu.dpas %a, %b, %acc {{layout_a = #a, layout_b = #b, layout_cd = #c}} : vector<32x32x{t}>, vector<32x64x{t}>, vector<32x64x{c}> -> vector<32x64x{c}>
      scf.yield %next : vector<32x64x{c}>
    }}
    xegpu.store_nd %sum, %dc[%m, %n] {{layout = #c}} : vector<32x64x{c}>, !xegpu.tensor_desc<32x64x{c}, #c>
    gpu.return
  }}
}} }}"""


@pytest.mark.parametrize(
    ("t", "dtype", "c", "k"),
    [("f16", np.float16, "f32", 16), ("bf16", ml_dtypes.bfloat16, "f32", 16), ("i8", np.int8, "i32", 32)],
)  # fmt: skip
def test_every_stage_from_workgroup_to_lane(t, dtype, c, k):
    random = np.random.default_rng(0)
    a, b, start = (random.integers(-9, 9, shape) for shape in ((60, 64), (64, 128), (60, 128)))
    args = a.astype(dtype), b.astype(dtype), start.astype(np.int32 if c == "i32" else np.float32)
    program = wb.load(WORKGROUP_MATMUL.format(t=t, c=c, k=k))
    levels = []
    for stage in program.lower("gpu-lower-to-xevm-pipeline{xegpu-op-level=workgroup}")[:26]:
        result = run(stage, *args, grid=(2, 2, 1))
        assert not result.faults and (result.args[2] == a @ b + start).all(), stage.step
        (launch,) = result.launches
        levels.append(launch.level)
        assert (launch.block, launch.subgroups) == ((64, 1, 1), 4)
    assert levels == ["workgroup"] * 6 + ["subgroup"] * 7 + ["lane"] * 13


@pytest.mark.parametrize("path", sorted(CASES.glob("*/wg-*.mlir")), ids=lambda path: path.stem)
def test_cases_before_and_after_distribution(path):
    if path.stem == "wg-store-slice-descriptor":
        with pytest.raises(wb.WorkbenchError):
            wb.load(path)
        return
    text = path.read_text()
    expected = [float(n) for n in re.search(r"EXPECT: \((.*)\)", text)[1].split(",")]
    source, target = (
        [int(n) for n in s.split("x")] for s in re.findall(r"memref<([\dx]+)xf32>", text)[:2]
    )
    args = (
        np.arange(np.prod(source), dtype=np.float32).reshape(source),
        np.full(target, -1, np.float32),
    )
    runs = [run(stage, *args) for stage in wb.load(path).lower("xegpu-wg-to-sg-distribute")]
    right = [not each.faults and each.args[1].ravel().tolist() == expected for each in runs]
    assert (
        right
        == {"right": [True, True], "wrong": [True, False], "failing": [True]}[path.parent.name]
    )
    assert runs[-1].launches[0].subgroups == int(re.search(r"SUBGROUPS: (\d+)", text)[1])


def test_the_scattered_load_example_at_both_stages():
    data = np.random.default_rng(0).normal(size=(32, 2, 192)).astype(ml_dtypes.bfloat16)
    for stage in wb.example("scattered-load").lower("convert-vector-to-xegpu"):
        assert run(stage, data, data * 0, grid=(1, 8, 1)).args[1].tobytes() == abs(data).tobytes()
        (fault,) = run(stage, data, data, grid=(1, 9, 1)).faults
        assert fault.workgroup == (0, 8, 0) and "8 workgroups along y" in fault.message


def test_a_kernel_of_single_threads_keeps_them_as_subgroups():
    body = """%pad = arith.constant 0.0 : f32
      %v = vector.transfer_read %m[%t, %c0], %pad {in_bounds = [true]} : memref<5x16xf32>, vector<16xf32>
      %w = arith.addf %v, %v : vector<16xf32>
      vector.transfer_write %w, %m[%t, %c0] {in_bounds = [true]} : vector<16xf32>, memref<5x16xf32>"""
    data = np.arange(80, dtype=np.float32).reshape(5, 16)
    stage = wb.load(kernel("%m: memref<5x16xf32>", body)).lower("convert-vector-to-xegpu")[-1]
    assert "xegpu.load" in stage.text
    assert (run(stage, data, block=(5, 1, 1)).args[0] == 2 * data).all()


@pytest.mark.parametrize(
    "layout", ["stride = [1, 16]", "block = [8, 8]", "stride = [1, 16], block = [4, 8]"]
)
def test_a_matrix_lies_in_memory_as_its_layout_says(layout):
    desc = f"!xegpu.mem_desc<16x32xi32, #xegpu.mem_layout<{layout}>>"
    body = f"""%d = xegpu.create_mem_desc %bytes : memref<2048xi8, 3> -> {desc}
      xegpu.store_matrix %v, %d[0, 0] : vector<16x32xi32>, {desc}
      %w = xegpu.load_matrix %d[%c2, 5] : {desc}, index -> vector<8x16xi32>"""
    matrix = np.arange(512, dtype=np.int32).reshape(16, 32)
    result = run(
        kernel("%bytes: memref<2048xi8, 3>, %v: vector<16x32xi32>", body),
        np.zeros(2048, np.int8),
        matrix,
    )
    stored = {
        "stride = [1, 16]": matrix.T,
        "block = [8, 8]": matrix.reshape(2, 8, 4, 8).transpose(0, 2, 1, 3),
        "stride = [1, 16], block = [4, 8]": matrix.reshape(4, 4, 4, 8).transpose(2, 0, 3, 1),
    }
    assert (result.args[0].view(np.int32) == stored[layout].ravel()).all()
    assert (result.value("%1") == matrix[2:10, 5:21]).all()


@pytest.mark.parametrize(("participants", "faults"), [(4, []), (5, ["barrier-divergence"])])
def test_a_named_barrier_orders_subgroups(participants, faults):
    body = f"""%id = arith.constant 1 : i8
      %count = arith.constant {participants} : i8
      xegpu.alloc_nbarrier 2
      %n = xegpu.init_nbarrier %id, %count : i8, i8 -> !xegpu.nbarrier
      memref.store %t, %m[%t] : memref<4xindex>
      xegpu.nbarrier_arrive %n : !xegpu.nbarrier
      xegpu.nbarrier_wait %n : !xegpu.nbarrier
      %v = memref.load %m[%c3] : memref<4xindex>"""
    text = kernel("%m: memref<4xindex>", body, "attributes {VectorComputeFunctionINTEL}")
    assert [fault.kind for fault in run(text, [9] * 4, block=(4, 1, 1)).faults] == faults


@pytest.mark.parametrize("chunk", [8, 16])
def test_a_lane_loads_its_own_chunk_through_the_subgroups_descriptor(chunk):
    desc = f"!xegpu.tensor_desc<16x{chunk}xf32, #xegpu.scatter_tdesc_attr<chunk_size = {chunk}>>"
    body = f"""%offsets = arith.constant dense<{list(range(0, 256, 16))}> : vector<16xindex>
      %mask = arith.constant dense<true> : vector<16xi1>
      %d = xegpu.create_tdesc %in, %offsets : memref<256xf32>, vector<16xindex> -> {desc}
      %v = xegpu.load %d, %mask : {desc}, vector<16xi1> -> vector<{chunk}xf32>
      vector.store %v, %out[%t, %c0] : memref<16x{chunk}xf32>, vector<{chunk}xf32>"""
    text = kernel(f"%in: memref<256xf32>, %out: memref<16x{chunk}xf32>", body)
    data = np.arange(256, dtype="f")
    done = run(text, data, np.zeros((16, chunk), "f"))
    np.testing.assert_array_equal(done.args[1], data.reshape(16, 16)[:, :chunk])
