import numpy as np
import pytest

from tests.interpreter.kernels import kernel, run

WHOLE, TILE = "memref<10x7xf32>", "memref<?x?xf32, strided<[7, 1], offset: ?>>"


@pytest.mark.parametrize(
    ("op", "expression"),
    [
        (f"memref.copy %from, %to : {TILE} to {TILE}", lambda a, b: a),
        (f"linalg.mul ins(%from, %to : {TILE}, {TILE}) outs(%to : {TILE})", np.multiply),
    ],
)
def test_the_last_tiles_are_smaller(op, expression):
    body = f"""%top = arith.muli %b, %c4 : index
      %left = arith.muli %t, %c3 : index
      %rows = affine.min affine_map<(i) -> (4, 10 - i)>(%top)
      %columns = affine.min affine_map<(j) -> (3, 7 - j)>(%left)
      %from = memref.subview %x[%top, %left] [%rows, %columns] [1, 1] : {WHOLE} to {TILE}
      %to = memref.subview %y[%top, %left] [%rows, %columns] [1, 1] : {WHOLE} to {TILE}
      {op}"""
    a, b = np.random.default_rng(0).random((2, 10, 7), np.float32)
    done = run(kernel(f"%x: {WHOLE}, %y: {WHOLE}", body), a, b, grid=(3, 1, 1), block=(3, 1, 1))
    assert not done.faults
    np.testing.assert_array_equal(done.args[1], expression(a, b))
