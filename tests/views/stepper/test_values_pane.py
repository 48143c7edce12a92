import numpy as np
import pytest
from ml_dtypes import bfloat16

import workbench as wb
from workbench.views.blocks import Choice, Number, Text, walk
from workbench.views.grid import Grid
from workbench.views.stepper.stepper import Stepper

LAYOUTS = "attach-xegpu-layouts{sg-layout=4,2,6,1 sg-data=1,1,1,32}"
LOOP = """
func.func @main(%m: memref<2048x1024xf32>) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c12 = arith.constant 12 : index
  %pad = arith.constant 0.0 : f32
  %edge = arith.constant 1021 : index
  scf.for %i = %c0 to %c12 step %c4 {
    %v = vector.transfer_read %m[%i, %edge], %pad : memref<2048x1024xf32>, vector<2x4xf32>
    vector.print %v : vector<2x4xf32>
  }
  return
}"""


def drawn(stepper, stage, value, kind=Grid, **controls):
    block = stepper.pane("Values", {"stage": stage, "value": value}, controls)
    return [found for found in walk(block) if isinstance(found, kind)]


def offsets_of_the_load(program):
    op = next(op for op in program.module.walk() if op.name in ("xegpu.create_tdesc", "xegpu.load"))
    return op.operands[1].name


@pytest.mark.parametrize(
    "lowering",
    ["transfer-to-scatter", "transfer-to-scatter{descriptors=true}", "convert-vector-to-xegpu"],
)
def test_offsets_light_up_their_workgroups_block(lowering):
    trace = wb.example("scattered-load").lower(lowering)
    stepper, name = Stepper(trace, grid=(1, 8, 1)), offsets_of_the_load(trace[1])
    own, buffer = drawn(stepper, 1, name, y=3, cell=[1, 0, 0, 5])
    assert np.array_equal(own.numbers.ravel(), 3 * 1536 + np.arange(1536))
    assert buffer.numbers.shape == (32, 2, 192)
    assert np.array_equal(np.flatnonzero(buffer.keys == 0), own.numbers.ravel())
    assert buffer.marked_cells(buffer.marks[0]).tolist() == [3 * 1536 + 384 + 5]
    (choice,) = drawn(stepper, 1, name, Choice)
    assert list(choice.options) == [None, "step", "× stride", "broadcast", "sum", "+ base"]
    products = drawn(stepper, 1, name, show="× stride")
    assert [grid.numbers[1] for grid in products[:3]] == [384, 192, 32]


def test_a_subgroup_is_chosen_once_the_code_is_distributed():
    trace = wb.example("scattered-load").lower(
        f"transfer-to-scatter,{LAYOUTS},xegpu-wg-to-sg-distribute"
    )
    stepper, name = Stepper(trace, grid=(1, 8, 1)), offsets_of_the_load(trace[3])
    assert [(n.name, n.most) for n in drawn(stepper, 3, name, Number)] == [
        ("y", 7),
        ("subgroup", 47),
    ]
    own, buffer = drawn(stepper, 3, name, y=99, subgroup=5)
    assert own.numbers.ravel().tolist() == list(range(7 * 1536 + 160, 7 * 1536 + 192))
    assert np.array_equal(np.flatnonzero(buffer.keys == 0), own.numbers.ravel())


def test_an_iteration_of_a_masked_read_in_a_large_buffer():
    given = np.arange(2048 * 1024, dtype=np.float32).reshape(2048, 1024)
    trace = wb.load(LOOP).lower("transfer-to-scatter")
    stepper = Stepper(trace, given)
    (read,) = drawn(stepper, 0, "%0", iteration=2)
    assert np.array_equal(read.numbers, np.pad(given[8:10, 1021:], ((0, 0), (0, 1))))
    _, buffer = drawn(stepper, 1, offsets_of_the_load(trace[1]), iteration=2)
    assert buffer.numbers.size <= 2**14
    assert (np.argwhere(buffer.keys == 0) + buffer.origin).tolist() == [
        [row, column] for row in (8, 9) for column in (1021, 1022, 1023)
    ]
    assert np.array_equal(buffer.numbers[buffer.keys == 0], given[8:10, 1021:].ravel())


def test_a_fault_is_shown_with_the_value():
    stepper = Stepper(wb.example("scattered-load"), grid=(1, 9, 1))
    assert any("out-of-bounds" in text.text for text in drawn(stepper, 0, "%1", Text))


def test_the_open_pane_is_the_steppers_picture(tmp_path):
    trace = wb.example("scattered-load").lower("transfer-to-scatter")
    trace.save_picture(tmp_path / "value.svg", value="%5")
    assert ">1152<" in (tmp_path / "value.svg").read_text()
    assert "image/png" in trace.view(value="%5")._repr_mimebundle_()[0]


def test_a_buffer_argument_shows_what_the_run_left_in_it():
    given = -np.arange(32 * 2 * 192).reshape(32, 2, 192) % 100 - 100
    args = [given.astype(bfloat16), np.zeros(given.shape, bfloat16)]
    (grid,) = drawn(Stepper(wb.example("scattered-load"), *args, grid=(1, 8, 1)), 0, "%arg1")
    assert np.array_equal(grid.numbers, abs(given))


def test_each_kernel_offers_its_own_grid_and_the_host_none():
    launches = "".join(
        f"""gpu.launch blocks(%x, %y, %z) in (%gx = %c{size}, %gy = %c1, %gz = %c1) threads(%i, %j, %k) in (%bx = %c1, %by = %c1, %bz = %c1) {{
          %v = vector.broadcast %x : index to vector<{size}xindex>
          gpu.terminator
        }}\n"""
        for size in (2, 5)
    )
    constants = "".join(f"%c{n} = arith.constant {n} : index\n" for n in (1, 2, 5))
    program = wb.load(f"func.func @main() {{\n{constants}{launches}return\n}}")
    stepper, last = (
        Stepper(program),
        [op for op in program.module.walk() if op.name == "vector.broadcast"][-1],
    )
    blocks = list(
        walk(
            stepper.pane(
                "Values", {"stage": 0, "line": last.line, "value": last.results[0].name}, {"x": 4}
            )
        )
    )
    assert [block.most for block in blocks if isinstance(block, Number)] == [4]
    assert [block.numbers.tolist() for block in blocks if isinstance(block, Grid)] == [[4] * 5]
    assert drawn(stepper, 0, "%c5", Number) == []


COPY = """func.func @main(%from: memref<8xf32>, %to: memref<12xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = arith.constant TRIPS : index
  %all = arith.constant dense<true> : vector<4xi1>
  %zeros = arith.constant dense<0.0> : vector<4xf32>
  %two = arith.constant dense<2> : vector<4xindex>
  %step = vector.step : vector<4xindex>
  %strided = arith.muli %step, %two : vector<4xindex>
  scf.for %i = %c0 to %last step %c1 {
    %base = vector.broadcast %i : index to vector<4xindex>
    %offsets = arith.addi %strided, %base : vector<4xindex>
    %v = vector.gather %from[%c0] [%offsets], %all, %zeros : memref<8xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32> into vector<4xf32>
    vector.scatter %to[%c0] [%offsets], %all, %v : memref<12xf32>, vector<4xindex>, vector<4xi1>, vector<4xf32>
  }
  return
}"""


def copying(trips):
    program = wb.load(COPY.replace("TRIPS", str(trips)))
    return Stepper(program), {op.name: op for op in program.module.walk()}


def test_a_step_or_a_stride_points_nowhere_but_leads_to_the_offsets():
    stepper, ops = copying(2)
    for part in (ops["vector.step"].results[0].name, ops["arith.muli"].results[0].name):
        assert len(drawn(stepper, 0, part)) == 1
        assert drawn(stepper, 0, part, Text)[-1].go.value == ops["arith.addi"].results[0].name


def test_offsets_that_a_load_and_a_store_share_point_into_the_selected_ones_buffer():
    stepper, ops = copying(2)
    for name, size in (("vector.gather", 8), ("vector.scatter", 12)):
        at = {"stage": 0, "line": ops[name].line, "value": ops["arith.addi"].results[0].name}
        block = stepper.pane("Values", at, {"iteration": 1})
        _, buffer = (each for each in walk(block) if isinstance(each, Grid))
        assert buffer.numbers.size == size
        assert np.flatnonzero(buffer.keys == 0).tolist() == [1, 3, 5, 7]


def test_the_thread_that_faults_in_the_load_is_said_to():
    stepper, ops = copying(5)
    name = ops["arith.addi"].results[0].name
    _, buffer = drawn(stepper, 0, name, iteration=1)
    assert np.flatnonzero(buffer.keys == 0).tolist() == [1, 3, 5, 7]
    assert len(drawn(stepper, 0, name, iteration=2)) == 1
    said = [text.text for text in drawn(stepper, 0, name, Text, iteration=2)]
    assert any(text.startswith("This thread faults in the vector.gather") for text in said)
