"""IR that is too long for MLIR to log is explained from an excerpt."""

import pytest

import workbench as wb
from tests.lowering.programs import line_with, mlir_opt
from workbench.explain import excerpt

READS = """
  %tail = vector.transfer_read %m[%i, %i], %pad : memref<8x8xf32>, vector<4xf32>
  %down = vector.transfer_read %m[%i, %i], %pad {in_bounds = [true], permutation_map = affine_map<(r, c) -> (r)>} : memref<8x8xf32>, vector<4xf32>
  vector.print %tail : vector<4xf32>
  vector.print %down : vector<4xf32>
"""


def long_function(length, end=""):
    adds = "\n".join(f"%v{i + 1} = arith.addi %v{i}, %one : i32" for i in range(length))
    return f"""func.func private @other(i32)
    func.func @f(%v0: i32, %m: memref<8x8xf32>, %i: index, %n: index, %pad: f32) -> i32 {{
      %one = arith.constant 1 : i32
      scf.for %j = %i to %n step %i {{
        {adds}
        func.call @other(%v{length}) : (i32) -> ()
        {end}
      }}
      return %v0 : i32
    }}"""


def answers(why):
    return [(op.line, op.op, op.attempts) for op in why.ops]


@pytest.mark.parametrize(
    "pipeline", ["convert-vector-to-xegpu", "convert-scf-to-cf,convert-vector-to-xegpu"]
)
def test_an_excerpt_gives_the_reasons_that_the_whole_gives(pipeline, monkeypatch):
    stage = wb.load(long_function(150, READS)).lower(pipeline)[-1]
    whole = stage.why()
    monkeypatch.setattr(excerpt, "_LOGGED_LINES", 100)
    assert len(whole.reasons) == 2
    assert answers(stage.why()) == answers(whole)
    assert "like ops" in repr(stage.why())
    assert stage.why(line_with(stage.text, "permutation_map = ")).reasons == whole.reasons[1:]


def test_every_op_of_many_functions_gets_an_answer():
    text = "".join(
        f"""func.func @f{i}(%m: memref<{i + 5}xf32>, %at: index, %pad: f32) -> vector<4xf32> {{
          %v = vector.transfer_read %m[%at], %pad : memref<{i + 5}xf32>, vector<4xf32>
          return %v : vector<4xf32>
        }}"""
        for i in range(500)
    )
    reasons = wb.load(text).lower("convert-vector-to-xegpu").why().reasons
    log = mlir_opt(text[: text.index("func.func @f1")], "--convert-vector-to-xegpu", "--debug")
    assert len(reasons) == 500
    assert all(f"Match Failure : {reason}\n" in log.stderr for reason in reasons)


def test_rewrites_deep_in_long_ir_are_found():
    twice = "%x = arith.negf %pad : f32\n%y = arith.negf %x : f32\nvector.print %y : f32"
    text = long_function(2000, twice).replace("addi", "shrui")
    stage = wb.load(text).lower("canonicalize")[1]
    found = stage.rewrites()
    assert "arith.negf" in repr(found)
    assert "taken by themselves" in repr(found)
    assert found.steps[-1].text == stage.text
