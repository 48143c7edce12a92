import re

import ml_dtypes
import numpy as np
import pytest

import workbench as wb
from tests.passes.xegpu.kernels import (
    DTYPES,
    assert_gives,
    copy_kernel,
    file_check,
    lowered,
    remarks,
)
from tests.support import CASES

FORMS = ["transfer-to-scatter", "transfer-to-scatter{descriptors=true}"]
WITH_TRANSFERS = sorted(
    path
    for path in CASES.rglob("*.mlir")
    if all(
        re.search(part, path.read_text()) for part in ("transfer_read.*memref", "@main", "EXPECT:")
    )
)


def test_the_offsets_are_step_multiply_shape_cast_broadcast_add(tmp_path):
    stage = lowered(wb.example("scattered-load"), FORMS[1])[1]
    checks = """
      CHECK: %[[C:.*]] = arith.constant 1536 : index
      CHECK: %[[BASE:.*]] = arith.muli %block_id_y, %[[C]]
      CHECK-COUNT-4: vector.step
      CHECK: dense<384> : vector<4xindex>
      CHECK: dense<192> : vector<2xindex>
      CHECK: dense<32> : vector<6xindex>
      CHECK: dense<1> : vector<32xindex>
      CHECK-COUNT-4: vector.shape_cast
      CHECK-COUNT-4: vector.broadcast {{.*}} to vector<4x2x6x32xindex>
      CHECK-COUNT-3: arith.addi
      CHECK: vector.broadcast %[[BASE]]
      CHECK: %[[OFFSETS:.*]] = arith.addi
      CHECK: %[[DESC:.*]] = xegpu.create_tdesc %{{.*}}, %[[OFFSETS]] {{.*}} -> !xegpu.tensor_desc<4x2x6x32xbf16
      CHECK: xegpu.load %[[DESC]]
      CHECK: math.absf
      CHECK: xegpu.create_tdesc
      CHECK: xegpu.store
    """
    file_check(stage.text, checks, tmp_path)
    source = np.random.default_rng(0).normal(size=(32, 2, 192)).astype(ml_dtypes.bfloat16)
    assert_gives(stage, (source, np.zeros_like(source)), 1, abs(source), grid=(1, 8, 1))


@pytest.mark.parametrize("seed", range(60))
def test_generated_transfers_equal_numpy(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 6, rng.integers(0, 5)).tolist())
    program, args, expected = copy_kernel(rng, shape, rng.choice(list(DTYPES)))
    stage = lowered(program, FORMS[seed % 2])[1]
    assert "vector.transfer" not in stage.text
    assert_gives(stage, args, 1, expected)


@pytest.mark.parametrize("path", WITH_TRANSFERS, ids=lambda path: path.stem)
def test_cases_print_what_their_header_expects(path):
    stage = lowered(wb.load(path), FORMS[0])[1]
    assert "vector.transfer" not in stage.text
    assert stage.run().output.strip() == re.search(r"EXPECT: (.*)", path.read_text())[1]


def test_a_target_with_block_loads_makes_no_difference():
    stage = lowered(wb.load(CASES / "unchanged" / "tail-read-pvc.mlir"), FORMS[0])[1]
    run = stage.run(np.arange(10, dtype=np.float32), 7, entry="kernel")
    assert not run.faults
    assert run.results[0].tolist() == [7, 8, 9] + [0] * 13


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("space", ["3", "#gpu.address_space<workgroup>"])
def test_shared_local_memory_keeps_its_address_space(space, form):
    text = (CASES / "wrong" / "slm-read-becomes-global.mlir").read_text()
    stage = lowered(wb.load(text.replace("f32, 3>", f"f32, {space}>")), form)[1]
    run = stage.run(np.arange(16, dtype=np.float32), 5, entry="kernel")
    assert (run.faults, run.results[0].tolist()) == ([], [5])
    if form == FORMS[0]:
        assert "!llvm.ptr<3>" in lowered(stage, "convert-xegpu-to-xevm")[1].text


def test_each_thread_keeps_its_own_transfer():
    program = wb.load("""gpu.module @m { gpu.func @k(%out: memref<4x8xindex>) kernel {
      %t = gpu.thread_id x
      %c0 = arith.constant 0 : index
      %row = vector.broadcast %t : index to vector<8xindex>
      vector.transfer_write %row, %out[%t, %c0] : vector<8xindex>, memref<4x8xindex>
      gpu.return } }""")
    stage = lowered(program, FORMS[0])[1]
    assert_gives(stage, [np.full((4, 8), -1)], 0, np.indices((4, 8))[0], block=(4, 1, 1))


def row_copy(row):
    """Copies the row `%row` that these lines define."""
    return wb.load(f"""gpu.module @m {{ gpu.func @k(%a: memref<16x16xf32>, %b: memref<16x16xf32>) kernel {{
      %c0 = arith.constant 0 : index
      %p = arith.constant 0.0 : f32
      {row}
      %v = vector.transfer_read %a[%row, %c0], %p {{in_bounds = [true]}} : memref<16x16xf32>, vector<16xf32>
      vector.transfer_write %v, %b[%row, %c0] {{in_bounds = [true]}} : vector<16xf32>, memref<16x16xf32>
      gpu.return }} }}""")


@pytest.mark.parametrize(
    "row", ["%row = gpu.lane_id", "%row = gpu.thread_id x\n%s = gpu.subgroup_id : index"]
)
def test_a_transfer_that_each_lane_makes_for_itself_stays(row):
    stage = lowered(row_copy(row), FORMS[0])[1]
    assert "tells the lanes of a subgroup apart" in remarks(stage)
    source = np.arange(256, dtype="f").reshape(16, 16)
    assert_gives(stage, (source, -source), 1, source, block=(16, 1, 1))


def test_every_thread_still_prints():
    stage = lowered(row_copy('%row = arith.constant 0 : index\ngpu.printf "x"'), FORMS[0])[1]
    assert stage.run(block=(4, 1, 1)).output == "xxxx"


def test_upstream_takes_a_row_on_to_lanes_and_xevm():
    trace = row_copy("%row = gpu.block_id x").lower(
        "--transfer-to-scatter --gpu-lower-to-xevm-pipeline=xegpu-op-level=subgroup"
    )
    stage = next(stage for stage in trace if stage.step == "convert-xegpu-to-xevm")
    assert "xegpu.load" not in stage.text
    source = np.arange(256, dtype="f").reshape(16, 16)
    assert_gives(stage, (source, -source), 1, source, grid=(16, 1, 1))


@pytest.mark.parametrize(
    ("source", "vector", "reason"),
    [
        ("tensor<8xf32>", "4xf32", "a tensor has no address"),
        ("memref<8xf32>", "[4]xf32", "no scalable vectors"),
        ("memref<8xi7>", "4xi7", "elements of type i7"),
        ("memref<8xf32, 5>", "4xf32", "neither global nor shared"),
        ("memref<8xindex, 3>", "4xindex", "cannot reach index elements"),
        ("memref<8xf32, affine_map<(i) -> (i floordiv 2)>>", "4xf32", "has no strides"),
    ],
)
def test_what_is_left_alone_gets_a_remark(source, vector, reason):
    stage = lowered(
        wb.load(f"""func.func @f(%m: {source}, %i: index, %p: {vector.partition("x")[2]}) -> vector<{vector}> {{
          %v = vector.transfer_read %m[%i], %p : {source}, vector<{vector}>
          return %v : vector<{vector}> }}"""),
        FORMS[0],
    )[1]
    assert not stage.changed
    assert re.match(f"line 2: remark: vector.transfer_read: .*{reason}", remarks(stage))
