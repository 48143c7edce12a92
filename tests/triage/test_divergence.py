import pytest

import workbench as wb
from tests.triage.programs import LOOPS, swapping

WRONG = swapping("arith.divsi", "arith.divui")


@pytest.mark.parametrize("side", ["left", "right"])
def test_the_ir_parts_before_the_answers_do(side):
    program = wb.load(LOOPS)
    good = program.lower("cse,symbol-dce,sccp")
    bad = program.lower(["cse", "inline", "symbol-dce", WRONG, "sccp"])
    found = wb.diverge(bad, good) if side == "left" else wb.diverge(good, bad)
    order = 1 if side == "left" else -1
    assert found.first_ir[::order] == (2, 1)
    assert found.first_answer[::order] == (4, 2)
    assert not found.side_by_side.agree and good.report is None


def test_other_ir_may_give_the_same_answers():
    program = wb.load(LOOPS)
    found = wb.diverge(program.lower("inline"), program.lower("convert-scf-to-cf"), effort=0)
    assert (found.first_ir, found.first_answer, found.doubts) == ((1, 1), None, ())


def test_names_of_values_do_not_count():
    left, right = (wb.load(text).lower("cse") for text in (LOOPS, LOOPS.replace("%eight", "%n")))
    assert wb.diverge(left, right).first_ir is None


def test_two_inputs_may_differ_from_the_start():
    left, right = (wb.load(text).lower("cse") for text in (LOOPS, LOOPS.replace("xori", "ori")))
    found = wb.diverge(left, right, effort=0)
    assert found.first_ir == found.first_answer == (0, 0)


def test_a_failed_pass_is_a_doubt():
    def broken(module):
        raise ValueError("no")

    found = wb.diverge(wb.load(LOOPS).lower("cse"), wb.load(LOOPS).lower(["cse", broken]))
    assert found.doubts == ("On the right, broken failed.",)
    assert "not all could be compared" in repr(found)
