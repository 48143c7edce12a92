"""StableHLO on XLA: results, what it reports, and every way in which a run can fail."""

import json
import subprocess
import sys

import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from workbench.backends.launcher.archive import read
from workbench.backends.nvptx import NoGpu
from workbench.runs.request import Unsupported

DOUBLE = """func.func @double(%x: tensor<3xf64> {tf.aliasing_output = 0 : i32}) -> tensor<3xf64> {
  %y = stablehlo.add %x, %x : tensor<3xf64>
  %z = stablehlo.multiply %y, %x : tensor<3xf64>
  return %z : tensor<3xf64>
}"""
PRODUCT = """func.func @main(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>) -> tensor<64x64xf32> {
  %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  return %c : tensor<64x64xf32>
}"""
FOREVER = """func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.while(%n = %x) : tensor<i32> cond {
    %on = stablehlo.compare EQ, %n, %x : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %on : tensor<i1>
  } do {
    %same = stablehlo.multiply %n, %n : tensor<i32>
    stablehlo.return %same : tensor<i32>
  }
  return %r : tensor<i32>
}"""


def test_a_run_keeps_double_precision_and_its_arguments():
    x = np.array([1, 1 + 2**-40, 3])
    run = wb.load(DOUBLE).run(x, on="cpu")
    np.testing.assert_array_equal(run.results[0], 2 * x * x, strict=True)
    assert x.tolist() == run.args[0].tolist() == [1, 1 + 2**-40, 3]
    assert run.facts["fusions"] == 1
    assert min(run.compile_seconds, run.run_seconds) > 0


def test_dynamic_shapes_take_those_of_the_arguments():
    program = wb.load(DOUBLE.replace("3x", "?x"))
    for on in ("cpu", "interpreter"):
        assert program.run(np.arange(4.0), on=on).results[0].tolist() == [0, 2, 8, 18]


def test_any_function_can_be_the_entry_even_one_that_calls_main():
    caller = "func.func @other(%x: tensor<3xf64>) -> tensor<3xf64> { %y = call @main(%x) : (tensor<3xf64>) -> tensor<3xf64>\n%z = stablehlo.negate %y : tensor<3xf64>\nreturn %z : tensor<3xf64> }"
    program = wb.load(f"{DOUBLE.replace('@double', '@main')}\n{caller}")
    assert program.run(np.arange(3.0), entry="other", on="cpu").results[0].tolist() == [0, -2, -8]


@pytest.mark.parametrize("on", ["interpreter", "cpu"])
def test_a_scatter_drops_what_an_update_slice_clamps(on):
    program = wb.load(CASES / "scatter-vs-update-slice.mlir")
    before, after = (program.run(entry=name, on=on) for name in ("before", "after"))
    assert (before.results[0].tolist(), after.results[0].tolist()) == ([0, 1, 2, 3], [50, 1, 2, 3])
    assert not wb.compare(before, after).agree


def test_check_tells_the_scatter_from_the_update_slice():
    text = (CASES / "scatter-vs-update-slice.mlir").read_text()
    before, after = (
        wb.load(text.replace(f"func @{name}", "func @main")) for name in ("before", "after")
    )
    report = wb.Trace.of(before, after).check(on="cpu")
    assert (report.verdict, report.first_bad) == ("differs", 1)


@pytest.mark.parametrize("on", ["interpreter", "cpu"])
def test_a_loop_that_never_ends_is_a_timeout(on):
    assert [fault.kind for fault in wb.load(FOREVER).run(1, on=on, timeout=0.7).faults] == [
        "timeout"
    ]


def test_a_gpu_is_not_left_to_multiply_in_tf32(tmp_path):
    path = wb.load(PRODUCT).save_bundle(tmp_path / "product.zip")
    assert "precision = [HIGHEST, HIGHEST]" in read(path, "bundle").content["text"]


def test_what_xla_refuses_is_said():
    text = DOUBLE.replace(
        "stablehlo.add %x, %x : tensor<3xf64>",
        "stablehlo.custom_call @nowhere(%x) : (tensor<3xf64>) -> tensor<3xf64>",
    )
    with pytest.raises(Unsupported, match="nowhere"):
        wb.load(text).run(on="cpu")


def test_without_a_gpu_nothing_runs_in_its_place(monkeypatch):
    script = f"""
import json, sys, workbench as wb
program = wb.load({DOUBLE!r})
try:
    program.run(on="gpu")
except wb.WorkbenchError as error:
    print(json.dumps([type(error).__name__, str(error), program.run(on="cpu").backend, "jax" in sys.modules]))
"""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    said = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    kind, message, afterwards, imported_jax = json.loads(said.stdout)
    assert (kind, afterwards, imported_jax) == (NoGpu.__name__, "cpu", False)
    assert "XLA finds no GPU" in message


def test_a_bundle_holds_the_program_and_its_inputs(tmp_path, monkeypatch):
    path = wb.load(DOUBLE).save_bundle(tmp_path / "double.zip", np.arange(3.0))
    bundle = read(path, "bundle")
    assert bundle.kind == "stablehlo"
    again = wb.load(bundle.content["text"]).run(*bundle.content["args"], entry="main")
    assert again.results[0].tolist() == [0, 2, 8]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    launched = subprocess.run([sys.executable, path], capture_output=True, text=True)
    assert (launched.returncode, "XLA finds no GPU" in launched.stderr) == (2, True)


@pytest.mark.parametrize("function", ["exponential", "tanh", "cosine"])
def test_its_own_functions_are_no_difference_where_the_result_cancels(function):
    text = f"""func.func @main(%x: T) -> T {{
      %one = stablehlo.constant dense<1.0> : T
      %y = stablehlo.{function} %x : T
      %z = stablehlo.subtract %y, %one : T
      return %z : T
    }}""".replace("T", "tensor<50000xf32>")
    x = 4 * np.random.default_rng(0).standard_normal(50000, np.float32)
    assert wb.load(text).lower("cse").check(x, on="cpu").verdict == "same"
