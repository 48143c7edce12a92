"""What a judge says to the slips that someone makes who knows Python and no MLIR."""

import numpy as np
import pytest

import workbench as wb

SLIPS = [
    ("square-them-all", "to %end", "to 8", "make a value of it with arith.constant"),
    ("square-them-all", "%y", "%x", "a name of its own"),
    ("square-them-all", "mulf", "muli", "end in f take floats"),
    ("square-them-all", "  return", "  # done\n  return", "A comment starts with //"),
    ("square-them-all", "func.func", "%%mlir mine\nfunc.func", "Leave out the %%mlir line"),
    ("square-them-all", "mulf", "multiply", "no op arith.multiply: it is misspelt."),
    ("square-them-all", "func.func", "func.func @f() { return }\nfunc.func", "has @f, @squares"),
    ("load-a-column", "dense<8>", "8", "is written dense<8>"),
    ("wrap-a-fragment", "return %result : vector<4xf32>", "", "A function ends with return"),
    ("wrap-a-fragment", "%result : vector<4xf32>", "%result", "a colon and its type"),
    ("wrap-a-fragment", " -> vector<4xf32>", "", "after a ->"),
    ("update-old-ir", "f32 to ", "", "the end of the line before"),
    ("down-to-loops", "one-shot-bufferize{bufferize-function-boundaries}", "bufferize", "quotes"),
    ("down-to-loops", "loops", "loop", "Did you mean convert-linalg-to-loops?"),
    ("down-to-loops", ",", "", "commas"),
    ("tile-three-loops", "!handle, !handle)", "!handle)", "list four handles"),
    ("small-vectors", "vectorize %tile", "vectorize %op", "Use the handle that the earlier step"),
    ("small-vectors", "vector_sizes [4, 4, 3]", "", "tile sizes that divide"),
    ("small-vectors", "vector_sizes [4, 4, 3]", "vector_sizes [2, 2, 3]", "smaller than its tile"),
]


@pytest.mark.parametrize(("name", "right", "slip", "advice"), SLIPS)
def test_a_slip_gets_advice_that_an_exercise_can_follow(name, right, slip, advice):
    exercise = wb.exercise(name)
    said = exercise.check(exercise.solution.replace(right, slip)).message
    assert advice in said
    assert not any(word in said for word in ("opt=", "entry=", "release"))


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("predict-a-vector", [0, 2, 4], "a list of 4 numbers. You gave a list of 3 numbers."),
        ("predict-a-vector", "[0, 2, 4, 6]", "with no quotes."),
        ("predict-the-offsets", [0] * 6, "a list of 2 lists of 3 numbers. You gave a list of 6"),
        ("predict-the-damage", [0] * 10, "in 3 of its 10 numbers."),
    ],
)
def test_a_prediction_is_told_its_form_in_words(name, answer, said):
    assert said in wb.exercise(name).check(answer).message


def test_only_ops_that_are_printed_are_named_and_counted():
    attempt = wb.exercise("down-to-loops").check("cse")
    assert attempt.message.endswith("has linalg.fill, linalg.matmul, tensor.empty.")
    assert attempt.evidence[0].ops_by_dialect == {"arith": 1, "tensor": 1, "linalg": 2, "func": 1}


def test_a_failed_witness_is_shown_step_by_step():
    pictures = wb.exercise("find-a-witness").check([4, 6]).evidence
    assert [np.asarray(each.grid.values).tolist() for each in pictures] == [[10, 5], [2, 3, 5]]


def test_a_flat_argument_is_drawn_as_the_matrix_that_it_holds():
    exercise = wb.exercise("load-a-column")
    drawn = exercise.check(exercise.mistake).evidence[0].grid.values
    assert np.array_equal(drawn, np.arange(48).reshape(6, 8))


def test_a_pattern_that_goes_on_after_replacing_its_op_is_told_to_return():
    def answer(op, rewriter):
        from mlir.dialects import arith

        if isinstance(op.rhs.owner, arith.NegFOp):
            rewriter.replace_op(op, arith.subf(op.lhs, op.rhs.owner.operand))
        if isinstance(op.lhs.owner, arith.NegFOp):
            rewriter.replace_op(op, arith.subf(op.rhs, op.lhs.owner.operand))

    said = wb.exercise("add-negated").check(answer).message
    assert "Return once you have replaced" in said and "if isinstance(op.lhs.owner" in said


def test_a_pattern_that_returns_its_new_value_is_told_to_replace():
    def answer(op, rewriter):
        return op.lhs

    assert "Call rewriter.replace_op" in wb.exercise("add-negated").check(answer).message
