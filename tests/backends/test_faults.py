import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects import test_newer_xegpu as newer
from workbench.backends import nvptx
from workbench.runs.request import Unsupported

STORE = """
func.func @main(%a: memref<4xf32>, %i: index) {
  %x = arith.constant 1.0 : f32
  vector.print %x : f32
  memref.store %x, %a[%i] : memref<4xf32>
  return
}"""
SPIN = """
func.func @main(%a: memref<4xf32>) {
  cf.br ^again
^again:
  %i = arith.constant 0 : index
  %x = memref.load %a[%i] : memref<4xf32>
  %y = math.cos %x : f32
  memref.store %y, %a[%i] : memref<4xf32>
  BODY
  cf.br ^again
}"""
FOUR = np.zeros(4, np.float32)


def kinds(run):
    return [fault.kind for fault in run.faults]


@pytest.mark.parametrize("index", [4, 2**44])
def test_a_store_out_of_bounds_is_a_crash_and_the_next_run_works(index):
    program = wb.load(STORE)
    run = program.run(FOUR, index, on="cpu")
    assert (kinds(run), run.output) == (["crash"], "1\n")
    assert program.run(FOUR, 3, on="cpu").args[0].tolist() == [0, 0, 0, 1]


def test_a_wild_store_in_a_kernel_is_a_crash(on):
    program = wb.load(STORE)
    assert kinds(program.run(FOUR, 2**44, on=on)) == ["crash"]
    assert program.run(FOUR, 3, on=on).faults == []


@pytest.mark.parametrize("body", ["", "vector.print %y : f32"])
def test_a_hang_is_a_timeout_even_while_it_prints(body):
    run = wb.load(SPIN.replace("BODY", body)).run(FOUR, on="cpu", timeout=0.2)
    assert kinds(run) == ["timeout"]
    assert run.args[0][0] != 0


def test_endless_recursion_is_a_crash():
    text = """
    func.func @main(%n: i32) -> i32 {
      %c1 = arith.constant 1 : i32
      %done = arith.cmpi eq, %n, %c1 : i32
      %r = scf.if %done -> i32 {
        scf.yield %c1 : i32
      } else {
        %m = arith.subi %n, %c1 : i32
        %p = func.call @main(%m) : (i32) -> i32
        %q = arith.subi %n, %p : i32
        scf.yield %q : i32
      }
      return %r : i32
    }"""
    assert wb.load(text).run(9, on="cpu").results == [9 - 8 + 7 - 6 + 5 - 4 + 3 - 2 + 1]
    assert kinds(wb.load(text).run(0, on="cpu")) == ["crash"]


def test_assertions_and_division_by_zero_name_their_line(on):
    program = wb.load("""
    func.func @main(%ok: i1, %n: i32) -> i32 {
      cf.assert %ok, "not ok"
      %q = arith.divsi %n, %n : i32
      return %q : i32
    }""")
    for args, kind, op in ((False, 1), "assertion", "cf.assert"), ((True, 0), "undefined", "divsi"):
        (fault,) = program.run(*args, on=on).faults
        assert fault.kind == kind
        assert op in program.text.splitlines()[fault.line - 1]


DIVERGENT = """
gpu.module @m {
  gpu.func @k(%a: memref<4xf32>) kernel {
    %c2 = arith.constant 2 : index
    %t = gpu.thread_id x
    %low = arith.cmpi ult, %t, %c2 : index
    %x = memref.load %a[%t] : memref<4xf32>
    scf.if %low {
      OP
    }
    gpu.return
  }
}"""


def test_a_barrier_that_some_threads_miss():
    run = wb.load(DIVERGENT.replace("OP", "gpu.barrier")).run(FOUR, on="cpu", block=(4, 1, 1))
    assert kinds(run) == ["barrier-divergence"]


def test_a_reduction_over_some_lanes_is_refused_and_not_guessed(on):
    program = wb.load(DIVERGENT.replace("OP", "%s = gpu.subgroup_reduce add %x : (f32) -> f32"))
    with pytest.raises(Unsupported, match="only some lanes"):
        program.run(FOUR, on=on, block=(4, 1, 1))


@pytest.mark.parametrize("name", ["getpid", "rand", "sinf"])
def test_only_allowed_functions_can_be_called(name, on):
    text = f"""
    func.func private @{name}() -> i32
    func.func @main() -> i32 {{
      %r = call @{name}() : () -> i32
      return %r : i32
    }}"""
    with pytest.raises(
        Unsupported, match=f"line 4: .*@{name} is (only declared|declared with other)"
    ):
        wb.load(text).run(on=on)


def test_the_c_math_library_can_be_called(on):
    text = """
    func.func private @hypotf(f32, f32) -> f32
    func.func @main(%a: f32, %b: f32) -> f32 {
      %r = call @hypotf(%a, %b) : (f32, f32) -> f32
      return %r : f32
    }"""
    assert wb.load(text).run(3, 4, on=on).results == [pytest.approx(5)]


def test_an_op_without_a_lowering_is_named(on):
    text = 'func.func @main() {\n  "made.up"() : () -> ()\n  return\n}'
    with pytest.raises(Unsupported, match=r"line 3: cannot compile made\.up"):
        wb.load(text).run(on=on)


def test_an_external_that_raises_is_reported():
    text = "func.func private @f()\nfunc.func @main() {\n call @f() : () -> ()\n return\n}"
    with pytest.raises(wb.WorkbenchError, match="@f raised ZeroDivisionError"):
        wb.load(text).run(on="cpu", externals={"f": lambda: 1 / 0})


def test_a_program_with_nothing_for_the_gpu_does_not_fall_back(simulated_gpu):
    text = "func.func private @f()\nfunc.func @main() {\n call @f() : () -> ()\n return\n}"
    with pytest.raises(Unsupported, match="nothing in it would run on the GPU"):
        wb.load(text).run(on="gpu", externals={"f": print})


def test_without_a_gpu_it_says_what_to_do():
    try:
        pytest.skip(f"there is a GPU: {nvptx.gpu_name()}")
    except nvptx.NoGpu:
        with pytest.raises(wb.WorkbenchError, match=r"needs an NVIDIA GPU.*save_bundle"):
            wb.load(STORE).run(FOUR, 0, on="gpu")


def test_an_unknown_architecture():
    with pytest.raises(wb.WorkbenchError, match="arch must be one of sm_70"):
        wb.load(STORE).ptx(arch='sm_90", features = "x')


def test_a_kernel_that_may_fault_before_its_first_barrier(on):
    program = wb.load("""
    func.func @main(%ok: i1) {
      cf.assert %ok, "not ok"
      gpu.barrier
      return
    }""")
    assert kinds(program.run(True, on=on, block=(4, 1, 1))) == []
    assert kinds(program.run(False, on=on, block=(4, 1, 1))) == ["assertion"]


def test_a_subgroup_id_that_acts_outside_its_range_is_refused(on):
    layout = "#xegpu.layout<sg_layout = [2], sg_data = [16]>"
    text = f"""gpu.module @m {{ gpu.func @k(%a: memref<32xf32>) kernel {{
      %id = gpu.subgroup_id : index
      %c2 = arith.constant 2 : index
      %is_late = arith.cmpi uge, %id, %c2 : index
      scf.if %is_late {{
        %d = xegpu.create_nd_tdesc %a : memref<32xf32> -> !xegpu.tensor_desc<32xf32, {layout}>
        %v = arith.constant dense<1.0> : vector<32xf32>
        xegpu.store_nd %v, %d[0] : vector<32xf32>, !xegpu.tensor_desc<32xf32, {layout}>
      }} {{sg_id_range = #xegpu.range<[2, 4]>}}
      %x = memref.load %a[%id] : memref<32xf32>
      gpu.return
    }} }}"""
    with pytest.raises(Unsupported, match=r"memref.load at line \d+ differs between ranges"):
        wb.load(text).run(on=on)


def test_forms_of_xegpu_that_are_newer_than_the_code_generator_are_refused():
    x, batch = newer.whole(8, 32), newer.whole(2, 8, 16)
    array = ", #xegpu.block_tdesc_attr<array_length = 2 : i64>"
    for memory, block, result, options, more in (
        (x, x[:, :16], newer.whole(8, 16, 2), array, ", packed"),
        (batch, batch, newer.whole(2, 16, 8), "", ", transpose = array<i64: 0, 2, 1>"),
    ):
        loaded = newer.load("x", memory, block, result, options=options, more=more)
        with pytest.raises(wb.WorkbenchError, match="newer than MLIR 22"):
            wb.load(newer.kernel({"x": memory}, loaded)).run(memory, on="cpu")
