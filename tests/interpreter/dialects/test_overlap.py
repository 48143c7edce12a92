"""Where views overlap, an op gives the answer of its loops, one iteration after another."""

import numpy as np
import pytest

import workbench as wb
from tests.interpreter.kernels import host, kernel, run

SQUARE = "memref<6x6xi32>"
LOW, HIGH = (f"memref<5x6xi32, strided<[6, 1], offset: {offset}>>" for offset in (0, 6))
FLAT = "memref<5x6xi32, strided<[0, 1]>>"
VIEWS = f"""%low = memref.subview %a[0, 0][5, 6][1, 1] : {SQUARE} to {LOW}
  %high = memref.subview %a[1, 0][5, 6][1, 1] : {SQUARE} to {HIGH}
  %flat = memref.reinterpret_cast %a to offset: [0], sizes: [5, 6], strides: [0, 1] : {SQUARE} to {FLAT}
"""
NUMBERS = np.random.default_rng(0).integers(-9, 9, (6, 6), np.int32)


@pytest.mark.parametrize("wrapped", [host, kernel])
@pytest.mark.parametrize(
    ("op", "loops", "step"),
    [
        (f"linalg.copy ins(%low : {LOW}) outs(%high : {HIGH})", (5, 6), lambda a, i, j: ((i + 1, j), a[i, j])),
        (f"linalg.add ins(%low, %high : {LOW}, {HIGH}) outs(%high : {HIGH})", (5, 6), lambda a, i, j: ((i + 1, j), a[i, j] + a[i + 1, j])),
        (f"linalg.add ins(%flat, %high : {FLAT}, {HIGH}) outs(%flat : {FLAT})", (5, 6), lambda a, i, j: ((0, j), a[0, j] + a[i + 1, j])),
        (f"linalg.transpose ins(%a : {SQUARE}) outs(%a : {SQUARE}) permutation = [1, 0]", (6, 6), lambda a, i, j: ((i, j), a[j, i])),
        (f"linalg.matmul ins(%a, %a : {SQUARE}, {SQUARE}) outs(%a : {SQUARE})", (6, 6, 6), lambda a, i, j, k: ((i, j), a[i, j] + a[i, k] * a[k, j])),
        (f"""linalg.map outs(%a : {SQUARE}) (%x: i32) {{
           %i = linalg.index 0 : index
           %y = memref.load %a[%i, %c1] : {SQUARE}
           %sum = arith.addi %x, %y : i32
           linalg.yield %sum : i32 }}""", (6, 6), lambda a, i, j: ((i, j), a[i, j] + a[i, 1])),
    ],
)  # fmt: skip
def test_linalg_on_overlapping_memrefs(op, loops, step, wrapped):
    expected = NUMBERS.copy()
    with np.errstate(over="ignore"):
        for point in np.ndindex(loops):
            element, value = step(expected, *point)
            expected[element] = value
    result = run(wrapped(f"%a: {SQUARE}", VIEWS + op), NUMBERS)
    assert not result.faults and (result.args[0] == expected).all()


def test_strided_transfers_in_and_out_of_a_fast_memory():
    body = f"""affine.for %i = 1 to 5 {{ affine.for %j = 2 to 5 {{
      %x = affine.load %a[%i, %j] : {SQUARE}
      %y = arith.muli %x, %x : i32
      affine.store %y, %a[%i, %j] : {SQUARE} }} }}"""
    expected = NUMBERS.copy()
    expected[1:5, 2:5] **= 2
    trace = wb.load(host(f"%a: {SQUARE}", body)).lower(
        "affine-data-copy-generate{generate-dma fast-mem-space=2},lower-affine"
    )
    for stage, dialect in zip(trace[1:], ("affine", "memref"), strict=True):
        result = run(stage, NUMBERS)
        assert f"{dialect}.dma_start" in stage.text
        assert not result.faults and (result.args[0] == expected).all()
