import numpy as np
import pytest

from tests.interpreter.kernels import host, only_fault, run

ANY = "memref<?x?xf32, strided<[?, ?], offset: ?>>"


def cast_window(row, rows, columns, to):
    body = f"""%any = memref.cast %m : memref<4x8xf32> to {ANY}
      %window = memref.subview %any[%c{row}, 0] [%c{rows}, %c{columns}] [1, 1] : {ANY} to {ANY}
      %r = memref.cast %window : {ANY} to {to}"""
    return host("%m: memref<4x8xf32>", body), np.zeros((4, 8), "f")


@pytest.mark.parametrize("window", [(1, 2, 8, "memref<2x8xf32>"), (0, 2, 4, "memref<2x4xf32>")])
def test_a_cast_to_a_layout_that_the_view_has_not_is_undefined(window):
    fault, line = only_fault(*cast_window(*window))
    assert fault.kind == "undefined" and "strides [8, 1]" in fault.message and window[-1] in line


@pytest.mark.parametrize("window", [(0, 2, 8, "memref<2x8xf32>"), (0, 1, 4, "memref<1x4xf32>")])
def test_a_cast_may_restate_the_stride_of_a_single_row(window):
    assert not run(*cast_window(*window)).faults


def test_expanding_to_another_number_of_elements_is_undefined():
    body = "%r = memref.expand_shape %m [[0, 1]] output_shape [%c2, 4] : memref<?xf32> into memref<?x4xf32>"
    fault, _ = only_fault(host("%m: memref<?xf32>", body), np.zeros(10, "f"))
    assert fault.kind == "undefined" and "10 elements to 2×4" in fault.message


def tile_at(column, access):
    """A 2×4 tile of a 4×8 buffer, and a row of that tile."""
    row = "memref<4xf32, strided<[?], offset: ?>>"
    body = f"""%any = memref.cast %m : memref<4x8xf32> to {ANY}
      %tile = memref.subview %any[0, %column] [%c2, %c4] [1, 1] : {ANY} to {ANY}
      %row = memref.subview %tile[1, 0] [1, 4] [1, 1] : {ANY} to {row}
      %one = arith.constant 1.0 : f32
      {access.replace("ROW", row)}"""
    return host("%m: memref<4x8xf32>, %column: index", body), np.zeros((4, 8), "f"), column


@pytest.mark.parametrize(
    "access",
    [
        f"linalg.fill ins(%one : f32) outs(%tile : {ANY})",
        "memref.store %one, %row[%c2] : ROW",
        "%v = vector.transfer_read %row[%c0], %one : ROW, vector<8xf32>",
    ],
)
def test_a_tile_that_overhangs_a_row_does_not_wrap_into_the_next(access):
    assert not run(*tile_at(4, access)).faults
    fault, _ = only_fault(*tile_at(6, access))
    assert fault.kind == "out-of-bounds" and fault.op in access and fault.element[-1] == 2
    assert "overhangs" in fault.message


def test_the_part_of_a_tile_that_lies_in_its_source_may_be_used():
    done = run(*tile_at(6, "memref.store %one, %row[%c1] : ROW"))
    assert not done.faults and np.argwhere(done.args[0]).tolist() == [[1, 7]]
