"""With no arguments given, `check` finds the input that breaks a pass, and blames no right one."""

import random
import re

import numpy as np
import pytest

import workbench as wb
from tests.check import functions
from tests.support import CASES

VERDICTS = {
    "spirv-empty-loop-result": "unknown",
    "xla-root-of-square": "same",
    "nothing-to-compare": "unknown",
    "log-without-input": "unknown",
}


def files_in(*folders):
    paths = sorted(path for folder in folders for path in CASES.glob(f"{folder}/*"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def cases_in(name):
    _, *parts = re.split("// CASE: (.*)\n", (CASES / "search" / name).read_text())
    return pytest.mark.parametrize("text", parts[1::2], ids=parts[::2])


def traces_of(text):
    loaded = wb.load(text)
    if "// -----\n" in text:
        return [wb.Trace.of(*loaded)]
    return [loaded.lower(passes) for passes in re.findall("PASSES: (.*)", text) or [None]]


def trace_of(name):
    return traces_of((CASES / f"{name}.mlir").read_text())[0]


@files_in("missed", "pairs")
def test_a_fault_that_needs_a_particular_input_is_found(path):
    (trace,) = traces_of(path.read_text())
    assert trace.check().verdict == VERDICTS.get(path.stem, "differs")


@files_in("logs")
def test_a_log_is_checked_however_it_was_saved(path):
    assert wb.load(path).check().verdict == VERDICTS.get(path.stem, "differs")


def test_a_log_of_dumps_before_passes_vouches_only_for_the_results_that_it_has():
    def before(name):
        header = f"// -----// IR Dump Before {name.upper()} ({name}) //----- //\n"
        return lambda symbol: (
            f"{header}func.func @{symbol}(%x: i32) -> i32 {{\n  return %x : i32\n}}\n\n"
        )

    cse, sccp = before("cse"), before("sccp")
    assert wb.load(cse("f") + cse("g")).check().verdict == "unknown"
    report = wb.load(cse("f") + sccp("f")).check()
    assert report.verdict == "same" and "lacks the result of sccp" in report.summary


@pytest.mark.parametrize(
    "function, reason",
    [
        ("(%x: f32) { %r = arith.OP %x, %x : f32\n return }", "gives no result"),
        (
            """(%x: f32) -> f32 { %nan = arith.constant 0x7FC00000 : f32
              %r = arith.OP %x, %nan : f32
              return %r : f32 }""",
            "only NaN",
        ),
    ],
    ids=["nothing", "nan"],
)
def test_a_changed_function_that_gives_nothing_to_compare_is_unknown(function, reason):
    text = "func.func @kept(%x: i1) -> i1 { return %x : i1 }\nfunc.func @f" + function
    report = wb.Trace.of(*(wb.load(text.replace("OP", op)) for op in ("addf", "subf"))).check()
    assert report.verdict == "unknown" and reason in report.summary
    assert not report.evidence.unreached


@files_in("false-alarms")
def test_a_right_pass_that_changes_the_signature_is_the_same(path):
    assert traces_of(path.read_text())[0].check().verdict == "same"


@cases_in("wrong.mlir")
def test_each_kind_of_input_is_tried(text):
    report = traces_of(text)[0].check()
    assert (report.verdict, report.first_bad) == ("differs", 1), report
    assert not report.witness.run(traces_of(text)[0][0]).faults


@cases_in("right.mlir")
def test_what_the_input_leaves_open_raises_no_alarm(text):
    for trace in traces_of(text):
        assert trace[0].text != trace[-1].text
        assert (report := trace.check()).verdict == "same", report


def test_xla_is_blamed_only_when_it_is_asked_to_run():
    report = trace_of("missed/xla-root-of-square").check(on="cpu")
    assert (report.verdict, report.witness.backend) == ("differs", "cpu")


def test_the_witness_is_the_simplest_and_anyone_can_run_it():
    trace = trace_of("missed/index-cast-round-trip")
    witness = trace.check().witness
    assert (witness.entry, witness.args) == ("wrap", (2**15,))
    assert [stage.run(*witness.args).results for stage in trace] == [[-(2**15)], [2**15]]


def test_a_witness_counts_up_where_any_numbers_show_the_fault():
    witness = trace_of("missed/kernel-beside-empty-main").check().witness
    assert (witness.args[0] == np.arange(64).reshape(8, 8)).all()
    assert str(witness) == "@kernel(8×8 float32 [0, 1, ..., 63])"


def test_a_witness_has_few_short_numbers_and_small_sizes():
    before, after = (
        wb.load(f"""func.func @f(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {{
          %r = arith.{name} %a, %b : tensor<?xf32>
          return %r : tensor<?xf32> }}""")
        for name in ("maximumf", "maxnumf")
    )
    args = wb.Trace.of(before, after).check().witness.args
    assert sorted(str(each.tolist()) for each in args) == ["[0.0]", "[nan]"]


def test_given_arguments_are_all_that_is_run():
    trace = trace_of("missed/peel-front-of-empty-loop")
    report = trace.check(9)
    assert (report.verdict, report.evidence.inputs, report.witness) == ("same", 1, None)
    assert trace.check(0).verdict == "differs"
    assert trace_of("pairs/only-thread-0-is-right").check(block=1).verdict == "same"


def test_the_search_repeats_and_effort_scales_it():
    trace = wb.load(CASES / "functions" / "functions.mlir")[6].lower("convert-scf-to-cf")
    less, usual, again = (trace.check(effort=effort).evidence for effort in (0.2, 1, 1))
    assert usual == again and 1 < less.inputs < usual.inputs


def test_the_evidence_lists_changed_lines_that_never_ran():
    text = """func.func @f(%a: i32) -> i32 {
      %square = arith.muli %a, %a : i32
      %two = arith.constant 2 : i32
      %never = arith.cmpi eq, %square, %two : i32
      %r = scf.if %never -> i32 { %h = arith.ceildivui %a, %two : i32
        scf.yield %h : i32 } else { %m = arith.maxsi %a, %two : i32
        scf.yield %m : i32 }
      return %r : i32 }"""
    trace = wb.load(text).lower("convert-arith-to-llvm,arith-expand")
    report = trace.check()
    lines = trace[1].text.splitlines()
    unreached = [lines[number - 1] for number in report.evidence.unreached[1]]
    assert report.verdict == "same" and "Changed but never run" in str(report)
    assert any("udiv" in line for line in unreached) and not any(
        "smax" in each for each in unreached
    )


def test_planted_faults_that_the_first_input_hides_are_found():
    chance = random.Random(0)
    traces = functions.traces(slice(0, 4))
    found = [each[1] for trace in traces for each in functions.found_share(trace, chance, 4, 40)]
    assert all(found) and len(found) > 3
