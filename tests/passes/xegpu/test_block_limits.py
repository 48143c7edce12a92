"""The limits of SPV_INTEL_2d_block_io: who is warned, and that our own code obeys them."""

import re

import numpy as np
import pytest

import workbench as wb
from workbench.passes.xegpu.residues import Residue


def warnings_of(stage):
    return [each for each in stage.stage.notices if "SPV_INTEL_2d_block_io" in each.message]


def loading(type_, column="%c0", before="", element="f16"):
    source = "%view" if "%view" in before else "%a"
    given = "memref<64x64xf16>" if source == "%view" else type_
    return wb.load(f"""gpu.module @m {{ gpu.func @k(%a: {given}, %n: index) kernel {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c8 = arith.constant 8 : index
      scf.for %i = %c0 to %c8 step %c1 {{
        %even = arith.muli %n, %c2 : index
        %odd = arith.addi %even, %c1 : index
        %twice = affine.apply affine_map<(d) -> (d * 2)>(%i)
        {before}
        %d = xegpu.create_nd_tdesc {source} : {type_} -> !xegpu.tensor_desc<8x16x{element}>
        %v = xegpu.load_nd %d[%c0, {column}] : !xegpu.tensor_desc<8x16x{element}> -> vector<8x16x{element}>
      }}
      gpu.return }} }}""")


VIEW = "memref<8x32xf16, strided<[64, 1], offset: ?>>"


def view_at(row, column):
    return (
        f"%view = memref.subview %a[{row}, {column}] [8, 32] [1, 1] : memref<64x64xf16> to {VIEW}"
    )


@pytest.mark.parametrize(
    ("case", "broken"),
    [
        (["memref<8x32xf16>"], None),
        (["memref<8x16xf16>"], "width is 32 bytes"),
        (["memref<8x34xf16>"], "pitch is 68 bytes, not a multiple of 8"),
        (["memref<8x32xf16, strided<[16, 1]>>"], "less than the width"),
        (["memref<8x32xf16, strided<[32, 1], offset: 8>>"], "base address"),
        (["memref<8x32xf16>", "%c1"], "x offset"),
        (["memref<8x32xf32>", "%c1", "", "f32"], None),
        (["memref<8x32xf16>", "%i"], "x offset"),
        (["memref<8x32xf16>", "%odd"], "x offset"),
        (["memref<8x32xf16>", "%twice"], None),
        (["memref<8x32xf16>", "%n"], None),
        ([VIEW, "%c0", view_at("%i", 32)], None),
        ([VIEW, "%c0", view_at(0, "%twice")], "base address"),
    ],
)
def test_an_access_that_breaks_a_limit_is_pointed_out(case, broken):
    found = warnings_of(loading(*case))
    assert [(each.line, broken in each.message) for each in found] == [(12, True)] * bool(broken)


def test_a_trace_warns_once_at_the_stage_that_brings_the_access():
    trace = wb.load("""gpu.module @m [#xevm.target<chip = "pvc">] {
      gpu.func @k(%a: memref<8x16xf16>, %b: memref<8x16xf16>) kernel {
        %c0 = arith.constant 0 : index
        %pad = arith.constant 0.0 : f16
        %v = vector.transfer_read %a[%c0, %c0], %pad {in_bounds = [true, true]} : memref<8x16xf16>, vector<8x16xf16>
        vector.store %v, %b[%c0, %c0] : memref<8x16xf16>, vector<8x16xf16>
        gpu.return } }""").lower("cse,convert-vector-to-xegpu,canonicalize")
    assert [[each.line for each in warnings_of(stage)] for stage in trace] == [[], [], [5, 6], []]
    assert "line 5: warning: xegpu.load_nd is undefined" in repr(trace)


@pytest.mark.parametrize(
    "name", [name for name in wb.examples() if "mlir-opt" in wb.example_text(name)]
)
def test_the_examples_obey_them(name):
    assert [each for stage in wb.example(name).lower() for each in warnings_of(stage)] == []


@pytest.mark.parametrize(
    ("shape", "layout", "uses_blocks"),
    [
        ("8x32", "", True),
        ("?x64", "", True),
        ("8x16", "", False),
        ("8x34", "", False),
        ("8x?", "", False),
        ("2x3x36", "", False),
        ("2x4x40", "", True),
        ("8x32", ", strided<[32, 1], offset: 2>", False),
        ("8x32", ", strided<[32, 1], offset: ?>", False),
    ],
)
def test_linalg_to_xegpu_uses_blocks_only_where_they_are_defined(shape, layout, uses_blocks):
    type_ = f"memref<{shape}xf16{layout}>"
    stage = wb.load(f"""gpu.module @m {{ gpu.func @k(%a: {type_}, %b: {type_}) kernel {{
      linalg.copy ins(%a : {type_}) outs(%b : {type_})
      gpu.return }} }}""").lower("linalg-to-xegpu")[1]
    assert bool(re.search(r"xegpu\.(load|store)_nd", stage.text)) == uses_blocks
    sizes = [int(size) for size in shape.replace("?", "10").split("x")]
    given = np.arange(np.prod(sizes)).reshape(sizes).astype(np.float16)
    np.testing.assert_array_equal(stage.run(given, 0 * given).args[1], given)


def test_a_residue_holds_every_result_of_its_operands():
    rng = np.random.default_rng(0)
    for ra, ma, rb, mb, i, j in rng.integers(0, 9, (500, 6)).tolist():
        a, b, x, y = Residue(ra, ma), Residue(rb, mb), ra + i * ma, rb + j * mb
        for found, value in (
            (a + b, x + y),
            (a * b, x * y),
            (a + -b, x - y),
            (a % (j + 1), x % (j + 1)),
        ):
            assert (value - found.remainder) % (found.modulus or 2**32) == 0
