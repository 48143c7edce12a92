import numpy as np
import pytest

import workbench as wb
from workbench.views.blocks import Action, Table, Text, walk
from workbench.views.kit.diff import Diff
from workbench.views.stepper.stepper import Stepper

HALVE = "func.func @main(%%x: i32) -> i32 {\n%%c = arith.constant %s : i32\n%%y = arith.%s %%x, %%c : i32\nreturn %%y : i32 }"


@pytest.fixture
def trace():
    """The shift rounds a negative odd number the other way."""
    return wb.Trace.of(wb.load(HALVE % (2, "divsi")), wb.load(HALVE % (1, "shrsi")))


def verdict(stepper):
    return (stepper.outline()["report"] or {}).get("verdict")


def said_in(stepper, pane):
    drawn = walk(stepper.pane(pane, {"stage": 0}, {}))
    return "\n".join(block.text for block in drawn if isinstance(block, Text))


def test_a_stepper_takes_only_a_report_that_is_for_its_inputs(trace):
    on_four, on_any = Stepper(trace, np.int32(4)), Stepper(trace)
    trace.check(np.int32(4))
    assert (verdict(on_four), verdict(on_any)) == ("same", None)
    on_any.check()
    assert (verdict(on_four), verdict(on_any)) == ("same", "differs")
    assert verdict(Stepper(trace, np.int32(6))) is None


def test_a_new_stepper_takes_its_inputs_from_the_last_check(trace):
    trace.check(np.int32(-7))
    stepper = Stepper(trace)
    assert verdict(stepper) == "differs" and stepper.state()["stage"] == 1
    assert [stepper.session.run(stage, None).results[0] for stage in (0, 1)] == [-3, -4]


def test_the_panes_run_on_the_witness_and_say_so(trace):
    stepper = Stepper(trace)
    stepper.check()
    (x,) = trace.report.witness.args
    drawn = list(walk(stepper.pane("Run", {"stage": 1}, {"against": "input"})))
    assert any("the check found" in block.text for block in drawn if isinstance(block, Text))
    values, summary = (block for block in drawn if isinstance(block, Table))
    assert [row[1] for row in values.rows] == [int(x / 2), x >> 1]
    assert summary.tones == ["plain", "bad"]
    assert [stepper.session.run(stage, None).results[0] for stage in (0, 1)] == [int(x / 2), x >> 1]
    assert f"Witness: @main({x})" in said_in(stepper, "Verdict")


def test_with_no_grid_the_panes_run_the_launch_that_covers_the_buffers():
    stepper = Stepper(wb.example("scattered-load"))
    assert stepper.session.run(0, None).launches[0].grid[1] == 8


def test_the_verdict_pane_tells_what_was_tried():
    stepper = Stepper(wb.load(HALVE % (1, "muli")).lower("canonicalize"))
    stepper.check()
    assert "Tried " in said_in(stepper, "Verdict")


def test_the_verdict_pane_shows_a_scalar_that_became_poison_as_undefined():
    stepper = Stepper(wb.Trace.of(wb.load(HALVE % (1, "shli")), wb.load(HALVE % (32, "shli"))))
    stepper.check()
    drawn = walk(stepper.pane("Verdict", {"stage": 0}, {}))
    values = next(block for block in drawn if isinstance(block, Table))
    assert values.rows[1][:2] == ("actual", "undefined")


def test_a_reduction_that_cannot_run_says_why_and_goes_with_its_verdict(trace):
    stepper = Stepper(trace)
    stepper.check()
    stepper.reduce("answer")
    assert "known only by its result" in said_in(stepper, "Reduce")
    stepper.launch(entry="main")
    assert "no check has found" in said_in(stepper, "Reduce")
    assert "error" in stepper.answer("reproducer", {})


def test_the_rewrite_in_a_long_program_is_found_on_request():
    padding = "".join(f"%v{n + 1} = arith.muli %v{n}, %v0 : index\n" for n in range(420))
    casts = "%s = arith.index_cast %v0 : index to i16\n%b = arith.index_cast %s : i16 to index"
    source = f"func.func @f(%v0: index) -> (index, index) {{ {padding}{casts}\nreturn %v420, %b : index, index }}"
    trace = wb.load(source).lower("canonicalize")
    trace.check(70_000)
    stepper = Stepper(trace)

    def drawn(kind):
        return [b for b in walk(stepper.pane("Verdict", {"stage": 0}, {})) if isinstance(b, kind)]

    assert "find_culprit" in [action.method for action in drawn(Action)] and not drawn(Diff)
    stepper.find_culprit()
    (diff,) = drawn(Diff)
    assert diff.before.count("index_cast") > diff.after.count("index_cast")
