import workbench as wb
from tests.support import CASES
from tests.triage.programs import LOOPS, NEGATED_MATMUL, SCRIPT, swapping


def test_the_guilty_pattern_is_found_after_hundreds_of_folds():
    folds = [f"%v{n + 1} = arith.addi %v{n}, %zero : i32" for n in range(260)]
    folds[230:230] = [
        "%n = arith.index_cast %i : index to i8",
        "%w = arith.index_cast %n : i8 to index",
    ]
    body = "\n".join(["%zero = arith.constant 0 : i32", *folds, "return %v260, %w : i32, index"])
    program = wb.load(f"func.func @f(%v0: i32, %i: index) -> (i32, index) {{\n{body}\n}}")
    report = program.lower("canonicalize").check(1, 1000)
    assert "IndexCastOfIndexCast" in str(report.rewrite)
    assert "261 rewrites" in report.culprit.explanation
    assert "index_cast" in report.rewrite.diff and "addi" not in report.rewrite.diff


def test_a_python_pattern_is_named_in_the_report():
    wrong = swapping("arith.divsi", "arith.divui")
    report = wb.load(LOOPS).lower([wrong]).check()
    assert report.rewrite.label == "swap on arith.divsi"
    assert "divui" in repr(report)


def test_a_transform_op_is_named_with_its_line():
    report = wb.load(NEGATED_MATMUL).lower("transform-interpreter", script=SCRIPT).check()
    assert report.rewrite.pattern == "transform.structured.specialize"
    assert "line 7" in report.rewrite.note and "linalg.matmul" in report.rewrite.diff


def test_a_pass_without_patterns_points_at_the_ops_behind_the_wrong_element():
    program = wb.load("""func.func @f(%line: memref<10xf32>, %other: memref<8xf32>) {
      affine.for %i = 0 to 5 {
        %x = affine.load %line[%i] : memref<10xf32>
        %y = arith.addf %x, %x : f32
        affine.store %y, %line[%i] : memref<10xf32>
      }
      affine.for %i = 0 to 8 {
        %x = affine.load %other[%i] : memref<8xf32>
        %y = arith.mulf %x, %x : f32
        affine.store %y, %other[%i] : memref<8xf32>
      }
      return
    }""")
    report = program.lower("affine-super-vectorize{virtual-vector-size=4}").check()
    said = repr(report.culprit)
    assert report.rewrite is None and "no rewrite pattern" in said
    assert "arith.addf" in said and "transfer_write" in said and "arith.mulf" not in said


def test_a_conversion_says_that_its_steps_are_not_valid():
    trace = wb.load(CASES / "wrong/wg-splat-round-robin.mlir").lower("xegpu-wg-to-sg-distribute")
    report = trace.check()
    assert report.rewrite is None and "not valid IR" in report.culprit.explanation
    assert report.culprit.lines


def test_a_right_pass_has_none():
    assert wb.load(LOOPS).lower("cse").check(effort=0).rewrite is None


def test_a_pattern_is_told_from_the_folds_in_a_loop_before_it():
    report = wb.example("packet").lower().check()
    assert "IndexCastOfIndexCast" in repr(report) and "reduced" not in repr(report)
    assert "i8 to index" in report.rewrite.diff and "arith.muli" not in report.rewrite.diff
