import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from tests.triage.buried import buried, count_ops, passes_of
from tests.triage.programs import LOOPS, NEGATED_MATMUL, SCRIPT, op_names, swapping, transpose_loads
from workbench.ir.bindings import installed_file

UNSIGNED = swapping("arith.divsi", "arith.divui")


def guilty_pass(report):
    return report.stages[report.first_bad].step.name


@pytest.mark.parametrize(
    "name",
    ["wrong/masked-copy-folded-away", "wrong/wg-splat-round-robin", "missed/fusion-across-declared-call"],
)  # fmt: skip
def test_a_buried_bug_comes_down_to_its_small_case(name):
    path = CASES / f"{name}.mlir"
    report = wb.load(buried(path, ops=100)).lower(passes_of(path)).check()
    small = report.reduce()
    assert count_ops(small) <= count_ops(wb.load(path))
    again = wb.load(small.text).lower(passes_of(path)).check()
    assert guilty_pass(again) == guilty_pass(report)
    assert again.marks[again.first_bad] == report.marks[report.first_bad]
    assert not again.reference.faults


@pytest.mark.parametrize("first", ["cse", "convert-scf-to-cf"])
def test_loops_branches_calls_and_passes_are_taken_away(first):
    program = wb.load(wb.load(LOOPS).lower(first)[-1].text)
    small = program.lower(["sccp", UNSIGNED, "canonicalize"]).check().reduce()
    assert op_names(small) == ["builtin.module", "func.func", "arith.divsi", "func.return"]
    assert small.pipeline == "swap"
    signed, unsigned = (small.witness.run(each).results[0] for each in small.lower())
    assert signed != unsigned


def test_a_fault_keeps_its_kind_in_a_smaller_buffer():
    small = wb.load(LOOPS).lower([transpose_loads]).check().reduce()
    before, after = (small.witness.run(each) for each in small.lower())
    assert not before.faults and after.faults[0].kind == "out-of-bounds"
    assert count_ops(small) == 4 and np.size(small.witness.args[0]) == 2


def test_a_crash_keeps_only_what_it_needs():
    path = CASES / "failing" / "out-params-same-buffer-twice.mlir"
    small = wb.load(buried(path, ops=25)).lower(f"cse,{passes_of(path)}").failure.reduce()
    assert op_names(small) == ["builtin.module", "func.func", "memref.alloc", "func.return"]
    assert wb.load(small.reproducer).lower().failure.kind == "crash"


def test_an_exception_in_a_python_pass_does_not_turn_into_another():
    def picky(module):
        if "arith.xori" in str(module):
            raise ValueError("no xori") if "scf.if" in str(module) else KeyError("another")

    small = wb.load(LOOPS).lower([picky]).failure.reduce()
    assert "no xori" in small.lower().failure.message
    assert count_ops(small) <= 9


def test_the_users_tool_runs_the_passes():
    path, opt = (
        CASES / "missed/peel-front-of-empty-loop.mlir",
        installed_file("mlir", "bin/mlir-opt"),
    )
    small = wb.load(path).lower(passes_of(path), opt=opt).check().reduce()
    assert count_ops(small) < count_ops(wb.load(path))
    assert small.lower().steps[0].opt and small.lower().check().verdict == "differs"


def test_a_script_loses_its_innocent_ops():
    small = wb.load(NEGATED_MATMUL + SCRIPT).lower("transform-interpreter").check().reduce()
    kept = [name.rpartition(".")[2] for name in op_names(small) if name.startswith("transform.")]
    assert kept == ["named_sequence", "match", "specialize", "yield"]
    assert "tensor<1x1xf32>" in small.text and "linalg.add" not in small.text


def test_stablehlo_is_reduced():
    program = wb.load("""func.func @main(%a: tensor<8x4xf32>, %b: tensor<8x4xf32>) -> tensor<4x8xf32> {
      %0 = stablehlo.tanh %a : tensor<8x4xf32>
      %1 = stablehlo.minimum %0, %b : tensor<8x4xf32>
      %2 = stablehlo.transpose %1, dims = [1, 0] : (tensor<8x4xf32>) -> tensor<4x8xf32>
      return %2 : tensor<4x8xf32>
    }""")
    small = program.lower([swapping("stablehlo.minimum", "stablehlo.maximum")]).check().reduce()
    assert op_names(small)[2:] == ["stablehlo.minimum", "func.return"]


def test_an_interrupt_keeps_the_best_so_far():
    report, shares = wb.load(LOOPS).lower([UNSIGNED]).check(), []

    def stop_at_the_first_gain(share):
        shares.append(share)
        if share > shares[0]:
            raise KeyboardInterrupt

    small = report.reduce(progress=stop_at_the_first_gain)
    assert small.interrupted and "interrupted" in small.summary
    assert 4 < count_ops(small) < count_ops(wb.load(LOOPS))
    assert small.lower().check().verdict == "differs"


def test_it_says_why_it_cannot_start():
    program = wb.load(LOOPS)
    with pytest.raises(wb.WorkbenchError, match="the verdict is same"):
        program.lower("cse").check(effort=0).reduce()
    pair = wb.Trace.of(program, wb.load(LOOPS.replace("divsi", "divui")))
    with pytest.raises(wb.WorkbenchError, match="known only by its result"):
        pair.check().reduce()


def test_a_callee_loses_its_other_results_and_its_table():
    program = wb.load("""
    func.func private @table() -> (tensor<2x3xi8>, i8) {
      %table = arith.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8>
      %spare = arith.constant 9 : i8
      return %table, %spare : tensor<2x3xi8>, i8
    }
    func.func @f(%i: index, %j: index, %x: i8) -> tensor<2x3xi8> {
      %both:2 = call @table() : () -> (tensor<2x3xi8>, i8)
      %new = tensor.insert %x into %both#0[%i, %j] : tensor<2x3xi8>
      return %new : tensor<2x3xi8>
    }""")
    # The pass has the caller write into the constant.
    small = (
        program.lower("one-shot-bufferize{bufferize-function-boundaries}").check(0, 0, 7).reduce()
    )
    assert count_ops(small) == 8 and "tensor<1x1xi8>" in small.text
    assert len(small.witness.args) == 2
