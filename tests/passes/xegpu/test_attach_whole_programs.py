"""`attach-xegpu-layouts` beyond one kernel that stores what it loads."""

import numpy as np
import pytest

import workbench as wb
from tests.passes.xegpu.kernels import assert_gives, lowered, remarks
from tests.passes.xegpu.test_attach_xegpu_layouts import LAYOUTS, TILE, distributed
from tests.support import CASES

BUFFER = "memref<8x16xf32>"
SOURCE = np.arange(128, dtype="f").reshape(8, 16)
CONSTANTS = """%c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %p = arith.constant 0.0 : f32"""


def function(name, body, result="", arguments=f"%a: {BUFFER}, %b: {BUFFER}"):
    """The body has `%v`, read from `%a`, and defines `%r` if there is a result."""
    return f"""func.func {name}({arguments}) -> ({result}) {{
      {CONSTANTS}
      %v = vector.transfer_read %a[%c0, %c0], %p : {BUFFER}, {TILE}
      {body}
      return {f"%r : {result}" if result else ""} }}
    """


ENDS = {
    "returned": (f"%r = arith.negf %v : {TILE}", TILE, -SOURCE),
    "summed": (
        f"%r = vector.multi_reduction <add>, %v, %p [0, 1] : {TILE} to f32",
        "f32",
        SOURCE.sum(),
    ),
    "carried": (
        f"""%r = scf.for %i = %c0 to %c3 step %c1 iter_args(%s = %v) -> {TILE} {{
              %t = arith.addf %s, %v : {TILE}
              scf.yield %t : {TILE} }}""",
        TILE,
        4 * SOURCE,
    ),
    "indices": (
        f"""%i = arith.fptosi %v : {TILE} to vector<8x16xi32>
            %r = arith.index_cast %i : vector<8x16xi32> to vector<8x16xindex>""",
        "vector<8x16xindex>",
        SOURCE,
    ),
    "flattened": (
        f"%r = vector.shape_cast %v : {TILE} to vector<128xf32>",
        "vector<128xf32>",
        SOURCE.ravel(),
    ),
    "allocated": (
        f"%r = memref.alloc() : {BUFFER}\nvector.transfer_write %v, %r[%c0, %c0] : {TILE}, {BUFFER}",
        BUFFER,
        SOURCE,
    ),
}


@pytest.mark.parametrize("layout", ["even", "round-robin", "lanes"])
@pytest.mark.parametrize("name", ENDS)
def test_a_vector_that_is_needed_whole_is_still_loaded_in_parts(name, layout):
    body, result, expected = ENDS[name]
    trace = distributed(wb.load(function("@f", body, result)), LAYOUTS[layout])
    assert f"-> {TILE}" not in [
        line[-len(TILE) - 3 :] for line in trace[-1].text.split("\n") if "xegpu.load" in line
    ]
    for stage in trace[-2:]:
        run = stage.run(SOURCE, SOURCE)
        assert not run.faults
        np.testing.assert_array_equal(run.results[0], expected)


def test_a_function_that_only_prints_its_load():
    path = CASES / "wrong" / "transposed-read-base-offset.mlir"
    program = wb.load(path)
    run = distributed(program, "sg-layout=3,1")[-1].run()
    assert not run.faults
    assert f"EXPECT: {run.output.strip()}" in path.read_text()


def test_row_sums_that_end_in_a_block_store():
    body = f"""%z = arith.constant dense<0.0> : vector<8xf32>
      %s = vector.multi_reduction <add>, %v, %z [1] : {TILE} to vector<8xf32>
      vector.transfer_write %s, %b[%c0] {{in_bounds = [true]}} : vector<8xf32>, memref<8xf32>"""
    kernel = function("@f", body, arguments=f"%a: {BUFFER}, %b: memref<8xf32>")
    program = wb.load(f'gpu.module @m [#xevm.target<chip = "pvc">] {{ {kernel} }}')
    stage = distributed(program, "sg-layout=2,1", "convert-vector-to-xegpu")[-1]
    assert "-> vector<4x16xf32>" in stage.text
    assert_gives(stage, (SOURCE, np.zeros(8, "f")), 1, SOURCE.sum(1))


ADD = f"""%w = vector.transfer_read %b[%c0, %c0], %p : {BUFFER}, {TILE}
  %s = arith.addf %v, %w : {TILE}
  vector.transfer_write %s, %b[%c0, %c0] : {TILE}, {BUFFER}"""
CALL = f"({BUFFER}, {BUFFER}) -> ()"


@pytest.mark.parametrize("target", ["%b", "%own"])
def test_the_caller_is_distributed_too(target):
    program = wb.load(f"""{function("private @add", ADD)}
      func.func private @printMemrefF32(memref<*xf32>)
      func.func @main(%a: {BUFFER}, %b: {BUFFER}) {{
        %own = memref.alloc() : {BUFFER}
        memref.copy %a, {target} : {BUFFER} to {BUFFER}
        call @add(%a, {target}) : {CALL}
        linalg.add ins(%a, {target} : {BUFFER}, {BUFFER}) outs({target} : {BUFFER})
        call @add({target}, %a) : {CALL}
        %any = memref.cast {target} : {BUFFER} to memref<*xf32>
        call @printMemrefF32(%any) : (memref<*xf32>) -> ()
        return }}""")
    stage = distributed(program, "sg-layout=2,2")[-1]
    assert_gives(stage, (SOURCE, -SOURCE), 0, 4 * SOURCE)
    assert stage.run(SOURCE, -SOURCE).output.count("381") == 1


ROW_SUM = f"""%x = vector.transfer_read %b[%c1, %c0], %p : {BUFFER}, vector<16xf32>
  %y = arith.addf %x, %x : vector<16xf32>
  vector.transfer_write %y, %b[%c1, %c0] : vector<16xf32>, {BUFFER}"""


def test_an_access_of_another_rank_stays_whole_beside_the_others():
    trace = distributed(wb.load(function("@f", f"{ADD}\n{ROW_SUM}")), "sg-layout=2,2")
    assert "has rank 2 and the shape 1" in remarks(trace[-2])
    expected = 2 * SOURCE
    expected[1] *= 2
    assert_gives(trace[-1], (SOURCE, SOURCE), 1, expected)


def test_a_function_that_the_layout_does_not_fit_stays_as_it_is():
    row = f"func.func @row(%b: {BUFFER}) {{ {CONSTANTS}\n{ROW_SUM}\nreturn }}"
    pipeline = "transfer-to-scatter,attach-xegpu-layouts{sg-layout=2,2}"
    before, after = lowered(wb.load(function("@f", ADD) + row), pipeline)[1:]
    assert "func.func: left as it is" in remarks(after)
    assert "sg_layout" in after.text
    assert after.text.partition("@row")[2] == before.text.partition("@row")[2]
