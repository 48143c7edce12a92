import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from tests.triage.buried import passes_of
from tests.triage.lit import assert_shows_a_wrong_answer, run_lit, with_passes
from tests.triage.programs import LOOPS, NEGATED_MATMUL, SCRIPT, swapping, transpose_loads
from workbench.check.recorded_witness import recorded_witness, witness_comment
from workbench.check.witness import Witness
from workbench.cli import main
from workbench.triage.lit_test import recorded_result


def report_of(name):
    path = CASES / f"{name}.mlir"
    return wb.load(path).lower(passes_of(path)).check()


@pytest.mark.parametrize(
    "name",
    ["wrong/vectorized-loop-overruns", "missed/index-cast-round-trip", "missed/fusion-across-declared-call"],
)  # fmt: skip
def test_it_fails_under_upstreams_tools_alone(name, tmp_path):
    report_of(name).save_reproducer(test := tmp_path / "bug.mlir")
    assert list(tmp_path.iterdir()) == [test] and "workbench" not in test.read_text()
    assert_shows_a_wrong_answer(test)
    assert wb.load(test).lower().check().verdict == "differs"


def test_a_kernel_keeps_its_witness_in_a_comment(tmp_path):
    report = report_of("wrong/wg-splat-round-robin")
    report.save_reproducer(test := tmp_path / "bug.mlir")
    assert_shows_a_wrong_answer(test)
    again = wb.load(test).lower().check(effort=0)
    np.testing.assert_equal(again.witness.args, report.witness.args)


def test_a_script_moves_into_the_file(tmp_path):
    trace = wb.load(NEGATED_MATMUL).lower("transform-interpreter", script=SCRIPT)
    trace.check().reduce().save_reproducer(test := tmp_path / "bug.mlir")
    assert "tile_using_for" not in test.read_text()
    assert_shows_a_wrong_answer(test)


def test_an_access_out_of_bounds_fails_under_run_time_checks(tmp_path):
    wb.load(LOOPS).lower([transpose_loads]).check().save_reproducer(test := tmp_path / "bug.mlir")
    harmless = with_passes(test, "--strip-debuginfo")
    assert not run_lit(harmless).returncode
    runs = [line for line in harmless.read_text().split("\n") if "RUN:" in line or "CHECK" in line]
    test.write_text("\n".join([*runs, recorded_result(test.read_text())]))
    assert "mlir-runner" in runs[2] and run_lit(test).returncode


def test_a_python_pass_leaves_its_result_for_those_who_lack_it(tmp_path):
    wrong = swapping("arith.divsi", "arith.divui")
    wb.load(LOOPS).lower([wrong]).check().save_reproducer(test := tmp_path / "bug.mlir")
    assert main(["check", str(test)]) == 1
    assert wb.load(test).lower([wrong]).check().verdict == "differs"


def test_a_pass_that_cannot_run_here_is_saved_as_a_log():
    pair = wb.Trace.of(wb.load(LOOPS), wb.load(LOOPS.replace("divsi", "divui")))
    assert wb.load(pair.check().reproducer).check().first_bad == 1


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint64", "bool", "complex64"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 3), (40, 40)])
def test_a_witness_reads_back_as_it_was_written(dtype, shape):
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    data = np.random.default_rng(0).integers(0, 2 if dtype == "bool" else 256, size, np.uint8)
    array = data.view(dtype).reshape(shape)
    comment = witness_comment(Witness("f", (array, array), grid=(2, 1, 1)))
    read = recorded_witness(wb.load(f"// {comment}\n{LOOPS}").stage)
    np.testing.assert_array_equal(read.args[0], array, strict=True)
    assert (read.entry, read.grid) == ("f", (2, 1, 1))
    assert not shape or read.args[0] is read.args[1]


@pytest.mark.parametrize("text", ['{"version": 1}', '{"version": 2, "args": []}', "{"])
def test_a_broken_witness_is_refused_at_its_line(text):
    with pytest.raises(wb.WorkbenchError, match=":2: this WITNESS cannot be read"):
        wb.load(f"\n// WITNESS: {text}\n{LOOPS}").lower("cse").check()


def test_a_function_named_main_makes_way_for_the_harness(tmp_path):
    path = CASES / "missed/parallel-tiling-negative-start.mlir"
    program = wb.load(path.read_text().replace("@window", "@main"))
    program.lower(passes_of(path)).check().save_reproducer(test := tmp_path / "bug.mlir")
    assert "mlir-runner -e main " in test.read_text()
    assert_shows_a_wrong_answer(test)


def test_it_passes_once_fixed_even_where_machine_code_and_the_interpreter_disagree(tmp_path):
    path = CASES / "missed/exponent-only-float-rounding.mlir"
    report = wb.load(path).lower(passes_of(path)).check(0.0)
    report.save_reproducer(test := tmp_path / "bug.mlir")
    assert_shows_a_wrong_answer(test)


def test_a_wrong_fold_that_lowering_repeats_still_fails_under_mlir_runner(tmp_path):
    path = CASES / "missed/complex-add-then-subtract.mlir"
    report = wb.load(path).lower("canonicalize").check(complex(-0.0), complex(-0.0))
    report.save_reproducer(test := tmp_path / "bug.mlir")
    assert "| mlir-runner" in test.read_text() and "CHECK: {{^}}0{{$}}" in test.read_text()
    assert str(-(2**63)) in run_lit(test).stderr  # the bits of -0.0
