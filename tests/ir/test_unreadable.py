"""IR that MLIR prints and then cannot parse."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.dialects.upstream.oracle import tool

ROW, TILE = "!xegpu.tensor_desc<16xf32>", "!xegpu.tensor_desc<8x16xf32>"
BROADCAST = f"""gpu.module @m [#xevm.target] {{
  gpu.func @kernel(%row: memref<16xf32>, %tile: memref<8x16xf32>) kernel {{
    %c0 = arith.constant 0 : index
    %from = xegpu.create_nd_tdesc %row : memref<16xf32> -> {ROW}
    %one = xegpu.load_nd %from[%c0] : {ROW} -> vector<16xf32>
    %all = vector.broadcast %one : vector<16xf32> to vector<8x16xf32>
    %to = xegpu.create_nd_tdesc %tile : memref<8x16xf32> -> {TILE}
    xegpu.store_nd %all, %to[%c0, %c0] : vector<8x16xf32>, {TILE}
    gpu.return
  }}
}}"""
TO_LANES = ["xegpu-propagate-layout", "xegpu-subgroup-distribute", "canonicalize", "cse"]


def by_mlir_opt(count):
    passes = ",".join(f"gpu.module({name})" for name in TO_LANES[:count])
    return tool("mlir", "mlir-opt", BROADCAST, f"--pass-pipeline=builtin.module({passes})")


def test_stages_with_a_sliced_descriptor_are_shown_run_and_lowered_further():
    trace = wb.load(BROADCAST).lower(f"gpu.module({','.join(TO_LANES)})")
    row = np.arange(16, dtype=np.float32)
    for count, stage in enumerate(trace):
        assert stage.text.strip() == by_mlir_opt(count).strip()
        done = stage.run(row, np.zeros((8, 16), np.float32))
        np.testing.assert_array_equal(done.args[1], np.tile(row, (8, 1)))
    (load,) = (op for op in trace[1].module.walk() if op.name == "xegpu.load_nd")
    assert "#xegpu.slice" in load.operands[0].type.text
    assert "xegpu.load_nd" in trace[1].text.splitlines()[load.line - 1]
    assert trace[2].lower("canonicalize{top-down=false}").failure is None
    assert trace.check().verdict == "same"


def test_such_a_stage_as_text_is_refused_with_the_cause():
    with pytest.raises(wb.WorkbenchError, match=r":5: MLIR prints a #xegpu\.slice in"):
        wb.load(by_mlir_opt(1))


@pytest.mark.parametrize("type_", ["i8", "i32", "i64"])
def test_a_switch_with_a_negative_case(type_):
    program = wb.load(f"""func.func @main(%n: {type_}) -> i32 {{
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      %other = arith.constant 3 : i32
      cf.switch %n : {type_}, [default: ^end(%other : i32), -5: ^end(%one : i32), 7: ^end(%two : i32)]
    ^end(%r: i32):
      return %r : i32
    }}""")
    for each in (program, wb.load(program.text), program.lower("convert-to-llvm")[1]):
        assert [each.run(n).results[0] for n in (-5, 7, 5)] == [1, 2, 3]
