import pytest

import workbench as wb
from tests.memory_programs import line_of
from workbench.views.stepper.stepper import Stepper

TWINS = """
func.func @first(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  return %0 : i32
}
func.func @second(%a: f32) -> f32 {
  %0 = arith.addf %a, %a : f32
  return %0 : f32
}"""


@pytest.fixture(scope="module")
def trace():
    return wb.example("scattered-load").lower("cse,transfer-to-scatter")


def test_the_stage_is_a_trait_that_stays_in_range(trace):
    widget, seen = trace.view(), []
    widget.observe(lambda change: seen.append(change.new), "stage")
    widget.stage = -1
    assert seen == [2]
    for wrong in (3, "cse", 1.5):
        with pytest.raises(wb.WorkbenchError, match="0 to 2"):
            widget.stage = wrong
    assert trace.view(stage=1).stage == 1


def test_unknown_options_and_panes_are_refused(trace):
    with pytest.raises(wb.WorkbenchError, match="no gird"):
        trace.view(gird=(1, 8, 1))
    with pytest.raises(wb.WorkbenchError, match="layout, values"):
        trace.view(pane="Valeus")


def test_an_unchanged_stage_is_not_sent_again(trace):
    stepper = Stepper(trace)
    assert stepper.stage(1) == {"text": None, "hunks": []}
    assert stepper.stage(2)["text"] == trace[2].text


def test_passes_after_a_failure_are_listed_as_not_run():
    def refuse(module):
        raise ValueError("not today")

    rows = Stepper(
        wb.example("scattered-load").lower(["transfer-to-scatter", refuse, "cse"])
    ).outline()["rows"]
    assert [row["state"] for row in rows] == ["input", "changed", "failed", "not run"]
    assert "not today" in rows[2]["said"][0][1]


def test_an_edit_leaves_the_first_trace_alone_and_keeps_the_launch(trace):
    stepper = Stepper(trace)
    stepper.launch(grid="1x8")
    stepper.edit("canonicalize")
    assert (stepper.subject.wait().pipeline, trace.pipeline) == (
        "canonicalize",
        "cse,transfer-to-scatter",
    )
    assert stepper.session.given.grid == (1, 8, 1)
    assert "up to three sizes" in stepper.answer("launch", {"grid": "0, 1"})["error"]


def test_a_page_is_refused_for_a_value_that_no_stage_has(trace, tmp_path):
    with pytest.raises(wb.WorkbenchError, match="%999"):
        trace.save_html(tmp_path / "trace.html", watch=["%999"])


def test_only_marked_methods_answer(trace):
    assert "error" in Stepper(trace).answer("_open", {})


def test_a_name_means_the_value_that_its_line_sees():
    stepper = Stepper(wb.load(TWINS))
    types = [
        stepper.selection({"stage": 0, "line": line, "value": "%0"}).ssa.type.text
        for line in (4, 8)
    ]
    assert types == ["i32", "f32"]


def test_with_no_main_the_selected_function_is_the_one_that_runs():
    program = wb.load(TWINS)
    assert repr(program.view(1.25, line=7, value="%0")).endswith("(f32): 2.5")
    assert repr(program.view(21, line=3, value="%0")).endswith("(i32): 42")
    assert "did not compute" in repr(program.view(21, entry="first", line=7, value="%0"))


def test_the_text_form_tells_the_selection(trace):
    assert "+ %1 = vector.step : vector<4xindex>" in repr(trace.view(stage=2))
    told = repr(trace.view(stage=2, value="%21", grid=(1, 8, 1), workgroup=(0, 3, 0)))
    for fact in ("Workgroup y: 3", "4608 + 384·i0", "4608 4609 4610", "1536 of 12288 cells"):
        assert fact in told


@pytest.mark.parametrize(
    ("op", "first"), [("arith.addi", "0"), ("^bb0", "5"), ("arith.subi", "5"), ("scf.while", "0")]
)
def test_the_two_regions_of_a_while_each_have_their_own_argument(op, first):
    program = wb.load("""func.func @main() -> i32 {
      %zero = arith.constant 0 : i32
      %five = arith.constant 5 : i32
      %last = scf.while (%i = %zero) : (i32) -> i32 {
        %sum = arith.addi %i, %five : i32
        %once = arith.cmpi eq, %i, %zero : i32
        scf.condition(%once) %sum : i32
      } do {
      ^bb0(%j: i32):
        %next = arith.subi %j, %zero : i32
        scf.yield %next : i32
      }
      return %last : i32
    }""")
    assert repr(program.view(value="%arg0", line=line_of(program, op))).endswith(f"(i32): {first}")
