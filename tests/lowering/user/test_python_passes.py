import threading

import pytest
from mlir.dialects import arith

import workbench as wb
from tests.lowering.programs import SUMS


@wb.pattern("arith.muli")
def double_to_add(op, rewriter):
    factor = op.rhs.owner
    if not isinstance(factor.opview if hasattr(factor, "opview") else None, arith.ConstantOp):
        return "the factor is no constant"
    if factor.opview.literal_value != 2:
        return "the factor is not 2"
    rewriter.replace_op(op, arith.addi(op.lhs, op.lhs))


@wb.pattern(arith.AddIOp)
def add_to_double(op, rewriter):
    if op.lhs == op.rhs:
        rewriter.replace_op(op, arith.MulIOp(op.lhs, arith.constant(op.lhs.type, 2)))


def test_a_function_and_a_pattern_are_stepped_like_any_pass():
    def rename(module):
        from mlir import ir

        module.body.operations[0].attributes["sym_name"] = ir.StringAttr.get("g")
        print("renamed")

    trace = wb.load(SUMS).lower(["cse", rename, double_to_add, "canonicalize"])
    assert [stage.step for stage in trace] == [
        None,
        "cse",
        "rename",
        "double_to_add",
        "canonicalize",
    ]
    assert "@g" in trace[2].text
    assert trace[2].diagnostics[0].message == "renamed"
    assert trace[3].op_counts.change == {"arith.addi": 1, "arith.muli": -1}
    assert [each.label for each in trace[3].rewrites()] == ["double_to_add on arith.muli"]
    assert trace.origins(3, "%3").source_lines == (8,)
    assert trace.edit("func.func(double_to_add)")[1].op_counts["arith.muli"] == 0


def test_a_patterns_reason_is_what_why_shows():
    stage = wb.load(SUMS.replace("%z, %c2", "%z, %c1")).lower(double_to_add)[1]
    assert not stage.changed
    assert stage.why().reasons == ["the factor is not 2"]


def test_a_pattern_that_only_returns_does_not_match():
    assert not wb.load(SUMS).lower(add_to_double)[1].changed


def test_a_pattern_may_change_its_op_in_place():
    @wb.pattern("arith.muli")
    def constant_first(op, rewriter):
        if op.rhs.owner.name == "arith.constant":
            op.operands[0], op.operands[1] = op.rhs, op.lhs

    stage = wb.load(SUMS).lower(constant_first)[1]
    assert "arith.muli %c2_i32, %2" in stage.text
    assert len(stage.rewrites()) == 1
    assert "has none for this op" not in repr(stage.why("arith.muli"))


def divide(number):
    return number // 0


@pytest.mark.parametrize("as_pattern", [False, True])
def test_an_exception_shows_the_users_own_traceback(as_pattern):
    def careless(op, rewriter=None):
        return divide(1)

    given = wb.pattern("arith.muli")(careless) if as_pattern else lambda module: careless(module)
    trace = wb.load(SUMS).lower(["cse", given, "cse"])
    message = trace.failure.message
    assert len(trace) == 2
    assert "return divide(1)" in message
    assert "return number // 0\nZeroDivisionError" in message
    assert "workbench/lowering" not in message
    assert trace.failure.line == (8 if as_pattern else None)


def test_patterns_that_undo_each_other_are_stopped_and_named():
    failure = wb.load(SUMS).lower(wb.patterns(double_to_add, add_to_double)).failure
    assert "double_to_add and add_to_double undo each other for ever" in failure.message
    assert failure.line == 8


def test_a_pattern_that_grows_the_ir_for_ever_is_stopped():
    @wb.pattern("arith.muli")
    def again(op, rewriter):
        rewriter.replace_op(op, arith.muli(arith.addi(op.lhs, op.rhs), op.rhs))

    assert "again matches its own result" in wb.load(SUMS).lower(again).failure.message


def test_many_rewrites_of_many_ops_are_not_taken_for_a_loop():
    body = "\n".join(f"%v{i + 1} = arith.muli %v{i}, %two : i32 loc(unknown)" for i in range(1200))
    text = f"func.func @f(%v0: i32) -> i32 {{\n%two = arith.constant 2 : i32\n{body}\nreturn %v1200 : i32\n}}"
    assert wb.load(text).lower(double_to_add)[1].op_counts["arith.addi"] == 1200


def test_invalid_ir_and_misuse_fail_the_pass_and_nothing_else():
    @wb.pattern("arith.muli")
    def erases(op, rewriter):
        rewriter.erase_op(op)

    @wb.pattern("func.return")
    def erases_by_itself(op, rewriter):
        op.erase()

    def drops_return(module):
        list(module.body.operations[0].regions[0].blocks[0])[-1].erase()

    def gives_up(op, pass_):
        pass_.signal_pass_failure()

    def exits(module):
        raise SystemExit(3)

    program = wb.load(SUMS)
    for given, said in [
        (erases, "still used"),
        (erases_by_itself, "rewriter.erase_op"),
        (drops_return, "terminator"),
        (gives_up, "signal_pass_failure"),
        (exits, "SystemExit"),
    ]:
        failure = program.lower(given).failure
        assert failure.kind == "error"
        assert said in failure.message


def test_what_cannot_be_a_pass_is_refused():
    lock = threading.Lock()
    for given, said in [
        (lambda op, rewriter: None, "wb.pattern"),
        (lambda: None, "one argument"),
        (lambda module: lock, "cannot be sent"),
    ]:
        with pytest.raises(wb.WorkbenchError, match=said):
            wb.load(SUMS).lower([given])


def test_a_pattern_works_on_stablehlo_too():
    pytest.importorskip("jaxlib")

    @wb.pattern("stablehlo.negate")
    def two_negations(op, rewriter):
        inner = op.operands[0].owner
        if getattr(inner, "name", "") == "stablehlo.negate":
            rewriter.replace_op(op, inner.operands[0])

    text = """func.func @f(%a: tensor<2xf32>) -> tensor<2xf32> {
      %0 = stablehlo.negate %a : tensor<2xf32>
      %1 = stablehlo.negate %0 : tensor<2xf32>
      %2 = stablehlo.abs %1 : tensor<2xf32>
      return %2 : tensor<2xf32>
    }"""
    stage = wb.load(text).lower(two_negations)[1]
    assert stage.op_counts.change == {"stablehlo.negate": -2}
    assert len(stage.rewrites()) == 1
