from collections import Counter

import pytest

import workbench as wb
from tests.support import CASES
from workbench.lowering.runner import counting_ops

PASSES = "cse,cse,loop-invariant-code-motion,convert-scf-to-cf,symbol-dce"
FUNCTION = """func.func @f{n}(%x: i32, %n: index, %m: memref<i32>) {{
  scf.for %i = %n to %n step %n {{
    %a = arith.addi %x, %x : i32
    %b = arith.addi %x, %x : i32
    "my.op, 2"(%a, %b) : (i32, i32) -> ()
  }}
  return
}}
"""


@pytest.mark.parametrize("functions", [2, 4000], ids=["saved in turn", "saved meanwhile"])
def test_ops_counted_while_lowering_are_those_of_each_stage(functions):
    program = wb.load("".join(FUNCTION.format(n=n) for n in range(functions)))
    with counting_ops():
        trace = program.lower(PASSES)
    assert [stage.changed for stage in trace] == [False, True, False, True, True, False]
    assert trace[1].op_counts.change == {"arith.addi": -functions}
    assert trace[3].op_counts.change == {} and trace[4].op_counts["my.op, 2"] == functions
    if functions == 2:
        for stage in trace:
            assert dict(stage.op_counts) == Counter(op.name for op in stage.module.walk())


def test_invalid_ir_stops_a_large_module_at_the_pass_that_made_it():
    padding = "".join(FUNCTION.format(n=n) for n in range(4000))
    program = wb.load((CASES / "failing" / "masked-read.mlir").read_text() + padding)
    trace = program.lower("cse,convert-vector-to-xegpu,cse,canonicalize")
    assert (len(trace), trace.failure.kind, trace.failure.line) == (2, "error", 9)
