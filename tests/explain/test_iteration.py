import numpy as np
import pytest

import workbench as wb
from tests.lowering.programs import SUMS, match, matmul, script, vectorize

CONVOLUTION = """func.func @f(%a: memref<6xf32>, %w: memref<3xf32>, %o: memref<4xf32>) {
  linalg.conv_1d ins(%a, %w : memref<6xf32>, memref<3xf32>) outs(%o : memref<4xf32>)
  return
}"""


def vectorized(more):
    return wb.load(matmul(2, 3, 4)).lower(
        script=script(match("%mm", "linalg.matmul"), vectorize("%mm", more))
    )[1]


@pytest.mark.parametrize(
    "program", [lambda: wb.load(matmul(2, 3, 4)), lambda: vectorized("{create_named_contraction}")]
)
def test_the_maps_of_a_matmul_compute_it(program):
    (nest,) = program().iteration_space().nests
    assert [(loop.size, loop.kind) for loop in nest.loops] == [
        (2, "parallel"),
        (3, "parallel"),
        (4, "reduction"),
    ]
    a, b, c = np.arange(8).reshape(2, 4), np.arange(12).reshape(4, 3), np.zeros((2, 3), int)
    in_a, in_b, in_c = (tuple(access.indices((2, 3, 4))) for access in nest.accesses)
    np.add.at(c, in_c, a[in_a] * b[in_b])
    assert np.array_equal(c, a @ b)


def test_a_transfers_permutation_map_is_read_as_numpy_would():
    _, read_b, _ = vectorized("").iteration_space("vector.transfer_read").nests
    b = np.arange(12).reshape(4, 3)
    assert np.array_equal(
        b[tuple(read_b.accesses[0].indices((2, 3, 4)))], np.broadcast_to(b.T, (2, 3, 4))
    )
    assert [loop.kind for loop in read_b.loops] == ["broadcast", "parallel", "parallel"]
    assert "transposed" in str(read_b)


def test_a_named_op_that_prints_no_maps_has_them_too():
    shown = repr(wb.load(CONVOLUTION).iteration_space())
    assert "d0 < 4, d1 < 3 (reduction)" in shown
    assert "%arg0[d0 + d1]" in shown
    assert "no projected permutation" in shown


def test_other_ops_are_refused():
    with pytest.raises(wb.WorkbenchError, match=r"arith\.muli is not a"):
        wb.load(SUMS).iteration_space("arith.muli")
