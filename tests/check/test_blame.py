import re

import numpy as np
import pytest

import workbench as wb
from tests.support import CASES
from workbench.running.dispatch import origin_of, run_stage

SCALING = """func.func @f(%a: memref<8xi32>) -> i32 {
  %i = arith.constant 7 : index
  %x = memref.load %a[%i] : memref<8xi32>
  %y = arith.addi %x, %x : i32
  return %y : i32
}"""
UNRUNNABLE = SCALING.replace("arith.addi %x, %x : i32", '"mine.twice"(%x) : (i32) -> i32')
WRONG = SCALING.replace("addi", "muli")
OVERRUNS = SCALING.replace("7", "8")


def lowered(path, before="", after=""):
    return wb.load(path).lower([before, re.search(r"PASSES: (.*)", path.read_text())[1], after])


def checked(*sources, **options):
    return wb.Trace.of(*map(wb.load, sources)).check(**options)


@pytest.mark.parametrize("path", sorted(CASES.glob("wrong/*")), ids=lambda path: path.stem)
def test_real_miscompiles_are_blamed_and_reproduce(path):
    report = lowered(path, before="symbol-dce", after="cse").check()
    assert (report.verdict, report.first_bad, report.suspects) == ("differs", 2, range(2, 3))
    again = wb.load(report.reproducer).lower().check()
    assert (again.first_bad, again.marks[1]) == (1, report.marks[2])


@pytest.mark.parametrize(
    "path", sorted([*CASES.glob("right/*"), *CASES.glob("unchanged/*")]), ids=lambda path: path.stem
)
def test_correct_passes_give_same(path):
    report = lowered(path, after="cse").check()
    assert (report.verdict, report.first_bad, report.checked) == ("same", None, [0, 1, 2])


def test_a_failed_pipeline_is_unknown():
    assert lowered(CASES / "failing" / "masked-read.mlir").check().verdict == "unknown"


def test_a_stage_that_cannot_run_is_unknown_or_widens_the_blame():
    report = checked(SCALING, UNRUNNABLE, SCALING)
    assert (report.verdict, report.checked) == ("unknown", [0, 2])
    assert "mine.twice" in report.summary
    report = checked(SCALING, SCALING, UNRUNNABLE, WRONG)
    assert (report.verdict, report.first_bad, report.suspects) == ("differs", 3, range(2, 4))


def test_a_new_fault_differs_and_the_inputs_own_is_unknown():
    assert checked(SCALING, OVERRUNS).marks == ["same", "faulted"]
    assert checked(SCALING, OVERRUNS).verdict == "differs"
    assert checked(OVERRUNS, WRONG).verdict == "unknown"


def test_a_loop_made_endless_differs():
    loop = "func.func @f() {\ncf.br ^a\n^a:\ncf.br ^%s\n^b:\nreturn\n}"
    report = checked(loop % "b", loop % "a", timeout=1)
    assert (report.first_bad, report.runs[1].faults[0].kind) == (1, "timeout")


def counting_to(steps, index="7"):
    """Slow to interpret in proportion to `steps`. With `index` 8 it then reads out of bounds."""
    return f"""func.func @f(%a: memref<8xi32>) -> i32 {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %n = arith.constant {steps} : i32
      cf.br ^again(%c0 : i32)
    ^again(%k: i32):
      %next = arith.addi %k, %c1 : i32
      %more = arith.cmpi slt, %next, %n : i32
      cf.cond_br %more, ^again(%next : i32), ^done
    ^done:
      %i = arith.constant {index} : index
      %unused = memref.load %a[%i] : memref<8xi32>
      return %c1 : i32
    }}"""


def test_a_stage_that_is_too_slow_is_never_called_the_same():
    report = checked(counting_to(10**6), counting_to(2 * 10**9, index="8"), timeout=0.5)
    assert report.verdict == "unknown"


def test_a_slow_stage_is_interpreted_to_its_end():
    assert checked(counting_to(1), counting_to(50_000)).verdict == "same"
    report = checked(counting_to(1), counting_to(50_000, index="8"))
    assert (report.first_bad, report.runs[1].faults[0].kind) == (1, "out-of-bounds")


def test_unchanged_stages_are_not_run_again():
    calls = []
    source = "func.func private @tick()\nfunc.func @main() {\ncall @tick() : () -> ()\nreturn\n}"
    report = wb.load(source).lower("cse,cse,cse").check(externals={"tick": lambda: calls.append(1)})
    assert (report.verdict, calls) == ("same", [1])


LANE_IDS = """module attributes {gpu.container_module} {
  gpu.module @m {
    gpu.func @k(%a: memref<64xindex>) kernel {
      %t = gpu.thread_id x
      %lane = gpu.lane_id
      %r = arith.addi %lane, %lane : index
      memref.store %r, %a[%t] : memref<64xindex>
      gpu.return
    }
  }
  func.func @main(%a: memref<64xindex>) {
    %c1 = arith.constant 1 : index
    %n = arith.constant 64 : index
    gpu.launch_func @m::@k blocks in (%c1, %c1, %c1) threads in (%n, %c1, %c1) args(%a : memref<64xindex>)
    return
  }
}"""


@pytest.mark.parametrize(
    ("options", "threads"), [({}, 64), ({"entry": "k"}, 16), ({"entry": "k", "block": 40}, 40)]
)
def test_a_pass_may_settle_the_width_of_a_subgroup(options, threads):
    trace = wb.load(LANE_IDS).lower("gpu.module(convert-gpu-to-nvvm)")
    report = trace.check(np.zeros(64, np.int64), on="cpu", **options)
    assert report.verdict == "same", report
    assert report.runs[0].args[0][:threads].tolist() == [2 * (t % 32) for t in range(threads)]


def test_a_wider_subgroup_excuses_no_other_change():
    wrong = wb.load(LANE_IDS.replace("addi", "muli")).lower("gpu.module(convert-gpu-to-nvvm)")[1]
    assert wb.Trace.of(wb.load(LANE_IDS), wrong).check().first_bad == 1


def test_back_ends_join_the_comparison():
    assert (
        lowered(CASES / "right" / "subview-scattered-read.mlir").check(on="cpu").verdict == "same"
    )
    assert wb.load(SCALING).run(on=["interpreter", "cpu"]).agree


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"on": "xpu"}, "no back end"),
        ({"gird": 1}, "Try: grid"),
        ({"entry": "g"}, "no function @g"),
    ],
)
def test_mistakes_are_refused(options, message):
    with pytest.raises(wb.WorkbenchError, match=message):
        checked(SCALING, WRONG, **options)


def test_a_result_that_is_garbage_does_not_hide_a_change_in_another():
    source = """func.func @f(%x: i32) -> (i32, i32) {
      %m = memref.alloca() : memref<i32>
      %garbage = memref.load %m[] : memref<i32>
      %y = arith.addi %x, %x : i32
      return %garbage, %y : i32, i32
    }"""
    assert checked(source, source.replace("return %garbage", "return %x")).verdict == "unknown"
    assert checked(source, source.replace("addi", "subi")).verdict == "differs"


@pytest.mark.parametrize("on", ["interpreter", "cpu"])
def test_a_run_remembers_its_arguments_as_they_were(on):
    given = np.arange(8, dtype=np.int32)
    run = wb.load(SCALING).run(given, on=on)
    given[:] = 0
    assert run_stage(*origin_of(run)).results == [14]


@pytest.mark.parametrize("element", ["f16", "f32"])
def test_a_function_may_be_expanded_into_a_formula(element):
    type_ = f"vector<256x{element}>"
    text = f"func.func @f(%a: {type_}) -> {type_} {{ %r = math.asinh %a : {type_}\nreturn %r : {type_} }}"
    trace = wb.load(text).lower("math-expand-ops")
    assert trace.check(*trace[0].run().args).verdict == "same"


LONG_SUM = """func.func @f(%a: memref<COUNTxTYPE>) -> TYPE {
  %zero = arith.constant 0.0 : TYPE
  %sum = affine.for %i = 0 to COUNT iter_args(%s = %zero) -> TYPE {
    %x = affine.load %a[%i] : memref<COUNTxTYPE>
    %square = arith.mulf %x, %x : TYPE
    %t = arith.addf %s, %square : TYPE
    affine.yield %t : TYPE
  }
  return %sum : TYPE
}"""


@pytest.mark.parametrize(("element", "count"), [("bf16", 128), ("f16", 1024), ("f32", 4096)])
def test_one_lost_term_of_a_long_sum_is_found_and_another_order_is_not(element, count):
    text = LONG_SUM.replace("TYPE", element).replace("COUNT", str(count))
    vectorize = "func.func(affine-super-vectorize{virtual-vector-size=16 vectorize-reductions})"
    assert wb.load(text).lower(vectorize).check().verdict == "same"
    report = checked(text, text.replace("%i = 0", "%i = 1"))
    assert report.first_bad == 1
    squares = report.witness.args[0].astype(float) ** 2
    sums = [float(run.results[0]) for run in report.runs.values()]
    assert sums == pytest.approx([squares.sum(), squares[1:].sum()], rel=1e-5)


@pytest.mark.parametrize(("flags", "verdict"), [("nnan", "same"), ("reassoc", "differs")])
def test_a_nan_that_fast_math_rules_out_may_become_anything(flags, verdict):
    text = f"""func.func @f(%a: vector<8xf32>) -> vector<8xf32> {{
      %l = math.log %a : vector<8xf32>
      %r = arith.subf %l, %l fastmath<{flags}> : vector<8xf32>
      return %r : vector<8xf32>
    }}"""
    folded = re.sub(r"arith.subf.*>(?= :)", "arith.constant dense<0.0>", text)
    assert checked(text, folded).verdict == verdict
