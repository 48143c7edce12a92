import _thread
import threading

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, only_fault, run
from tests.support import CASES
from workbench.runs.request import Unsupported

ZEROS = np.zeros((4, 8), np.float32)
ENDLESS = {
    "while": "%y = arith.constant true\n scf.while : () -> () { scf.condition(%y) } do { scf.yield }",
    "branch": "cf.br ^again\n ^again:\n cf.br ^again\n ^never:",
    "for": "%n = arith.constant 9000000000000000000 : index\n scf.for %i = %c0 to %n step %c1 { }",
}


@pytest.mark.parametrize("index", [(4, 0), (0, 8), (-1, 0), (1, -1)])
@pytest.mark.parametrize("access", ["%v = memref.load", "memref.store %x,"])
def test_each_dimension_has_its_own_bounds(index, access):
    text = host(
        "%m: memref<4x8xf32>, %i: index, %j: index, %x: f32",
        f"{access} %m[%i, %j] : memref<4x8xf32>",
    )
    fault, line = only_fault(text, ZEROS, *index, 1.0)
    assert (fault.kind, fault.element, fault.buffer.shape) == ("out-of-bounds", index, (4, 8))
    assert "memref." in line and fault.workgroup is None


def test_out_of_bounds_names_the_first_thread():
    body = "%i = gpu.global_id x\n %v = memref.load %m[%i] : memref<85xf32>"
    text = kernel("%m: memref<85xf32>", body)
    fault, _ = only_fault(text, np.zeros(85, np.float32), grid=(3, 1, 1), block=(32, 1, 1))
    assert (fault.workgroup, fault.subgroup, fault.lane) == ((2, 0, 0), 1, 5)
    assert (fault.element, fault.buffer.argument) == ((85,), 0)


def test_a_batched_nest_faults_where_it_would_one_by_one():
    body = """%n = arith.constant 40 : index
      scf.for %i = %c0 to %n step %c1 { scf.for %j = %c0 to %n step %c1 {
        %k = arith.addi %i, %j : index
        %v = memref.load %m[%k] : memref<50xf32>
        memref.store %v, %out[%i, %j] : memref<40x40xf32> } }"""
    text = host("%m: memref<50xf32>, %out: memref<40x40xf32>", body)
    fault, _ = only_fault(text, np.zeros(50, np.float32), np.zeros((40, 40), np.float32))
    assert fault.element == (50,)


def test_a_view_past_its_allocation_is_out_of_bounds():
    body = """%w = memref.reinterpret_cast %m to offset: [30], sizes: [4], strides: [1] : memref<4x8xf32> to memref<4xf32, strided<[1], offset: 30>>
      %v = memref.load %w[%c2] : memref<4xf32, strided<[1], offset: 30>>"""
    fault, _ = only_fault(host("%m: memref<4x8xf32>", body), ZEROS)
    assert "element 32 of %arg0, which has 32" in fault.message


UNWRITTEN = """%m = memref.alloc() : memref<4xi32>
  %one = arith.constant 1 : i32
  memref.store %one, %m[%c0] : memref<4xi32>
  %v = memref.load %m[%c2] : memref<4xi32>
"""


@pytest.mark.parametrize(
    "use",
    [
        "vector.print %v : i32",
        "%s = arith.addi %v, %one : i32\n memref.store %s, %out[%c1] : memref<4xi32>",
        "%i = arith.index_cast %v : i32 to index\n %w = memref.load %out[%i] : memref<4xi32>",
        "%p = arith.cmpi eq, %v, %one : i32\n scf.if %p { }",
        "%q = arith.divsi %one, %v : i32\n vector.print %q : i32",
        "memref.store %v, %m[%c3] : memref<4xi32>\n memref.copy %m, %out : memref<4xi32> to memref<4xi32>",
    ],
)
def test_using_what_was_never_written_blames_the_load(use):
    fault, line = only_fault(host("%out: memref<4xi32>", UNWRITTEN + use), np.zeros(4, np.int32))
    assert (fault.kind, fault.element) == ("uninitialized", (2,))
    assert "memref.load %alloc[%c2]" in line


def test_the_run_goes_on_as_if_unwritten_memory_held_zeros():
    body = """%sum = scf.for %i = %c0 to %c3 step %c1 iter_args(%so_far = %v) -> i32 {
        %ones = vector.broadcast %one : i32 to vector<2xi32>
        %next = vector.reduction <add>, %ones, %so_far : vector<2xi32> into i32
        scf.yield %next : i32
      }
      vector.print %sum : i32"""
    result = run(host("", UNWRITTEN + body))
    assert result.output == "6\n" and [fault.kind for fault in result.faults] == ["uninitialized"]


def test_copying_what_was_never_written_is_fine():
    body = """memref.store %v, %m[%c3] : memref<4xi32>
      %no = arith.constant false
      %kept = arith.select %no, %v, %one : i32
      %fresh = memref.alloc() : memref<4xi32>
      memref.store %kept, %fresh[%c1] : memref<4xi32>
      memref.copy %fresh, %out : memref<4xi32> to memref<4xi32>"""
    result = run(host("%out: memref<4xi32>", UNWRITTEN + body), np.zeros(4, np.int32))
    assert not result.faults and result.args[0][1] == 1
    assert result.undefined["arg", 0].tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    "use", ["%v = memref.load %m[%c0] : memref<4xf32>", "memref.dealloc %m : memref<4xf32>"]
)
def test_use_after_free_names_the_free(use):
    body = """%m = memref.alloc() : memref<4xf32>
      scf.for %i = %c0 to %c4 step %c1 { memref.store %x, %m[%i] : memref<4xf32> }
      memref.dealloc %m : memref<4xf32>
    """
    fault, _ = only_fault(host("%x: f32", body + use), 1.0)
    assert (fault.kind, fault.other.op) == ("use-after-free", "memref.dealloc")
    assert fault.other.line == fault.line - 1


def test_a_stack_buffer_ends_with_its_function():
    text = host(
        "", "%m = memref.alloca() : memref<4xf32>\n return %m : memref<4xf32>", "memref<4xf32>"
    )
    assert only_fault(text)[0].kind == "use-after-free"


def test_a_barrier_needs_the_whole_workgroup():
    body = "%p = arith.cmpi ult, {}, %c2 : index\n scf.if %p {{ gpu.barrier }}"
    launch = {"grid": (4, 1, 1), "block": (20, 1, 1)}
    fault, line = only_fault(kernel("", body.format("%t")), **launch)
    assert (fault.kind, fault.lane, line.strip()) == ("barrier-divergence", 2, "gpu.barrier")
    assert not run(kernel("", body.format("%b")), **launch).faults


def test_the_first_stage_that_loses_the_address_space_faults():
    trace = wb.load(CASES / "wrong/slm-read-becomes-global.mlir").lower("convert-vector-to-xegpu")
    before, after = (run(stage, np.arange(16, dtype=np.float32), 5) for stage in trace)
    assert not before.faults and before.results[0].tolist() == [5]
    assert [(f.kind, f.element) for f in after.faults] == [("address-space", (5,))]


def test_a_failed_assertion_keeps_what_was_done_before():
    body = 'memref.store %x, %m[%c1, %c1] : memref<4x8xf32>\n cf.assert %ok, "too big"'
    result = run(host("%m: memref<4x8xf32>, %x: f32, %ok: i1", body), ZEROS, 2.0, False)
    assert result.faults[0].kind == "assertion" and "too big" in result.faults[0].message
    assert result.args[0].sum() == 2


def test_only_running_threads_divide_by_zero():
    guarded = "%p = arith.cmpi ne, %t, %c0 : index\n scf.if %p { %q = arith.divui %c8, %t : index }"
    assert not run(kernel("", guarded), block=(8, 1, 1)).faults
    body = "%d = arith.subi %t, %c3 : index\n %q = arith.divsi %c8, %d : index"
    fault, _ = only_fault(kernel("", body), block=(8, 1, 1))
    assert (fault.kind, fault.lane) == ("undefined", 3)


@pytest.mark.parametrize("loop", ENDLESS)
def test_an_endless_loop_times_out_and_reports_progress(loop):
    reports = []
    fault, _ = only_fault(host("", ENDLESS[loop]), timeout=0.1, progress=reports.append)
    assert fault.kind == "timeout" and reports


def test_an_interrupt_reaches_the_caller():
    interrupt = threading.Thread(target=_thread.interrupt_main)
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread can be interrupted")
    with pytest.raises(KeyboardInterrupt):
        run(host("", ENDLESS["while"]), progress=lambda _: interrupt.ident or interrupt.start())


def test_endless_recursion_is_a_crash():
    assert only_fault(host("", "func.call @main() : () -> ()"))[0].kind == "crash"


def test_unknown_ops_are_named_before_anything_runs():
    calls = []
    text = "func.func private @first()\n" + host(
        "", 'func.call @first() : () -> ()\n "toy.a"() : () -> ()\n "toy.b"() : () -> ()'
    )
    with pytest.raises(Unsupported, match=r"toy.a \(line 13\), toy.b \(line 14\)") as raised:
        run(text, externals={"first": lambda: calls.append(1)})
    assert raised.value.line == 13 and not calls


@pytest.mark.parametrize(
    "body",
    [
        "%v = arith.constant dense<1.0> : vector<1000000x1000000xf32>",
        "%m = memref.alloc() : memref<1000000x1000000xf32>",
        "%n = arith.constant 1000000 : index\n %m = memref.alloc(%n, %n) : memref<?x?xf32>",
        """%n = arith.constant 1000000000 : index
           gpu.launch blocks(%x, %y, %z) in (%a = %n, %b = %c1, %c = %c1) threads(%u, %v, %w) in (%d = %c1, %e = %c1, %f = %c1) { gpu.terminator }""",
    ],
)
def test_what_is_too_large_is_refused(body):
    with pytest.raises(wb.WorkbenchError, match="limit"):
        run(host("", body))


def test_a_fault_says_whether_the_run_went_on():
    body = """memref.store %t, %a[%c0] : memref<1xindex>
      %quotient = arith.divui %c1, %t : index"""
    faults = run(kernel("%a: memref<1xindex>", body), [0], block=(2, 1, 1)).faults
    assert [(f.kind, f.went_on) for f in faults] == [("race", True), ("undefined", False)]


def test_a_linalg_operand_that_is_larger_than_the_loops():
    body = "linalg.add ins(%a, %b : memref<?xf32>, memref<9xf32>) outs(%a : memref<?xf32>)"
    text = host("%a: memref<?xf32>, %b: memref<9xf32>", body)
    fault, line = only_fault(text, np.ones(4, "f"), np.ones(9, "f"))
    assert fault.kind == "out-of-bounds" and fault.went_on and "linalg.add" in line
    assert "4 trips, along which %arg1 has 9" in fault.message
