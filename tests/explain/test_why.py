import json

import pytest

import workbench as wb
from tests.lowering.programs import SUMS, line_with, match, matmul, mlir_opt, script, vectorize
from tests.support import CASES


@pytest.mark.parametrize("path", sorted((CASES / "unchanged").glob("*.mlir")), ids=lambda p: p.stem)
def test_every_unchanged_case_is_explained_in_mlirs_own_words(path):
    stage = wb.load(path).lower("convert-vector-to-xegpu")[1]
    (left,) = stage.why().ops
    assert (left.op, left.line) == ("vector.transfer_read", line_with(stage.text, "transfer_read"))
    (attempt,) = left.attempts
    log = mlir_opt(path.read_text(), "--convert-vector-to-xegpu", "--debug-only=greedy-rewriter")
    assert attempt.pattern == "TransferReadLowering"
    assert f"Match Failure : {attempt.reason}\n" in log.stderr
    assert attempt.reason in repr(stage.why())
    assert attempt.reason in json.dumps(stage.why().as_data())


def test_two_ops_of_a_kind_each_get_their_own_reason():
    text = """
    func.func @f(%m: memref<8x8xf32>, %i: index, %pad: f32) -> (vector<4xf32>, vector<4xf32>, vector<4xf32>) {
      %fine = vector.transfer_read %m[%i, %i], %pad {in_bounds = [true]} : memref<8x8xf32>, vector<4xf32>
      %tail = vector.transfer_read %m[%i, %i], %pad : memref<8x8xf32>, vector<4xf32>
      %down = vector.transfer_read %m[%i, %i], %pad {in_bounds = [true], permutation_map = affine_map<(r, c) -> (r)>} : memref<8x8xf32>, vector<4xf32>
      return %fine, %tail, %down : vector<4xf32>, vector<4xf32>, vector<4xf32>
    }"""
    stage = wb.load(text).lower("convert-vector-to-xegpu")[1]
    tail, down = stage.why("vector.transfer_read").reasons
    assert "Boundary check" in tail
    assert "innermost" in down
    assert stage.why(line_with(stage.text, "permutation_map = ")).reasons == [down]


def test_where_mlir_gives_no_reason_it_says_so():
    trace = wb.load(SUMS).lower("cse,convert-arith-to-llvm")
    assert "MLIR gives no reason" in repr(trace[1].why())
    assert "has none for this op" in repr(trace[2].why("func.return"))


def test_a_pass_that_failed_is_explained_on_its_input():
    trace = wb.load(matmul("?", 4, 4)).lower(
        script=script(match("%mm", "linalg.matmul"), vectorize("%mm"))
    )
    assert "transform-interpreter failed." in repr(trace.why())
    assert "The vectorizer logged" in repr(trace.why())


def test_a_log_that_grows_too_long_is_cut_and_says_so(monkeypatch):
    monkeypatch.setattr(wb.limits, "PATTERN_LOG_BYTES", 3000)
    stage = wb.load(SUMS).lower("canonicalize")[1]
    assert "grew past" in repr(stage.why())


def test_asking_about_nothing_is_refused():
    trace = wb.load(SUMS).lower("cse")
    with pytest.raises(wb.WorkbenchError, match="no pass to look into"):
        trace[0].why()
    with pytest.raises(wb.WorkbenchError, match=r"Did you mean arith\.addi"):
        trace[1].why("arith.add")


def test_a_pattern_that_is_tried_on_everything_is_told_once():
    stage = wb.load(SUMS).lower("convert-linalg-to-loops")[1]
    assert repr(stage.why()).count("LinalgRewritePattern") == 1
    assert stage.why("arith.muli").ops[0].attempts


def test_an_op_that_a_failing_pass_rewrote_is_not_called_untried():
    trace = wb.load(CASES / "failing" / "masked-read.mlir").lower("convert-vector-to-xegpu")
    assert "No pattern was tried" not in repr(trace.why())
    assert "No pattern was tried" not in repr(trace.why("vector.transfer_read"))
