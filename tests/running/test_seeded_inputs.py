import numpy as np
import pytest

import workbench as wb


def seeded(signature):
    return wb.load(f"func.func @f({signature}) {{ return }}").run().args


@pytest.mark.parametrize("element", ["f16", "bf16", "f32", "f64", "i16", "i32", "index"])
def test_elements_are_distinct_and_the_same_each_time(element):
    (first,), (again,) = (seeded(f"%a: memref<20x30x{element}>") for _ in range(2))
    assert np.unique(first.astype(np.float64)).size == 600
    assert first.tobytes() == again.tobytes()


def test_float_arguments_differ_from_each_other_and_have_both_signs():
    a, b = (each.astype(float) for each in seeded("%a: tensor<99xbf16>, %b: vector<99xbf16>"))
    assert not set(a) & set(b)
    assert -2 < a.min() < 0 < a.max() < 2


def test_indices_are_unequal_and_in_range():
    _, *indices = seeded("%a: memref<4x9xf32>, %i: index, %j: index, %k: i32")
    assert sorted(indices) == [1, 2, 3]


def test_an_array_that_turns_out_to_hold_indices_is_made_to_fit():
    run = wb.load("""func.func @f(%table: memref<5xf32>, %at: vector<16xi32>) -> vector<16xf32> {
      %c0 = arith.constant 0 : index
      %on = arith.constant dense<true> : vector<16xi1>
      %pad = arith.constant dense<0.0> : vector<16xf32>
      %v = vector.gather %table[%c0][%at], %on, %pad : memref<5xf32>, vector<16xi32>, vector<16xi1>, vector<16xf32> into vector<16xf32>
      return %v : vector<16xf32>
    }""").run()
    table, at = run.args
    assert not run.faults and set(at) == set(range(5))
    np.testing.assert_array_equal(run.results[0], table[at])


def test_an_argument_past_the_limit_is_refused():
    with pytest.raises(wb.WorkbenchError, match="the limit"):
        seeded("%a: memref<1000000x1000000xf32>")


@pytest.mark.parametrize(
    ("op", "types", "shapes"),
    [
        ("matmul", ["4x?", "24x8", "?x?"], [(4, 24), (24, 8), (4, 8)]),
        ("conv_2d", ["?x?", "?x5", "?x?"], [(15, 17), (3, 5), (13, 13)]),
        ("conv_2d", ["9x20", "2x?", "?x?"], [(9, 20), (2, 3), (8, 18)]),
    ],
)
def test_dynamic_sizes_agree_with_the_op_that_uses_them(op, types, shapes):
    a, b, c = (f"memref<{each}xf32>" for each in types)
    run = wb.load(f"""func.func @f(%a: {a}, %b: {b}, %c: {c}) {{
      linalg.{op} ins(%a, %b : {a}, {b}) outs(%c : {c})
      return
    }}""").run()
    assert not run.faults and [each.shape for each in run.args] == shapes


COPY = """func.func @f(%a: memref<?xf32>, %b: memref<?xf32>, %count: i32) {
  %n = arith.index_cast %count : i32 to index
  affine.for %i = 0 to END {
    %x = affine.load %a[%i] : memref<?xf32>
    affine.store %x, %b[%i] : memref<?xf32>
  }
  return
}"""


@pytest.mark.parametrize(("end", "size", "copied"), [("1000", 1000, 1000), ("%n", 13, 11)])
def test_a_loop_runs_over_most_of_a_dynamic_buffer(end, size, copied):
    run = wb.load(COPY.replace("END", end)).run()
    assert not run.faults and run.args[0].shape == (size,)
    assert np.count_nonzero(run.args[0] == run.args[1]) == copied


def test_a_buffer_that_is_read_past_a_loops_end_gets_room():
    run = wb.load("""func.func @f(%a: memref<?xf32>, %b: memref<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = memref.dim %b, %c0 : memref<?xf32>
      affine.for %i = 0 to %n {
        %x = affine.load %a[%i + 2] : memref<?xf32>
        affine.store %x, %b[%i] : memref<?xf32>
      }
      return
    }""").run()
    assert not run.faults
    np.testing.assert_array_equal(run.args[1], run.args[0][2:15])


def test_a_product_in_stablehlo_fixes_the_size_that_it_sums_over():
    run = wb.load("""func.func @main(%a: tensor<?x?xf32>, %b: tensor<20x4xf32>) -> tensor<?x4xf32> {
      %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<?x?xf32>, tensor<20x4xf32>) -> tensor<?x4xf32>
      return %r : tensor<?x4xf32>
    }""").run()
    assert run.args[0].shape == (13, 20)
