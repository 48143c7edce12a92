import random
from functools import cache

import pytest

import workbench as wb
from tests.lowering.programs import SUMS, matmul, mlir_opt
from workbench.lowering.foreign.dump_log import read_log

PROGRAM = f"""{SUMS}{matmul()}
func.func private @unused(i32)
gpu.module @m {{
  gpu.func @k(%m: memref<4xindex>) kernel {{
    %a = arith.constant 1 : index
    %b = arith.constant 1 : index
    memref.store %a, %m[%b] : memref<4xindex>
    gpu.return
  }}
}}
"""
PIPELINE = "builtin.module(cse,func.func(canonicalize,convert-linalg-to-loops),gpu.module(gpu.func(canonicalize),convert-index-to-llvm),symbol-dce,func.func(convert-scf-to-cf))"
AFTER, BEFORE = "--mlir-print-ir-after-all", "--mlir-print-ir-before-all"
CRASHES = "builtin.module(cse,canonicalize,gpu.module(xegpu-subgroup-distribute))"

TOY = """\
// -----// IR Dump After Inliner (inline) //----- //
module {
  toy.func @main() {
    %0 = toy.constant dense<1.0> : tensor<2xf64>
    %1 = toy.transpose(%0 : tensor<2xf64>) to tensor<*xf64>
    toy.print %1 : tensor<*xf64>
    toy.return
  }
}

// -----// IR Dump After {anonymous}::ShapeInferencePass: toy-shape-inference{deep=1} //----- //
toy.func @main() {
  %0 = toy.constant dense<1.0> : tensor<2xf64>
  %1 = toy.transpose(%0 : tensor<2xf64>) to tensor<2xf64>
  toy.print %1 : tensor<2xf64>
  toy.return
}

"""


@cache
def log_of(*flags, pipeline=PIPELINE):
    return mlir_opt(PROGRAM, "-p", pipeline, "--mlir-disable-threading", *flags).stderr


@cache
def expected():
    return wb.load(PROGRAM).lower(PIPELINE)


def assert_same_stages(trace, stages):
    assert trace.failure is None
    assert [each.step for each in trace] == [each.step for each in stages]
    assert [wb.load(each.text).text for each in trace] == [each.text for each in stages]
    assert [each.changed for each in trace[1:]] == [each.changed for each in stages[1:]]


@pytest.mark.parametrize(
    "more",
    [
        (),
        ("--mlir-print-ir-module-scope",),
        ("--mlir-print-op-generic",),
        ("--mlir-print-debuginfo",),
    ],
)
def test_a_log_gives_the_stages_that_the_pipeline_does(more):
    assert_same_stages(wb.load(log_of(AFTER, *more)), list(expected())[1:])
    assert_same_stages(wb.load(log_of(AFTER, BEFORE, *more)), list(expected()))


def test_dumps_before_each_pass_show_what_the_one_before_did():
    assert_same_stages(wb.load(log_of(BEFORE, pipeline=f"{PIPELINE[:-1]},cse)")), list(expected()))


def test_a_log_from_many_threads_gives_the_same():
    assert_same_stages(
        wb.load(mlir_opt(PROGRAM, "-p", PIPELINE, AFTER).stderr), list(expected())[1:]
    )


@pytest.mark.parametrize("flags", [(AFTER,), (AFTER, BEFORE)])
def test_a_tree_directory_gives_the_same(tmp_path, flags):
    mlir_opt(PROGRAM, "-p", PIPELINE, *flags, f"--mlir-print-ir-tree-dir={tmp_path}")
    assert_same_stages(wb.load(tmp_path), list(expected())[BEFORE not in flags :])


def test_a_log_that_starts_with_functions_shows_them_together():
    pipeline = "builtin.module(func.func(cse,canonicalize))"
    trace = wb.load(log_of(AFTER, pipeline=pipeline))
    assert [each.step for each in trace] == ["cse", "canonicalize"]
    assert trace[1].op_counts["func.func"] == 3


def test_a_crash_keeps_the_stages_before_it():
    trace = wb.load(log_of(AFTER, pipeline=CRASHES))
    assert [each.step for each in trace] == ["cse", "canonicalize"]
    assert trace.failure.kind == "crash"
    assert "No matching uArch" in trace.failure.message
    assert (
        wb.load(log_of(AFTER, BEFORE, pipeline=CRASHES)).failure.step == "xegpu-subgroup-distribute"
    )


def test_a_failed_pass_is_the_failure():
    trace = wb.load(log_of(AFTER, pipeline="builtin.module(cse,transform-interpreter)"))
    assert len(trace) == 1
    assert (trace.failure.step, trace.failure.kind) == ("transform-interpreter", "error")
    assert "could not find a nested named sequence" in trace.failure.message


def test_a_log_of_only_the_failed_pass_shows_what_it_left():
    trace = wb.load(
        log_of(
            "--mlir-print-ir-after-failure", pipeline="builtin.module(cse,transform-interpreter)"
        )
    )
    assert "@mm" in trace[0].text
    assert "could not find a nested named sequence" in trace.failure.message


def test_an_unknown_dialect_is_stepped_diffed_and_followed():
    trace = wb.load(TOY)
    assert [each.step for each in trace] == ["inline", "toy-shape-inference"]
    assert trace[1].changed
    assert trace[1].text == trace[0].text.replace("*x", "2x")
    assert trace[1].op_counts["toy.transpose"] == 1
    assert trace.origins(1, "toy.transpose").lines == {0: [4], 1: [4]}
    assert "only by its result" in repr(trace[1].why())
    with pytest.raises(wb.WorkbenchError, match="only by its result"):
        trace[1].rewrites()


def test_one_pasted_dump_is_a_program():
    assert isinstance(wb.load("// -----// IR Dump After CSE (cse) //----- //\n" + SUMS), wb.Program)


def test_a_folder_with_no_dumps_is_refused(tmp_path):
    with pytest.raises(wb.WorkbenchError, match="no IR dumps"):
        wb.load(tmp_path)


def test_a_log_cut_anywhere_gives_only_whole_stages():
    log = log_of(AFTER, pipeline="builtin.module(cse,canonicalize,convert-linalg-to-loops)")
    whole = [stage.snapshot.text for stage in read_log(log, "log")[0]]
    for cut in range(log.index("IR Dump After Canon"), len(log), 7):
        stages, failure = read_log(log[:cut], "log")
        assert [stage.snapshot.text for stage in stages] == whole[: len(stages)]
        assert bool(failure) == (log[:cut].count("IR Dump After ") > len(stages))


def test_a_damaged_log_is_read_or_refused():
    generator = random.Random(0)
    logs = [
        log_of(AFTER, BEFORE),
        log_of(BEFORE, "--mlir-print-ir-module-scope"),
        log_of(AFTER),
        TOY,
    ]
    junk = [
        "",
        "}",
        "{",
        "{-#",
        "#a = #a",
        '"',
        "module {",
        "@",
        "error: x",
        "é",
        "// -----// IR Dump After ",
    ]
    for _ in range(400):
        lines = generator.choice(logs).split("\n")
        for _ in range(generator.randint(1, 12)):
            at = generator.randrange(len(lines))
            cut = lines[at][: generator.randint(0, len(lines[at]))]
            choices = [[], [cut], [generator.choice(junk)], [generator.choice(lines), lines[at]]]
            lines[at : at + 1] = generator.choice(choices)
        try:
            stages, failure = read_log(
                "\n".join(lines[: generator.randint(1, 2 * len(lines))]), "log"
            )
        except wb.WorkbenchError as error:
            assert error.message.startswith("log:")
        else:
            assert all(stage.snapshot.text.strip() for stage in stages)
            assert failure is None or failure.previous is stages[-1]


@pytest.mark.parametrize("flags", [(AFTER,), (AFTER, BEFORE)])
def test_threads_interleave_functions_and_kernels_that_share_a_name(flags):
    kernel = PROGRAM[PROGRAM.index("gpu.module") :]
    twins = "".join(kernel.replace("@m ", f"@m{n} ").replace("<4x", f"<{n}x") for n in range(2, 9))
    program = "".join(SUMS.replace("func.func @", f"func.func @n{n}") for n in range(8)) + twins
    pipeline = "builtin.module(symbol-dce,func.func(cse,canonicalize,cse),symbol-dce,gpu.module(gpu.func(cse,canonicalize)))"
    stages = list(wb.load(program).lower(pipeline))
    log = mlir_opt(program, "-p", pipeline, *flags).stderr
    assert_same_stages(wb.load(log), stages[BEFORE not in flags :])
