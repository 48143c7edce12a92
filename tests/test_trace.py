import _thread
import os
import queue
import re
import subprocess
import threading
import time

import pytest

import workbench as wb
from tests.benchmarks.bench_lowering import program_of
from tests.support import CASES
from workbench.ir.bindings import installed_file
from workbench.ir.native.worker import idle_process_ids

TO_LLVM = (
    "--affine-super-vectorize=virtual-vector-size=4 --canonicalize --convert-vector-to-scf "
    "--lower-affine --convert-scf-to-cf --convert-to-llvm --reconcile-unrealized-casts"
)
SLOW = """func.func @f(%v: vector<1024x1024xf32>) -> vector<1024x1024xf32> {
  %t = vector.transpose %v, [1, 0] : vector<1024x1024xf32> to vector<1024x1024xf32>
  return %t : vector<1024x1024xf32>
}"""


def mlir_opt(text, *flags):
    command = [installed_file("mlir", "bin/mlir-opt"), *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True)


def test_each_stage_is_what_mlir_opt_prints():
    path = CASES / "wrong" / "vectorized-loop-overruns.mlir"
    trace, flags = wb.load(path).lower(TO_LLVM), TO_LLVM.split()
    assert len(trace) == len(flags) + 1 and trace.failure is None
    for index, stage in enumerate(trace):
        assert stage.text.strip() == mlir_opt(path.read_text(), *flags[:index]).stdout.strip()


def test_steps_changes_and_slices():
    trace = wb.example("scattered-load").lower(["convert-vector-to-xegpu", "cse,cse"])
    assert [stage.step for stage in trace] == [None, "convert-vector-to-xegpu", "cse", "cse"]
    assert [stage.changed for stage in trace] == [False, True, True, False]
    assert (len(trace[:2]), trace[:2].pipeline) == (2, "convert-vector-to-xegpu")
    assert re.search(r"3  cse +\(unchanged", repr(trace))


def test_a_change_of_locations_alone_is_no_change():
    assert not wb.example("scattered-load").lower("strip-debuginfo")[1].changed


def test_a_named_pipeline_unfolds_to_the_same_end():
    program = wb.load(CASES / "right" / "subview-scattered-read.mlir")
    trace = program.lower("buffer-deallocation-pipeline")
    assert len(trace) > 4
    expected = mlir_opt(program.text, "--buffer-deallocation-pipeline").stdout
    assert trace[-1].text.strip() == expected.strip()


@pytest.mark.parametrize(
    ("name", "line"),
    [("masked-lookup-rank", 9), ("masked-read", 9), ("wg-reduce-across-subgroups", 13)],
)
def test_a_failed_pass_keeps_the_stages_and_names_the_line(name, line):
    path = CASES / "failing" / f"{name}.mlir"
    failing = re.search(r"PASSES: (.*)", path.read_text())[1]
    trace = wb.load(path).lower(f"--symbol-dce {failing} --cse")
    assert (len(trace), trace.failure.kind, trace.failure.line) == (2, "error", line)
    assert trace[:2].failure is None and trace[1:].failure is trace.failure
    assert wb.load(trace.failure.reproducer).lower().failure.step == trace.failure.step


def test_what_a_pass_prints_is_its_own_output_and_no_more():
    for word in ("first", "second"):
        (said,) = wb.load(SLOW).lower(lambda module, word=word: print(word))[1].diagnostics
        assert said.message == word


def test_an_abort_is_a_failure():
    source = """#l = #xegpu.layout<sg_layout = [2, 2, 2], sg_data = [2, 2, 2]>
    func.func @f() -> vector<4x4xf32> {
      %c = arith.constant {layout_result_0 = #l} dense<1.0> : vector<4x4xf32>
      return %c : vector<4x4xf32>
    }"""
    trace = wb.load(source).lower("cse,xegpu-wg-to-sg-distribute")
    assert (len(trace), trace.failure.kind) == (2, "crash")
    assert "Assertion" in trace.failure.message
    assert "arith.constant" in trace[1].text


def test_a_hang_is_a_failure():
    trace = wb.load(SLOW).lower("cse,convert-vector-to-llvm", timeout=2)
    assert (len(trace), trace.failure.kind) == (2, "timeout")


def test_an_interrupt_keeps_the_stages_so_far():
    program = wb.load(SLOW)
    first = program.lower("cse")
    timer = threading.Timer(2, _thread.interrupt_main)
    timer.start()
    trace = program.lower("cse,convert-vector-to-llvm")
    assert (trace[1].stage, trace.failure.kind) == (first[1].stage, "interrupted")


def test_editing_a_late_pass_reuses_the_stages_before_it():
    trace = wb.example("scattered-load").lower("convert-vector-to-xegpu,cse")
    edited = trace.edit("convert-vector-to-xegpu,canonicalize")
    assert edited[1].stage is trace[1].stage
    assert edited[2].step == "canonicalize"


def test_stages_can_arrive_in_the_background():
    trace = wb.example("scattered-load").lower("convert-vector-to-xegpu,cse", wait=False)
    assert (len(trace.wait()), trace.done) == (3, True)


def test_an_error_in_the_background_reaches_whoever_waits(monkeypatch):
    monkeypatch.setattr(threading, "excepthook", (reported := queue.Queue()).put)
    trace = wb.load(SLOW).lower([lambda module: time.sleep(0.5), "cse"], wait=False)
    trace.subscribe(lambda trace: trace.done or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        trace.wait()
    assert reported.get(timeout=60).exc_type is ZeroDivisionError


def test_many_lowerings_use_the_same_few_workers():
    for _ in range(50):
        wb.example("scattered-load").lower("cse")
    assert len(idle_process_ids()) <= 4


@pytest.mark.parametrize("lines", [5000, 50_000], ids=["saved in turn", "saved meanwhile"])
def test_a_large_module_keeps_its_stages_in_order_up_to_a_crash(lines):
    def aborts(module):
        os.abort()

    text, passes = (
        program_of(lines),
        ["--cse", "--linalg-generalize-named-ops", "--symbol-privatize"],
    )
    trace = wb.load(text).lower([*passes, aborts])
    assert (len(trace), trace.failure.kind) == (4, "crash")
    for index in (2, 3):
        assert trace[index].text.strip() == mlir_opt(text, *passes[:index]).stdout.strip()


def test_a_pass_that_leaves_invalid_ir_fails_as_it_does_in_mlir_opt():
    path = CASES / "failing" / "masked-read.mlir"
    flags = re.search(r"PASSES: (.*)", path.read_text())[1]
    said = re.search(r"error: (.*)", mlir_opt(path.read_text(), *flags.split()).stderr)[1]
    assert said in wb.load(path).lower(flags).failure.message


def test_the_module_that_a_worker_keeps_is_never_one_that_a_pass_has_changed():
    def erases_all(module):
        for op in list(module.body):
            op.erase()

    source = program_of(20)
    program = wb.load(source)
    assert "func.func" not in program.lower(erases_all)[1].text
    lowered = program.lower("convert-linalg-to-loops")[1]
    assert lowered.lower("convert-scf-to-cf")[1].op_counts["cf.br"]
    assert lowered.text.strip() == mlir_opt(source, "--convert-linalg-to-loops").stdout.strip()
    assert program.text.strip() == mlir_opt(source).stdout.strip()


def test_programs_from_anywhere_are_not_taken_for_the_work_of_a_pass():
    first, second = wb.load(program_of(10)), wb.load(program_of(20), name="cse")
    assert "cannot look inside" in repr(wb.Trace.of(first, second)[1].why())


@pytest.mark.parametrize("following", ["cse,canonicalize", "convert-to-llvm"])
def test_invalid_ir_stops_a_large_lowering_at_the_pass_that_left_it(following):
    path = CASES / "failing" / "masked-read.mlir"
    flags = re.search(r"PASSES: (.*)", path.read_text())[1]
    said = re.search(r"error: (.*)", mlir_opt(path.read_text(), *flags.split()).stderr)[1]
    ballast = f'memref.global @g : memref<{2**21}xi8> = dense<"0x{"0102" * 2**20}">'
    small = wb.load(path).lower(flags)
    trace = wb.load(f"{path.read_text()}\n{ballast}").lower(f"{small.pipeline},{following}")
    assert said in trace.failure.message
    assert (len(trace), trace.failure.step) == (len(small), small.failure.step)
    assert "@g" in trace[-1].lower("cse")[1].text
