"""Logs of passes on nested ops that share a name or have none, against the passes run one by one."""

import random
import re

import pytest

import workbench as wb
from tests.lowering.programs import mlir_opt
from tests.support import CASES

AFTER, BEFORE = "--mlir-print-ir-after-all", "--mlir-print-ir-before-all"
SCOPE, SERIAL = "--mlir-print-ir-module-scope", "--mlir-disable-threading"
PASSES = ["cse", "canonicalize", "lower-affine", "sccp", "convert-arith-to-llvm"]


def function(generator, name):
    op, number = generator.choice(["addi", "muli"]), generator.choice([0, 1, 7])
    shifted = f"affine.apply affine_map<(i) -> (i + {number})>(%i)"
    return f"""func.func @{name}(%x: i32, %i: index) -> (i32, index) {{
      %c = arith.constant {number} : i32
      %a = arith.{op} %x, %c : i32
      %b = arith.{op} %x, %c : i32
      %r = arith.xori %a, %b : i32
      %j = {shifted}
      return %r, %j : i32, index }}"""


def random_case(seed):
    """Unnamed sibling modules, whose functions may have the same name and the same body."""
    generator = random.Random(seed)
    count, shares_names = generator.randint(2, 4), generator.random() < 0.5
    program = "".join(
        f"gpu.module @m{n} {{ builtin.module {{ {function(generator, 'f' if shares_names else f'f{n}')} }} }}"
        for n in range(count)
    )

    def some():
        return ",".join(generator.choices(PASSES, k=generator.randint(1, 3)))

    inner = generator.choice(
        [some(), f"func.func({some()})", f"{some()},func.func({some()}),{some()}"]
    )
    nested = f"gpu.module(builtin.module({inner}))"
    return program, f"builtin.module(strip-debuginfo,{nested},reconcile-unrealized-casts)", count


def interleaved(log, count, seed):
    """As threads may write it: each sibling's dumps stay in their order."""
    first, *dumps, last = re.split(r"(?m)^(?=// -----// IR Dump)", log)[1:]
    size = len(dumps) // count
    queues = [dumps[at : at + size] for at in range(0, len(dumps), size)]
    turns = [queue for queue in queues for _ in range(size)]
    random.Random(seed).shuffle(turns)
    return "".join([first, *(queue.pop(0) for queue in turns), last])


def stages_of(trace):
    return [(each.step, each.text.strip()) for each in trace]


@pytest.mark.parametrize("seed", range(8))
def test_each_stage_is_the_module_after_that_pass(seed):
    program, pipeline, count = random_case(seed)
    expected = stages_of(wb.load(program).lower(pipeline))

    def log(*flags):
        return mlir_opt(program, "-p", pipeline, SERIAL, *flags).stderr

    assert stages_of(wb.load(log(AFTER))) == expected[1:]
    assert stages_of(wb.load(interleaved(log(AFTER), count, seed))) == expected[1:]
    assert stages_of(wb.load(log(AFTER, SCOPE))) == expected[1:]
    assert stages_of(wb.load(log(AFTER, BEFORE))) == expected
    assert stages_of(wb.load(log(BEFORE))) == expected[:-1]


def test_sibling_modules_are_not_compared_with_each_other():
    trace = wb.load(CASES / "beyond" / "sibling-modules.log")
    assert [(each.step, each.changed) for each in trace] == [
        ("cse", False),
        ("canonicalize", False),
    ]
    assert [op.symbol for op in trace[1].module.walk() if op.symbol] == ["one", "two"]


@pytest.mark.parametrize("form", [(), ("--mlir-print-op-generic",)])
def test_ops_that_are_dumped_late_do_not_seem_to_appear(form):
    generator = random.Random(0)
    program = f"""module @top {{ memref.global @g : memref<4xf32> = uninitialized
      {function(generator, "f")} {function(generator, "h")} }}"""
    pipeline = "builtin.module(func.func(cse,cse),strip-debuginfo)"
    trace = wb.load(mlir_opt(program, "-p", pipeline, AFTER, *form).stderr)
    assert [each.changed for each in trace] == [False] * 3
    assert wb.load(trace[0].text).text == wb.load(program).lower(pipeline)[1].text


def test_a_pass_is_not_blamed_for_those_that_the_log_leaves_out():
    program = function(random.Random(0), "f")
    flags = ("--mlir-print-ir-before=sccp", "--mlir-print-ir-after=sccp")
    trace = wb.load(mlir_opt(program, "-p", "builtin.module(sccp,cse,sccp)", *flags).stderr)
    assert [each.step for each in trace] == [None, "sccp", "passes that the log leaves out", "sccp"]


def test_a_last_pass_that_changed_nothing_has_not_crashed():
    program = function(random.Random(0), "f")
    flags = (BEFORE, AFTER, "--mlir-print-ir-after-change")
    trace = wb.load(mlir_opt(program, "-p", "builtin.module(cse,cse,cse)", *flags).stderr)
    assert trace.failure is None
    assert [each.step for each in trace] == [None, "cse"]


@pytest.mark.parametrize("flag", [AFTER, BEFORE])
def test_a_program_that_a_pass_compiles_on_the_side_is_left_out(flag):
    def dumps(name, passes):
        text = function(random.Random(0), name)
        log = mlir_opt(text, "-p", f"builtin.module({passes})", flag).stderr
        return re.split(r"(?m)^(?=// -----// IR Dump)", log)[1:]

    first, *rest = dumps("main", "cse,sccp,func.func(canonicalize),cse")
    trace = wb.load("".join([first, *dumps("side", "cse,func.func(lower-affine)"), *rest]))
    assert stages_of(trace) == stages_of(wb.load("".join([first, *rest])))
    assert "2 dumps of another program" in trace[0].diagnostics[-1].message


def test_a_thread_may_dump_other_ops_between_a_header_and_its_ir():
    generator = random.Random(0)
    program = function(generator, "f") + function(generator, "g")
    log = mlir_opt(program, "-p", "builtin.module(sccp,func.func(cse),sccp)", AFTER, SERIAL).stderr
    first, of_f, of_g, last = re.split(r"(?m)^(?=// -----// IR Dump)", log)[1:]
    header, body = of_f.split("\n", 1)
    trace = wb.load(f"{first}{header}\n{of_g}{body}{last}")
    assert (trace.failure, stages_of(trace)) == (None, stages_of(wb.load(log)))
