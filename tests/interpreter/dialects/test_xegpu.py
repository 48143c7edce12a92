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


def block_kernel(source, target, op, options=""):
    """Loads all of %in as %v, and stores %r over all of %out."""
    vector = f"vector<{target if options else source}>"
    body = f"""%a = xegpu.create_nd_tdesc %in : memref<{source}> -> !xegpu.tensor_desc<{source}>
      %v = xegpu.load_nd %a[%c0, %c0] {options} : !xegpu.tensor_desc<{source}> -> {vector}
      %zero = arith.constant dense<0.0> : vector<32xf32>
      %r = {op} : {vector} {"" if options else f"to vector<{target}>"}
      %d = xegpu.create_nd_tdesc %out : memref<{target}> -> !xegpu.tensor_desc<{target}>
      xegpu.store_nd %r, %d[{", ".join(["%c0"] * target.count("x"))}] : vector<{target}>, !xegpu.tensor_desc<{target}>"""
    return wb.load(kernel(f"%in: memref<{source}>, %out: memref<{target}>", body))


@pytest.mark.parametrize(
    ("source", "dtype", "target", "op", "options", "expected"),
    [
        ("8x32xf16", "f2", "8x16xf32", "vector.bitcast %v", "", lambda a: a.view("f4")),
        ("8x64xi8", "i1", "8x16xi32", "vector.bitcast %v", "", lambda a: a.view("i4")),
        ("8x32xi8", "i1", "8x32xi32", "arith.extsi %v", "", lambda a: a.astype("i4")),
        ("8x32xf32", "f4", "32xf32", "vector.multi_reduction <add>, %v, %zero [0]", "", lambda a: a.sum(0)),
        ("32x8xf32", "f4", "8x32xf32", "vector.transpose %v, [1, 0]", "", lambda a: a.T),
        ("32x8xf32", "f4", "8x32xf32", "arith.negf %v", "<{transpose = array<i64: 1, 0>}>", lambda a: -a.T),
    ],
)  # fmt: skip
def test_a_wide_block_keeps_its_lane_layout(source, dtype, target, op, options, expected):
    shape = [int(n) for n in source.split("x")[:2]]
    data = np.random.default_rng(0).integers(-99, 99, shape).astype(dtype)
    passes = "xevm-attach-target{chip=pvc},xegpu-propagate-layout,xegpu-subgroup-distribute"
    stage = block_kernel(source, target, op, options).lower(passes)[3]
    result = run(stage, data, np.zeros_like(expected(data)))
    assert result.launches[0].level == "lane"
    np.testing.assert_array_equal(result.args[1], expected(data))


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ("4x32", "", SURFACE[2:6, 14:16]),
        ("4x32", "<{packed}>", SURFACE[2:6, 14:16].reshape(2, 2, 2).transpose(0, 2, 1)),
        ("8x8", "<{packed}>", SURFACE[[2, 3, 6, 7], 9]),
        ("32x4", "<{transpose = array<i64: 1, 0>}>", SURFACE[12:14, 4:8].T),
    ],
)
def test_without_a_layout_lanes_share_a_block_as_intels_specification_says(
    shape, options, expected
):
    share = loaded(shape, "array_length = 1", options, expected.size, lane=5)
    np.testing.assert_array_equal(share, expected.ravel())


LANE_LOAD = """%d = xegpu.create_nd_tdesc %m : memref<20x40xf16> -> !xegpu.tensor_desc<8x16xf16>
  %v = xegpu.load_nd %d[{}, 0] : !xegpu.tensor_desc<8x16xf16> -> vector<8xf16>"""
LANE_DPAS = """%x = arith.constant dense<1.0> : vector<8xf16>
  %y = arith.constant dense<1.0> : vector<16xf16>
  %z = xegpu.dpas %x, %y : vector<8xf16>, vector<16xf16> -> vector<8xf32>"""


@pytest.mark.parametrize(
    ("threads", "body", "culprit"),
    [
        (16, LANE_LOAD.format(0), None),
        (16, LANE_DPAS, None),
        (20, LANE_LOAD.format(0), (1, 4)),
        (20, LANE_DPAS, (1, 4)),
        (16, LANE_LOAD.format("%t"), (0, 1)),
    ],
)
def test_all_lanes_of_a_subgroup_run_a_block_op_alike(threads, body, culprit):
    body = f"%on = arith.cmpi ult, %t, %n : index\n scf.if %on {{ {body} }}"
    text = kernel("%m: memref<20x40xf16>, %n: index", body)
    faults = run(text, SURFACE, threads, block=(32, 1, 1)).faults
    expected = [("undefined", *culprit)] if culprit else []
    assert [(fault.kind, fault.subgroup, fault.lane) for fault in faults] == expected


def test_a_subgroups_gather_names_the_lane_that_faults():
    body = """%on = arith.constant dense<true> : vector<16xi1>
      %v = xegpu.load %m[%at], %on : memref<11xf32>, vector<16xindex>, vector<16xi1> -> vector<16xf32>"""
    text = kernel("%m: memref<11xf32>, %at: vector<16xindex>", body)
    fault, _ = only_fault(text, np.zeros(11, "f"), np.arange(16) * 2)
    assert (fault.subgroup, fault.lane, fault.element) == (0, 6, (12,))


@pytest.mark.parametrize(
    ("shape", "desc", "made", "expected"),
    [
        ("2x4", "2x4xf32", "create_nd_tdesc %m[3, 0] : memref<4x4xf32>", [0] * 12 + [2] * 4),
        ("1", "1xf32, #xegpu.scatter_tdesc_attr<>", "create_tdesc %flat, %at : memref<16xf32>, vector<1xindex>", [2] * 16),
    ],
)  # fmt: skip
def test_atomics_on_a_block_and_by_single_lanes(shape, desc, made, expected):
    body = f"""%lane = gpu.lane_id
      %at = vector.broadcast %lane : index to vector<1xindex>
      %flat = memref.collapse_shape %m [[0, 1]] : memref<4x4xf32> into memref<16xf32>
      %d = xegpu.{made} -> !xegpu.tensor_desc<{desc}>
      %on = arith.constant dense<true> : vector<{shape}xi1>
      %one = arith.constant dense<1.0> : vector<{shape}xf32>
      %old = xegpu.atomic_rmw addf %d, %on, %one : !xegpu.tensor_desc<{desc}>, vector<{shape}xi1>, vector<{shape}xf32> -> vector<{shape}xf32>"""
    result = run(kernel("%m: memref<4x4xf32>", body), np.zeros((4, 4), "f"), block=(32, 1, 1))
    assert not result.faults and result.args[0].ravel().tolist() == expected


def test_a_kernel_of_matrix_ops_alone_is_at_lane_level_after_distribution():
    desc, tile = "!xegpu.mem_desc<8x32xi32>", "vector<8x16xi32>"
    layout = "<{layout = #xegpu.layout<lane_layout = [1, 16], lane_data = [8, 1]>}>"
    body = f"""%d = xegpu.create_mem_desc %bytes : memref<1024xi8, 3> -> {desc}
      %v = xegpu.load_matrix %d[%c0, %c0] {layout} : {desc}, index, index -> {tile}
      xegpu.store_matrix %v, %d[%c0, %c16] {layout} : {tile}, {desc}, index, index"""
    program = wb.load(kernel("%bytes: memref<1024xi8, 3>", body))
    stage = program.lower("xevm-attach-target{chip=pvc},xegpu-subgroup-distribute")[2]
    matrix = np.arange(256, dtype="i4").reshape(8, 32)
    result = run(stage, matrix.ravel().view("i1"))
    assert result.launches[0].level == "lane"
    assert (result.args[0].view("i4").reshape(8, 32) == np.tile(matrix[:, :16], 2)).all()


QUARTERS = "#xegpu.layout<sg_layout = [2, 2], sg_data = [8, 16]>"
TILE = f"!xegpu.tensor_desc<16x32xf32, {QUARTERS}>"


def test_a_layout_that_distribution_leaves_behind_is_not_workgroup_level():
    body = f"""%d = xegpu.create_nd_tdesc %in[0, 0] : memref<16x32xf32> -> {TILE}
      %e = xegpu.create_nd_tdesc %out[0, 0] : memref<16x32xf32> -> {TILE}
      %v = xegpu.load_nd %d {{layout = {QUARTERS}}} : {TILE} -> vector<16x32xf32>
      xegpu.store_nd %v, %e : vector<16x32xf32>, {TILE}"""
    program = wb.load(kernel("%in: memref<16x32xf32>, %out: memref<16x32xf32>", body))
    data = np.arange(512, dtype="f").reshape(16, 32)
    for stage in program.lower("xegpu-wg-to-sg-distribute,canonicalize")[1:]:
        assert "sg_layout" in stage.text and (run(stage, data, data * 0).args[1] == data).all()


def test_each_range_of_subgroups_runs_its_own_branch():
    def doubled(row, name):
        return f"""%v{name} = xegpu.load_nd %d[{row}, 0] {{layout = {QUARTERS}}} : {TILE} -> vector<16x32xf32>
          %w{name} = arith.addf %v{name}, %v{name} {{layout_result_0 = {QUARTERS}}} : vector<16x32xf32>
          xegpu.store_nd %w{name}, %d[{row}, 0] {{layout = {QUARTERS}}} : vector<16x32xf32>, {TILE}"""

    body = f"""%d = xegpu.create_nd_tdesc %m : memref<48x32xf32> -> {TILE}
      %id = gpu.subgroup_id : index
      %first = arith.cmpi ult, %id, %c4 : index
      %second = arith.cmpi uge, %id, %c4 : index
      scf.if %first {{ {doubled(0, "a")} }} {{sg_id_range = #xegpu.range<[0, 4]>}}
      scf.if %second {{ {doubled(16, "b")} }} {{sg_id_range = #xegpu.range<[4, 8]>}}"""
    data = np.arange(48 * 32, dtype="f").reshape(48, 32)
    trace = wb.load(kernel("%m: memref<48x32xf32>", body)).lower("xegpu-wg-to-sg-distribute")
    for stage in trace[0], trace[1]:
        result = run(stage, data)
        assert not result.faults and result.launches[0].subgroups == 8
        assert (result.args[0] == data * np.repeat([2, 2, 1], 16)[:, None]).all()
    result = run(kernel("%m: memref<48x32xf32>", body + doubled(32, "c")), data)
    assert not result.faults and (result.args[0] == 2 * data).all()


def test_what_distribution_leaves_to_lane_0_is_shared_out_by_its_layout():
    reduction = "vector.multi_reduction <add>, %v, %zero [1]"
    passes = "xevm-attach-target{chip=pvc},xegpu-propagate-layout,xegpu-subgroup-distribute"
    stage = block_kernel("32x16xf32", "32xf32", reduction).lower(passes)[3]
    data = np.arange(512, dtype="f").reshape(32, 16)
    assert "warp_execute_on_lane_0" in stage.text
    assert (run(stage, data, np.zeros(32, "f")).args[1] == data.sum(1)).all()


def test_lane_0_puts_an_argument_together_by_its_layout():
    layout = "#xegpu.layout<lane_layout = [16], lane_data = [1]>"
    body = f"""%own = vector.load %m[%t, %c0] : memref<16x2xi32>, vector<2xi32>
      gpu.warp_execute_on_lane_0(%t)[16] args(%own : vector<2xi32>) {{
      ^bb0(%all: vector<32xi32>):
        vector.store %all, %out[%c0] {{layout_operand_0 = {layout}}} : memref<32xi32>, vector<32xi32>
      }}"""
    data = np.arange(32, dtype="i4").reshape(16, 2)
    result = run(kernel("%m: memref<16x2xi32>, %out: memref<32xi32>", body), data, [0] * 32)
    assert (result.args[1] == data.T.ravel()).all()
