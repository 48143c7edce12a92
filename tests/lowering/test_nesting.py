import pytest

import workbench as wb
from workbench.ir.bindings import installed_file

LOOP = """(%m: memref<2xindex>) {
  affine.for %i = 0 to 2 { affine.store %i, %m[%i] : memref<2xindex> }
"""
HOST = f"func.func @f{LOOP} return }}"
KERNEL = f"gpu.module @m {{ gpu.func @k{LOOP} gpu.return }} }}"
INNER = f"module @inner {{ {HOST} }}"


@pytest.mark.parametrize("opt", [None, installed_file("mlir", "bin/mlir-opt")])
@pytest.mark.parametrize("text", [HOST, KERNEL, HOST + KERNEL + INNER + HOST.replace("@f", "@g")])
def test_a_pass_on_any_function_reaches_them_all(text, opt):
    trace = wb.load(text).lower("affine-loop-unroll{unroll-factor=2}", opt=opt)
    assert trace.failure is None
    assert "affine.for" not in trace[-1].text
    assert trace.edit(trace.pipeline)[-1].text == trace[-1].text


def test_a_pass_on_one_kind_of_op_finds_it_deeper_down():
    trace = wb.load(f"{INNER} module @other {{}}").lower("affine-loop-tile{tile-size=1}")
    assert trace[1].changed


def test_a_nesting_that_is_written_is_completed_and_kept():
    trace = wb.load(HOST + KERNEL).lower("gpu.module(affine-loop-unroll{unroll-factor=2})")
    assert (len(trace), trace[1].op_counts["affine.for"]) == (2, 1)


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("xegpu-sg-to-lane-distribute", "is newer than MLIR 22"),
        ("xegpu-sg-distribute", "from a newer MLIR"),
        ("convert-vector-to-triton", "from a newer MLIR"),
    ],
)
def test_a_pass_of_another_release_points_to_opt_and_not_to_another_pass(name, said):
    with pytest.raises(wb.WorkbenchError, match=rf"{said}.*opt=") as refusal:
        wb.load(HOST).lower(name)
    assert "Did you mean" not in refusal.value.message
